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
    is_over: bool,
}

impl StandIn {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            nap: 0,
            stalled: 0,
            quiet: 0,
            is_over: false,
        }
    }

    /// How long to nap next, if at all. A caller that has not waited is none of the pool's threads,
    /// so it matters only if there is no CPU for it.
    pub(crate) fn nap(&mut self, caller_has_waited: bool) -> Option<Nanos> {
        let Rules { threads, cpus, .. } = self.rules;
        // A job that is late by a tick is no later than one whose worker was preempted.
        self.nap = (2 * self.nap).clamp(self.shortest_nap(), TICK);
        (!self.is_over && (caller_has_waited || threads >= cpus)).then_some(self.nap)
    }

    /// Until when the worker can go by the verdict of these naps, which have ended `now`.
    pub(crate) fn has_room_until(&self, now: Nanos) -> Nanos {
        now + TICK.max(PAYBACK * self.shortest_nap())
    }

    /// A census costs a system call for each thread.
    fn shortest_nap(&self) -> Nanos {
        (PAYBACK * HANDOFF * self.rules.threads as Nanos).clamp(WAKE_UP, TICK)
    }

    /// A nap has ended. The pool `has_work` if it has any that this worker could take, and `is_in_use`
    /// if a group was used during the nap.
    pub(crate) fn napped(
        &mut self,
        before: Census,
        after: Census,
        has_work: bool,
        is_in_use: bool,
    ) {
        let time = after.time - before.time;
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
        self.is_over = if has_work {
            // Busy threads may be spinning until a queued job has run.
            idle_time > time / 2 || self.stalled > PAYBACK * TICK
        } else {
            // Asleep, it would cost the next submitter a system call.
            self.quiet >= TICK
        };
    }
}
