//! Thread counts and limits.
//!
//! A limit makes launches and loops use fewer of their pool's threads. Each thread can have a limit
//! of its own, and the process can have one for all threads. If both are set, the lower one
//! applies. Setting a limit neither starts nor stops any thread.

use std::ffi::c_int;

use crate::ffi::convert::{count, write_optional};
use crate::ffi::status::{guard_hot, guard_or, keel_status};
use crate::parallel::{self, Options};

/// Returns how many threads a launch from the calling thread can use, counting the caller. That is
/// the lowest of its current pool's size, its own limit and the process's limit. It does not depend
/// on how busy the pool or the machine is.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_num_threads() -> c_int {
    guard_or(1, || Ok(Options::default().threads() as c_int))
}

/// Limits each launch and loop of the calling thread to `limit` threads. A limit of 0 removes the
/// limit. Unless `previous` is NULL, it gets the old limit, so that you can restore it.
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

/// Returns the calling thread's own limit, or 0 if it has none. It ignores the process's limit.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_thread_limit() -> c_int {
    c_limit(parallel::thread_limit())
}

/// Limits each launch and loop that any thread begins from now on to `limit` threads. A limit of 0
/// removes the limit. Unless `previous` is NULL, it gets the old limit, so that you can restore it.
/// A forked child keeps the limit.
///
/// One thread can raise this limit just after another has read `keel_parallel_num_threads()`. So if
/// you size a loop's scratch memory by that count, also pass the count as the loop's `max_threads`.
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

/// Returns the process's thread limit, or 0 if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_process_thread_limit() -> c_int {
    c_limit(parallel::process_thread_limit())
}

fn c_limit(limit: usize) -> c_int {
    c_int::try_from(limit).unwrap_or(c_int::MAX)
}
