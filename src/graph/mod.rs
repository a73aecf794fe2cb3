//! Dataflow graphs that compare equal whatever order their nodes were added in, and block specs.
//!
//! `docs/graph.md` defines equality and the fingerprint's format.
//!
//! ```
//! use keel::graph::{Builder, Graph, Node};
//!
//! fn product(ops: [&str; 2]) -> keel::Result<Graph> {
//!     let mut builder = Builder::new();
//!     let x = builder.add_input("f32[]")?;
//!     let mut add = |op, operands: &[_]| {
//!         let node = Node { op, operands, results: &["f32[]"], ..Node::default() };
//!         builder.add_node(&node).map(|results| results.start)
//!     };
//!     let factors = [add(ops[0], &[x])?, add(ops[1], &[x])?];
//!     let product = add("mul", &factors)?;
//!     builder.finish(&[product])
//! }
//!
//! assert_eq!(product(["sin", "cos"])?, product(["sin", "cos"])?);
//! assert!(product(["sin", "cos"])?.explain(&product(["cos", "sin"])?).is_some());
//! # Ok::<(), keel::Error>(())
//! ```

mod block_spec;
mod builder;
mod explain;
mod export;
mod fingerprint;
mod interner;
mod label;
mod terms;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use once_cell::race::OnceBox;

pub use block_spec::{BlockSpec, IndexMap, MAX_BLOCK_ITEMS, SQUEEZED, filter_no_block_specs};
pub use builder::Builder;
pub(crate) use export::Export;
pub use fingerprint::Fingerprint;

use crate::error::{Error, Result, error};
use crate::sys::memory;
use interner::Slices;
use terms::Terms;

/// How deep regions may nest.
pub const MAX_REGION_DEPTH: usize = 256;
/// The most items in any list of a node, and the most inputs or outputs of a graph.
pub const MAX_LIST_ITEMS: usize = 1 << 20;
/// The most nodes, values, region uses, or operands and effects together, in one graph.
pub const MAX_GRAPH_ITEMS: usize = 1 << 28;
/// The longest type, in bytes. A tuple type can be far longer than any name.
pub const MAX_TYPE_BYTES: usize = 1 << 20;
/// The most bytes in a constant, or in all the attribute values of one node.
pub const MAX_DATA_BYTES: usize = 1 << 30;

/// An input or a result. A builder numbers them from 0 in the order that they are added.
pub type Value = u32;

/// A name, and text or any other bytes.
pub type Attribute<'a> = (&'a str, &'a [u8]);

/// An operation, as it is given to [`Builder::add_node`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Node<'a> {
    /// The operation's name.
    pub op: &'a str,
    /// Distinct names with their values, in any order.
    pub attributes: &'a [Attribute<'a>],
    /// Earlier values.
    pub operands: &'a [Value],
    /// The type of each result.
    pub results: &'a [&'a str],
    /// Nested graphs. What they need from outside arrives through the operands.
    pub regions: &'a [&'a Graph],
    /// What the node and its regions do to resources outside them, in any order.
    pub effects: &'a [Effect],
}

impl Node<'_> {
    /// How many items its lists have.
    fn items(&self) -> usize {
        let named = self.attributes.len() + self.results.len();
        named + self.operands.len() + self.regions.len() + self.effects.len()
    }
}

/// A node's use of a resource. Two on one resource keep their order if either is a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    /// What the node does.
    pub access: Access,
    /// What it does it to.
    pub on: Resource,
}

/// What an [`Effect`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Depends on the resource's state.
    Read,
    /// Changes the resource's state, and may depend on it.
    Write,
}

/// What an [`Effect`] acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    /// The one resource that is not a value: the outside world.
    Global,
    /// The node's operand at this position.
    Operand(u32),
    /// The node's result at this position.
    Result(u32),
}

/// A finished, immutable graph. A clone shares it.
#[derive(Clone)]
pub struct Graph(Arc<Finished>);

struct Finished {
    body: Body,
    /// Worked out on first use.
    fingerprint: OnceBox<Fingerprint>,
}

impl Graph {
    /// A digest that equal graphs share, in every process and release.
    pub fn fingerprint(&self) -> Fingerprint {
        or_panic(self.try_fingerprint())
    }

    /// Where this graph, called `a`, and `other`, called `b`, part; `None` if they are equal.
    pub fn explain(&self, other: &Self) -> Option<String> {
        or_panic(self.try_explain(other))
    }

    pub(crate) fn try_fingerprint(&self) -> Result<Fingerprint> {
        fingerprint::of(self)
    }

    pub(crate) fn try_explain(&self, other: &Self) -> Result<Option<String>> {
        explain::explain(self, other)
    }

    pub(crate) fn try_eq(&self, other: &Self) -> Result<bool> {
        Ok(Terms::of([self, other])?.is_equal())
    }

    fn body(&self) -> &Body {
        &self.0.body
    }

    /// Visits this graph and the regions at any depth in it, each after its own regions, and without
    /// recursion. Regions for which `is_new` is false are not entered.
    fn visit_inside_out<'a, S>(
        &'a self,
        state: &mut S,
        is_new: impl Fn(&S, &Self) -> bool,
        visit: impl Fn(&mut S, &'a Self) -> Result<()>,
    ) -> Result<()> {
        let mut path = vec![(self, self.body().regions.iter())];
        while let Some((graph, regions)) = path.last_mut() {
            if let Some(region) = regions.find(|region| is_new(state, region)) {
                path.push((region, region.body().regions.iter()));
            } else {
                visit(state, graph)?;
                path.pop();
            }
        }
        Ok(())
    }
}

/// For the methods that have no way to say that memory has run out.
fn or_panic<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|shortage| panic!("{shortage}"))
}

impl PartialEq for Graph {
    fn eq(&self, other: &Self) -> bool {
        or_panic(self.try_eq(other))
    }
}

impl Eq for Graph {}

impl std::hash::Hash for Graph {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.fingerprint().hash(state);
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({})", self.fingerprint())
    }
}

/// Where an operand, an output or the state of a resource comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Edge {
    /// The position of an earlier node, or [`Edge::ENTRY`].
    node: u32,
    /// Which of that node's results or effects, or which input.
    port: u32,
}

impl Edge {
    /// Stands for the start of the graph, where inputs and initial states come from.
    const ENTRY: u32 = u32::MAX;
    /// The state of a resource that no node has written.
    const INITIAL: Self = Self::input(0);

    const fn input(port: u32) -> Self {
        let node = Self::ENTRY;
        Self { node, port }
    }

    /// The item for this edge's node, from a list with one for each node.
    fn source<T>(self, of_nodes: &[T]) -> Option<&T> {
        (self.node != Self::ENTRY).then(|| &of_nodes[self.node as usize])
    }
}

/// A graph in flat arrays, so that no work on it recurses along a chain.
#[derive(Default)]
struct Body {
    inputs: Vec<Box<str>>,
    /// The [`label`]s of the nodes. Two may be the same.
    labels: Slices<u8>,
    nodes: Vec<StoredNode>,
    /// For each node, its operands and then the state that each of its effects finds.
    edges: Vec<Edge>,
    regions: Vec<Graph>,
    /// Where each node's regions end, up to the last node that has any.
    regions_ends: Vec<u32>,
    /// The positions of the nodes that have effects.
    effectful: Vec<u32>,
    outputs: Vec<Edge>,
    /// How deep its regions nest.
    depth: usize,
    /// The most items that the lists of one node have.
    widest: usize,
}

/// More than any step needs for each item of a node's lists, while it works on that node.
const BYTES_PER_ITEM: usize = 256;

/// A node's edges start where those of the node before it end.
#[derive(Clone, Copy, Default)]
struct StoredNode {
    label: u32,
    edges_end: u32,
}

struct NodeView<'a> {
    label: u32,
    edges: &'a [Edge],
    regions: &'a [Graph],
}

impl Body {
    #[inline]
    fn node(&self, position: usize) -> NodeView<'_> {
        let before = position.checked_sub(1).map(|before| self.nodes[before]);
        let (before, node) = (before.unwrap_or_default(), self.nodes[position]);
        let regions = self.regions_ends.get(position).map_or(0..0, |&end| {
            let before = self.regions_ends[..position].last();
            *before.unwrap_or(&0) as usize..end as usize
        });
        NodeView {
            label: node.label,
            edges: &self.edges[before.edges_end as usize..node.edges_end as usize],
            regions: &self.regions[regions],
        }
    }

    fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        (0..self.nodes.len()).map(|position| self.node(position))
    }
}

/// Makes room for `more` items. Growing copies an array into fresh pages, which costs more than
/// filling it, so one of moderate size grows fourfold. Finishing gives the spare room back.
#[inline(always)]
fn make_room<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    #[cold]
    fn grow<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
        const MODERATE_BYTES: usize = 16 << 20;
        let extra = (3 * items.capacity()).min(MODERATE_BYTES / size_of::<T>());
        memory::reserved(items.try_reserve(more.max(extra)))
    }
    if items.capacity() - items.len() < more {
        grow(items, more)?;
    }
    Ok(())
}

#[inline]
fn check_count(count: usize, what: &str, limit: usize) -> Result<()> {
    if count > limit {
        return Err(over_limit(count, what, limit));
    }
    Ok(())
}

/// Formatting in place would store the arguments before every check, even one that passes.
#[cold]
#[inline(never)]
fn over_limit(count: usize, what: &str, limit: usize) -> Error {
    error!(Limit, "{count} {what}; the limit is {limit}")
}
