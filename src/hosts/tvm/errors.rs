//! tvm-ffi's error slot. It is looked for at the first failure, so Keel does not link TVM, and a
//! launch that succeeds pays nothing.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};

use once_cell::race::OnceBox;

use crate::sys::symbols::{Exports, find_in_loaded};

pub(super) struct TvmFfi {
    move_from_raised: unsafe extern "C" fn(*mut *mut c_void),
    set_raised: unsafe extern "C" fn(*mut c_void),
    set_raised_from_text: unsafe extern "C" fn(*const c_char, *const c_char),
    release: unsafe extern "C" fn(*mut c_void) -> c_int,
}

impl TvmFfi {
    /// A miss is not remembered, since TVM may be loaded later.
    pub(super) fn loaded() -> Option<&'static Self> {
        static FOUND: OnceBox<TvmFfi> = OnceBox::new();
        let find = || {
            find_in_loaded(Self::exported_by)
                .into_iter()
                .next()
                .map(Box::new)
                .ok_or(())
        };
        FOUND.get_or_try_init(find).ok()
    }

    fn exported_by(library: &Exports<'_>) -> Option<Self> {
        // SAFETY: the types are those of tvm/ffi/c_api.h.
        unsafe {
            Some(Self {
                move_from_raised: library.function("TVMFFIErrorMoveFromRaised")?,
                set_raised: library.function("TVMFFIErrorSetRaised")?,
                set_raised_from_text: library.function("TVMFFIErrorSetRaisedFromCStr")?,
                release: library.function("TVMFFIObjectDecRef")?,
            })
        }
    }

    pub(super) fn raise_new(&self, kind: &CStr, message: &CStr) {
        // SAFETY: both are C strings, which it copies.
        unsafe { (self.set_raised_from_text)(kind.as_ptr(), message.as_ptr()) }
    }
}

/// A reference to an error object of TVM's.
pub struct Raised {
    handle: NonNull<c_void>,
    tvm: &'static TvmFfi,
}

// SAFETY: TVM counts references atomically.
unsafe impl Send for Raised {}

impl Raised {
    /// Empties the calling thread's slot.
    #[cold]
    pub(super) fn take() -> Option<Self> {
        let tvm = TvmFfi::loaded()?;
        let mut handle = ptr::null_mut();
        // SAFETY: it writes an owned handle or null.
        unsafe { (tvm.move_from_raised)(&mut handle) };
        NonNull::new(handle).map(|handle| Self { handle, tvm })
    }

    pub(super) fn raise(self) {
        // SAFETY: the handle is alive, and the slot takes a reference of its own.
        unsafe { (self.tvm.set_raised)(self.handle.as_ptr()) }
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        // SAFETY: this owns one reference.
        unsafe { (self.tvm.release)(self.handle.as_ptr()) };
    }
}
