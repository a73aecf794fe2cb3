//! Whether the last worker, which stands in for callers, has a place while they use groups.
//!
//! A group's waiter runs its jobs, so with that thread the other workers can fill the pool's CPUs.
//! But any of them may block, and a submitter need not wait at all. Only their CPU time tells.

use super::constants::{HANDOFF, PAYBACK, TICK, WAKE_UP};
use super::rules::Rules;
use crate::sys::clock::Nanos;

/// What the caller and the other workers had done by some time.
#[derive(Clone, Copy)]
pub(crate) struct Census {
    pub(crate) time: Nanos,
    pub(crate) cpu_time: Nanos,
    /// How many jobs the workers had taken.
    pub(crate) jobs_taken: u64,
}

/// One run of naps.
pub(crate) struct StandIn {
    rules: Rules,
    nap: Nanos,
    /// For how long there has been work, and no worker has taken a job.
    stalled: Nanos,
    /// For how long no group has been used.
    quiet: Nanos,
    /// There is work, and a CPU for it.
    has_room: bool,
}

impl StandIn {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            nap: 0,
            stalled: 0,
            quiet: 0,
            has_room: false,
        }
    }

    /// How long to nap next, if at all.
    pub(crate) fn nap(&mut self, caller_has_waited: bool) -> Option<Nanos> {
        let Rules { threads, cpus, .. } = self.rules;
        // A caller that does not wait is none of the pool's threads, and may have another CPU.
        self.has_room |= !caller_has_waited && threads < cpus;
        // Busy threads may be spinning until a queued job has run. Or they are in long jobs, if the
        // pool has other workers.
        let patience = if threads > 1 { PAYBACK * TICK } else { TICK };
        // A job that is late by a tick is no later than one whose worker was preempted.
        self.nap = (2 * self.nap).clamp(self.shortest_nap(), TICK);
        // While groups are in use it naps on, since waking it would cost a submitter a system call.
        (!self.has_room && self.stalled < patience && self.quiet < TICK).then_some(self.nap)
    }

    /// A nap has ended. The pool `has_work` if it has any that this worker could take, and
    /// `is_in_use` if a group was used during the nap.
    pub(crate) fn napped(
        &mut self,
        before: Census,
        after: Census,
        has_work: bool,
        is_in_use: bool,
    ) {
        // The clock may stand still.
        let time = (after.time - before.time).max(self.nap);
        let cpus = self.rules.threads.min(self.rules.cpus) as Nanos;
        let idle_time =
            (cpus * time).saturating_sub(after.cpu_time.saturating_sub(before.cpu_time));
        let is_stalled = has_work && after.jobs_taken == before.jobs_taken;
        self.stalled = if is_stalled { self.stalled + time } else { 0 };
        self.quiet = if has_work || is_in_use {
            0
        } else {
            self.quiet + time
        };
        self.has_room = has_work && idle_time > time / 2;
    }

    /// Until when the worker need not nap again, now that these naps have ended.
    pub(crate) fn has_room_until(&self, now: Nanos) -> Nanos {
        now + Nanos::from(self.has_room) * TICK.max(PAYBACK * self.shortest_nap())
    }

    /// A census costs a system call for each thread.
    fn shortest_nap(&self) -> Nanos {
        (PAYBACK * HANDOFF * self.rules.threads as Nanos).clamp(WAKE_UP, TICK)
    }
}
