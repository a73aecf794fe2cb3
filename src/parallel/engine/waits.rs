//! How long each kind of wait spins before it sleeps.

use super::signal::Spin;
use crate::sys::clock::Nanos;

/// What a pool's threads do while they have nothing to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitPolicy {
    /// Spin only about as long as recent gaps between launches have been, if those were short.
    Adaptive,
    /// Spin for 200 ms: the quickest start after a pause, paid for in CPU time.
    Active,
    /// Sleep at once.
    Passive,
}

pub(super) const ACTIVE_SPIN: Nanos = 200_000_000;
/// A few times what waking a thread costs, so a sleep adds little to a wait that outlasts it.
const ADAPTIVE_SPIN: Nanos = 200_000;
/// Long enough for any spinning worker to join a launch by itself.
const DRAFT_DELAY: Nanos = 4_000;

#[derive(Clone, Copy)]
pub(crate) struct Waits {
    pub(crate) policy: WaitPolicy,
    /// How many of the pool's threads can run at once.
    pub(crate) cpus: usize,
}

impl Waits {
    /// For a thread that waits for others to finish, among `threads` in all.
    #[inline]
    pub(super) fn at_join(self, threads: usize) -> Spin {
        let yields = threads > self.cpus;
        let time = match self.policy {
            WaitPolicy::Passive => 0,
            WaitPolicy::Active if !yields => ACTIVE_SPIN,
            WaitPolicy::Active | WaitPolicy::Adaptive => ADAPTIVE_SPIN,
        };
        Spin { time, yields }
    }

    #[inline]
    pub(super) fn before_drafting(self, tasks: usize) -> Spin {
        let workers_will_come = self.policy != WaitPolicy::Passive && tasks <= self.cpus;
        Spin {
            time: if workers_will_come { DRAFT_DELAY } else { 0 },
            yields: false,
        }
    }
}
