//! Numbering device names
//!
//! A cache parses each device name once and gives it a small number, its id. Sets of devices hold
//! these ids. Make a cache with `keel_device_cache_new`, and get ids from
//! `keel_device_cache_intern`. A cache never forgets a name, so an id keeps its meaning.

use std::ffi::c_char;
use std::ptr;

use super::name::keel_device_name;
use crate::device::DeviceCache;
use crate::ffi::convert::{output, reference, text_bytes, utf8};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, guard_hot, guard_or, keel_status};
use crate::text::MAX_NAME_BYTES;

/// A table that gives each device name an id. It goes by the exact text, so "/gpu:0" and "cuda:0"
/// get different ids.
///
/// Any number of threads may use a cache at once. Only adding a new name takes a lock, so a forked
/// child must not add to a cache that another thread was adding to at the fork.
pub struct keel_device_cache(pub(super) DeviceCache);

/// The id of a name in one cache. A cache numbers names from 0, in the order that it first sees
/// them.
pub type keel_device_id = u32;

/// Makes an empty cache, which can hold up to 2^20 names. Free it with `keel_device_cache_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_new(out: *mut *mut keel_device_cache) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointer is null or valid.
        let out = unsafe { output(out, "out")? };
        out.write(into_handle(keel_device_cache(DeviceCache::new())));
        Ok(())
    })
}

/// Frees a cache. You can go on using the sets that were made from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_free(cache: *mut keel_device_cache) {
    // SAFETY: it is null, or a handle that the caller gives up.
    unsafe { free_handle(cache) }
}

/// Gives the id of the device name `text`, and first adds the name if the cache does not have it.
/// The call fails if the text is blank or if `keel_device_name_parse` would refuse it. It fails
/// with `KEEL_ERROR_LIMIT` if the name is new and the cache is full.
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

/// Returns how many names the cache holds. Every number below that count is the id of one of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_cache_size(cache: *const keel_device_cache) -> usize {
    // SAFETY: the pointer is null or valid.
    guard_or(0, || Ok(unsafe { reference(cache, "cache")? }.0.len()))
}

/// Gives the text of the name with this id, exactly as it was passed to `keel_device_cache_intern`.
/// The text is valid until you free the cache. The call fails with `KEEL_ERROR_NOT_FOUND` if the
/// cache has no such id.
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

/// Gives the parsed name with this id. The name belongs to the cache: do not free it, and do not
/// use it after you free the cache. The call fails with `KEEL_ERROR_NOT_FOUND` if the cache has no
/// such id.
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
