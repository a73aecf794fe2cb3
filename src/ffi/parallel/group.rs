//! Task groups.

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

/// A task group: jobs that are waited for, cancelled and ranked together.
pub struct keel_group {
    _is_a_scope: [u8; 0],
}

impl keel_group {
    /// # Safety
    /// `handle` is null, or a group that outlives `'a`.
    #[inline]
    unsafe fn borrow<'a>(handle: *const Self) -> Result<&'a Scope<'static, Failure>> {
        // SAFETY: the caller's promise.
        unsafe { reference(handle.cast(), "group") }
    }
}

/// Which jobs a free thread takes first. A running job is never interrupted.
pub type keel_priority = i32;

/// After all other work.
pub const KEEL_PRIORITY_LOW: keel_priority = -1;
/// In turn with launches and single jobs.
pub const KEEL_PRIORITY_NORMAL: keel_priority = 0;
/// Before all other work.
pub const KEEL_PRIORITY_HIGH: keel_priority = 1;

/// How to make a group.
#[repr(C)]
pub struct keel_group_options {
    /// `sizeof(keel_group_options)`.
    pub size: usize,
    /// NULL means the calling thread's current pool. It is the jobs' current pool either way.
    pub pool: *const keel_pool,
    /// How urgent the jobs are.
    pub priority: keel_priority,
    /// The address of the variable that owns the group, or NULL. If that is a local variable of the
    /// calling task or job, Keel takes it that you free the group before the variable ends. Threads
    /// that wait for that task or job then help with the group from the start, and not only once
    /// you wait for it.
    pub owner: *const c_void,
}

struct Failure {
    cause: CallbackFailure,
    /// With the name of its type.
    error: Option<(Foreign, Pointer)>,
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

/// Makes a group with no jobs. It keeps its pool's workers alive until it is freed.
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
        let made = TaskGroup::<Failure>::with_nesting(options, is_nested)?;
        handle.write(made.into_raw().as_ptr().cast());
        Ok(())
    })
}

/// A group's job. It returns 0, or any other code to fail.
pub type keel_group_function =
    Option<unsafe extern "C" fn(group: *mut keel_group, data: *mut c_void) -> c_int>;

/// Queues `function(group, data)` as a job of the group. Any thread may call this, and so may the group's
/// own jobs. The job sees its submitter's floating-point mode, config overrides and thread limit.
/// `label` is its name in the trace, or NULL.
///
/// `release`, unless it is NULL, gets `data` exactly once: after the job has run, or in its place
/// if the job is dropped. That happens before a wait for the group returns.
///
/// The job never runs inside this call. A thread that queues tens of thousands of jobs of a few
/// microseconds each is slowed to the workers' pace, so that memory stays flat. If the system
/// refuses every worker, the jobs run when the group is waited for.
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
        let run = move |data: Foreign, group: &_| unsafe { call(function, group, data.get()) };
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

/// `keel_group_run` for data that needs no release. Keel copies `size` bytes, at most
/// `KEEL_GROUP_MAX_COPY`, and gives the job its copy, aligned as a pointer is. That spares you an
/// allocation for each job.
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
        let mut copy = Copied([MaybeUninit::uninit(); _]);
        copy.0[..size].copy_from_slice(bytes);
        // SAFETY: C promised a function that takes this.
        let run = move |mut copy: Copied, group: &_| unsafe {
            call(function, group, (&raw mut copy).cast())
        };
        // SAFETY: the caller's promise.
        let label = unsafe { trace::label(label) };
        group
            .queue(label, copy, run)
            .map_err(|_| memory::shortage())
    })
}

#[repr(C, align(8))]
struct Copied([MaybeUninit<u8>; KEEL_GROUP_MAX_COPY]);

/// # Safety
/// `function` takes `data`.
#[inline]
unsafe fn call(
    function: unsafe extern "C" fn(*mut keel_group, *mut c_void) -> c_int,
    group: &Scope<'static, Failure>,
    data: *mut c_void,
) -> Result<(), Failure> {
    // SAFETY: the caller's promise.
    call_back(|| unsafe { function(ptr::from_ref(group).cast_mut().cast(), data) })
        .map_err(|cause| Failure { cause, error: None })
}

/// An object that a failed job passes to its group's waiter, such as an exception.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct keel_group_error {
    /// Says what `object` is, since a group can have jobs in several languages. Keel does not read
    /// it, and it must last as long as `object`.
    pub type_name: *const c_char,
    /// The object.
    pub object: *mut c_void,
    /// Frees the object. It may be NULL.
    pub release: keel_release,
}

const NO_ERROR_OBJECT: keel_group_error = keel_group_error {
    type_name: ptr::null(),
    object: ptr::null_mut(),
    release: None,
};

/// `keel_fail` for a job that has an object to pass to the group's waiter: write
/// `return keel_group_fail(group, "why", &error);`. If this is the group's first failure,
/// `keel_group_wait` hands the object over. Otherwise, or if nobody takes it, Keel releases it.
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
        let error = Some((object, Pointer(given.type_name.cast_mut().cast())));
        group.fail(Failure { cause, error });
        Ok(())
    });
    if status == KEEL_OK {
        KEEL_ERROR_CALLBACK
    } else {
        status
    }
}

/// Waits until the group has no unfinished job; the group can then be used again. Meanwhile the
/// thread runs the group's jobs and what is nested in them, and nothing else, so it may hold locks
/// that they do not need.
///
/// If a job has failed, the result is `KEEL_ERROR_CALLBACK`, and `keel_last_task_failure` describes
/// the first failure as that of a task 0. `error` then gets what `keel_group_fail` was given, which
/// becomes yours to release, or zeros. Otherwise `was_cancelled` gets whether the group was cancelled.
/// Either output may be NULL. Of several threads that wait at once, one gets the failure, and the
/// others hear that the group was cancelled.
///
/// The result is `KEEL_ERROR_STATE` inside the group's own jobs, and inside work that they wait for.
/// Jobs of two different pools that wait for each other are not always detected, and then hang.
/// A forked child drops the jobs that were unfinished at the fork. It gets that result once if there
/// were any, or if the group had failed or was cancelled.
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
                    let given = failure.error.map_or(NO_ERROR_OBJECT, |(mut object, name)| {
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

/// Drops the jobs that have not started, and those that are queued before the next wait ends.
/// Running jobs go on, and can ask `keel_group_is_cancelled`. A job's failure does the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_cancel(group: *mut keel_group) -> keel_status {
    // SAFETY: the caller's promise.
    guard(|| unsafe { keel_group::borrow(group) }.map(Scope::cancel))
}

/// Whether the group has been cancelled, or a job has failed, since the last wait ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_is_cancelled(group: *const keel_group) -> bool {
    // SAFETY: the caller's promise.
    !group.is_null() && unsafe { keel_group::borrow(group) }.is_ok_and(Scope::is_cancelled)
}

/// Waits for the group's jobs as `keel_group_wait` does, forgets their failure, and frees the group.
/// The jobs may go on using the handle until they end. One of them may make this call, which then
/// returns at once, and the group goes when its last job has ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_group_free(group: *mut keel_group) {
    guard_hot(|| {
        // SAFETY: the caller's promise.
        let group =
            NonNull::new(group).map(|raw| unsafe { TaskGroup::<Failure>::from_raw(raw.cast()) });
        if let Some(group) = group.and_then(TaskGroup::drop_if_clear) {
            let _deferral = cancellation::defer();
            drop(group);
        }
        Ok(())
    });
}
