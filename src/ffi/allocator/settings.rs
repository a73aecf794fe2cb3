//! Making, changing and printing allocator settings.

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

/// A set of PyTorch's caching-allocator settings. An apply takes effect all at once or not at all,
/// and reads never wait.
pub struct keel_allocator(());

/// # Safety
/// `allocator` is null, or a live handle.
#[inline]
pub(super) unsafe fn settings<'a>(allocator: *const keel_allocator) -> Result<&'a Settings> {
    // SAFETY: the caller's promise; every handle is a cast `Settings` pointer.
    unsafe { reference(allocator.cast(), "allocator") }
}

/// The process-wide settings, which last as long as the process. The first call reads the first of
/// `PYTORCH_CUDA_ALLOC_CONF`, `PYTORCH_HIP_ALLOC_CONF` and `PYTORCH_ALLOC_CONF` that is set. What
/// is wrong there goes to stderr at the first read or apply: a bad value leaves the defaults, and
/// an unknown key is kept for a later hook.
#[unsafe(no_mangle)]
pub extern "C" fn keel_allocator_global() -> *mut keel_allocator {
    guard_or(ptr::null_mut(), || {
        Ok(ptr::from_ref(Settings::global()).cast_mut().cast())
    })
}

/// Makes independent settings, with PyTorch's defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_new(allocator: *mut *mut keel_allocator) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        unsafe { output(allocator, "allocator") }?.write(into_handle(Settings::new()).cast());
        Ok(())
    })
}

/// Makes independent settings with the values of one moment, and no hooks. Read several values
/// from a copy if no apply may fall between them.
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

/// Frees settings and releases their hooks. The process-wide settings are ignored.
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

/// Applies a string such as "max_split_size_mb:128,expandable_segments:True", of at most 64 KiB.
/// As in PyTorch, `max_split_size_mb`, `max_non_split_rounding_mb`, `garbage_collection_threshold`
/// and `roundup_power2_divisions` are reset if it omits them, and the rest are kept. Applies take
/// turns, hooks included. An unknown key is `KEEL_ERROR_NOT_FOUND`, a hook's refusal is
/// `KEEL_ERROR_CALLBACK`, and changing the process-wide `backend` is `KEEL_ERROR_CONFLICT`.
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

/// Gives the last string that was applied, byte for byte.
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

/// Gives the canonical string: the built-in settings that differ from the defaults, spelled so that
/// PyTorch accepts them. Equal settings give equal strings.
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
