//! The machine as plain data, and the choice of CPUs as pure functions over it.

#[cfg(test)]
mod mock_root;
mod quota;
mod thread_count;

pub use crate::sys::affinity::CpuSet;
pub use thread_count::{MAX_THREADS, ThreadCount, cpu_capacity, default_thread_count};
