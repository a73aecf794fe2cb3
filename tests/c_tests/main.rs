//! Builds and runs the programs in `c_tests/`, one module for each part.

#[path = "../support/mod.rs"]
mod support;

mod allocator;
mod config;
mod cpp;
mod device;
mod graph;
mod library;
mod loops;
mod openblas;
mod openmp;
mod parallel;
mod placement;
mod process;
mod soak;
mod topology;
mod trace;
mod tvm;
