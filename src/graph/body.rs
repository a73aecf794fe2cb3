//! How a finished graph is stored: in flat arrays, so that no work on it recurses along a chain.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;
use once_cell::race::OnceBox;

use super::label::DigestedLabel;
use super::spelling::Digest;
use crate::error::Result;
use crate::sys::memory;

/// A finished, immutable graph. A clone shares it.
#[derive(Clone)]
pub struct Graph(pub(super) Arc<Body>);

impl Graph {
    pub(super) fn body(&self) -> &Body {
        &self.0
    }

    /// Clones of one graph have the same address.
    pub(super) fn address(&self) -> *const Body {
        Arc::as_ptr(&self.0)
    }

    /// Lists this graph and the regions at any depth in it, each once and after its own regions.
    /// It does not enter a region for which `is_done` is true.
    pub(super) fn inside_out(&self, is_done: impl Fn(&Self) -> bool) -> Result<Vec<&Self>> {
        let mut listed = Vec::new();
        let mut entered = HashSet::with_hasher(FixedState::default());
        let mut path = vec![(self, self.body().regions.iter())];
        while let Some((graph, regions)) = path.last_mut() {
            memory::reserved(entered.try_reserve(1))?;
            memory::reserved(listed.try_reserve(1))?;
            match regions.find(|region| !is_done(region) && entered.insert(region.address())) {
                Some(region) => path.push((region, region.body().regions.iter())),
                None => {
                    listed.push(*graph);
                    path.pop();
                }
            }
        }
        Ok(listed)
    }
}

#[derive(Default)]
pub(super) struct Body {
    /// The type of each input.
    pub(super) inputs: Vec<String>,
    /// Each distinct label, in the order of first use.
    pub(super) labels: Vec<Arc<DigestedLabel>>,
    pub(super) nodes: Vec<StoredNode>,
    /// For each node, its operands and then the latest earlier write for each of its effects.
    pub(super) edges: Vec<Edge>,
    pub(super) regions: Vec<Graph>,
    /// The positions of the nodes that have effects.
    pub(super) effectful: Vec<u32>,
    pub(super) outputs: Vec<Edge>,
    pub(super) region_depth: usize,
    pub(super) most_items_in_a_node: usize,
    /// It is worked out on first use.
    pub(super) fingerprint: OnceBox<Digest>,
}

pub(super) struct StoredNode {
    /// A position in the body's labels.
    pub(super) label: usize,
    pub(super) edges: Range<usize>,
    pub(super) regions: Range<usize>,
}

impl Body {
    pub(super) fn edges_of(&self, node: &StoredNode) -> &[Edge] {
        &self.edges[node.edges.clone()]
    }

    pub(super) fn regions_of(&self, node: &StoredNode) -> &[Graph] {
        &self.regions[node.regions.clone()]
    }

    /// Takes a list that has an item for each node, and gives the items of the nodes that have
    /// effects. They are sorted, so the order in which the nodes were added leaves no trace.
    pub(super) fn sorted_effectful<T: Copy + Ord>(&self, per_node: &[T]) -> Result<Vec<T>> {
        let items = self.effectful.iter().map(|&node| per_node[node as usize]);
        let mut items = memory::collect(items)?;
        items.sort_unstable();
        Ok(items)
    }
}

/// Where an operand, an output or the state of a resource comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Edge {
    /// The position of an earlier node, or [`Edge::GRAPH_START`].
    pub(super) node: u32,
    /// Which of that node's results or effects, or which input.
    pub(super) port: u32,
}

impl Edge {
    /// Takes the place of a node for inputs, and for resources that no node has written.
    pub(super) const GRAPH_START: u32 = u32::MAX;
    pub(super) const NO_WRITE: Self = Self::input(0);

    pub(super) const fn input(port: u32) -> Self {
        let node = Self::GRAPH_START;
        Self { node, port }
    }

    /// Looks up this edge's node in a list that has an item for each node.
    pub(super) fn source<T>(self, per_node: &[T]) -> Option<&T> {
        (self.node != Self::GRAPH_START).then(|| &per_node[self.node as usize])
    }
}
