//! Tracing.
//!
//! If the environment variable `KEEL_TRACE` names a file, Keel records each thread's tasks, jobs,
//! waits and sleeps. It writes them to that file in the Chrome trace format, which Perfetto opens.
//! To give work a name there, set `label` in `keel_parallel_options`.

use std::ffi::c_char;
use std::slice;

use super::status::{guard, keel_status};
use crate::trace::{self, Label};

/// The trace shows at most this many bytes of a label. A longer label is not an error.
pub const KEEL_MAX_LABEL_BYTES: usize = 256;

const _: () = assert!(KEEL_MAX_LABEL_BYTES == trace::MAX_LABEL_BYTES);

/// Writes everything that has been traced so far to this process's trace file, and replaces what
/// the file held. It does nothing unless `KEEL_TRACE` is set. Keel writes the trace by itself when
/// the process exits normally, so you need this only in a process that does not, such as a server
/// or a child that ends with `_exit`.
///
/// Other threads may go on working meanwhile, and may call this too. A signal handler must not call
/// it. If the file cannot be written, it stays as it was, and the result is `KEEL_ERROR_SYSTEM`.
#[unsafe(no_mangle)]
pub extern "C" fn keel_trace_write() -> keel_status {
    guard(trace::write)
}

/// Converts a label from C to the text that the trace shows. It reads nothing unless tracing is on.
///
/// # Safety
/// `text` is null or a C string.
#[inline]
pub(super) unsafe fn label(text: *const c_char) -> Option<&'static str> {
    if text.is_null() || !trace::is_on() {
        return None;
    }
    // SAFETY: `strnlen` stops at the NUL, so these bytes belong to the string.
    let bytes = unsafe {
        slice::from_raw_parts(text.cast(), libc::strnlen(text, KEEL_MAX_LABEL_BYTES + 1))
    };
    Label::new(bytes).text()
}
