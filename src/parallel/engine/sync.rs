//! All that the engine takes from the machine, so that loom can stand in for it.

pub(super) use imp::*;
pub(super) use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

#[cfg(not(keel_loom))]
mod imp {
    pub(crate) use std::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    pub(crate) use std::thread::yield_now;
    use std::time::Duration;

    pub(crate) use crate::sys::affinity::current_cpu;
    pub(crate) use crate::sys::clock::now;
    use crate::sys::{clock::Nanos, futex};

    /// Lets a thread that was preempted in a short step finish it. Yielding alone would never let
    /// one of a lower real-time priority run.
    pub(crate) fn give_way(attempts: u64) {
        if attempts < 16 {
            yield_now()
        } else {
            std::thread::sleep(Duration::from_micros(50))
        }
    }

    /// `std`'s cell behind loom's interface.
    #[derive(Default)]
    pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        #[inline]
        pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline]
        pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }

    #[derive(Default)]
    pub(crate) struct Futex {
        pub(crate) word: AtomicU32,
    }

    impl Futex {
        pub(crate) fn wait(&self, expected: u32, timeout: Option<Nanos>) {
            futex::wait(&self.word, expected, timeout.map(Duration::from_nanos));
        }

        pub(crate) fn wake_all(&self) {
            futex::wake_all(&self.word);
        }
    }
}

#[cfg(keel_loom)]
mod imp {
    pub(crate) use loom::cell::UnsafeCell;
    pub(crate) use loom::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    use loom::sync::{Condvar, Mutex};
    pub(crate) use loom::thread::yield_now;

    use crate::sys::clock::Nanos;

    pub(crate) fn give_way(_attempts: u64) {
        yield_now();
    }

    pub(crate) fn current_cpu() -> Option<u32> {
        None
    }

    /// Time stands still, so no model is saved by a time-out.
    pub(crate) fn now() -> Nanos {
        0
    }

    #[derive(Default)]
    pub(crate) struct Futex {
        pub(crate) word: AtomicU32,
        kernel: Mutex<()>,
        sleepers: Condvar,
    }

    impl Futex {
        /// A timed wait ends at once, which is the moment that races with everything else.
        pub(crate) fn wait(&self, expected: u32, timeout: Option<Nanos>) {
            let kernel = self.kernel.lock().unwrap();
            if timeout.is_none() && self.word.load(super::Relaxed) == expected {
                drop(self.sleepers.wait(kernel).unwrap());
            }
        }

        pub(crate) fn wake_all(&self) {
            drop(self.kernel.lock().unwrap());
            self.sleepers.notify_all();
        }
    }
}
