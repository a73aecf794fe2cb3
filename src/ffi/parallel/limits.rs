//! Thread counts and limits.

use std::ffi::c_int;

use crate::ffi::convert::{count, write_optional};
use crate::ffi::status::{guard_hot, guard_or, keel_status};
use crate::parallel::{self, Options};

/// How many threads the calling thread's launches have, counting the caller: the size of its
/// current pool, its thread limit or the process's, whichever is lowest. The load has no part in it.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_num_threads() -> c_int {
    guard_or(1, || Ok(Options::default().threads() as c_int))
}

/// Limits each of the calling thread's launches and loops to `limit` threads; 0 removes the limit.
/// It starts and stops no thread. `previous`, unless it is NULL, gets the limit to restore.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_set_thread_limit(
    limit: c_int,
    previous: *mut c_int,
) -> keel_status {
    guard_hot(|| {
        let replaced = parallel::set_thread_limit(count(limit, "limit")?);
        // SAFETY: the caller's promise.
        unsafe { write_optional(previous, c_limit(replaced)) };
        Ok(())
    })
}

/// The calling thread's own limit, or 0 if it has none. The process's limit has no part in it.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_thread_limit() -> c_int {
    c_limit(parallel::thread_limit())
}

/// Limits each launch and loop that any thread begins from now on to `limit` threads; 0 removes the
/// limit. If a thread has a limit of its own, the lower of the two holds. It starts and stops no
/// thread, and a forked child keeps it. `previous`, unless it is NULL, gets the limit to restore.
///
/// Raising it raises other threads' `keel_parallel_num_threads()` at any moment. So a loop whose
/// scratch memory was sized by that count should be given the count as `max_threads`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_set_process_thread_limit(
    limit: c_int,
    previous: *mut c_int,
) -> keel_status {
    guard_hot(|| {
        let replaced = parallel::set_process_thread_limit(count(limit, "limit")?);
        // SAFETY: the caller's promise.
        unsafe { write_optional(previous, c_limit(replaced)) };
        Ok(())
    })
}

/// The process's thread limit, or 0 if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_process_thread_limit() -> c_int {
    c_limit(parallel::process_thread_limit())
}

fn c_limit(limit: usize) -> c_int {
    c_int::try_from(limit).unwrap_or(c_int::MAX)
}
