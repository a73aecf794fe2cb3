//! Errors.
//!
//! A call that fails returns one of the statuses below, and leaves a message on the calling thread.
//! A call that succeeds does not clear that message.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use super::convert::{owned_text, write_optional};
use crate::error::{Error, ErrorKind, Result, error};
use crate::parallel::LaunchError;
use crate::sys::{ExitHook, cancellation, memory};
use crate::text::MAX_NAME_BYTES;

/// The result of a call that can fail. It is `KEEL_OK`, which is 0, or one of the `KEEL_ERROR_`
/// numbers. Later versions may add numbers, so treat any that you do not know as a failure.
pub type keel_status = c_int;

/// The call succeeded.
pub const KEEL_OK: keel_status = 0;
/// An argument is NULL, malformed or out of range.
pub const KEEL_ERROR_ARGUMENT: keel_status = 1;
/// An input exceeds one of the limits that this header states.
pub const KEEL_ERROR_LIMIT: keel_status = 2;
/// Nothing has that name or id.
pub const KEEL_ERROR_NOT_FOUND: keel_status = 3;
/// Each input is valid, but they conflict with each other or with something that already exists.
pub const KEEL_ERROR_CONFLICT: keel_status = 4;
/// The call is not allowed from this place or at this time.
pub const KEEL_ERROR_STATE: keel_status = 5;
/// A task or another callback failed.
pub const KEEL_ERROR_CALLBACK: keel_status = 6;
/// A launch's barrier broke.
pub const KEEL_ERROR_BARRIER: keel_status = 7;
/// The operating system refused something, such as memory or a thread.
pub const KEEL_ERROR_SYSTEM: keel_status = 8;
/// This build of Keel, or another library that the call works with, lacks what the call needs.
pub const KEEL_ERROR_UNSUPPORTED: keel_status = 9;
/// The call ran into a bug in Keel.
pub const KEEL_ERROR_INTERNAL: keel_status = 10;

/// Returns the message of the calling thread's latest failure, or "" if it has had none. The text
/// belongs to Keel, and is valid until the thread's next failure or its exit.
#[unsafe(no_mangle)]
pub extern "C" fn keel_last_error() -> *const c_char {
    let message = LAST_ERROR.with(|last| last.message.get());
    if message.is_null() {
        c"".as_ptr()
    } else {
        message
    }
}

/// Lets a task or another callback fail with a message: write `return keel_fail("why");`. It copies
/// `message`, which may be NULL, and returns `KEEL_ERROR_CALLBACK`. To fail with a code of your
/// own, call this and then return that code, which must not be 0.
///
/// A callback does not need this to pass on the failure of a Keel call. If it returns that call's
/// status, Keel passes on the call's message too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_fail(message: *const c_char) -> keel_status {
    guard(|| {
        // SAFETY: a non-null `message` is a C string.
        let message = (!message.is_null()).then(|| unsafe { CStr::from_ptr(message) });
        let mut message = message.unwrap_or_default().to_bytes();
        // The message is copied several times on its way to the caller. If there is no memory for
        // that, its start is better than nothing.
        if memory::check_room_for(message.len().saturating_mul(16)).is_err() {
            message = &message[..message.len().min(MAX_NAME_BYTES)];
        }
        Err(Error::new(
            ErrorKind::Callback,
            String::from_utf8_lossy(message),
        ))
    })
}

/// Tells you which task made a launch, a loop, or a wait for a job or a group fail. If the calling
/// thread's latest failure was of that kind, this returns true and gives you the task's id, the
/// code that it returned and its message. Otherwise it returns false. Any output may be NULL.
///
/// If several tasks failed, you get the one with the lowest id, except that a task that failed
/// before the barrier broke comes before any that failed afterwards. The message is "" if the task
/// gave none. It belongs to Keel, and is valid for as long as the text of `keel_last_error` is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_last_task_failure(
    task_id: *mut c_int,
    code: *mut c_int,
    message: *mut *const c_char,
) -> bool {
    let Some(task) = LAST_ERROR.with(|last| last.task.get()) else {
        return false;
    };
    // SAFETY: each output is null or valid, and the task's message is the end of the last error.
    unsafe {
        write_optional(task_id, task.id);
        write_optional(code, task.code);
        write_optional(message, keel_last_error().add(task.message_offset));
    }
    true
}

#[derive(Clone, Copy)]
struct FailedTask {
    id: c_int,
    code: c_int,
    message_offset: usize,
}

struct LastError {
    /// Null, or from `CString::into_raw`.
    message: Cell<*mut c_char>,
    status: Cell<keel_status>,
    failure_count: Cell<u64>,
    task: Cell<Option<FailedTask>>,
}

impl LastError {
    fn set_message(&self, message: *mut c_char) {
        self.task.set(None);
        let previous = self.message.replace(message);
        if !previous.is_null() {
            // SAFETY: see the field.
            drop(unsafe { CString::from_raw(previous) });
        }
    }
}

thread_local! {
    static LAST_ERROR: LastError = const {
        LastError {
            message: Cell::new(ptr::null_mut()),
            status: Cell::new(KEEL_OK),
            failure_count: Cell::new(0),
            task: Cell::new(None),
        }
    };
}

static FREE_LAST_ERROR: ExitHook =
    ExitHook::new(|| LAST_ERROR.with(|last| last.set_message(ptr::null_mut())));

/// Runs the body of an export, and turns its error or panic into a status and a message.
/// `pthread_cancel` waits until the export has returned.
#[inline]
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> keel_status {
    let _deferral = cancellation::defer();
    guard_hot(body)
}

/// Like [`guard`], for an export that keeps memory or hands some out. It fails at once if memory is
/// short.
#[inline]
pub(super) fn guard_allocating(body: impl FnOnce() -> Result<()>) -> keel_status {
    guard(|| memory::check().and_then(|()| body()))
}

/// Like [`guard`], for an export that takes nanoseconds and so cannot afford to defer cancellation.
/// If the export has a slow path that reads a file or calls back, that path must defer it.
#[inline]
pub(super) fn guard_hot(body: impl FnOnce() -> Result<()>) -> keel_status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => KEEL_OK,
        Ok(Err(error)) => record(error),
        Err(panic) => record(panic_error(panic)),
    }
}

/// Like [`guard_hot`], for an export that returns its value directly. A failure gives `fallback`.
#[inline]
pub(super) fn guard_or<T>(fallback: T, body: impl FnOnce() -> Result<T>) -> T {
    let mut value = fallback;
    guard_hot(|| body().map(|result| value = result));
    value
}

/// Like [`guard`], for an export that runs tasks. It keeps a failed task's details for
/// [`keel_last_task_failure`].
#[inline]
pub(super) fn guard_tasks(
    body: impl FnOnce() -> Result<(), LaunchError<CallbackFailure>>,
) -> keel_status {
    let _deferral = cancellation::defer();
    guard_or(KEEL_ERROR_INTERNAL, || {
        Ok(body().map_or_else(record_launch_error, |()| KEEL_OK))
    })
}

#[cold]
fn record_launch_error(error: LaunchError<CallbackFailure>) -> keel_status {
    let (kind, prefix, id, failure) = match error {
        LaunchError::Refused(cause) | LaunchError::Barrier { cause, later: None } => {
            return record(cause);
        }
        LaunchError::Task { id, error } => (ErrorKind::Callback, String::new(), id, error),
        LaunchError::Barrier {
            cause,
            later: Some((id, error)),
        } => (cause.kind(), format!("{cause}; then "), id, error),
    };
    let CallbackFailure { code, message } = failure;
    let colon = if message.is_empty() { "" } else { ": " };
    let prefix = format!("{prefix}task {id} failed with code {code}{colon}");
    let task = FailedTask {
        id: id as c_int,
        code,
        message_offset: prefix.len(),
    };
    let status = record(Error::new(kind, prefix + &message));
    LAST_ERROR.with(|last| last.task.set(Some(task)));
    status
}

/// How a C callback failed.
#[derive(Default)]
pub(super) struct CallbackFailure {
    pub(super) code: c_int,
    /// Empty if the callback gave none.
    pub(super) message: String,
}

/// Runs a C callback that returns non-zero to fail, and collects the message that it gave.
#[inline]
pub(super) fn call_back(callback: impl FnOnce() -> c_int) -> Result<(), CallbackFailure> {
    let failures_before = LAST_ERROR.with(|last| last.failure_count.get());
    match callback() {
        0 => Ok(()),
        code => Err(callback_failure(code, failures_before)),
    }
}

#[cold]
fn callback_failure(code: c_int, failures_before: u64) -> CallbackFailure {
    // An older error, or one that the callback dealt with and did not return, is not the cause.
    let is_cause = LAST_ERROR.with(|last| {
        last.failure_count.get() != failures_before
            && [code, KEEL_ERROR_CALLBACK].contains(&last.status.get())
    });
    // SAFETY: `keel_last_error` gives a C string, which is copied at once.
    let message = is_cause.then(|| unsafe { CStr::from_ptr(keel_last_error()) });
    let message = message.unwrap_or_default().to_string_lossy().into_owned();
    CallbackFailure { code, message }
}

#[cold]
fn record(error: Error) -> keel_status {
    let status = status_of(error.kind());
    FREE_LAST_ERROR.arm();
    LAST_ERROR.with(|last| {
        last.set_message(owned_text(error.message()));
        last.status.set(status);
        last.failure_count.set(last.failure_count.get() + 1);
    });
    status
}

#[cold]
fn panic_error(panic: Box<dyn std::any::Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    error!(
        Internal,
        "a bug in Keel: {}",
        text.unwrap_or("unknown panic")
    )
}

fn status_of(kind: ErrorKind) -> keel_status {
    match kind {
        ErrorKind::Argument => KEEL_ERROR_ARGUMENT,
        ErrorKind::Limit => KEEL_ERROR_LIMIT,
        ErrorKind::NotFound => KEEL_ERROR_NOT_FOUND,
        ErrorKind::Conflict => KEEL_ERROR_CONFLICT,
        ErrorKind::State => KEEL_ERROR_STATE,
        ErrorKind::Callback => KEEL_ERROR_CALLBACK,
        ErrorKind::Barrier => KEEL_ERROR_BARRIER,
        ErrorKind::System => KEEL_ERROR_SYSTEM,
        ErrorKind::Unsupported => KEEL_ERROR_UNSUPPORTED,
        ErrorKind::Internal => KEEL_ERROR_INTERNAL,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("at {}", 7)), KEEL_ERROR_INTERNAL);
        assert_eq!(
            // SAFETY: it is a C string, and no failure follows.
            unsafe { CStr::from_ptr(keel_last_error()) },
            c"a bug in Keel: at 7"
        );
    }

    #[test]
    fn a_callback_is_blamed_only_for_the_error_that_it_returns() {
        let refuse = || guard(|| Err(error!(Limit, "too many")));
        let message = |callback: &dyn Fn() -> c_int| call_back(callback).err().unwrap().message;
        assert_eq!(message(&refuse), "too many");
        assert_eq!(message(&|| KEEL_ERROR_LIMIT), "");
        assert_eq!(message(&|| refuse() + 40), "");
        assert_eq!(
            // SAFETY: the argument is a C string.
            message(&|| unsafe { keel_fail(c"why".as_ptr()) } + 40),
            "why"
        );
    }
}
