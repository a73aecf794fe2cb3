//! The C ABI. These functions only convert and guard; `include/keel.h` is generated from them.
//!
//! # Safety
//! Every pointer argument is null or valid for what its function's comment says, and the rules at
//! the top of `keel.h` hold.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

// cbindgen writes the header in this order.
pub mod library;

pub mod status;

pub mod parallel;

pub mod trace;

pub mod topology;

pub mod config;
pub mod device;
pub mod graph;

pub mod allocator;
pub mod block_spec;
pub mod hosts;

mod convert;
mod foreign;
mod handles;
