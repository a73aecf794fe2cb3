//! Giving C a value to own, and taking it back.

use super::status::guard;

/// Gives `value` to C as a handle.
pub(super) fn into_handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// The whole body of a `_free` export.
///
/// # Safety
/// `handle` is null, or came from [`into_handle`] and is not used again.
pub(super) unsafe fn free_handle<T>(handle: *mut T) {
    guard(|| {
        // SAFETY: the caller's promise.
        drop((!handle.is_null()).then(|| unsafe { Box::from_raw(handle) }));
        Ok(())
    });
}
