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
mod body;
mod builder;
mod effect;
mod explain;
mod export;
mod fingerprint;
mod label;
mod limits;
mod node;
mod spelling;
mod terms;
#[cfg(test)]
mod tests;

pub use block_spec::{BlockSpec, IndexMap, MAX_BLOCK_ITEMS, SQUEEZED, filter_no_block_specs};
pub use body::Graph;
pub use builder::Builder;
pub use effect::{Access, Effect, Resource};
pub(crate) use export::Export;
pub use fingerprint::Fingerprint;
pub use limits::{
    MAX_DATA_BYTES, MAX_GRAPH_ITEMS, MAX_LIST_ITEMS, MAX_REGION_DEPTH, MAX_TYPE_BYTES,
};
pub use node::{Attribute, Node, Value};
