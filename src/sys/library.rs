//! Libraries that the process has already loaded.

use std::ffi::{CStr, CString, c_void};
use std::mem::{MaybeUninit, transmute_copy};
use std::ptr::{self, NonNull};

/// A library with those that it links. It stays loaded for good, so what is found in it can be kept.
pub(crate) struct Library(NonNull<c_void>);

impl Library {
    /// `name` is a soname or a path; `None` is the program, with all that was loaded globally.
    pub(crate) fn loaded(name: Option<&CStr>) -> Option<Self> {
        let name = name.map_or(ptr::null(), CStr::as_ptr);
        // SAFETY: nothing is loaded, so no code runs.
        NonNull::new(unsafe { libc::dlopen(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    /// The shared library in which `address` lies.
    pub(crate) fn holding(address: *const c_void) -> Option<Self> {
        let mut found = MaybeUninit::uninit();
        // SAFETY: on success `dladdr` fills in `found`, with a C string for a name.
        unsafe {
            (libc::dladdr(address, found.as_mut_ptr()) != 0)
                .then(|| Self::loaded(Some(CStr::from_ptr(found.assume_init().dli_fname))))?
        }
    }

    /// # Safety
    /// `P` is the type of a pointer to the function or variable.
    pub(crate) unsafe fn symbol<P: Copy>(&self, name: &str) -> Option<P> {
        const { assert!(size_of::<P>() == size_of::<*mut c_void>()) };
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is never closed, and the caller promised the type.
        unsafe {
            NonNull::new(libc::dlsym(self.0.as_ptr(), name.as_ptr()))
                .map(|found| transmute_copy(&found))
        }
    }
}
