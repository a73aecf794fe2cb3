//! The trace that `KEEL_TRACE` asks for.

use std::ffi::c_char;
use std::slice;

use super::status::{guard, keel_status};
use crate::trace::{self, Label};

/// The trace shows at most this many bytes of a label. A longer one is accepted, and cut.
pub const KEEL_MAX_LABEL_BYTES: usize = 256;

const _: () = assert!(KEEL_MAX_LABEL_BYTES == trace::MAX_LABEL_BYTES);

/// Writes all that has been traced so far to this process's trace file, in place of what was
/// written before. A process that exits normally does this by itself; a server, or a child that
/// ends with `_exit`, calls it. It does nothing unless `KEEL_TRACE` is set. Other threads may go on
/// working and may call it too, but a signal handler must not. If the file cannot be written, it
/// stays as it was and the result is `KEEL_ERROR_SYSTEM`.
#[unsafe(no_mangle)]
pub extern "C" fn keel_trace_write() -> keel_status {
    guard(trace::write)
}

/// A label from C as the trace shows it. It is not even read unless tracing is on.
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
