//! What the policy knows about a pool.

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

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) policy: WaitPolicy,
    pub(crate) threads: usize,
    /// How many CPUs the threads may run on.
    pub(crate) cpus: usize,
}

impl Rules {
    /// Whether the last worker leaves the jobs of groups to their waiters while it can. A pool's
    /// only worker does so only if there is no second CPU for it.
    #[inline]
    pub(crate) fn has_stand_in(&self) -> bool {
        self.threads > 1 || self.cpus == 1
    }

    #[inline]
    pub(crate) fn spins(&self) -> bool {
        self.policy != WaitPolicy::Passive
    }
}
