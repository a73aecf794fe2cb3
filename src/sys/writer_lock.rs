//! A lock that a forked child never inherits.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{fork, futex};

const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;
const GENERATION_SHIFT: u32 = 2;

/// Makes writers take turns. It holds no data, because a child takes the lock over from a thread
/// that did not survive the fork: each write must take effect in one atomic store.
pub(crate) struct WriterLock(AtomicU32);

/// Unlocks when dropped.
pub(crate) struct WriterGuard<'a>(&'a AtomicU32);

impl WriterLock {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(FREE))
    }

    pub(crate) fn lock(&self) -> WriterGuard<'_> {
        let held = fork::watched_generation() << GENERATION_SHIFT | HELD;
        let contended = held | CONTENDED;
        if self
            .0
            .compare_exchange(FREE, held, Ordering::Acquire, Ordering::Relaxed)
            .is_err()
        {
            while self.0.swap(contended, Ordering::Acquire) | CONTENDED == contended {
                futex::wait(&self.0, contended, None);
            }
        }
        WriterGuard(&self.0)
    }

    /// For a holder that has forgotten its guard.
    pub(crate) fn unlock(&self) {
        drop(WriterGuard(&self.0));
    }
}

impl Drop for WriterGuard<'_> {
    fn drop(&mut self) {
        if self.0.swap(FREE, Ordering::Release) & CONTENDED != 0 {
            // The one that wakes marks the lock as contended again.
            futex::wake(self.0, 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_take_turns() {
        let (lock, count) = (WriterLock::new(), AtomicU32::new(0));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..2000 {
                        let _turn = lock.lock();
                        let seen = count.load(Ordering::Relaxed);
                        std::thread::yield_now();
                        count.store(seen + 1, Ordering::Relaxed);
                    }
                });
            }
        });
        assert_eq!(count.into_inner(), 8000);
    }

    #[test]
    fn a_child_takes_over_a_held_lock() {
        let lock = WriterLock::new();
        let _held = lock.lock();
        let mut status = -1;
        // SAFETY: the child only uses atomics and async-signal-safe calls.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(20);
                drop(lock.lock());
                libc::_exit(0);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
    }
}
