//! The pointers that C gives Keel along with its callbacks.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::library::keel_release;

/// A pointer of C's that any thread may use. Keel never reads through it.
#[derive(Clone, Copy)]
pub(super) struct Pointer(pub(super) *mut c_void);

// SAFETY: Keel only passes it back to C, and the header says on which threads.
unsafe impl Send for Pointer {}
// SAFETY: as above.
unsafe impl Sync for Pointer {}

impl Pointer {
    /// A method, so that closures capture the wrapper and not the pointer.
    #[inline]
    pub(super) fn get(self) -> *mut c_void {
        self.0
    }
}

/// A pointer of C's, and the function that releases it. If Keel owns it, dropping this releases it.
pub(super) struct Foreign {
    pointer: Pointer,
    pub(super) release: keel_release,
    is_owned: AtomicBool,
}

impl Foreign {
    /// For a call that can no longer fail, or that will [`give_back`](Self::give_back) if it does.
    #[inline]
    pub(super) fn owned(pointer: *mut c_void, release: keel_release) -> Self {
        Self::new(pointer, release, true)
    }

    /// For a call that may still fail. C stays the owner until Keel [`adopt`](Self::adopt)s it.
    pub(super) fn offered(pointer: *mut c_void, release: keel_release) -> Self {
        Self::new(pointer, release, false)
    }

    #[inline]
    fn new(pointer: *mut c_void, release: keel_release, is_owned: bool) -> Self {
        Self {
            pointer: Pointer(pointer),
            release,
            is_owned: AtomicBool::new(is_owned),
        }
    }

    #[inline]
    pub(super) fn get(&self) -> *mut c_void {
        self.pointer.get()
    }

    pub(super) fn adopt(&self) {
        self.is_owned.store(true, Relaxed);
    }

    /// Makes C the owner again. Returns the pointer, unless Keel did not own it.
    #[inline]
    pub(super) fn give_back(&mut self) -> Option<*mut c_void> {
        std::mem::take(self.is_owned.get_mut()).then_some(self.get())
    }

    /// Does now what dropping it would do.
    #[inline]
    pub(super) fn release_now(&mut self) {
        if let (Some(release), Some(pointer)) = (self.release, self.give_back()) {
            // SAFETY: C gave this function for this pointer, to be called once on any thread.
            unsafe { release(pointer) };
        }
    }
}

impl Drop for Foreign {
    #[inline]
    fn drop(&mut self) {
        self.release_now();
    }
}
