//! The library's version, and small helpers.

use std::ffi::{CString, c_char, c_void};

use super::status::guard_or;

/// The major version of this header.
pub const KEEL_VERSION_MAJOR: u32 = 0;
/// The minor version of this header.
pub const KEEL_VERSION_MINOR: u32 = 1;
/// The patch version of this header.
pub const KEEL_VERSION_PATCH: u32 = 1;
/// The version of this header as one number, which is higher in each release.
pub const KEEL_VERSION: u32 =
    KEEL_VERSION_MAJOR * 1000000 + KEEL_VERSION_MINOR * 1000 + KEEL_VERSION_PATCH;

/// Returns the `KEEL_VERSION` of the library that is loaded. If that is at least your header's
/// `KEEL_VERSION`, the library has everything that your header declares.
#[unsafe(no_mangle)]
pub extern "C" fn keel_version() -> u32 {
    KEEL_VERSION
}

/// A function of yours that frees data which you gave to Keel. Keel calls it once, on whichever
/// thread is the last to use the data. That may be a worker, or a thread that is exiting. If the
/// call that gives Keel the data fails, Keel does not call this function, and the data is still
/// yours.
pub type keel_release = Option<unsafe extern "C" fn(data: *mut c_void)>;

/// Frees text that Keel gave you as `char *`. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: it came from `convert::owned_text`.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Returns whether the environment variable `KEEL_VERBOSE` asks Keel to report its decisions on
/// stderr. A language binding can use this to report its own decisions at the same times.
#[unsafe(no_mangle)]
pub extern "C" fn keel_is_verbose() -> bool {
    guard_or(false, || Ok(crate::parallel::is_verbose()))
}
