//! The parallel launch, its barrier, and what a thread can ask about the task that it is in.

use std::ffi::{c_int, c_void};

use crate::error::{Error, Result, error};
use crate::ffi::convert::{count, required};
use crate::ffi::foreign::Pointer;
use crate::ffi::status::{CallbackFailure, call_back, guard_hot, guard_tasks, keel_status};
use crate::parallel::{self, Options, Task};

/// The most tasks that one launch can have.
pub const KEEL_MAX_TASKS: c_int = 1048576;

const _: () = assert!(KEEL_MAX_TASKS as usize == parallel::MAX_TASKS);

/// What the tasks of a launch share; it is valid until they have ended. The layout is TVM's.
#[repr(C)]
pub struct keel_parallel_env {
    /// Keel's own.
    pub sync_handle: *mut c_void,
    /// How many tasks the launch has.
    pub num_task: i32,
}

/// A task. It returns 0, or any other code to fail the launch.
pub type keel_parallel_lambda = Option<
    unsafe extern "C" fn(task_id: c_int, env: *mut keel_parallel_env, cdata: *mut c_void) -> c_int,
>;

/// Calls `lambda` once for each id below `num_task`, on the caller and on its current pool, and
/// returns when all calls have ended. 0 means `keel_parallel_num_threads()` tasks. Launches may
/// nest and may be concurrent, and work in a forked child, from `atexit` and from constructors.
///
/// Tasks are promised to be live together only once one of them reaches the barrier. They see the
/// caller's floating-point mode, config overrides, current pool and thread limit, and what they
/// change in these ends with them. A child that is forked inside a task must not return from it.
///
/// If a task fails the others still run; the result is `KEEL_ERROR_CALLBACK`, and
/// `keel_last_task_failure` has the details. It is `KEEL_ERROR_BARRIER` if the barrier broke first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_launch(
    lambda: keel_parallel_lambda,
    cdata: *mut c_void,
    num_task: c_int,
) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe { launch(|| Ok(Options::default()), lambda, cdata, num_task) }
}

#[inline]
pub(super) unsafe fn launch<'a>(
    options: impl FnOnce() -> Result<Options<'a>>,
    lambda: keel_parallel_lambda,
    cdata: *mut c_void,
    num_task: c_int,
) -> keel_status {
    guard_tasks(|| {
        let (lambda, cdata) = (required(lambda, "lambda")?, Pointer(cdata));
        let task = move |task: &Task<'_>| -> Result<(), CallbackFailure> {
            // SAFETY: C promised a function that takes these.
            call_back(|| unsafe { lambda(task.id() as c_int, task.env().cast(), cdata.get()) })
        };
        parallel::launch(options()?, count(num_task, "num_task")?, task)
    })
}

/// Waits until every task of the launch has called this equally often; what they wrote before is
/// visible after. A task calls it on its own thread, with the id and `env` that it was given.
///
/// The barrier breaks if a task ends without arriving, or if there cannot be a thread for each
/// task. Every call then fails at once with `KEEL_ERROR_BARRIER`, and so does the launch.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_barrier(
    task_id: c_int,
    env: *mut keel_parallel_env,
) -> keel_status {
    guard_hot(|| {
        parallel::with_current_task(|task| match task {
            Some(task) if task.env().cast() == env && task.id() as c_int == task_id => {
                task.barrier()
            }
            _ => Err(misplaced_barrier(task, task_id, env)),
        })
    })
}

#[cold]
fn misplaced_barrier(
    task: Option<&Task<'_>>,
    task_id: c_int,
    env: *mut keel_parallel_env,
) -> Error {
    match task {
        _ if env.is_null() => error!(Argument, "env is NULL"),
        None => error!(
            State,
            "the barrier can only be called from a task, on the task's own thread"
        ),
        Some(task) if task.env().cast() != env => {
            error!(
                Argument,
                "env is not that of the innermost launch that this thread is in"
            )
        }
        Some(task) => {
            error!(
                Argument,
                "task_id is {task_id}, but this is task {} of {}",
                task.id(),
                task.count()
            )
        }
    }
}

/// Whether the calling thread, a launch's caller included, is in a task, a loop's body or a job.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_in_task() -> bool {
    parallel::is_in_task()
}

/// The id of the innermost task that the calling thread is in; -1 outside any, and in a job.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_task_id() -> c_int {
    parallel::with_current_task(|task| task.map_or(-1, |task| task.id() as c_int))
}
