//! The record of which CPU masks Keel itself has given, so that it can tell them from the user's.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// In place of a digest, for a thread whose mask Keel did not choose.
pub(super) const NOT_CONFINED: u64 = 0;
/// For the main thread, in a process in which Keel has confined no thread.
pub(super) const UNUSED: u64 = 2;
pub(super) const NO_STAMP: usize = usize::MAX;

thread_local! {
    /// A digest of the mask that Keel gave this thread. The user may have replaced that mask since.
    pub(super) static GIVEN: Cell<u64> = const { Cell::new(NOT_CONFINED) };
    pub(super) static STAMP: Cell<usize> = const { Cell::new(NO_STAMP) };
}

pub(super) static GIVEN_TO_MAIN: AtomicU64 = AtomicU64::new(UNUSED);
pub(super) static STAMP_OF_MAIN: AtomicUsize = AtomicUsize::new(NO_STAMP);

/// Runs in a forked child, on the thread that forked, which is now the main one.
pub(super) fn after_fork() {
    // The test keeps a process that never used Keel from allocating thread-local storage here.
    if GIVEN_TO_MAIN.load(Relaxed) != UNUSED {
        GIVEN_TO_MAIN.store(GIVEN.get(), Relaxed);
        STAMP_OF_MAIN.store(STAMP.get(), Relaxed);
    }
}
