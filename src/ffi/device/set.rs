//! Sets of devices.

use std::ffi::c_char;
use std::ptr;

use super::cache::{keel_device_cache, keel_device_id};
use crate::device::DeviceSet;
use crate::error::Result;
use crate::ffi::convert::{exclusive, long_text, output, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard, guard_allocating, guard_hot, guard_or, keel_status};

/// A set of one cache's devices.
pub struct keel_device_set(pub(super) DeviceSet);

/// Makes an empty set of `cache`'s devices, present and future. It may outlive `cache`.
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

/// Gives a new set with the same devices; free it with `keel_device_set_free`.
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

/// Adds `id`. An id that the cache never gave is `KEEL_ERROR_NOT_FOUND`. Not concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_insert(
    set: *mut keel_device_set,
    id: keel_device_id,
) -> keel_status {
    // SAFETY: the pointer is null, or valid and not in use.
    guard_hot(|| unsafe { exclusive(set, "set")? }.0.insert(id))
}

/// Takes out `id` if it is there. An id that the cache never gave is `KEEL_ERROR_NOT_FOUND`. Not
/// concurrent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_remove(
    set: *mut keel_device_set,
    id: keel_device_id,
) -> keel_status {
    // SAFETY: the pointer is null, or valid and not in use.
    guard_hot(|| unsafe { exclusive(set, "set")? }.0.remove(id))
}

/// Adds the devices of `other` to `set`. Sets of different caches are `KEEL_ERROR_CONFLICT`. Not
/// concurrent for `set`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_union(
    set: *mut keel_device_set,
    other: *const keel_device_set,
) -> keel_status {
    // SAFETY: the pointers are null or valid, and `set` is not in use.
    unsafe { combine(set, other, DeviceSet::union_with) }
}

/// Keeps in `set` only the devices that are also in `other`. Sets of different caches are
/// `KEEL_ERROR_CONFLICT`. Not concurrent for `set`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_intersect(
    set: *mut keel_device_set,
    other: *const keel_device_set,
) -> keel_status {
    // SAFETY: the pointers are null or valid, and `set` is not in use.
    unsafe { combine(set, other, DeviceSet::intersect_with) }
}

/// Applies an operation that leaves a set as it is when both operands are that set.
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

/// Whether `id` is in the set.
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

/// How many devices the set holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_size(set: *const keel_device_set) -> usize {
    // SAFETY: the pointer is null or valid.
    guard_or(0, || Ok(unsafe { reference(set, "set")? }.0.len()))
}

/// Whether the sets have the same cache and the same devices.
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

/// Raises `*id` to the lowest id in the set that is not below it, or returns false if there is
/// none. This visits a set in id order, and the body may stop early or change the set:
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

/// Gives the set as "[name,name]": each name as it was interned, in id order.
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
