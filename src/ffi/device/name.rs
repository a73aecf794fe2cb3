//! Device names
//!
//! A device name has five fields, each of which may be unset: job, replica, task, type and index.
//! Parse one with `keel_device_name_parse`. You can then read its fields, print it, compare it with
//! another name or merge the two.

use std::ffi::c_char;
use std::ptr;

use crate::device::{DeviceClass, DeviceName, Word};
use crate::error::Result;
use crate::ffi::convert::{self, output, owned_text, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, guard_hot, guard_or, keel_status};
use crate::text::MAX_NAME_BYTES;

/// A parsed device name, such as "/job:worker/replica:0/task:1/device:GPU:2". It never changes, so
/// any number of threads may use it at once.
// Pointers to it are cast from pointers to `DeviceName`, so that a cache can lend its own.
pub struct keel_device_name(());

/// The class of a device, which is one of the `KEEL_DEVICE_CLASS_` numbers. `keel_device_set_pick`
/// chooses between devices by their class.
pub type keel_device_class = i32;

/// The name has no type, or a type other than "CPU" and "GPU".
pub const KEEL_DEVICE_CLASS_UNKNOWN: keel_device_class = 0;
/// The name's type is "CPU".
pub const KEEL_DEVICE_CLASS_CPU: keel_device_class = 1;
/// The name's type is "GPU".
pub const KEEL_DEVICE_CLASS_GPU: keel_device_class = 2;

/// The fields of a device name. The strings belong to the name, and are valid for as long as it is.
#[repr(C)]
pub struct keel_device_fields {
    /// The name's job, or NULL if it is unset.
    pub job: *const c_char,
    /// The device's type, such as "GPU", or NULL if it is unset.
    pub r#type: *const c_char,
    /// The name's replica, or -1 if it is unset.
    pub replica: i32,
    /// The name's task, or -1 if it is unset.
    pub task: i32,
    /// The device's index, or -1 if it is unset.
    pub index: i32,
    /// The class that `type` belongs to.
    pub device_class: keel_device_class,
}

/// # Safety
/// `name` is null, or a handle that is valid for `'a`.
unsafe fn device_name<'a>(name: *const keel_device_name, what: &str) -> Result<&'a DeviceName> {
    // SAFETY: the caller's promise; every handle points to a `DeviceName`.
    unsafe { reference(name.cast(), what) }
}

/// Parses `text`, which has at most 4 KiB, and gives a name that you free with
/// `keel_device_name_free`.
///
/// A name is made of the parts /job:NAME, /replica:N, /task:N and /device:TYPE:N. They may come in
/// any order, and each may be left out. Writing `*` for a NAME, a TYPE or an N leaves that field
/// unset. Common spellings such as "GPU:0", "/gpu:0" and "cuda:0" all mean "/device:GPU:0".
///
/// The call fails with `KEEL_ERROR_ARGUMENT` if the text is malformed, if a part contradicts an
/// earlier one, or if a number is above 2^31 - 1. The message gives the position of the mistake.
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

/// Frees a name that `keel_device_name_parse` or `keel_device_name_merge` gave. Do not pass it a
/// name from `keel_device_cache_name`, which belongs to its cache.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_name_free(name: *mut keel_device_name) {
    // SAFETY: it is null, or a `DeviceName` from `into_handle` that the caller gives up.
    unsafe { free_handle(name.cast::<DeviceName>()) }
}

/// Fills in `out` with the name's fields and its class.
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

/// Gives the name in its canonical spelling, "/job:J/replica:R/task:T/device:TYPE:I", without the
/// fields that are unset. If the name has a type but no index, the text ends in ":*". If it has an
/// index but no type, the index is left out. Free the text with `keel_text_free`.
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

/// Returns whether every field that is set in `general` has the same value in `specific`. If so,
/// `specific` is said to be at least as specific as `general`, as "/job:a/gpu:0" is for "/gpu:0".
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

/// Returns whether the two names could mean the same device: every field that is set in both has
/// the same value in both.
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

/// Gives a new name that has every field that is set in `a` or in `b`. Free it with
/// `keel_device_name_free`.
///
/// If the names set a field to different values, the call fails with `KEEL_ERROR_CONFLICT`. The
/// message names the first such field, in the order job, replica, task, type, index.
///
/// If `soft` is true, the type and the index may differ. Different types leave both the type and
/// the index unset in the result, and different indices leave only the index unset.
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
