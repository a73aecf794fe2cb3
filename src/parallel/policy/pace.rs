//! What a worker does between tasks.

use super::constants::{ACTIVE_SPIN, HANDOFF, PAYBACK, SLICE, WAKE_UP};
use super::courtesy::Courtesy;
use super::crowding;
use super::gaps::Gaps;
use super::load::Load;
use super::rules::{Rules, WaitPolicy};
use super::wait::Pause;
use crate::sys::clock::Nanos;

pub(crate) struct Pace {
    rules: Rules,
    index: usize,
    gaps: Gaps,
    /// When the worker's latest spell of idling, or of work, began.
    since: Nanos,
    worked_at: Nanos,
    fair_turn_at: Nanos,
    pub(crate) courtesy: Courtesy,
}

impl Pace {
    /// For the worker with that `index`.
    pub(crate) fn new(rules: Rules, index: usize, now: Nanos) -> Self {
        Self {
            rules,
            index,
            gaps: Gaps::between_launches(),
            since: now,
            worked_at: 0,
            fair_turn_at: now,
            courtesy: Courtesy::new(&rules, index),
        }
    }

    /// For a worker with nothing to do. It `shares_cpu` if a teammate has just been there,
    /// and [`crowding`] explains `is_crowded`.
    #[inline]
    pub(crate) fn idle(
        &self,
        now: Nanos,
        load: &Load,
        shares_cpu: bool,
        is_crowded: bool,
    ) -> Pause {
        let spin = match self.rules.policy {
            WaitPolicy::Adaptive => self.gaps.spin(),
            WaitPolicy::Active => ACTIVE_SPIN,
            WaitPolicy::Passive => 0,
        };
        let idled = now - self.since;
        let is_taking_turns = self.courtesy.is_taking_turns();
        let keeps_its_place = is_crowded && self.index + 1 < self.rules.cpus && load.may_yield(now);
        if idled >= spin.min(load.spin_limit()) {
            Pause::Sleep
        } else if keeps_its_place && (is_taking_turns || idled >= crowding::LONGEST_SPIN) {
            Pause::Yield
        } else if is_taking_turns {
            Pause::Sleep
        } else if shares_cpu || self.courtesy.yields_first(now) {
            Pause::Yield
        } else {
            Pause::Spin
        }
    }

    /// Whether to search other callers' launches. The next launch of the caller that it has just
    /// served is cheaper to join, so that one has a few hand-offs' time to appear.
    #[inline]
    pub(crate) fn searches(&self, now: Nanos) -> bool {
        now - self.worked_at >= 4 * HANDOFF || !self.rules.spins()
    }

    /// How long to leave a task to the worker that ran it last, and has its data in cache.
    #[inline]
    pub(crate) fn steal_delay(&self) -> Nanos {
        if self.rules.spins() {
            2 * HANDOFF + self.stagger()
        } else {
            0
        }
    }

    /// How long to leave a new job in the queue. If submitters run their own oldest jobs, a worker
    /// does better with the one that follows, if one does.
    #[inline]
    pub(crate) fn job_delay(&self, is_oldest_left: bool) -> Nanos {
        match (self.rules.spins(), is_oldest_left) {
            (false, _) => 0,
            (true, false) => self.stagger(),
            (true, true) => HANDOFF + self.stagger(),
        }
    }

    /// The worker has been woken for a group's job. Each further push would have
    /// to wake it again, so it stays for as long as that takes.
    #[inline]
    pub(crate) fn expect_jobs(&mut self, now: Nanos) {
        self.gaps.expect_work();
        self.since = now;
    }

    /// Whether to take a job that is less urgent than its latest work. More of that often follows
    /// after a join, and would then have to do without this worker for the whole job.
    #[inline]
    pub(crate) fn takes_less_urgent_work(&self, now: Nanos) -> bool {
        now - self.worked_at >= PAYBACK * HANDOFF || !self.rules.spins()
    }

    /// Whether a worker that `began` on a run of jobs may go straight on to the next. In the end it
    /// has to look at launches and single jobs, which are as urgent.
    #[inline]
    pub(crate) fn stays_with_jobs(began: Nanos, now: Nanos) -> bool {
        now - began < SLICE
    }

    /// Whether to take another thread's oldest job before its own newest. That leaves a run's data
    /// to go cold, so it happens once in many runs.
    #[inline]
    pub(crate) fn is_fair_turn(&self, now: Nanos) -> bool {
        now - self.fair_turn_at >= PAYBACK * SLICE
    }

    pub(crate) fn took_fair_turn(&mut self, now: Nanos) {
        self.fair_turn_at = now;
    }

    /// Spinning workers all see new work at once. They go for it one after another, so that they
    /// do not all claim the same task or queue up for one lock.
    #[inline]
    fn stagger(&self) -> Nanos {
        self.index as Nanos * HANDOFF / PAYBACK
    }

    /// Learns from the gap that has just ended.
    #[inline]
    pub(crate) fn work_appeared(&mut self, now: Nanos) {
        let gap = now - self.since;
        // Beside a rival it spins for no more than a wake-up.
        self.courtesy.wasted(gap.min(self.gaps.spin()).min(WAKE_UP));
        self.gaps.learn(gap);
        self.since = now;
    }

    #[inline]
    pub(crate) fn work_ended(&mut self, began: Nanos, now: Nanos, had_barrier: bool) {
        self.courtesy.worked(now - began, had_barrier);
        (self.since, self.worked_at) = (now, now);
    }

    /// A nap is no gap in the work.
    pub(crate) fn napped(&mut self, now: Nanos) {
        self.since = now;
    }
}
