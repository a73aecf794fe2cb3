//! Whether a job is worth taking from the thread that queued it.

use super::handoff::Handoff;
use super::rules::Rules;
use crate::sys::clock::Nanos;

/// A thief waits for as long as a hand-off takes, and leaves a job that its submitter gets to by then.
#[derive(Default)]
pub(crate) struct Theft {
    /// For jobs that their submitter has passed over for another. Its credit spares them the wait.
    forks: Handoff,
    /// Only its misses are used.
    looks: Handoff,
}

impl Theft {
    /// How long to leave a job. One that `is_fresh` is its deque's only one, and may be a link in a
    /// chain, about which the forks before it say nothing.
    #[inline]
    pub(crate) fn delay(&self, rules: &Rules, is_fresh: bool) -> Nanos {
        if is_fresh {
            Handoff::default().delay(rules)
        } else {
            self.forks.delay(rules)
        }
    }

    /// The job was still there.
    #[inline]
    pub(crate) fn won(&mut self, was_fresh: bool) {
        self.looks = Handoff::default();
        if !was_fresh {
            self.forks.won();
        }
    }

    /// The job had gone. Returns how long to look away, because each look takes a cache line from
    /// the submitter.
    pub(crate) fn missed(&mut self, rules: &Rules, was_fresh: bool) -> Nanos {
        if !was_fresh {
            self.forks.missed(rules);
        }
        self.looks.missed(rules)
    }
}
