//! Sizing and placing the calling thread's pool, with TVM's modes.

use std::ffi::c_int;

use super::pool::{keel_placement, placement};
use crate::ffi::convert::count;
use crate::ffi::status::{guard, guard_allocating, guard_or, keel_status};
use crate::parallel;

/// Gives the calling thread a pool of its own as its current pool, and confines the thread to the
/// same CPUs. `num_threads` counts the caller; 0 means what suits the mode. Mode 0 sets the count
/// alone, and only modes -2 and -3 take a list. It can be called again, but not inside a task. A CPU
/// that does not exist or is not allowed is an error. The pool goes when the thread exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_configure(
    mode: keel_placement,
    num_threads: c_int,
    cpus: *const u32,
    cpu_count: usize,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the caller's promise.
        let placement = unsafe { placement(mode, cpus, cpu_count) }?;
        parallel::configure(placement, count(num_threads, "num_threads")?)
    })
}

/// Undoes `keel_parallel_configure`: the calling thread gets the default pool, and the CPUs that
/// it had. It is an error inside a task.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_reset() -> keel_status {
    guard(parallel::reset)
}

/// The default thread count, or the size of the calling thread's current pool if that is larger.
/// No thread limit lowers it.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_max_concurrency() -> c_int {
    guard_or(1, || Ok(parallel::max_concurrency() as c_int))
}
