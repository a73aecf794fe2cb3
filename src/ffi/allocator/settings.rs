//! Making and changing allocator settings
//!
//! Most programs use the process-wide settings, which start from the environment.
//! `keel_allocator_new` makes settings that are independent of those. You change either kind by
//! passing a string to `keel_allocator_apply`, and one such call is known as an apply.

use std::ffi::c_char;
use std::ptr;

use crate::allocator::Settings;
use crate::error::Result;
use crate::ffi::convert::{self, output, owned_text, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, guard_or, keel_status};
use crate::sys::memory;
use crate::text::MAX_SETTINGS_BYTES;

/// More than a token takes, with its copy for hooks. Each byte of a string can be a token.
const BYTES_PER_TOKEN: usize = 128;

/// One set of values for PyTorch's allocator keys. Any number of threads may read and apply at
/// once. An apply takes effect all at once or not at all, and a read never waits for one.
pub struct keel_allocator(());

/// # Safety
/// `allocator` is null, or a live handle.
#[inline]
pub(super) unsafe fn settings<'a>(allocator: *const keel_allocator) -> Result<&'a Settings> {
    // SAFETY: the caller's promise; every handle is a cast `Settings` pointer.
    unsafe { reference(allocator.cast(), "allocator") }
}

/// Returns the process-wide settings. They last as long as the process, so you need not free them.
///
/// The first call takes their values from the environment. It looks at `PYTORCH_CUDA_ALLOC_CONF`,
/// `PYTORCH_HIP_ALLOC_CONF` and `PYTORCH_ALLOC_CONF` in that order, and uses the first that is set,
/// even if it is empty.
///
/// If that string is malformed or has a bad value, every setting keeps its default. Two mistakes
/// are only skipped: an unknown key, and a bad value for `expandable_segments_reserve` or
/// `expandable_segments_reserve_by_class`. A back end that adds the unknown key later still gets
/// its value.
///
/// Keel reports these problems on stderr when the settings are first read or applied to.
#[unsafe(no_mangle)]
pub extern "C" fn keel_allocator_global() -> *mut keel_allocator {
    guard_or(ptr::null_mut(), || {
        Ok(ptr::from_ref(Settings::global()).cast_mut().cast())
    })
}

/// Makes independent settings that have PyTorch's defaults and ignore the environment. Free them
/// with `keel_allocator_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_new(allocator: *mut *mut keel_allocator) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        unsafe { output(allocator, "allocator") }?.write(into_handle(Settings::new()).cast());
        Ok(())
    })
}

/// Makes independent settings that have the values that `allocator` has now, but none of its hooks.
/// Free them with `keel_allocator_free`. To read several values without another thread's apply
/// coming between them, read them from a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_copy(
    allocator: *const keel_allocator,
    copy: *mut *mut keel_allocator,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        let (settings, copy) = unsafe { (settings(allocator)?, output(copy, "copy")?) };
        copy.write(into_handle(settings.copy()).cast());
        Ok(())
    })
}

/// Frees settings, and calls the `release` of each of their hooks. It does nothing if you pass it
/// the process-wide settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_free(allocator: *mut keel_allocator) {
    // SAFETY: the C API's rules; any other handle came from `into_handle`.
    unsafe {
        let allocator = allocator.cast::<Settings>();
        if allocator.as_ref().is_some_and(|own| !own.is_global()) {
            free_handle(allocator);
        }
    }
}

/// Changes the settings as `text` says, or fails and changes nothing. The text has at most 64 KiB,
/// and looks like "max_split_size_mb:128,expandable_segments:True".
///
/// As in PyTorch, four keys go back to their defaults if the text omits them: `max_split_size_mb`,
/// `max_non_split_rounding_mb`, `garbage_collection_threshold` and `roundup_power2_divisions`.
/// Every other built-in key keeps its value. If several threads apply to the same settings at once,
/// each waits until the one before it has finished, including its calls to hooks.
///
/// The call fails with `KEEL_ERROR_ARGUMENT` for a malformed string or a bad value, with
/// `KEEL_ERROR_NOT_FOUND` for an unknown key, and with `KEEL_ERROR_CALLBACK` if a hook refuses.
/// Only the environment can choose the `backend` of the process-wide settings, so an attempt to
/// change it fails with `KEEL_ERROR_CONFLICT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_apply(
    allocator: *mut keel_allocator,
    text: *const c_char,
) -> keel_status {
    // SAFETY: the C API's rules.
    guard_allocating(|| unsafe {
        let settings = settings(allocator)?;
        let text = convert::text(text, "text", MAX_SETTINGS_BYTES)?;
        memory::check_room_for(text.len() * BYTES_PER_TOKEN)?;
        settings.apply(text)
    })
}

/// Gives the last string that was applied successfully, byte for byte, or "" if there has been
/// none. Free it with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_last_applied(
    allocator: *const keel_allocator,
    text: *mut *mut c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        let (settings, text) = unsafe { (settings(allocator)?, output(text, "text")?) };
        text.write(owned_text(&settings.last_applied()));
        Ok(())
    })
}

/// Gives the settings as their canonical string, which you free with `keel_text_free`. It lists the
/// built-in keys whose values differ from the defaults, in a spelling that PyTorch accepts, and
/// leaves out the keys of back ends. Equal settings give equal strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_to_string(
    allocator: *const keel_allocator,
    text: *mut *mut c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        let (settings, text) = unsafe { (settings(allocator)?, output(text, "text")?) };
        text.write(owned_text(&settings.to_string()));
        Ok(())
    })
}
