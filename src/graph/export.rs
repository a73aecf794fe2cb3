//! A whole graph as bytes. Users store these, so the format, given in `docs/graph.md`, is fixed.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::body::{Body, Edge, Graph};
use super::label::{DigestedLabel, Label};
use super::spelling::Speller;
use crate::error::Result;
use crate::sys::memory;

/// A graph's regions, each once and after its own, and then the graph.
#[derive(Default)]
pub(crate) struct Export<'a> {
    bodies: Vec<(&'a Body, Vec<&'a Label>)>,
    body_positions: HashMap<*const Body, usize, FixedState>,
    /// Each label's position in the list of its own body. No two bodies share a label.
    label_positions: HashMap<*const DigestedLabel, usize, FixedState>,
}

impl<'a> Export<'a> {
    pub(crate) fn of(graph: &'a Graph) -> Result<Self> {
        let mut export = Self::default();
        for graph in graph.inside_out(|_| false)? {
            let labels = export.number_labels(graph.body())?;
            memory::reserved(export.body_positions.try_reserve(1))?;
            memory::reserved(export.bodies.try_reserve(1))?;
            (export.body_positions).insert(graph.address(), export.bodies.len());
            export.bodies.push((graph.body(), labels));
        }
        Ok(export)
    }

    /// Lists the body's distinct labels in the order of their first use.
    fn number_labels(&mut self, body: &'a Body) -> Result<Vec<&'a Label>> {
        let mut labels = Vec::new();
        for node in &body.nodes {
            memory::reserved(self.label_positions.try_reserve(1))?;
            memory::reserved(labels.try_reserve(1))?;
            let position = self.label_positions.entry(Arc::as_ptr(&node.label));
            position.or_insert_with(|| {
                labels.push(&node.label.parts);
                labels.len() - 1
            });
        }
        Ok(labels)
    }

    /// Gives `out` the bytes piece by piece.
    pub(crate) fn write(&self, mut out: impl FnMut(&[u8])) {
        out.list(&self.bodies, |out, (body, labels)| {
            out.list(&body.inputs, Speller::string);
            out.list(labels, |out, label| label.spell(out));
            out.list(&body.nodes, |out, node| {
                out.number(self.label_positions[&Arc::as_ptr(&node.label)]);
                out.list(body.edges_of(node), spell_edge);
                out.list(body.regions_of(node), |out, region| {
                    out.number(self.body_positions[&region.address()]);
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
