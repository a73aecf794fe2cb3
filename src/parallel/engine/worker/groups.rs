//! How a worker takes the jobs of groups, the most urgent first.

use super::state::Worker;
use crate::parallel::engine::buckets::End;
use crate::parallel::engine::descriptor::Descriptor;
use crate::parallel::engine::directory::Victim;
use crate::parallel::engine::group::Priority;
use crate::parallel::engine::group_job::QueuedJob;
use crate::parallel::engine::local::Local;
use crate::parallel::engine::runner::{Taker, run_jobs};
use crate::parallel::engine::scheduler::Scheduler;
use crate::parallel::engine::spin::delay;
use crate::parallel::engine::sync::Relaxed;
use crate::parallel::policy::Pace;

impl<'a> Worker<'a> {
    /// Runs jobs of that priority if nothing is more urgent, and returns whether to look again.
    #[inline]
    pub(super) fn run_group_jobs(&mut self, priority: Priority) -> bool {
        self.scheduler.directory.may_have_job_of(priority)
            && self.now >= self.blind_to_jobs_until
            && (priority >= self.last_priority || self.pace.takes_less_urgent_work(self.now))
            && self.look_for_group_jobs(priority)
    }

    #[inline(never)]
    fn look_for_group_jobs(&mut self, priority: Priority) -> bool {
        let scheduler = self.scheduler;
        let Some((victim, end)) = self.choose_victim(priority) else {
            if scheduler.rules.spins() {
                self.note_unseen_jobs(priority);
            }
            return false;
        };
        self.pushes_seen[priority as usize] = None;
        let may_join_launches = self.may_join_launches();
        if is_outranked(scheduler, priority, may_join_launches) {
            // It stays awake for the more urgent work, and then for this.
            return true;
        }
        if Some(victim.thread) != self.local.number() {
            if !self.is_worth_stealing(victim) {
                return false;
            }
            if !self.stands_in() {
                self.step_aside(victim.owner.cpu());
            }
        }
        let (local, began) = (self.local, self.now);
        let running = &scheduler.jobs.in_groups;
        let take = || (victim.deque.take(end)).inspect(|_| _ = running.fetch_add(1, Relaxed));
        self.run_on_call(take, |first| {
            let goes_on = || {
                Pace::stays_with_jobs(began, local.now())
                    && !is_outranked(scheduler, priority, scheduler.jobs.can_spare_a_worker())
            };
            let mut next = Some(first);
            while next.is_some() {
                run_jobs(scheduler, local, &mut next, Taker::Worker, goes_on);
                next = (goes_on().then(|| take_spare_job(scheduler, local, priority))).flatten();
            }
            running.fetch_sub(1, Relaxed);
        });
        (self.last_priority, self.has_stood_in) = (priority, true);
        true
    }

    /// Its own newest job is in its cache. Now and then the others' oldest come first all the same,
    /// or jobs that queue more jobs could keep those waiting for ever.
    fn choose_victim(&mut self, priority: Priority) -> Option<(Victim<'a>, End)> {
        let (deques, own) = (&self.scheduler.directory, self.local.number());
        let is_fair_turn = self.pace.is_fair_turn(self.now);
        let start = match own {
            Some(own) if !is_fair_turn => own,
            _ => self.last_victim + 1,
        };
        let victim = deques.victims(priority, start).next()?;
        if is_fair_turn {
            self.last_victim = victim.thread;
            self.pace.took_fair_turn(self.now);
        }
        let is_own = Some(victim.thread) == own && !is_fair_turn;
        Some((victim, if is_own { End::Newest } else { End::Oldest }))
    }

    /// Jobs that have come and gone between two looks are being run as fast as they are pushed.
    fn note_unseen_jobs(&mut self, priority: Priority) {
        let pushes = self.scheduler.directory.pushes(priority);
        let seen = self.pushes_seen[priority as usize].replace(pushes);
        if seen.is_some_and(|seen| seen != pushes) && !self.scheduler.directory.has_job_of(priority)
        {
            self.look_away(true);
        }
    }

    /// A job that its submitter gets to within a hand-off's time is better left to it.
    fn is_worth_stealing(&mut self, mut victim: Victim<'_>) -> bool {
        let rules = &self.scheduler.rules;
        if !rules.spins() {
            return true;
        }
        if !self.is_eager {
            delay(self.pace.job_delay(false), || victim.is_gone());
        }
        if victim.offer.is_fresh() {
            // Polling would take the line from the submitter at each of its steps.
            delay(self.theft.delay(rules, true), || false);
            victim.deque.prefetch();
            if victim.is_gone() {
                self.look_away(true);
                return false;
            }
            victim.offer = victim.deque.offer();
        }
        if !victim.offer.is_fresh() {
            delay(self.theft.delay(rules, false), || false);
            if victim.is_gone() {
                self.look_away(false);
                return false;
            }
        }
        self.theft.won(victim.offer.is_fresh());
        true
    }

    fn look_away(&mut self, was_fresh: bool) {
        self.pace.work_appeared(self.now);
        self.blind_to_jobs_until = self.now + self.theft.missed(&self.scheduler.rules, was_fresh);
    }
}

/// The thread's own newest job, or else one that another thread has no use for.
fn take_spare_job(scheduler: &Scheduler, local: &Local, priority: Priority) -> Option<QueuedJob> {
    let own = local.number()?;
    (scheduler.directory.victims(priority, own)).find_map(|victim| match victim.thread {
        thread if thread == own => victim.deque.take(End::Newest),
        _ if victim.offer.is_fresh() => None,
        _ => victim.deque.take(End::Oldest),
    })
}

/// Whether work that is more urgent than `priority` is waiting.
#[inline]
fn is_outranked(scheduler: &Scheduler, priority: Priority, may_join_launches: bool) -> bool {
    let deques = &scheduler.directory;
    let has_open_launch = || scheduler.table.listed().any(Descriptor::has_open_lane);
    match priority {
        Priority::High => false,
        Priority::Normal => deques.has_job_of(Priority::High),
        Priority::Low => {
            deques.has_job_of(Priority::High)
                || deques.has_job_of(Priority::Normal)
                || scheduler.jobs.has_queued()
                || may_join_launches && has_open_launch()
        }
    }
}
