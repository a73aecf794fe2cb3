//! The `keel-graph-1` fingerprint. Users store these, so its format, given in `docs/graph.md`,
//! must never change; another algorithm would be another function.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::body::{Body, Edge, Graph};
use super::limits::or_panic;
use super::spelling::{Digest, Speller, digest};
use crate::error::Result;
use crate::sys::memory;

const ALGORITHM: &str = "keel-graph-1";

/// A graph's 128-bit digest. It prints as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint(pub [u8; 16]);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl Graph {
    /// A digest that equal graphs share, in every process and release.
    pub fn fingerprint(&self) -> Fingerprint {
        or_panic(self.try_fingerprint())
    }

    pub(crate) fn try_fingerprint(&self) -> Result<Fingerprint> {
        let known = |graph: &Self| graph.body().fingerprint.get().copied();
        if known(self).is_none() {
            for graph in self.inside_out(|region| known(region).is_some())? {
                let body = graph.body();
                (body.fingerprint).get_or_try_init(|| graph_digest(body).map(Box::new))?;
            }
        }
        Ok(Fingerprint(known(self).expect("the graph lists itself")))
    }
}

impl Hash for Graph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint().hash(state);
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({})", self.fingerprint())
    }
}

/// The body's regions must have their fingerprints.
fn graph_digest(body: &Body) -> Result<Digest> {
    let nodes = node_digests(body)?;
    let effectful = body.sorted_effectful(&nodes)?;
    Ok(digest(|out| {
        out.string(ALGORITHM);
        out.list(&body.inputs, Speller::string);
        out.list(&body.outputs, |out, edge| spell_edge(out, edge, &nodes));
        out.list(&effectful, |out, node| out.bytes(node));
    }))
}

fn node_digests(body: &Body) -> Result<Vec<Digest>> {
    let mut nodes = memory::with_capacity(body.nodes.len())?;
    for node in &body.nodes {
        nodes.push(digest(|out| {
            out.bytes(&body.labels[node.label].digest);
            for edge in body.edges_of(node) {
                spell_edge(out, edge, &nodes);
            }
            for region in body.regions_of(node) {
                out.bytes(&region.fingerprint().0);
            }
        }));
    }
    Ok(nodes)
}

fn spell_edge(out: &mut impl Speller, edge: &Edge, nodes: &[Digest]) {
    out.bytes(edge.source(nodes).unwrap_or(&[0; 16]));
    out.number(edge.port as usize);
}
