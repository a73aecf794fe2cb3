//! Checked conversions of what C passes in and gets back. `what` names the argument in messages.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::{fmt, slice};

use crate::error::{Error, Result, error};
use crate::sys::memory;
use crate::text::check_length;

/// No options struct will ever be this large, so a larger `size` was never set.
const MAX_OPTIONS_BYTES: usize = 4096;

#[cold]
pub(super) fn null_error(what: &str) -> Error {
    error!(Argument, "{what} is NULL")
}

#[cold]
#[inline(never)]
fn too_many(what: &str, count: usize, limit: usize) -> Error {
    error!(Limit, "{what} has {count} items; the limit is {limit}")
}

#[cold]
#[inline(never)]
fn not_utf8(what: &str, at: usize) -> Error {
    error!(Argument, "{what} is not UTF-8 at byte {at}")
}

/// A count from C, where 0 asks for the default.
#[inline]
pub(super) fn count(value: impl Into<i64>, what: &str) -> Result<usize> {
    let value = value.into();
    usize::try_from(value).map_err(|_| {
        error!(
            Argument,
            "{what} is {value}; give a positive count, or 0 for the default"
        )
    })
}

/// A callback that must be given.
#[inline]
pub(super) fn required<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| null_error(what))
}

/// # Safety
/// `pointer` is null, or valid to read for `'a`.
#[inline]
pub(super) unsafe fn reference<'a, T>(pointer: *const T, what: &str) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    required(unsafe { pointer.as_ref() }, what)
}

/// # Safety
/// `pointer` is null, or valid and not used elsewhere for `'a`.
#[inline]
pub(super) unsafe fn exclusive<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut T> {
    // SAFETY: the caller's promise.
    required(unsafe { pointer.as_mut() }, what)
}

/// An output, to be checked before any work is done and written once nothing can fail.
///
/// # Safety
/// `pointer` is null, or valid to write for `'a`.
#[inline]
pub(super) unsafe fn output<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller's promise; `MaybeUninit` asks nothing of the contents.
    unsafe { exclusive(pointer.cast(), what) }
}

/// Writes an output that the caller may decline with null.
///
/// # Safety
/// `pointer` is null, or valid to write.
pub(super) unsafe fn write_optional<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: the caller's promise.
        unsafe { pointer.write(value) };
    }
}

/// An array of at most `limit` items; it may be null if it is empty.
///
/// # Safety
/// `items` is null, or valid to read for `count` items and `'a`, if `count` is within the limit.
#[inline]
pub(super) unsafe fn array<'a, T>(
    items: *const T,
    count: usize,
    what: &str,
    limit: usize,
) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if count > limit => Err(too_many(what, count, limit)),
        _ if items.is_null() => Err(null_error(what)),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts(items, count) }),
    }
}

/// A C string of at most `limit` bytes. A longer one is refused without being read to its end.
///
/// # Safety
/// `text` is null, or a C string that is valid for `'a`.
#[inline]
pub(super) unsafe fn text_bytes<'a>(
    text: *const c_char,
    what: &str,
    limit: usize,
) -> Result<&'a [u8]> {
    if text.is_null() {
        return Err(null_error(what));
    }
    // SAFETY: `strnlen` stops at the NUL, so these bytes belong to the string.
    let bytes = unsafe { slice::from_raw_parts(text.cast(), libc::strnlen(text, limit + 1)) };
    check_length(bytes, what, limit)?;
    Ok(bytes)
}

/// [`text_bytes`] that must be UTF-8.
///
/// # Safety
/// As for [`text_bytes`].
#[inline]
pub(super) unsafe fn text<'a>(text: *const c_char, what: &str, limit: usize) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    utf8(unsafe { text_bytes(text, what, limit)? }, what)
}

#[inline]
pub(super) fn utf8<'a>(bytes: &'a [u8], what: &str) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|bad| not_utf8(what, bad.valid_up_to()))
}

/// [`text`] that may be null.
///
/// # Safety
/// As for [`text`].
pub(super) unsafe fn optional_text<'a>(
    pointer: *const c_char,
    what: &str,
    limit: usize,
) -> Result<Option<&'a str>> {
    // SAFETY: the caller's promise.
    (!pointer.is_null())
        .then(|| unsafe { text(pointer, what, limit) })
        .transpose()
}

/// Text for the caller to pass to `keel_text_free`.
pub(super) fn owned_text(text: &str) -> *mut c_char {
    CString::new(text.replace('\0', "\\0"))
        .unwrap_or_default()
        .into_raw()
}

/// [`owned_text`] for text of any length.
pub(super) fn long_text(text: impl fmt::Display) -> Result<*mut c_char> {
    let text = memory::to_string(format_args!("{text}\0"))?;
    let text = CString::from_vec_with_nul(text.into_bytes())
        .map_err(|_| error!(Argument, "the text has a NUL"))?;
    Ok(text.into_raw())
}

/// The size with which a struct starts.
///
/// # Safety
/// `value` is null, or starts with a `usize`.
#[inline]
pub(super) unsafe fn stated_size<T>(value: *const T, what: &str) -> Result<usize> {
    // SAFETY: the caller's promise.
    let size = *unsafe { reference(value.cast::<usize>(), what) }?;
    if !(size_of::<usize>()..=MAX_OPTIONS_BYTES).contains(&size) || size % align_of::<T>() != 0 {
        return Err(error!(
            Argument,
            "{what}.size is {size}; set it to the struct's sizeof"
        ));
    }
    Ok(size)
}

/// Reads an options struct that starts with its own size. Fields that the caller's header lacks
/// are zero, and fields that this library lacks must be.
///
/// # Safety
/// `T` is such a struct, valid for any bytes. `options` is null, or valid for the size it states.
#[inline]
pub(super) unsafe fn sized_options<T>(options: *const T, what: &str) -> Result<T> {
    let mut read = MaybeUninit::<T>::zeroed();
    if !options.is_null() {
        // SAFETY: the struct starts with its size.
        if unsafe { options.cast::<usize>().read() } == size_of::<T>() {
            // SAFETY: the caller's struct is a whole `T`.
            return Ok(unsafe { options.read() });
        }
        // SAFETY: the caller's promise.
        let size = unsafe { stated_size(options, what) }?;
        let (bytes, known) = (options.cast::<u8>(), size.min(size_of::<T>()));
        // SAFETY: the caller's struct has `size` bytes, and `read` has room for `known`.
        let unknown = unsafe {
            bytes.copy_to_nonoverlapping(read.as_mut_ptr().cast(), known);
            slice::from_raw_parts(bytes.add(known), size - known)
        };
        if unknown.iter().any(|&byte| byte != 0) {
            return Err(error!(
                Unsupported,
                "{what} sets a field from a later version of Keel"
            ));
        }
    }
    // SAFETY: `T` is valid for any bytes.
    Ok(unsafe { read.assume_init() })
}
