//! Parsed device names.

use std::ffi::c_char;
use std::ptr;

use crate::device::{DeviceClass, DeviceName, Word};
use crate::error::Result;
use crate::ffi::convert::{self, output, owned_text, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, guard_hot, guard_or, keel_status};
use crate::text::MAX_NAME_BYTES;

/// A parsed device name, such as "/job:worker/replica:0/task:1/device:GPU:2". It never changes.
// Pointers to it are cast from pointers to `DeviceName`, so that a cache can lend its own.
pub struct keel_device_name(());

/// The kinds of device that a pick tells apart: a `KEEL_DEVICE_CLASS_` number.
pub type keel_device_class = i32;

/// A type other than CPU and GPU, or no type.
pub const KEEL_DEVICE_CLASS_UNKNOWN: keel_device_class = 0;
/// The type "CPU".
pub const KEEL_DEVICE_CLASS_CPU: keel_device_class = 1;
/// The type "GPU".
pub const KEEL_DEVICE_CLASS_GPU: keel_device_class = 2;

/// What a device name says. Its text is borrowed for as long as the name lives.
#[repr(C)]
pub struct keel_device_fields {
    /// NULL if unset.
    pub job: *const c_char,
    /// NULL if unset.
    pub r#type: *const c_char,
    /// -1 if unset.
    pub replica: i32,
    /// -1 if unset.
    pub task: i32,
    /// -1 if unset.
    pub index: i32,
    /// The class of `type`.
    pub device_class: keel_device_class,
}

/// # Safety
/// `name` is null, or a handle that is valid for `'a`.
unsafe fn device_name<'a>(name: *const keel_device_name, what: &str) -> Result<&'a DeviceName> {
    // SAFETY: the caller's promise; every handle points to a `DeviceName`.
    unsafe { reference(name.cast(), what) }
}

/// Parses a device name of at most 4 KiB. Its parts, in any order, are /job:NAME, /replica:N,
/// /task:N and /device:TYPE:N, where * leaves a field unset. Spellings such as "GPU:0", "/gpu:0"
/// and "cuda:0" mean "/device:GPU:0". A number above 2^31 - 1 and a part that contradicts an
/// earlier one are refused, and the message gives the position. Free the result with
/// `keel_device_name_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_parse(
    text: *const c_char,
    out: *mut *mut keel_device_name,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointers are null or valid.
        let (text, out) = unsafe {
            (
                convert::text(text, "text", MAX_NAME_BYTES)?,
                output(out, "out")?,
            )
        };
        out.write(into_handle(text.parse::<DeviceName>()?).cast());
        Ok(())
    })
}

/// Frees a name that `keel_device_name_parse` or `keel_device_name_merge` gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_free(name: *mut keel_device_name) {
    // SAFETY: it is null, or a `DeviceName` from `into_handle` that the caller gives up.
    unsafe { free_handle(name.cast::<DeviceName>()) }
}

/// Gives the name's fields and class.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_fields(
    name: *const keel_device_name,
    out: *mut keel_device_fields,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the pointers are null or valid.
        let (name, out) = unsafe { (device_name(name, "name")?, output(out, "out")?) };
        let text = |word: Option<&Word>| word.map_or(ptr::null(), |word| word.as_c_str().as_ptr());
        out.write(keel_device_fields {
            job: text(name.job()),
            r#type: text(name.device_type()),
            replica: name.replica().unwrap_or(-1),
            task: name.task().unwrap_or(-1),
            index: name.index().unwrap_or(-1),
            device_class: match name.class() {
                DeviceClass::Unknown => KEEL_DEVICE_CLASS_UNKNOWN,
                DeviceClass::Cpu => KEEL_DEVICE_CLASS_CPU,
                DeviceClass::Gpu => KEEL_DEVICE_CLASS_GPU,
            },
        });
        Ok(())
    })
}

/// Gives the canonical string: the set fields as "/job:J/replica:R/task:T/device:TYPE:I". A type
/// with no index ends in ":*", and an index with no type is left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_to_string(
    name: *const keel_device_name,
    out: *mut *mut c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointers are null or valid.
        let (name, out) = unsafe { (device_name(name, "name")?, output(out, "out")?) };
        out.write(owned_text(&name.to_string()));
        Ok(())
    })
}

/// Whether every field that is set in `general` has the same value in `specific`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_is_specification(
    general: *const keel_device_name,
    specific: *const keel_device_name,
) -> bool {
    // SAFETY: the pointers are null or valid.
    guard_or(false, || unsafe {
        Ok(device_name(general, "general")?.is_specification(device_name(specific, "specific")?))
    })
}

/// Whether no field is set in both names to different values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_is_compatible(
    a: *const keel_device_name,
    b: *const keel_device_name,
) -> bool {
    // SAFETY: the pointers are null or valid.
    guard_or(false, || unsafe {
        Ok(device_name(a, "a")?.is_compatible(device_name(b, "b")?))
    })
}

/// Gives a new name with the fields of both; free it with `keel_device_name_free`. A clash is
/// `KEEL_ERROR_CONFLICT`, and the message names the first of job, replica, task, type and index
/// that clashes. With `soft`, clashing types unset the type and the index, and clashing indices
/// unset the index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_merge(
    a: *const keel_device_name,
    b: *const keel_device_name,
    soft: bool,
    out: *mut *mut keel_device_name,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the pointers are null or valid.
        let (a, b, out) = unsafe {
            (
                device_name(a, "a")?,
                device_name(b, "b")?,
                output(out, "out")?,
            )
        };
        out.write(into_handle(a.merge(b, soft)?).cast());
        Ok(())
    })
}
