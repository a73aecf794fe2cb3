//! Keeping `pthread_cancel` out of Keel.
//!
//! A cancelled thread unwinds from its next cancellation point, such as a read or a join. That
//! would abort the process in Keel's frames, and leave workers running on the thread's stack.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::thread;
use std::time::Duration;

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, previous: *mut c_int) -> c_int;
}

/// While it lives, a request to cancel its thread stays pending.
#[must_use]
pub(crate) struct Deferral {
    previous: c_int,
    _stays_on_its_thread: PhantomData<*const ()>,
}

#[inline]
pub(crate) fn defer() -> Deferral {
    let mut previous = 0;
    // SAFETY: `previous` is a valid place to write.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous) };
    Deferral {
        previous,
        _stays_on_its_thread: PhantomData,
    }
}

impl Drop for Deferral {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as above. Enabling is no cancellation point.
        unsafe { pthread_setcancelstate(self.previous, &mut 0) };
    }
}

/// Use this in place of `thread::sleep`, which is a cancellation point.
pub(crate) fn sleep(time: Duration) {
    let _deferral = defer();
    thread::sleep(time);
}

/// Whether `body` returns on a thread that has been asked to end. If not, the process aborts.
#[cfg(all(test, not(keel_loom)))]
pub(crate) fn is_kept_out_of(body: fn()) -> bool {
    let cancelled = thread::spawn(move || {
        // SAFETY: the request stays pending unless the test fails.
        unsafe { libc::pthread_cancel(libc::pthread_self()) };
        body();
        std::mem::forget(defer());
    });
    cancelled.join().is_ok()
}
