//! Allocations that report a lack of memory, where the standard ones end the process.
//!
//! A call that keeps what it allocates begins with [`check`]. What grows with the caller's input
//! comes from the functions here. Anything else is small, and the C library's headroom covers it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::{self, Write};
use std::iter;

#[cfg(feature = "capi")]
use super::headroom::is_in_use as has_been_short;
use crate::error::{Error, Result, error};

#[cfg(not(feature = "capi"))]
fn has_been_short() -> bool {
    false
}

/// What the small allocations of one call may come to.
const MARGIN: usize = 64 << 10;

/// The largest allocation that the headroom covers.
const LARGEST_SMALL: usize = 256 << 10;

#[cold]
pub(crate) fn shortage() -> Error {
    error!(System, "there is not enough memory")
}

/// Fails if `malloc` has failed, and still does.
#[inline]
pub(crate) fn check() -> Result<()> {
    check_room_for(0)
}

/// [`check`] before code that allocates up to `bytes` and cannot test each allocation.
#[inline]
pub(crate) fn check_room_for(bytes: usize) -> Result<()> {
    if is_short_of(bytes) {
        return Err(shortage());
    }
    Ok(())
}

#[inline]
fn is_short_of(bytes: usize) -> bool {
    if has_been_short() {
        // Otherwise calls that each need a little more than there is would use up the headroom.
        return !has_room_for(bytes.max(LARGEST_SMALL));
    }
    bytes > MARGIN && !has_room_for(bytes)
}

/// Whether the system has `bytes` just now, and a margin.
#[cold]
pub(crate) fn has_room_for(bytes: usize) -> bool {
    Layout::array::<u8>(bytes.saturating_add(MARGIN)).is_ok_and(|layout| {
        // SAFETY: the size is not zero, and the block is freed with its layout.
        unsafe {
            // The compiler may drop an allocation that nothing uses, and call it a success.
            let probe = std::hint::black_box(System.alloc(layout));
            if !probe.is_null() {
                System.dealloc(probe, layout);
            }
            !probe.is_null()
        }
    })
}

/// Takes the result of any collection's `try_reserve`.
#[inline]
pub(crate) fn reserved<E>(outcome: Result<(), E>) -> Result<()> {
    outcome.map_err(|_| shortage())?;
    check()
}

pub(crate) fn with_capacity<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserved(items.try_reserve_exact(count))?;
    Ok(items)
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = with_capacity(items.len())?;
    collected.extend(items);
    Ok(collected)
}

pub(crate) fn to_string(value: impl fmt::Display) -> Result<String> {
    struct Text(String);

    impl Write for Text {
        fn write_str(&mut self, more: &str) -> fmt::Result {
            self.0.try_reserve(more.len()).map_err(|_| fmt::Error)?;
            self.0.write_str(more)
        }
    }

    let mut text = Text(String::new());
    reserved(write!(text, "{value}"))?;
    Ok(text.0)
}

/// A slice of `count` values from `make`.
pub(crate) fn try_collect<T>(count: usize, make: impl FnMut() -> T) -> Option<Box<[T]>> {
    let values = collect(iter::repeat_with(make).take(count));
    values.ok().map(Vec::into_boxed_slice)
}

pub(crate) fn try_box<T>(value: T) -> Option<Box<T>> {
    let values = collect(iter::once(value)).ok()?;
    // SAFETY: a slice of one value is laid out as the value is.
    Some(unsafe { Box::from_raw(Box::into_raw(values.into_boxed_slice()).cast()) })
}

/// A value in fresh pages that are never freed, and that take memory only once they are written.
///
/// # Safety
/// Zero bytes are a valid `T`, which needs no more than a page's alignment.
pub(crate) unsafe fn map_zeroed<T>() -> Option<&'static T> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new, and the caller's promise covers what it holds.
    unsafe {
        let pages = libc::mmap(std::ptr::null_mut(), size_of::<T>(), access, kind, -1, 0);
        (pages != libc::MAP_FAILED).then(|| {
            // Or the first write could take a whole huge page.
            libc::madvise(pages, size_of::<T>(), libc::MADV_NOHUGEPAGE);
            &*pages.cast()
        })
    }
}
