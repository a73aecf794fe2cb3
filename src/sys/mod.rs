//! Every call that depends on the operating system or the CPU.

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
compile_error!(
    "Keel needs Linux with glibc; other systems and C libraries, musl among them, are not supported"
);

pub(crate) mod affinity;
pub(crate) mod at_exit;
pub(crate) mod bindings;
pub(crate) mod cache;
pub(crate) mod cancellation;
pub(crate) mod clock;
mod cpu_set;
pub(crate) mod errand;
mod exit_hook;
pub(crate) mod float_mode;
pub(crate) mod fork;
pub(crate) mod fork_gate;
pub(crate) mod futex;
mod given_masks;
#[cfg(feature = "capi")]
mod headroom;
pub(crate) mod libgomp;
pub(crate) mod library;
pub(crate) mod load_watch;
pub(crate) mod memory;
pub(crate) mod objects;
pub(crate) mod occupancy;
pub(crate) mod owned_file;
pub(crate) mod processes;
pub(crate) mod signals;
pub(crate) mod symbols;
pub(crate) mod thread;
pub(crate) mod thread_exit;
#[cfg(not(keel_loom))]
pub(crate) mod thread_number;
mod writer_lock;

use std::ffi::{CStr, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;

pub(crate) use exit_hook::ExitHook;
pub(crate) use writer_lock::WriterLock;

/// Writes one line to stderr. `eprintln!` would take a lock that a fork can copy while it is held,
/// and panics when stderr is closed.
pub(crate) fn log(message: std::fmt::Arguments<'_>) {
    let line = format!("keel: {message}\n");
    let _deferral = cancellation::defer();
    // SAFETY: the buffer is valid for its length.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}

/// An environment variable, unless the process has privileges that whoever started it lacks.
pub(crate) fn secure_variable(name: &CStr) -> Option<OsString> {
    unsafe extern "C" {
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }
    // SAFETY: the name is a C string, and the result is null or one, which is copied at once.
    unsafe {
        let value = secure_getenv(name.as_ptr());
        (!value.is_null()).then(|| OsStr::from_bytes(CStr::from_ptr(value).to_bytes()).to_owned())
    }
}
