//! Surviving foreign code that ends its own thread.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::sync::atomic::AtomicU32;

use super::futex;

type Foreign = unsafe extern "C-unwind" fn(*mut c_void);

/// Calls code that may reach `pthread_exit`, as Python's does if it wants the global lock while the
/// process exits. Keel's frames cannot be unwound, so such a thread sleeps for good instead.
///
/// # Safety
/// `function` can be called with `data`.
#[inline]
pub(crate) unsafe fn call_without_exit(function: Foreign, data: *mut c_void) {
    let stop = Stop(Cell::new(false));
    // SAFETY: the caller's promise.
    unsafe { call_noting_exit(function, data, &stop.0) };
    mem::forget(stop);
}

/// It takes two signs to tell `pthread_exit`. A C++ exception drops this too, and should end the
/// process. `longjmp` sets the flag too, and drops nothing.
struct Stop(Cell<bool>);

impl Drop for Stop {
    fn drop(&mut self) {
        while self.0.get() {
            futex::wait(&AtomicU32::new(0), 0, None);
        }
    }
}

/// It has a frame of its own, since glibc runs a handler once it has unwound the handler's frame.
///
/// # Safety
/// As above.
#[inline(never)]
unsafe fn call_noting_exit(function: Foreign, data: *mut c_void, is_exiting: &Cell<bool>) {
    type Handler = MaybeUninit<[usize; 4]>;
    unsafe extern "C" {
        fn _pthread_cleanup_push(
            it: *mut Handler,
            run: unsafe extern "C" fn(*mut bool),
            flag: *mut bool,
        );
        fn _pthread_cleanup_pop(it: *mut Handler, runs: c_int);
    }
    unsafe extern "C" fn note(flag: *mut bool) {
        // SAFETY: the flag's frame has not been left yet.
        unsafe { flag.write(true) };
        // In such a build no frame drops anything.
        drop(Stop(Cell::new(cfg!(panic = "abort"))));
    }
    let mut handler = Handler::uninit();
    // SAFETY: the caller's promise, and the handler has the size of glibc's.
    unsafe {
        _pthread_cleanup_push(&mut handler, note, is_exiting.as_ptr());
        function(data);
        _pthread_cleanup_pop(&mut handler, 0);
    }
}
