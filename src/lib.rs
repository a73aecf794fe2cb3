//! The host-side core of an ML framework.
//!
//! Each module is a safe Rust API for one part. [`ffi`] exports them all through the C ABI that
//! `include/keel.h` declares.

#[cfg(not(target_os = "linux"))]
compile_error!("Keel supports Linux only");

pub mod allocator;
mod ambient;
pub mod config;
pub mod device;
mod error;
pub mod ffi;
pub mod graph;
pub mod hosts;
pub mod parallel;
mod published;
mod sys;
mod text;
pub mod topology;
pub mod trace;

pub use error::{Error, ErrorKind, Result};
