//! Single jobs.

use std::ffi::{c_int, c_void};

use super::options::keel_parallel_options;
use super::pool::keel_pool;
use crate::error::{Result, error};
use crate::ffi::convert::{exclusive, required};
use crate::ffi::foreign::Pointer;
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{CallbackFailure, call_back, guard_hot, guard_tasks, keel_status};
use crate::parallel::{self, Job, LaunchError, Options};

/// A handle to a submitted job, through which you can wait for it and learn whether it failed.
pub struct keel_job(Option<Job<Result<(), CallbackFailure>>>);

/// The function that a single job runs. Return 0 for success, or any other code to fail.
pub type keel_job_function = Option<unsafe extern "C" fn(data: *mut c_void) -> c_int>;

/// Queues the call `function(data)` for one of the pool's workers, and returns at once. `data` is
/// still yours, and must stay valid until the job has ended. `job` gets a handle, for you to pass
/// to `keel_job_free`. Pass NULL for `job` if you do not need the outcome. The call returns
/// `KEEL_ERROR_SYSTEM` if there is no memory for the job, or if the pool cannot start any worker.
///
/// The job runs even if the pool's size is 1 and the submitting thread blocks outside Keel. It also
/// runs if tasks are waiting for it. When tasks have kept all the free workers from the queue for
/// half a second, Keel starts a spare thread to run the job. `keel_pool_worker_index` is -1 on that
/// thread.
///
/// A forked child drops the jobs that were unfinished at the fork.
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

/// Does what `keel_job_submit` does, with the pool and the label that `options` gives. If
/// `max_threads` is set, it lowers the thread limit that the job inherits. The fields for loops are
/// ignored.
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

/// Waits until the job has ended. If no worker has started the job yet, the calling thread runs it,
/// so it is safe to wait inside a task or another job. If the job failed, the result is
/// `KEEL_ERROR_CALLBACK`, and `keel_last_task_failure` describes the failure with a task id of 0.
///
/// A job gives its outcome once, and you must still free the handle. The result is
/// `KEEL_ERROR_STATE`, and nothing changes, if the outcome has been given, if the call comes from the
/// job itself or from work that the job is waiting for, or if this is a forked child that dropped
/// the job. Keel does not always detect jobs on two different pools that wait for each other, and
/// those waits then hang. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_wait(job: *mut keel_job) -> keel_status {
    guard_tasks(|| {
        // SAFETY: the caller's promise.
        let taken = (unsafe { exclusive(job, "job") }?.0.take())
            .ok_or_else(|| error!(State, "the job has already been waited for"))?;
        // The handle is not borrowed while this blocks, since a job that runs here may free it.
        if let Err(refusal) = taken.wait_for_end() {
            // SAFETY: as above.
            unsafe { exclusive(job, "job") }?.0 = Some(taken);
            return Err(refusal.into());
        }
        (taken.wait()?).map_err(|error| LaunchError::Task { id: 0, error })
    })
}

/// Returns whether `keel_job_wait` would return at once. That is so if the job has ended, or if this
/// is a forked child that dropped it.
///
/// Unlike waiting, this never runs the job. So one job can poll another only in a pool of size 2 or
/// more. Several threads may poll a job at once, but not while one is in `keel_job_wait` for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_is_finished(job: *const keel_job) -> bool {
    // SAFETY: the caller's promise.
    unsafe { job.as_ref() }.is_some_and(|job| job.0.as_ref().is_none_or(Job::is_finished))
}

/// Frees the handle. This neither waits for the job nor cancels it, so an unfinished job still
/// runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_job_free(job: *mut keel_job) {
    // SAFETY: the caller's promise.
    unsafe { free_handle(job) }
}
