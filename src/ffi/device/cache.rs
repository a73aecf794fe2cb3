//! The cache that numbers device names.

use std::ffi::c_char;
use std::ptr;

use super::name::keel_device_name;
use crate::device::DeviceCache;
use crate::ffi::convert::{output, reference, text_bytes, utf8};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, guard_hot, guard_or, keel_status};
use crate::text::MAX_NAME_BYTES;

/// Numbers device names by their exact text. Any number of threads may use it at once, and only a
/// name that it has not seen takes a lock.
pub struct keel_device_cache(pub(super) DeviceCache);

/// A name's number in its cache: 0, 1, 2... in the order of first sight.
pub type keel_device_id = u32;

/// Makes an empty cache, with room for 2^20 names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_new(out: *mut *mut keel_device_cache) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointer is null or valid.
        let out = unsafe { output(out, "out")? };
        out.write(into_handle(keel_device_cache(DeviceCache::new())));
        Ok(())
    })
}

/// Frees a cache. Its sets stay usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_free(cache: *mut keel_device_cache) {
    // SAFETY: it is null, or a handle that the caller gives up.
    unsafe { free_handle(cache) }
}

/// Gives the id of `text`, and adds it if it is new. Blank text is refused, and so is all that
/// `keel_device_name_parse` refuses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_intern(
    cache: *mut keel_device_cache,
    text: *const c_char,
    out: *mut keel_device_id,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the pointers are null or valid.
        let (cache, text, out) = unsafe {
            (
                reference(cache, "cache")?,
                text_bytes(text, "text", MAX_NAME_BYTES)?,
                output(out, "out")?,
            )
        };
        // Text that the cache holds was checked when it was added.
        out.write(match cache.0.find(text) {
            Some(id) => id,
            None => cache.0.intern(utf8(text, "text")?)?,
        });
        Ok(())
    })
}

/// How many names the cache holds. Their ids are the numbers below this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_size(cache: *const keel_device_cache) -> usize {
    // SAFETY: the pointer is null or valid.
    guard_or(0, || Ok(unsafe { reference(cache, "cache")? }.0.len()))
}

/// Gives the text of `id` as it was interned, borrowed for as long as the cache lives. An id that
/// the cache never gave is `KEEL_ERROR_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_text(
    cache: *const keel_device_cache,
    id: keel_device_id,
    out: *mut *const c_char,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the pointers are null or valid.
        let (cache, out) = unsafe { (reference(cache, "cache")?, output(out, "out")?) };
        out.write(cache.0.get(id)?.c_text().as_ptr());
        Ok(())
    })
}

/// Gives the parsed name of `id`, borrowed for as long as the cache lives. An id that the cache
/// never gave is `KEEL_ERROR_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_name(
    cache: *const keel_device_cache,
    id: keel_device_id,
    out: *mut *const keel_device_name,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the pointers are null or valid.
        let (cache, out) = unsafe { (reference(cache, "cache")?, output(out, "out")?) };
        out.write(ptr::from_ref(cache.0.get(id)?.name()).cast());
        Ok(())
    })
}
