//! What callers have lately done with groups. The last worker stands in for callers, and uses this
//! to tell whether it is needed. It is only a hint, so threads may overwrite each other's notes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys::affinity::ThreadId;

const HAS_PUSHED: u64 = 1;
const HAS_WAITED: u64 = 2;
const CALLER_SHIFT: u32 = 2;

/// It is written only with news, and so a few times between two looks by the last worker.
#[derive(Default)]
pub(super) struct Activity(AtomicU64);

/// One of the threads that have used groups from outside the pool's work.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub(super) id: ThreadId,
    pub(super) has_waited: bool,
}

impl Activity {
    /// `caller` is `None` for a thread that is inside the pool's work.
    #[inline]
    pub(super) fn note_push(&self, caller: Option<impl FnOnce() -> ThreadId>) {
        let word = self.0.load(Relaxed);
        match caller {
            Some(id) if word >> CALLER_SHIFT == 0 => self.write(id(), HAS_PUSHED),
            _ if word == 0 => self.0.store(HAS_PUSHED, Relaxed),
            _ => {}
        }
    }

    #[inline]
    pub(super) fn note_wait(&self, caller: impl FnOnce() -> ThreadId) {
        if self.0.load(Relaxed) & HAS_WAITED == 0 {
            self.write(caller(), HAS_WAITED);
        }
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Clears the news, and returns the caller that it named, if any.
    pub(super) fn take(&self) -> Option<Caller> {
        let word = self.0.swap(0, Relaxed);
        (word >> CALLER_SHIFT != 0).then_some(Caller {
            id: (word >> CALLER_SHIFT) as ThreadId,
            has_waited: word & HAS_WAITED != 0,
        })
    }

    fn write(&self, caller: ThreadId, what: u64) {
        (self.0).store((caller as u64) << CALLER_SHIFT | what, Relaxed);
    }
}
