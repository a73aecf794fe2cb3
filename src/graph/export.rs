//! A whole graph as bytes. Users store these, so the format, given in `docs/graph.md`, is fixed.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::body::{Body, Edge, Graph};
use super::spelling::Speller;
use crate::error::Result;
use crate::sys::memory;

/// A graph's regions, each once and after its own, and then the graph.
pub(crate) struct Export<'a> {
    graphs: Vec<&'a Graph>,
    positions: HashMap<*const Body, usize, FixedState>,
}

impl<'a> Export<'a> {
    pub(crate) fn of(graph: &'a Graph) -> Result<Self> {
        let graphs = graph.inside_out(|_| false)?;
        let mut positions = HashMap::default();
        memory::reserved(positions.try_reserve(graphs.len()))?;
        positions.extend(graphs.iter().map(|graph| graph.address()).zip(0..));
        Ok(Self { graphs, positions })
    }

    /// Gives `out` the bytes piece by piece.
    pub(crate) fn write(&self, mut out: impl FnMut(&[u8])) {
        out.list(&self.graphs, |out, graph| {
            let body = graph.body();
            out.list(&body.inputs, Speller::string);
            out.list(&body.labels, |out, label| label.parts.spell(out));
            out.list(&body.nodes, |out, node| {
                out.number(node.label);
                out.list(body.edges_of(node), spell_edge);
                out.list(body.regions_of(node), |out, region| {
                    out.number(self.positions[&region.address()]);
                });
            });
            out.list(&body.outputs, spell_edge);
        });
    }
}

fn spell_edge(out: &mut impl Speller, edge: &Edge) {
    out.number(edge.node as usize);
    out.number(edge.port as usize);
}
