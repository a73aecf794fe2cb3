//! A whole graph as bytes. Users store these, so the format, given in `docs/graph.md`, is fixed.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::label::{Label, Speller};
use super::{BYTES_PER_ITEM, Body, Edge, Finished, Graph, make_room};
use crate::error::Result;
use crate::sys::memory;

/// A graph's regions, each once and after its own, and then the graph.
#[derive(Default)]
pub(crate) struct Export<'a> {
    bodies: Vec<&'a Body>,
    positions: HashMap<*const Finished, usize, FixedState>,
}

impl<'a> Export<'a> {
    pub(crate) fn of(graph: &'a Graph) -> Result<Self> {
        let mut export = Self::default();
        let is_new = |all: &Self, one: &Graph| !all.positions.contains_key(&Arc::as_ptr(&one.0));
        graph.visit_inside_out(&mut export, is_new, |all, one| {
            memory::check_room_for(one.body().widest * BYTES_PER_ITEM)?;
            memory::reserved(all.positions.try_reserve(1))?;
            make_room(&mut all.bodies, 1)?;
            all.positions.insert(Arc::as_ptr(&one.0), all.bodies.len());
            all.bodies.push(one.body());
            Ok(())
        })?;
        Ok(export)
    }

    /// Gives `put` the bytes piece by piece, so that a large constant is not copied.
    pub(crate) fn write(&self, put: impl FnMut(&[u8])) {
        let edge = |out: &mut Speller<_>, edge: &Edge| {
            out.number(edge.node as usize);
            out.number(edge.port as usize);
        };
        Speller(put).list(self.bodies.iter(), |out, body| {
            out.list(body.inputs.iter(), |out, text| out.string(text.as_bytes()));
            out.list(body.labels.iter().map(Label::decode), Speller::label);
            out.list((0..body.nodes.len()).map(|n| body.node(n)), |out, node| {
                out.number(node.label as usize);
                out.list(node.edges.iter(), edge);
                out.list(node.regions.iter(), |out, region| {
                    out.number(self.positions[&Arc::as_ptr(&region.0)]);
                });
            });
            out.list(body.outputs.iter(), edge);
        });
    }
}
