//! Builds and runs the programs in `c_tests/`, one module for each part.

#[path = "../support/mod.rs"]
mod support;

mod cpp;
mod library;
mod topology;
