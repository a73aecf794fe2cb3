//! Adds nodes to a graph, and turns the order of their effects into edges.

use std::collections::{BTreeMap, HashMap};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::body::{Body, Edge, Graph, StoredNode};
use super::effect::Access;
use super::label::DigestedLabel;
use super::limits::{
    MAX_GRAPH_ITEMS, MAX_LIST_ITEMS, MAX_TYPE_BYTES, check_count, check_memory_for,
};
use super::node::{Attribute, Node, ResourceId, Value};
use crate::error::{Error, Result, error};
use crate::sys::memory;
use crate::text::{MAX_NAME_BYTES, check_length};

/// Builds a [`Graph`] in program order. A call that fails changes nothing.
#[derive(Default)]
pub struct Builder {
    body: Body,
    /// Finds a label in the body, so that a constant that is added again is not stored again.
    label_positions: HashMap<Arc<DigestedLabel>, usize, FixedState>,
    /// Where each value comes from.
    values: Vec<Edge>,
    latest_writes: BTreeMap<ResourceId, Edge>,
    /// The value and the type of each outside ref, by id.
    externs: BTreeMap<Box<str>, (Value, Box<str>)>,
}

impl Builder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the graph's next input.
    pub fn add_input(&mut self, value_type: &str) -> Result<Value> {
        check_length(value_type.as_bytes(), "the type", MAX_TYPE_BYTES)?;
        check_count(self.body.inputs.len() + 1, "inputs", MAX_LIST_ITEMS)?;
        check_count(self.values.len() + 1, "values", MAX_GRAPH_ITEMS)?;
        let value_type = memory::to_string(value_type)?;
        memory::reserved(self.values.try_reserve(1))?;
        memory::reserved(self.body.inputs.try_reserve(1))?;
        self.values.push(Edge::input(self.body.inputs.len() as u32));
        self.body.inputs.push(value_type);
        Ok(self.values.len() as Value - 1)
    }

    /// Adds a constant, which compares by its type and bits: a node `const` with attribute `bytes`.
    pub fn add_constant(&mut self, value_type: &str, bytes: &[u8]) -> Result<Value> {
        self.add_leaf("const", ("bytes", bytes), value_type)
    }

    /// Adds a ref that lives outside the graph and compares by `id`: a node `extern` with attribute
    /// `id`. An id that is added again gives the same value, since it is the same resource.
    pub fn add_extern(&mut self, value_type: &str, id: &str) -> Result<Value> {
        check_length(id.as_bytes(), "the id", MAX_NAME_BYTES)?;
        match self.externs.get(id) {
            Some((value, known)) if **known == *value_type => Ok(*value),
            Some((_, known)) => Err(error!(
                Conflict,
                "outside ref {id:?} already has type {:?}, so it cannot have {:?}",
                &known[..known.floor_char_boundary(MAX_NAME_BYTES)],
                &value_type[..value_type.floor_char_boundary(MAX_NAME_BYTES)]
            )),
            None => {
                check_length(value_type.as_bytes(), "a result's type", MAX_TYPE_BYTES)?;
                let kept_type = memory::to_string(value_type)?;
                let value = self.add_leaf("extern", ("id", id.as_bytes()), value_type)?;
                self.externs.insert(id.into(), (value, kept_type.into()));
                Ok(value)
            }
        }
    }

    /// Adds a node, and returns its results.
    pub fn add_node(&mut self, node: &Node) -> Result<Range<Value>> {
        check_length(node.op.as_bytes(), "the op", MAX_NAME_BYTES)?;
        let first_result = self.values.len() as Value;
        self.check_and_push(node).map_err(|cause| {
            let (position, op) = (self.body.nodes.len(), node.op);
            Error::new(cause.kind(), format!("node {position} ({op}): {cause}"))
        })?;
        Ok(first_result..self.values.len() as Value)
    }

    /// Gives the graph with these outputs, and leaves the builder empty.
    pub fn finish(&mut self, outputs: &[Value]) -> Result<Graph> {
        check_count(outputs.len(), "outputs", MAX_LIST_ITEMS)?;
        self.check_defined(outputs, "output")?;
        let outputs = memory::collect(outputs.iter().map(|&v| self.values[v as usize]))?;
        let mut body = mem::take(self).body;
        body.outputs = outputs;
        body.nodes.shrink_to_fit();
        body.edges.shrink_to_fit();
        Ok(Graph(Arc::new(body)))
    }

    fn add_leaf(&mut self, op: &str, attribute: Attribute, value_type: &str) -> Result<Value> {
        let node = Node {
            op,
            attributes: &[attribute],
            results: &[value_type],
            ..Node::default()
        };
        Ok(self.add_node(&node)?.start)
    }

    fn check_and_push(&mut self, node: &Node) -> Result<()> {
        node.check_limits()?;
        self.check_graph_limits(node)?;
        self.check_defined(node.operands, "operand")?;
        let (label, accesses) = node.to_label(self.values.len() as Value)?;
        self.reserve_for(node)?;
        // Nothing fails from here on.
        let label = self.store_once(label.with_digest());
        self.push(node, label, &accesses);
        Ok(())
    }

    fn reserve_for(&mut self, node: &Node) -> Result<()> {
        let body = &mut self.body;
        let edges = node.operands.len() + node.effects.len();
        memory::reserved(body.labels.try_reserve(1))?;
        memory::reserved(body.nodes.try_reserve(1))?;
        memory::reserved(body.edges.try_reserve(edges))?;
        memory::reserved(body.regions.try_reserve(node.regions.len()))?;
        memory::reserved(body.effectful.try_reserve(1))?;
        memory::reserved(self.values.try_reserve(node.results.len()))?;
        memory::reserved(self.label_positions.try_reserve(1))?;
        // `latest_writes` cannot reserve, so this check comes after every other allocation.
        check_memory_for(node.effects.len())
    }

    fn store_once(&mut self, label: DigestedLabel) -> usize {
        let position = self.label_positions.entry(Arc::new(label));
        *position.or_insert_with_key(|label| {
            self.body.labels.push(label.clone());
            self.body.labels.len() - 1
        })
    }

    fn push(&mut self, node: &Node, label: usize, accesses: &[(ResourceId, Access)]) {
        let body = &mut self.body;
        let position = body.nodes.len() as u32;
        let (first_edge, first_region) = (body.edges.len(), body.regions.len());
        let edge_to_here = |port: usize| Edge {
            node: position,
            port: port as u32,
        };
        for &operand in node.operands {
            body.edges.push(self.values[operand as usize]);
        }
        for (port, &(resource, access)) in accesses.iter().enumerate() {
            let earlier_write = match access {
                Access::Read => self.latest_writes.get(&resource).copied(),
                Access::Write => self.latest_writes.insert(resource, edge_to_here(port)),
            };
            body.edges.push(earlier_write.unwrap_or(Edge::NO_WRITE));
        }
        if !accesses.is_empty() {
            body.effectful.push(position);
        }
        for &region in node.regions {
            body.region_depth = body.region_depth.max(region.body().region_depth + 1);
            body.regions.push(region.clone());
        }
        body.most_items_in_a_node = body.most_items_in_a_node.max(node.item_count());
        body.nodes.push(StoredNode {
            label,
            edges: first_edge..body.edges.len(),
            regions: first_region..body.regions.len(),
        });
        self.values
            .extend((0..node.results.len()).map(edge_to_here));
    }

    fn check_graph_limits(&self, node: &Node) -> Result<()> {
        let check = |count, what| check_count(count, what, MAX_GRAPH_ITEMS);
        let edges = self.body.edges.len() + node.operands.len() + node.effects.len();
        let regions = self.body.regions.len() + node.regions.len();
        check(self.body.nodes.len() + 1, "nodes")?;
        check(self.values.len() + node.results.len(), "values")?;
        check(edges, "operands and effects in the graph")?;
        check(regions, "regions in the graph")
    }

    fn check_defined(&self, values: &[Value], what: &str) -> Result<()> {
        let defined = self.values.len();
        match values.iter().position(|&value| value as usize >= defined) {
            None => Ok(()),
            Some(at) => Err(error!(
                Argument,
                "{what} {at} is value {}, which is not defined yet; values so far: {defined}",
                values[at]
            )),
        }
    }
}
