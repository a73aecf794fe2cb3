//! The thread limit of the whole process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

/// Every launch reads it, so it shares its cache line with nothing that is written.
static LIMIT: CachePadded<AtomicUsize> = CachePadded::new(AtomicUsize::new(0));

/// The most threads that each launch of any thread may use; 0 means no limit. If a thread has a
/// [limit of its own](super::thread_limit), the lower of the two holds.
#[inline]
pub fn process_thread_limit() -> usize {
    LIMIT.load(Relaxed)
}

/// Sets the [`process_thread_limit`] for launches that begin from now on, and returns the previous
/// one. A forked child keeps it.
pub fn set_process_thread_limit(limit: usize) -> usize {
    LIMIT.swap(limit, Relaxed)
}
