//! The library's version, and the text that it hands out.

use std::ffi::{CString, c_char, c_void};

use super::status::guard_or;

/// The major version of this header.
pub const KEEL_VERSION_MAJOR: u32 = 0;
/// The minor version of this header.
pub const KEEL_VERSION_MINOR: u32 = 1;
/// The patch version of this header.
pub const KEEL_VERSION_PATCH: u32 = 0;
/// The version of this header as one number that only grows.
pub const KEEL_VERSION: u32 =
    KEEL_VERSION_MAJOR * 1000000 + KEEL_VERSION_MINOR * 1000 + KEEL_VERSION_PATCH;

/// The `KEEL_VERSION` of the loaded library. It has all that any earlier header declares.
#[unsafe(no_mangle)]
pub extern "C" fn keel_version() -> u32 {
    KEEL_VERSION
}

/// Frees data that Keel was given. It is called once, on whichever thread lets go of the data last;
/// that may be a worker, or a thread that is exiting. It is not called if the giving call fails.
pub type keel_release = Option<unsafe extern "C" fn(data: *mut c_void)>;

/// Frees text that Keel gave out as `char *`. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: it came from `convert::owned_text`.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Whether `KEEL_VERBOSE` asks Keel to tell its decisions on stderr, for a binding that has some of
/// its own to tell.
#[unsafe(no_mangle)]
pub extern "C" fn keel_is_verbose() -> bool {
    guard_or(false, || Ok(crate::parallel::is_verbose()))
}
