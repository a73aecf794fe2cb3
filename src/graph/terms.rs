//! Decides equality exactly, by numbering the terms of two graphs in one table.
//!
//! A term is spelled with the numbers of its parts, and the table compares whole spellings, so two
//! terms get one number only if they are identical. Each node is visited once, and so is each
//! region however often it is used.

use std::collections::HashMap;
use std::hash::Hash;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::body::{Body, Edge, Graph};
use super::label::DigestedLabel;
use super::limits::or_panic;
use crate::error::Result;
use crate::sys::memory;

impl Graph {
    pub(crate) fn try_eq(&self, other: &Self) -> Result<bool> {
        Ok(Terms::of([self, other])?.are_equal(self, other))
    }
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        or_panic(self.try_eq(other))
    }
}

impl Eq for Graph {}

pub(super) type TermId = u32;

/// The numbers of a term's parts. Most nodes have few parts, and then it needs no allocation.
type Spelling = SmallVec<[u32; 5]>;

/// Spells an edge. An input's type is left out, since the graph's own term has it.
pub(super) fn edge_term(edge: Edge, nodes: &[TermId]) -> [u32; 2] {
    [*edge.source(nodes).unwrap_or(&Edge::GRAPH_START), edge.port]
}

#[derive(Default)]
pub(super) struct Terms<'a> {
    labels: Numbers<&'a DigestedLabel>,
    input_lists: Numbers<&'a [String]>,
    spellings: Numbers<Spelling>,
    graphs: HashMap<*const Body, GraphTerms, FixedState>,
}

struct GraphTerms {
    whole: TermId,
    nodes: Vec<TermId>,
}

impl<'a> Terms<'a> {
    /// Numbers both graphs and all the regions in them.
    pub(super) fn of(pair: [&'a Graph; 2]) -> Result<Self> {
        let mut terms = Self::default();
        for root in pair {
            for graph in root.inside_out(|region| terms.graphs.contains_key(&region.address()))? {
                let nodes = terms.number_nodes(graph.body())?;
                let whole = terms.number_graph(graph.body(), &nodes)?;
                memory::reserved(terms.graphs.try_reserve(1))?;
                (terms.graphs).insert(graph.address(), GraphTerms { whole, nodes });
            }
        }
        Ok(terms)
    }

    pub(super) fn are_equal(&self, a: &Graph, b: &Graph) -> bool {
        self.of_graph(a) == self.of_graph(b)
    }

    pub(super) fn of_nodes(&self, graph: &Graph) -> &[TermId] {
        &self.graphs[&graph.address()].nodes
    }

    fn of_graph(&self, graph: &Graph) -> TermId {
        self.graphs[&graph.address()].whole
    }

    /// The body's regions must have been numbered.
    fn number_nodes(&mut self, body: &'a Body) -> Result<Vec<TermId>> {
        let mut labels = memory::with_capacity(body.labels.len())?;
        for label in &body.labels {
            labels.push(number(&mut self.labels, label)?);
        }
        let mut nodes = memory::with_capacity(body.nodes.len())?;
        for node in &body.nodes {
            let (edges, regions) = (body.edges_of(node), body.regions_of(node));
            let mut spelling = Spelling::new();
            memory::reserved(spelling.try_reserve_exact(1 + 2 * edges.len() + regions.len()))?;
            // The label says how many edges and regions follow.
            spelling.push(labels[node.label]);
            spelling.extend(edges.iter().flat_map(|&edge| edge_term(edge, &nodes)));
            spelling.extend(regions.iter().map(|region| self.of_graph(region)));
            nodes.push(number(&mut self.spellings, spelling)?);
        }
        Ok(nodes)
    }

    /// A graph may get the same number as a node. That is harmless, since the two are never compared.
    fn number_graph(&mut self, body: &'a Body, nodes: &[TermId]) -> Result<TermId> {
        let (outputs, effectful) = (&body.outputs, body.sorted_effectful(nodes)?);
        let mut spelling = Spelling::new();
        memory::reserved(spelling.try_reserve_exact(2 + 2 * outputs.len() + effectful.len()))?;
        spelling.push(number(&mut self.input_lists, &body.inputs)?);
        spelling.push(outputs.len() as u32);
        spelling.extend(outputs.iter().flat_map(|&edge| edge_term(edge, nodes)));
        spelling.extend(effectful);
        number(&mut self.spellings, spelling)
    }
}

type Numbers<K> = HashMap<K, u32, FixedState>;

/// Gives the number that `key` has, or the next free number if it is new.
fn number<K: Hash + Eq>(numbers: &mut Numbers<K>, key: K) -> Result<u32> {
    memory::reserved(numbers.try_reserve(1))?;
    // The count must fit too, so that no term gets the number `Edge::GRAPH_START`.
    let count = u32::try_from(numbers.len() + 1).expect("under 2^32 terms");
    Ok(*numbers.entry(key).or_insert(count - 1))
}
