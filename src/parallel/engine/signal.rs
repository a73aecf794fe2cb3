//! Waiting for a condition: spin for a bounded time, then sleep until notified.

use super::sync::{Futex, Relaxed, SeqCst, fence, now, yield_now};
use crate::sys::clock::Nanos;

const HAS_SLEEPER: u32 = 1;

/// How a thread passes the time before it sleeps.
#[derive(Clone, Copy)]
pub(super) struct Spin {
    pub(super) time: Nanos,
    /// Threads outnumber CPUs, so the one that is awaited may need this CPU.
    pub(super) yields: bool,
}

impl Spin {
    /// Whether `ready` came true in time.
    #[inline]
    pub(super) fn until(self, mut ready: impl FnMut() -> bool) -> bool {
        const POLLS_PER_CLOCK_READ: u32 = 16;
        if self.time == 0 {
            return ready();
        }
        let mut deadline = None;
        loop {
            for _ in 0..if self.yields { 1 } else { POLLS_PER_CLOCK_READ } {
                if ready() {
                    return true;
                }
                if self.yields {
                    yield_now()
                } else {
                    std::hint::spin_loop()
                }
            }
            let now = now();
            if now >= *deadline.get_or_insert(now + self.time) {
                return ready();
            }
        }
    }
}

/// An event count. Whoever makes a sleeper's condition true calls `notify` afterwards.
#[derive(Default)]
pub(super) struct Signal(Futex);

impl Signal {
    /// Sleeps once, unless `ready`. It may return early.
    pub(super) fn sleep_unless(&self, ready: impl FnOnce() -> bool, timeout: Option<Nanos>) {
        let key = self.0.word.fetch_or(HAS_SLEEPER, Relaxed) | HAS_SLEEPER;
        // Pairs with the fence in `notify`: either `ready` sees the change, or it sees the flag.
        fence(SeqCst);
        if !ready() {
            self.0.wait(key, timeout);
        }
    }

    /// Returns once `ready` is true.
    #[inline]
    pub(super) fn wait_until(&self, spin: Spin, mut ready: impl FnMut() -> bool) {
        if !spin.until(&mut ready) {
            while !ready() {
                self.sleep_unless(&mut ready, None);
            }
        }
    }

    /// Wakes all sleepers. With none, it makes no system call and writes nothing.
    #[inline]
    pub(super) fn notify(&self) {
        fence(SeqCst);
        let key = self.0.word.load(Relaxed);
        // Adding one clears the flag and changes the key. If that fails, another notifier did it.
        if key & HAS_SLEEPER != 0
            && self
                .0
                .word
                .compare_exchange(key, key.wrapping_add(1), Relaxed, Relaxed)
                .is_ok()
        {
            self.0.wake_all();
        }
    }
}
