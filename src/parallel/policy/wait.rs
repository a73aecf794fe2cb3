//! How to wait for other threads' tasks.

use super::constants::{ACTIVE_SPIN, HANDOFF, PAYBACK, REGION_SPIN, SLICE, WAKE_UP};
use super::crowding;
use super::load::Load;
use super::rules::{Rules, WaitPolicy};
use crate::sys::clock::Nanos;

/// What to do before looking again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    Spin,
    Yield,
    Sleep,
}

#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// The end of a task or a job.
    Work,
    /// A barrier's round, once each of its tasks has a thread.
    Round { tasks: usize },
    /// Workers that may come to a barrier's first round by themselves, which is cheaper than
    /// drafting them. [`Pause::Sleep`] means that it is time to draft.
    Volunteers { tasks: usize, lanes: usize },
    /// The next barrier's call for the spare with that index.
    Draft { index: usize },
    /// Other members of a region.
    Members { members: usize },
    /// The owner's next region, for a crew's thread that has learnt to `spin` for so long.
    Region { members: usize, spin: Nanos },
}

impl Awaited {
    /// How many threads are known to be live together.
    #[inline]
    fn threads(self) -> usize {
        match self {
            Self::Round { tasks } => tasks,
            Self::Members { members } | Self::Region { members, .. } => members,
            _ => 0,
        }
    }
}

/// A wait that is under way.
pub(crate) struct Wait {
    pub(crate) awaited: Awaited,
    pub(crate) began: Nanos,
    /// Another of Keel's threads has just been on the waiter's CPU.
    pub(crate) shares_cpu: bool,
    /// See [`crowding`].
    pub(crate) is_crowded: bool,
}

impl Wait {
    /// Whether the wait is long enough to pay for an audit of the load.
    #[inline]
    pub(crate) fn is_long(&self, now: Nanos) -> bool {
        now - self.began > WAKE_UP
    }

    #[inline]
    pub(crate) fn pause(&self, rules: &Rules, load: &Load, now: Nanos) -> Pause {
        let longest = match (rules.policy, self.awaited) {
            (WaitPolicy::Passive, _) => 0,
            (_, Awaited::Volunteers { tasks, lanes }) if tasks > lanes.min(rules.cpus) => 0,
            (_, Awaited::Volunteers { .. }) => PAYBACK * HANDOFF,
            (_, Awaited::Draft { index }) if index >= rules.cpus => 0,
            (_, Awaited::Draft { .. }) => WAKE_UP,
            (WaitPolicy::Active, _) => ACTIVE_SPIN,
            (WaitPolicy::Adaptive, Awaited::Region { spin, .. }) => spin,
            (WaitPolicy::Adaptive, Awaited::Members { .. }) => REGION_SPIN,
            // A thread that is later than this has probably been preempted.
            (WaitPolicy::Adaptive, _) => SLICE,
        };
        let waited = now - self.began;
        if waited >= longest.min(load.spin_limit()) {
            return Pause::Sleep;
        }
        let has_company = self.shares_cpu
            || self.is_crowded && waited >= crowding::LONGEST_SPIN
            || self.awaited.threads() > rules.cpus;
        // Spinning would keep the awaited thread off the CPU. A yield is the cheapest way to let
        // it reach a barrier, but a whole task takes too long for that.
        match self.awaited {
            _ if !has_company => Pause::Spin,
            Awaited::Work if !self.is_crowded => Pause::Sleep,
            _ if waited < WAKE_UP && load.may_yield(now) => Pause::Yield,
            _ => Pause::Sleep,
        }
    }
}

/// How long to sleep after so many tries for a lock, where 0 means a yield. The sleeps grow, so that
/// many waiters take little from the holder.
pub(crate) fn retry_pause(attempts: u64) -> Nanos {
    (attempts.saturating_sub(PAYBACK) * WAKE_UP).min(SLICE)
}
