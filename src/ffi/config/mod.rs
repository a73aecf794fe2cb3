//! Settings with per-thread overrides.

// cbindgen writes the header in this order.
pub mod value;

pub mod cell;

pub mod access;

pub mod scope;

mod object;
