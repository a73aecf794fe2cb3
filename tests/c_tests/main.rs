//! Builds and runs the programs in `c_tests/`, one module for each part.

#[path = "../support/mod.rs"]
mod support;

mod config;
mod cpp;
mod device;
mod allocator;
mod library;
mod loops;
mod parallel;
mod placement;
mod topology;
mod tvm;
