//! The C ABI. These functions only convert and guard; `include/keel.h` is generated from them.
//!
//! The `///` comments of the exports and the `//!` comments of their modules become the header's text,
//! so they are written for a C programmer. `build_header.rs` says how the header is arranged.
//!
//! # Safety
//! Every pointer argument is null or valid for what its function's comment says, and the rules at
//! the top of `keel.h` hold.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

// These are the sections of keel.h, in order. The blank lines keep rustfmt from sorting them.
pub mod parallel;

pub mod status;

pub mod library;

pub mod trace;

pub mod topology;

pub mod hosts;

pub mod config;

pub mod allocator;

pub mod device;

pub mod graph;

pub mod block_spec;

mod convert;
mod foreign;
mod handles;
