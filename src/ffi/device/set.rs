//! Sets of devices
//!
//! A set holds ids from one cache, such as those of the devices that the parts of an operation ask
//! for. Make one with `keel_device_set_new`, and fill it with `keel_device_set_insert`. Any number
//! of threads may read a set at once, but while a call changes a set, no other call may use that
//! set.

use std::ffi::c_char;
use std::ptr;

use super::cache::{keel_device_cache, keel_device_id};
use crate::device::DeviceSet;
use crate::error::Result;
use crate::ffi::convert::{exclusive, long_text, output, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard, guard_allocating, guard_hot, guard_or, keel_status};

/// A set of device ids that all come from one cache.
pub struct keel_device_set(pub(super) DeviceSet);

/// Makes an empty set, which you free with `keel_device_set_free`. It can hold any id of `cache`,
/// including those that the cache gives later. You may free the cache before the set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_new(
    cache: *const keel_device_cache,
    out: *mut *mut keel_device_set,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointers are null or valid.
        let (cache, out) = unsafe { (reference(cache, "cache")?, output(out, "out")?) };
        out.write(into_handle(keel_device_set(DeviceSet::new(&cache.0))));
        Ok(())
    })
}

/// Gives a new set that has the same cache and the same devices. Free it with
/// `keel_device_set_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_copy(
    set: *const keel_device_set,
    out: *mut *mut keel_device_set,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointers are null or valid.
        let (set, out) = unsafe { (reference(set, "set")?, output(out, "out")?) };
        out.write(into_handle(keel_device_set(set.0.clone())));
        Ok(())
    })
}

/// Frees a set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_free(set: *mut keel_device_set) {
    // SAFETY: it is null, or a handle that the caller gives up.
    unsafe { free_handle(set) }
}

/// Adds `id` to the set, if it is not there already. The call fails with `KEEL_ERROR_NOT_FOUND` if
/// the set's cache has no such id. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_insert(
    set: *mut keel_device_set,
    id: keel_device_id,
) -> keel_status {
    // SAFETY: the pointer is null, or valid and not in use.
    guard_hot(|| unsafe { exclusive(set, "set")? }.0.insert(id))
}

/// Removes `id` from the set, if it is there. The call fails with `KEEL_ERROR_NOT_FOUND` if the
/// set's cache has no such id. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_remove(
    set: *mut keel_device_set,
    id: keel_device_id,
) -> keel_status {
    // SAFETY: the pointer is null, or valid and not in use.
    guard_hot(|| unsafe { exclusive(set, "set")? }.0.remove(id))
}

/// Adds every device of `other` to `set`. The call fails with `KEEL_ERROR_CONFLICT` if the sets
/// have different caches. Not concurrent for `set`; other threads may read `other` meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_union(
    set: *mut keel_device_set,
    other: *const keel_device_set,
) -> keel_status {
    // SAFETY: the pointers are null or valid, and `set` is not in use.
    unsafe { combine(set, other, DeviceSet::union_with) }
}

/// Removes from `set` every device that is not in `other`. The call fails with
/// `KEEL_ERROR_CONFLICT` if the sets have different caches. Not concurrent for `set`; other threads
/// may read `other` meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_intersect(
    set: *mut keel_device_set,
    other: *const keel_device_set,
) -> keel_status {
    // SAFETY: the pointers are null or valid, and `set` is not in use.
    unsafe { combine(set, other, DeviceSet::intersect_with) }
}

/// Applies `operation` to two sets. If they are the same set it does nothing, which is the right
/// answer for a union and for an intersection.
///
/// # Safety
/// The pointers are null or valid, and no other call is using `set`.
unsafe fn combine(
    set: *mut keel_device_set,
    other: *const keel_device_set,
    operation: fn(&mut DeviceSet, &DeviceSet) -> Result<()>,
) -> keel_status {
    guard(|| {
        if !set.is_null() && ptr::eq(set, other) {
            return Ok(());
        }
        // SAFETY: the caller's promise, and the two sets are distinct.
        let (set, other) = unsafe { (exclusive(set, "set")?, reference(other, "other")?) };
        operation(&mut set.0, &other.0)
    })
}

/// Returns whether `id` is in the set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_contains(
    set: *const keel_device_set,
    id: keel_device_id,
) -> bool {
    // SAFETY: the pointer is null or valid.
    guard_or(false, || unsafe {
        Ok(reference(set, "set")?.0.contains(id))
    })
}

/// Returns how many devices the set holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_size(set: *const keel_device_set) -> usize {
    // SAFETY: the pointer is null or valid.
    guard_or(0, || Ok(unsafe { reference(set, "set")? }.0.len()))
}

/// Returns whether the sets have the same cache and the same devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_equal(
    a: *const keel_device_set,
    b: *const keel_device_set,
) -> bool {
    // SAFETY: the pointers are null or valid.
    guard_or(false, || unsafe {
        Ok(reference(a, "a")?.0 == reference(b, "b")?.0)
    })
}

/// Finds the lowest id in the set that is at least `*id`, stores it in `*id` and returns true. If
/// there is none, it returns false and leaves `*id` as it was.
///
/// This loop visits a set in order of id, and its body may stop early or change the set:
/// `for (keel_device_id id = 0; keel_device_set_next(set, &id); ++id)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_next(
    set: *const keel_device_set,
    id: *mut keel_device_id,
) -> bool {
    guard_or(false, || {
        // SAFETY: the pointers are null or valid.
        let (set, id) = unsafe { (reference(set, "set")?, exclusive(id, "id")?) };
        Ok(set.0.first_from(*id).map(|next| *id = next).is_some())
    })
}

/// Gives the set as text of the form "[name,name]". The names are in order of id, each spelled as
/// it was passed to `keel_device_cache_intern`. Free the text with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_to_string(
    set: *const keel_device_set,
    out: *mut *mut c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointers are null or valid.
        let (set, out) = unsafe { (reference(set, "set")?, output(out, "out")?) };
        out.write(long_text(&set.0)?);
        Ok(())
    })
}
