//! Sleeping on a word of memory.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Sleeps while `word` holds `expected`, for at most `timeout`. It may return early.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(|timeout| libc::timespec {
        tv_sec: timeout.as_secs() as _,
        tv_nsec: timeout.subsec_nanos() as _,
    });
    // SAFETY: both pointers are valid for the call.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            word.as_ptr(),
            libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG,
            expected,
            timeout.as_ref().map_or(ptr::null(), ptr::from_ref),
        );
    }
}

/// Waits until `word` holds `wanted`, unless that takes so long that it may never happen. Returns
/// whether it did.
pub(super) fn wait_a_while_for(word: &AtomicU32, wanted: u32) -> bool {
    /// Far longer than a thread takes to start, or to read the loaded libraries.
    const PATIENCE: Duration = Duration::from_secs(1);
    let start = Instant::now();
    loop {
        match (word.load(SeqCst), PATIENCE.checked_sub(start.elapsed())) {
            (value, Some(left)) if value != wanted => wait(word, value, Some(left)),
            (value, _) => return value == wanted,
        }
    }
}

/// Wakes every thread that sleeps on `word`.
pub(crate) fn wake_all(word: &AtomicU32) {
    wake(word, i32::MAX);
}

/// Wakes at most `threads` of those that sleep on `word`, and returns whether there was any.
pub(crate) fn wake(word: &AtomicU32, threads: i32) -> bool {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel only uses the address as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, threads) > 0 }
}
