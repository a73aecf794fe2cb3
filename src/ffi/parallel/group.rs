//! Groups of jobs.
//!
//! Make a group, queue any number of jobs in it, and wait for them all with one call. One job's
//! failure cancels the jobs that have not started.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::pool::keel_pool;
use crate::error::{Result, error};
use crate::ffi::convert::{array, output, reference, required, sized_options, write_optional};
use crate::ffi::foreign::{Foreign, Pointer};
use crate::ffi::library::keel_release;
use crate::ffi::status::{
    CallbackFailure, KEEL_ERROR_CALLBACK, KEEL_OK, call_back, guard, guard_hot, guard_tasks,
    keel_fail, keel_status,
};
use crate::ffi::trace;
use crate::parallel::{self, GroupError, GroupOptions, LaunchError, Priority, Scope, TaskGroup};
use crate::sys::{cancellation, memory};

/// A handle to a group. Any thread may use it, and so may the group's own jobs.
pub struct keel_group {
    /// A handle really points to a `Scope`, and [`Self::borrow`] casts it back.
    _opaque: [u8; 0],
}

impl keel_group {
    /// # Safety
    /// `handle` is null, or a group that outlives `'a`.
    #[inline]
    unsafe fn borrow<'a>(handle: *const Self) -> Result<&'a Scope<'static, JobFailure>> {
        // SAFETY: the caller's promise.
        unsafe { reference(handle.cast(), "group") }
    }
}

/// How urgent a group's jobs are. It is one of the `KEEL_PRIORITY_` numbers. A free thread takes
/// the most urgent work first, but a job that is running is never interrupted.
pub type keel_priority = i32;

/// The jobs are taken after all other work.
pub const KEEL_PRIORITY_LOW: keel_priority = -1;
/// The jobs take turns with launches and single jobs. This is the default.
pub const KEEL_PRIORITY_NORMAL: keel_priority = 0;
/// The jobs are taken before all other work.
pub const KEEL_PRIORITY_HIGH: keel_priority = 1;

/// The options of `keel_group_new`.
#[repr(C)]
pub struct keel_group_options {
    /// Set this to `sizeof(keel_group_options)`.
    pub size: usize,
    /// The pool that runs the jobs, or NULL for the calling thread's current pool.
    pub pool: *const keel_pool,
    /// How urgent the jobs are.
    pub priority: keel_priority,
    /// The address of the variable that holds the group's handle, or NULL. It matters only if that
    /// is a local variable of the task or job that makes the group. You then promise to free the
    /// group before that variable ends. In return, threads that are waiting for that task or job
    /// help to run the group's jobs from the start. Otherwise they help only while you wait for the
    /// group.
    pub owner: *const c_void,
}

struct JobFailure {
    cause: CallbackFailure,
    object_and_type_name: Option<(Foreign, Pointer)>,
}

fn priority(number: keel_priority) -> Result<Priority> {
    match number {
        KEEL_PRIORITY_LOW => Ok(Priority::Low),
        KEEL_PRIORITY_NORMAL => Ok(Priority::Normal),
        KEEL_PRIORITY_HIGH => Ok(Priority::High),
        _ => Err(error!(
            Argument,
            "unknown priority {number}; use -1 (low), 0 (normal) or 1 (high)"
        )),
    }
}

/// Makes a group that has no jobs, for you to pass to `keel_group_free`. The group holds a
/// reference to its pool until then, so the pool's workers stay alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_new(
    options: *const keel_group_options,
    group: *mut *mut keel_group,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the caller's promise; the struct is valid for any bytes.
        let (given, handle) =
            unsafe { (sized_options(options, "options")?, output(group, "group")?) };
        let options = GroupOptions {
            // SAFETY: the caller's promise.
            pool: unsafe { keel_pool::borrow(given.pool) },
            priority: priority(given.priority)?,
        };
        let is_nested = parallel::is_local_to_work(given.owner.addr());
        let made = TaskGroup::<JobFailure>::with_nesting(options, is_nested)?;
        handle.write(made.into_raw().as_ptr().cast());
        Ok(())
    })
}

/// The function that a group's job runs. It gets its own group, so that it can queue more jobs or
/// ask whether it should stop. Return 0 for success, or any other code to fail.
pub type keel_group_function =
    Option<unsafe extern "C" fn(group: *mut keel_group, data: *mut c_void) -> c_int>;

/// Queues the call `function(group, data)` as a job of the group. The job never runs inside this
/// call. `label` is the job's name in the trace, as in `keel_parallel_options`, and may be NULL.
///
/// `data` must stay valid until the job has ended or has been dropped. Keel then calls
/// `release(data)` exactly once, unless `release` is NULL, and does so before a wait for the group
/// returns. If this call fails, as it does without memory, `release` is not called and `data` is
/// still yours.
///
/// The call usually returns at once. But if a thread has queued tens of thousands of jobs that take
/// a few microseconds each, Keel slows it to the workers' pace so that the queue stops growing. If
/// the system refuses to start any worker, the jobs run when you wait for the group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_run(
    group: *mut keel_group,
    function: keel_group_function,
    data: *mut c_void,
    release: keel_release,
    label: *const c_char,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the caller's promise.
        let (group, function) = (
            unsafe { keel_group::borrow(group) }?,
            required(function, "function")?,
        );
        memory::check()?;
        // SAFETY: C promised a function that takes this.
        let run = move |data: Foreign, group: &_| unsafe { call_job(function, group, data.get()) };
        // SAFETY: the caller's promise.
        let label = unsafe { trace::label(label) };
        group
            .queue(label, Foreign::owned(data, release), run)
            .map_err(|mut data| {
                data.give_back();
                memory::shortage()
            })
    })
}

/// The most bytes that `keel_group_run_copy` copies.
pub const KEEL_GROUP_MAX_COPY: usize = 32;

/// Does what `keel_group_run` does, but gives the job a copy of the `size` bytes at `data`, which
/// saves you an allocation for each job. Use it for plain data that needs no release. `size` is at
/// most `KEEL_GROUP_MAX_COPY`. The copy has the alignment of a pointer, and is valid until the job
/// returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_run_copy(
    group: *mut keel_group,
    function: keel_group_function,
    data: *const c_void,
    size: usize,
    label: *const c_char,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the caller's promise.
        let (group, bytes) = unsafe {
            (
                keel_group::borrow(group)?,
                array(
                    data.cast::<MaybeUninit<u8>>(),
                    size,
                    "data",
                    KEEL_GROUP_MAX_COPY,
                )?,
            )
        };
        let function = required(function, "function")?;
        memory::check()?;
        let mut copy = CopiedData([MaybeUninit::uninit(); _]);
        copy.0[..size].copy_from_slice(bytes);
        // SAFETY: C promised a function that takes this.
        let run = move |mut copy: CopiedData, group: &_| unsafe {
            call_job(function, group, (&raw mut copy).cast())
        };
        // SAFETY: the caller's promise.
        let label = unsafe { trace::label(label) };
        group
            .queue(label, copy, run)
            .map_err(|_| memory::shortage())
    })
}

#[repr(C, align(8))]
struct CopiedData([MaybeUninit<u8>; KEEL_GROUP_MAX_COPY]);

/// # Safety
/// `function` takes `data`.
#[inline]
unsafe fn call_job(
    function: unsafe extern "C" fn(*mut keel_group, *mut c_void) -> c_int,
    group: &Scope<'static, JobFailure>,
    data: *mut c_void,
) -> Result<(), JobFailure> {
    // SAFETY: the caller's promise.
    call_back(|| unsafe { function(ptr::from_ref(group).cast_mut().cast(), data) }).map_err(
        |cause| JobFailure {
            cause,
            object_and_type_name: None,
        },
    )
}

/// An object, such as an exception, that a failing job passes to the thread that waits for its
/// group.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct keel_group_error {
    /// A name that tells the waiting thread what type `object` has, since one group can have jobs
    /// in several languages. Keel neither reads nor copies it, so it must stay valid as long as
    /// `object`.
    pub type_name: *const c_char,
    /// The object, which Keel only passes on.
    pub object: *mut c_void,
    /// The function that frees `object`. It may be NULL.
    pub release: keel_release,
}

const NO_ERROR_OBJECT: keel_group_error = keel_group_error {
    type_name: ptr::null(),
    object: ptr::null_mut(),
    release: None,
};

/// Fails a job as `keel_fail` does, and also passes an object to the thread that waits for the
/// group. In the job, write `return keel_group_fail(group, "why", &error);`.
///
/// The result is `KEEL_ERROR_CALLBACK`, and Keel then owns the object. If this is the group's first
/// failure, `keel_group_wait` hands the object to its caller. If it is a later failure, or if no
/// wait takes the object, Keel releases it. With any other result, the object is still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_fail(
    group: *mut keel_group,
    message: *const c_char,
    error: *const keel_group_error,
) -> keel_status {
    let status = guard(|| {
        // SAFETY: the caller's promise.
        let group = unsafe { keel_group::borrow(group) }?;
        // SAFETY: as above.
        let cause = call_back(|| unsafe { keel_fail(message) })
            .err()
            .unwrap_or_default();
        // SAFETY: as above.
        let given = *unsafe { reference(error, "error") }?;
        let object = Foreign::owned(given.object, given.release);
        let type_name = Pointer(given.type_name.cast_mut().cast());
        group.fail(JobFailure {
            cause,
            object_and_type_name: Some((object, type_name)),
        });
        Ok(())
    });
    if status == KEEL_OK {
        KEEL_ERROR_CALLBACK
    } else {
        status
    }
}

/// Waits until the group has no unfinished job. You can then use the group again. While it waits,
/// the calling thread runs the group's jobs and the work that is nested in them. It runs nothing
/// else, so it may hold locks that this work does not need.
///
/// If no job failed, the result is `KEEL_OK`, and `was_cancelled` gets whether the group was
/// cancelled. If any did, the result is `KEEL_ERROR_CALLBACK`, and `keel_last_task_failure`
/// describes the first failure with a task id of 0. `error` then gets what that job passed to
/// `keel_group_fail`, or zeros if it passed nothing, and you must release the object. Either output
/// may be NULL. If several threads wait at once, one gets the failure, and the others are told that
/// the group was cancelled.
///
/// A wait from one of the group's own jobs, or from work that those jobs are waiting for, could
/// never end, so it returns `KEEL_ERROR_STATE`. Keel does not always detect this when jobs on two
/// different pools wait for each other, and those waits then hang.
///
/// A forked child drops the jobs that were unfinished at the fork. If there were any, or if the
/// group had failed or been cancelled, the child's first wait returns `KEEL_ERROR_STATE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_wait(
    group: *mut keel_group,
    was_cancelled: *mut bool,
    error: *mut keel_group_error,
) -> keel_status {
    guard_tasks(|| {
        // SAFETY: the caller's promise.
        let is_cancelled = match unsafe { keel_group::borrow(group) }?.wait() {
            Ok(()) => false,
            Err(GroupError::Cancelled) => true,
            Err(GroupError::Refused(cause)) => return Err(cause.into()),
            Err(GroupError::Failed(failure)) => {
                if !error.is_null() {
                    let passed = failure.object_and_type_name;
                    let given = passed.map_or(NO_ERROR_OBJECT, |(mut object, name)| {
                        object.give_back();
                        keel_group_error {
                            type_name: name.get().cast_const().cast(),
                            object: object.get(),
                            release: object.release,
                        }
                    });
                    // SAFETY: it is valid to write.
                    unsafe { error.write(given) };
                }
                return Err(LaunchError::Task {
                    id: 0,
                    error: failure.cause,
                });
            }
        };
        // SAFETY: the caller's promise.
        unsafe { write_optional(was_cancelled, is_cancelled) };
        Ok(())
    })
}

/// Cancels the group. Keel drops the jobs that have not started, and any that are queued from now
/// until the next wait ends. Jobs that are running go on, and can call `keel_group_is_cancelled` to
/// learn that they may stop. A job's failure has the same effect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_cancel(group: *mut keel_group) -> keel_status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { keel_group::borrow(group) }.map(Scope::cancel))
}

/// Returns whether the group has been cancelled, or one of its jobs has failed, since the last wait
/// ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_is_cancelled(group: *const keel_group) -> bool {
    // SAFETY: the caller's promise.
    !group.is_null() && unsafe { keel_group::borrow(group) }.is_ok_and(Scope::is_cancelled)
}

/// Waits for the group's jobs as `keel_group_wait` does, discards any failure, and frees the group.
/// As an exception to the rule for handles, the jobs may go on using the handle until they end. One
/// of the jobs may even make this call. It then returns at once, and Keel frees the group when its
/// last job has ended. The same happens to a call from work on the same pool that the jobs are
/// waiting for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_free(group: *mut keel_group) {
    guard_hot(|| {
        // SAFETY: the caller's promise.
        let group =
            NonNull::new(group).map(|raw| unsafe { TaskGroup::<JobFailure>::from_raw(raw.cast()) });
        if let Some(group) = group.and_then(TaskGroup::drop_if_clear) {
            let _deferral = cancellation::defer();
            drop(group);
        }
        Ok(())
    });
}
