//! Settings with a process-wide value and per-thread overrides.

mod overrides;

pub(crate) use overrides::{Snapshot, with_overrides};
