//! All that the engine takes from the machine, so that loom can stand in for it.

use std::sync::PoisonError;

pub(super) use imp::*;
pub(super) use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

/// No code under the engine's locks can leave their data half changed.
#[inline]
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(not(keel_loom))]
mod imp {
    pub(crate) use std::hint::spin_loop;
    use std::sync::atomic::Ordering::SeqCst;
    pub(crate) use std::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    pub(crate) use std::sync::{Mutex, MutexGuard};
    pub(crate) use std::thread::yield_now;
    use std::time::Duration;

    pub(crate) use crate::sys::affinity::{current_cpu, current_thread as thread_id, leave_cpu};
    pub(crate) use crate::sys::clock::{cpu_time_of, now, usage};
    pub(crate) use crate::sys::occupancy::occupy_cpu;
    pub(crate) use crate::sys::thread_number::{
        give_back as give_back_number, take as take_number,
    };
    use crate::sys::{ExitHook, cancellation, clock::Nanos, futex};

    /// Reading the clock takes about as long as one poll, and would delay an answer by that much.
    pub(crate) const POLLS_PER_CLOCK_READ: u32 = 8;

    macro_rules! const_thread_local {
        (static $name:ident: $type:ty = $value:expr;) => {
            thread_local!(static $name: $type = const { $value });
        };
    }
    pub(crate) use const_thread_local;

    /// A SeqCst fence for just after an atomic read-modify-write. On x86 that has been one already.
    #[inline(always)]
    pub(crate) fn fence_after_rmw() {
        if cfg!(target_arch = "x86_64") {
            std::sync::atomic::compiler_fence(SeqCst);
        } else {
            fence(SeqCst);
        }
    }

    pub(crate) fn run_at_exit(hook: &'static ExitHook) {
        hook.arm();
    }

    /// Lets a thread that was preempted in a short step finish it. Yielding alone would never let
    /// one of a lower real-time priority run.
    pub(crate) fn give_way(attempts: u64) {
        if attempts < 16 {
            yield_now()
        } else {
            cancellation::sleep(Duration::from_micros(50))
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

        pub(crate) fn wake_one(&self) -> bool {
            futex::wake(&self.word, 1)
        }
    }
}

#[cfg(keel_loom)]
mod imp {
    use std::cell::Cell;
    use std::sync::atomic::Ordering::{Relaxed, SeqCst};

    pub(crate) use loom::cell::UnsafeCell;
    pub(crate) use loom::hint::spin_loop;
    use loom::sync::Condvar;
    pub(crate) use loom::sync::atomic::{
        AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, fence,
    };
    pub(crate) use loom::sync::{Mutex, MutexGuard};
    pub(crate) use loom::thread::yield_now;

    use crate::sys::ExitHook;
    use crate::sys::affinity::ThreadId;
    use crate::sys::clock::{Nanos, Usage};

    pub(crate) const POLLS_PER_CLOCK_READ: u32 = 1;

    macro_rules! const_thread_local {
        (static $name:ident: $type:ty = $value:expr;) => {
            loom::thread_local!(static $name: $type = $value);
        };
    }
    pub(crate) use const_thread_local;

    pub(crate) fn occupy_cpu(_cpu: u32, _thread: u64) -> Option<u64> {
        None
    }

    pub(crate) fn leave_cpu(_cpu: u32) -> bool {
        false
    }

    pub(crate) fn usage() -> Usage {
        Usage::default()
    }

    pub(crate) fn fence_after_rmw() {
        fence(SeqCst);
    }

    pub(crate) fn thread_id() -> ThreadId {
        1
    }

    pub(crate) fn cpu_time_of(_thread: ThreadId) -> Nanos {
        0
    }

    pub(crate) fn run_at_exit(_hook: &'static ExitHook) {}

    pub(crate) fn take_number() -> Option<usize> {
        Some(NEXT_NUMBER.replace(NEXT_NUMBER.get() + 1))
    }

    pub(crate) fn give_back_number(_number: usize) {}

    pub(crate) fn give_way(_attempts: u64) {
        yield_now();
    }

    // A model's threads all run on the thread of its test.
    std::thread_local! {
        pub(crate) static CPU: Cell<Option<u32>> = const { Cell::new(None) };
        pub(crate) static NEXT_NUMBER: Cell<usize> = const { Cell::new(0) };
        pub(crate) static HAS_TIMERS: Cell<bool> = const { Cell::new(true) };
    }

    pub(crate) fn current_cpu() -> Option<u32> {
        CPU.get()
    }

    /// A thread's clock takes short steps, so that it spins, and then a long one, so that it stops.
    pub(crate) fn now() -> Nanos {
        loom::thread_local!(static READINGS: Cell<u64> = Cell::new(0));
        let readings = READINGS.with(|count| count.replace(count.get() + 1));
        readings * 1000 + readings / 4 * 2_000_000
    }

    #[derive(Default)]
    pub(crate) struct Futex {
        pub(crate) word: AtomicU32,
        kernel: Mutex<()>,
        sleepers: Condvar,
    }

    impl Futex {
        /// A timed wait ends at once, which is the moment that races with everything else, or never,
        /// which shows a lost wake-up.
        pub(crate) fn wait(&self, expected: u32, timeout: Option<Nanos>) {
            let kernel = self.kernel.lock().unwrap();
            if !(timeout.is_some() && HAS_TIMERS.get()) && self.word.load(Relaxed) == expected {
                drop(self.sleepers.wait(kernel).unwrap());
            }
        }

        pub(crate) fn wake_all(&self) {
            drop(self.kernel.lock().unwrap());
            self.sleepers.notify_all();
        }

        /// Loom cannot tell whether there was a sleeper, so this is the case in which there was none.
        pub(crate) fn wake_one(&self) -> bool {
            false
        }
    }
}
