//! Configuring a thread's pool as TVM does.
//!
//! These calls are a shorter way to make a pool and choose it, for programs that are used to TVM's.

use std::ffi::c_int;

use super::pool::{keel_placement, placement};
use crate::ffi::convert::count;
use crate::ffi::status::{guard, guard_allocating, guard_or, keel_status};
use crate::parallel;

/// Makes a new pool with the placement `mode`, and makes it the calling thread's current pool. You
/// get no handle to free: the thread lets go of the pool when it exits or chooses another. You may
/// call this again to replace the pool.
///
/// `num_threads`, `cpus` and `cpu_count` mean what they do in `keel_pool_options`. So `num_threads`
/// counts the caller, 0 lets Keel choose, and only `KEEL_PLACEMENT_ONE_PER_THREAD` and
/// `KEEL_PLACEMENT_SHARED` take a list.
///
/// The call also confines the calling thread to the pool's CPUs, except that
/// `KEEL_PLACEMENT_UNBOUND` sets only the count. If `TVM_BIND_THREADS` is 0 in the environment, no
/// thread is bound.
///
/// A CPU that does not exist or is not allowed gives `KEEL_ERROR_ARGUMENT`. A call from inside a
/// task or a job gives `KEEL_ERROR_STATE`.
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

/// Undoes `keel_parallel_configure`. The default pool becomes the calling thread's current pool,
/// and the thread may again run on the CPUs that it had before. A call from inside a task or a job
/// gives `KEEL_ERROR_STATE`.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_reset() -> keel_status {
    guard(parallel::reset)
}

/// Returns the size of the default pool or of the calling thread's current pool, whichever is
/// larger. Thread limits do not lower it.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_max_concurrency() -> c_int {
    guard_or(1, || Ok(parallel::max_concurrency() as c_int))
}
