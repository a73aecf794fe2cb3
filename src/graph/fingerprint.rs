//! The `keel-graph-1` fingerprint. Users store these, so its format, given in `docs/graph.md`,
//! must never change; another algorithm would be another function.

use std::fmt;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::label::{Label, Speller};
use super::{BYTES_PER_ITEM, Body, Edge, Graph};
use crate::error::Result;
use crate::sys::memory;

const ALGORITHM: &str = "keel-graph-1";

/// A graph's 128-bit digest. It prints as 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fingerprint(pub [u8; 16]);

pub(super) fn of(graph: &Graph) -> Result<Fingerprint> {
    let known = |graph: &Graph| graph.0.fingerprint.get().copied();
    if known(graph).is_none() {
        let work_out = |(): &mut (), graph: &Graph| {
            let fingerprint = || Fingerprint::of(graph.body()).map(Box::new);
            graph.0.fingerprint.get_or_try_init(fingerprint).map(drop)
        };
        graph.visit_inside_out(&mut (), |(), region| known(region).is_none(), work_out)?;
    }
    Ok(known(graph).expect("the graph itself was visited"))
}

impl Fingerprint {
    fn of(body: &Body) -> Result<Self> {
        let types: usize = body.inputs.iter().map(|input| 4 + input.len()).sum();
        let edges = body.widest.max(body.outputs.len() + body.effectful.len());
        // Room for the longest text to be digested: an edge takes 20 bytes, and the rest under 64.
        let mut bytes = memory::with_capacity(64 + types + 20 * edges)?;
        let mut labels = memory::with_capacity(body.labels.len())?;
        let mut nodes = memory::with_capacity(body.nodes.len())?;
        memory::check_room_for(body.widest * BYTES_PER_ITEM)?;
        let mut stream = Xxh3Default::new();
        labels.extend(body.labels.iter().map(|label| {
            // Piece by piece, so that a large constant is not copied.
            stream.reset();
            Speller(|piece: &[u8]| stream.update(piece)).label(Label::decode(label));
            stream.digest128().to_be_bytes()
        }));
        for node in body.nodes() {
            bytes.clear();
            bytes.extend_from_slice(&labels[node.label as usize]);
            put_edges(&mut bytes, node.edges, &nodes);
            for region in node.regions {
                bytes.extend_from_slice(&region.fingerprint().0);
            }
            nodes.push(digest(&bytes));
        }

        bytes.clear();
        put_string(&mut bytes, ALGORITHM.as_bytes());
        put_number(&mut bytes, body.inputs.len());
        for input in &body.inputs {
            put_string(&mut bytes, input.as_bytes());
        }
        put_number(&mut bytes, body.outputs.len());
        put_edges(&mut bytes, &body.outputs, &nodes);
        put_number(&mut bytes, body.effectful.len());
        let start = bytes.len();
        for &position in &body.effectful {
            bytes.extend_from_slice(&nodes[position as usize]);
        }
        let (effectful, _) = bytes[start..].as_chunks_mut();
        effectful.sort_unstable_by_key(|&node| u128::from_be_bytes(node));
        Ok(Self(digest(&bytes)))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// XXH3-128 in its canonical, big-endian form.
fn digest(bytes: &[u8]) -> [u8; 16] {
    xxh3_128(bytes).to_be_bytes()
}

fn put_edges(bytes: &mut Vec<u8>, edges: &[Edge], nodes: &[[u8; 16]]) {
    for edge in edges {
        bytes.extend_from_slice(edge.source(nodes).unwrap_or(&[0; 16]));
        put_number(bytes, edge.port as usize);
    }
}

fn put_number(bytes: &mut Vec<u8>, number: usize) {
    bytes.extend_from_slice(&(number as u32).to_le_bytes());
}

fn put_string(bytes: &mut Vec<u8>, string: &[u8]) {
    put_number(bytes, string.len());
    bytes.extend_from_slice(string);
}
