//! Slowing a thread that queues tiny jobs faster than the workers take them, so that memory stays
//! flat. Longer jobs are never waited for: their submitter may have other things to do.

use super::constants::{HANDOFF, PAYBACK, SLICE};
use crate::sys::clock::Nanos;

/// A pause's worth of jobs, if workers take one in half a hand-off. A power of two is quick to test for.
const STEP: usize = ((SLICE / (HANDOFF / 2)) as usize).next_power_of_two();

/// A deque that has grown long.
pub(crate) struct Backlog {
    latest: usize,
}

impl Backlog {
    pub(crate) const PAUSE: Nanos = SLICE;

    /// `Some` if a submitter that has made its deque this long should pause. That is once in a
    /// step, so pauses that do not help cost it less than its pushes do.
    #[inline]
    pub(crate) fn of(queued: usize) -> Option<Self> {
        (queued > STEP && queued.is_multiple_of(STEP)).then_some(Self { latest: queued })
    }

    /// Whether to pause again, now that `queued` jobs are left.
    pub(crate) fn pauses_again(&mut self, queued: usize) -> bool {
        let taken = std::mem::replace(&mut self.latest, queued).saturating_sub(queued);
        queued > STEP && taken as Nanos * PAYBACK * HANDOFF >= Self::PAUSE
    }
}
