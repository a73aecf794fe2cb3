//! Launches and the barrier.

use std::ffi::{c_int, c_void};

use crate::error::{Error, Result, error};
use crate::ffi::convert::{count, required};
use crate::ffi::foreign::Pointer;
use crate::ffi::status::{CallbackFailure, call_back, guard_hot, guard_tasks, keel_status};
use crate::parallel::{self, Options, Task};

/// The most tasks that one launch can have.
pub const KEEL_MAX_TASKS: c_int = 1048576;

const _: () = assert!(KEEL_MAX_TASKS as usize == parallel::MAX_TASKS);

/// What every task of a launch is told about that launch. It belongs to Keel, and is valid until
/// the tasks have ended. It has the same layout as TVM's struct for this purpose.
#[repr(C)]
pub struct keel_parallel_env {
    /// This field is private to Keel.
    pub sync_handle: *mut c_void,
    /// How many tasks the launch has.
    pub num_task: i32,
}

/// The function that a launch runs once for each task, on several threads at once. `cdata` is the
/// pointer that the launch was given. Return 0 for success, or any other code to fail the launch.
pub type keel_parallel_lambda = Option<
    unsafe extern "C" fn(task_id: c_int, env: *mut keel_parallel_env, cdata: *mut c_void) -> c_int,
>;

/// Calls `lambda` once for each task id from 0 to `num_task` - 1, and returns when all of those
/// calls have ended. The tasks run on the calling thread and on the threads of its current pool. If
/// `num_task` is 0, there are `keel_parallel_num_threads()` tasks. Keel does not use `cdata` after
/// the launch has returned.
///
/// Tasks may run one after another, so they must not wait for each other except at the barrier.
/// Once any task has reached the barrier, each task gets a thread of its own.
///
/// Any number of threads may launch at once, and a task may launch too. Launches also work in a
/// forked child, in an `atexit` handler and in a library's constructor. If a task forks, the child
/// must not return from that task.
///
/// If a task fails, the other tasks still run. The launch then returns `KEEL_ERROR_CALLBACK`, and
/// `keel_last_task_failure` has the details. If the barrier broke before any task had failed, the
/// launch returns `KEEL_ERROR_BARRIER` instead.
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

/// Waits until every task of the launch has called the barrier as many times as this task has.
/// Whatever a task wrote before its call is visible to all the tasks after theirs.
///
/// Call it on the task's own thread, with the `task_id` and `env` that the task was given. If
/// launches are nested, those must belong to the innermost one. Other values give
/// `KEEL_ERROR_ARGUMENT`, and a call from outside a task gives `KEEL_ERROR_STATE`.
///
/// The barrier breaks if a task ends while others still need it to arrive, or if Keel cannot get a
/// thread for each task. From then on, every call returns `KEEL_ERROR_BARRIER` at once, and the
/// launch fails.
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

/// Returns whether the calling thread is inside a task, a loop body or a job. That includes a task
/// that runs on its launch's caller.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_in_task() -> bool {
    parallel::is_in_task()
}

/// Returns the id of the innermost task that the calling thread is running. In a loop body, that is
/// the slot. It returns -1 outside any task, and in a job.
#[unsafe(no_mangle)]
pub extern "C" fn keel_parallel_task_id() -> c_int {
    parallel::with_current_task(|task| task.map_or(-1, |task| task.id() as c_int))
}
