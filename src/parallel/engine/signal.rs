//! Sleeping until notified.

use super::sync::{Futex, Relaxed, SeqCst, fence};
use crate::sys::clock::Nanos;

const HAS_SLEEPER: u32 = 1;

/// An event count. Whoever makes a sleeper's condition true calls `notify` afterwards.
#[derive(Default)]
pub(super) struct Signal(Futex);

impl Signal {
    /// Sleeps once, unless `ready`. It may wake early. Returns whether it slept.
    pub(super) fn sleep_unless(
        &self,
        ready: impl FnOnce() -> bool,
        timeout: Option<Nanos>,
    ) -> bool {
        let key = self.0.word.fetch_or(HAS_SLEEPER, Relaxed) | HAS_SLEEPER;
        // Pairs with the fence in `notify`: either `ready` sees the change, or it sees the flag.
        fence(SeqCst);
        let sleeps = !ready();
        if sleeps {
            self.0.wait(key, timeout);
        }
        sleeps
    }

    /// Sleeps until `ready` is true, and returns whether it slept at all.
    pub(super) fn sleep_until(&self, mut ready: impl FnMut() -> bool) -> bool {
        let mut has_slept = false;
        while !ready() {
            has_slept |= self.sleep_unless(&mut ready, None);
        }
        has_slept
    }

    /// Wakes all sleepers. With none, it makes no system call and writes nothing.
    #[inline]
    pub(super) fn notify(&self) {
        self.notify_if(|| true);
    }

    /// Wakes all sleepers if `is_wanted`, which sees what they wrote before they slept.
    #[inline]
    pub(super) fn notify_if(&self, is_wanted: impl FnOnce() -> bool) {
        fence(SeqCst);
        if is_wanted() {
            self.notify_after_fence();
        }
    }

    /// Like [`notify_after_fence`](Self::notify_after_fence), for news that one sleeper can deal with.
    #[inline]
    pub(super) fn notify_one_after_fence(&self) {
        // The flag stays for the other sleepers, until there turn out to be none.
        if self.0.word.load(Relaxed) & HAS_SLEEPER != 0 && !self.0.wake_one() {
            self.notify_after_fence();
        }
    }

    /// For a thread that has passed a SeqCst fence since it made the sleepers' condition true.
    #[inline]
    pub(super) fn notify_after_fence(&self) {
        let word = &self.0.word;
        let key = word.load(Relaxed);
        // Adding one clears the flag and changes the key. If that fails, another notifier did it.
        if key & HAS_SLEEPER != 0
            && (word.compare_exchange(key, key.wrapping_add(1), Relaxed, Relaxed)).is_ok()
        {
            self.0.wake_all();
        }
    }
}
