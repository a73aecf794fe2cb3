//! Submitted jobs.

use std::ffi::{c_int, c_void};

use super::options::keel_parallel_options;
use super::pool::keel_pool;
use crate::error::{Result, error};
use crate::ffi::convert::{exclusive, required};
use crate::ffi::foreign::Pointer;
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{CallbackFailure, call_back, guard_hot, guard_tasks, keel_status};
use crate::parallel::{self, Job, LaunchError, Options};

/// A submitted job, to wait for.
pub struct keel_job(Option<Job<Result<(), CallbackFailure>>>);

/// A job. It returns 0, or any other code to fail.
pub type keel_job_function = Option<unsafe extern "C" fn(data: *mut c_void) -> c_int>;

/// Queues `function` for one of the pool's workers, and returns at once. It runs even if the pool
/// has one thread and the submitter blocks outside Keel. It sees the submitter's floating-point
/// mode, config overrides and thread limit, and `pool` is its current pool. A forked child drops
/// unfinished jobs. `job` gets a handle to wait with; pass NULL if nobody needs the outcome.
///
/// If tasks keep all the free workers from the queue for half a second, a spare thread runs the job,
/// since those tasks may be waiting for it. `keel_pool_worker_index` is -1 there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_submit(
    pool: *const keel_pool,
    function: keel_job_function,
    data: *mut c_void,
    job: *mut *mut keel_job,
) -> keel_status {
    let options = Options {
        // SAFETY: the caller's promise.
        pool: unsafe { keel_pool::borrow(pool) },
        ..Options::default()
    };
    // SAFETY: as above.
    unsafe { submit(|| Ok(options), function, data, job) }
}

/// `keel_job_submit` with options, which give the job its pool and its label. Their `max_threads`
/// lowers the thread limit that the job inherits, and the fields for loops are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_submit_with(
    options: *const keel_parallel_options,
    function: keel_job_function,
    data: *mut c_void,
    job: *mut *mut keel_job,
) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe {
        let options = || keel_parallel_options::read(options)?.to_options();
        submit(options, function, data, job)
    }
}

#[inline]
unsafe fn submit<'a>(
    options: impl FnOnce() -> Result<Options<'a>>,
    function: keel_job_function,
    data: *mut c_void,
    job: *mut *mut keel_job,
) -> keel_status {
    guard_hot(|| {
        let (function, data) = (required(function, "function")?, Pointer(data));
        // SAFETY: C promised a function that takes this.
        let body = move || call_back(|| unsafe { function(data.get()) });
        let submitted = parallel::submit_with(options()?, body)?;
        if !job.is_null() {
            // SAFETY: it is valid to write.
            unsafe { job.write(into_handle(keel_job(Some(submitted)))) };
        }
        Ok(())
    })
}

/// Waits for the job, and reports its failure as that of a task 0. A job that no worker has started
/// runs on the calling thread, so waiting is safe inside tasks and other jobs. A job can be waited
/// for once, and not by work that it waits for itself. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_wait(job: *mut keel_job) -> keel_status {
    guard_tasks(|| {
        // SAFETY: the caller's promise.
        let job = unsafe { exclusive(job, "job") }?.0.take();
        let job = job.ok_or_else(|| error!(State, "the job has already been waited for"))?;
        job.wait()?
            .map_err(|error| LaunchError::Task { id: 0, error })
    })
}

/// Whether `keel_job_wait` would return at once: the job has ended, or has been waited for, or this
/// is a forked child that dropped it. Unlike waiting, it never runs the job, so a job that polls
/// another needs a second thread in the pool. Calls may be concurrent, but not with `keel_job_wait`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_is_finished(job: *const keel_job) -> bool {
    // SAFETY: the caller's promise.
    unsafe { job.as_ref() }.is_some_and(|job| job.0.as_ref().is_none_or(Job::is_finished))
}

/// Frees the handle. It neither waits for the job nor cancels it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_free(job: *mut keel_job) {
    // SAFETY: the caller's promise.
    unsafe { free_handle(job) }
}
