//! How a worker takes a single job, and what it does around a job of either kind.

use super::state::Worker;
use crate::parallel::engine::group::Priority;
use crate::parallel::engine::launch::drafted_for;
use crate::parallel::engine::member::{Source, State};
use crate::parallel::engine::runner::run_single_job;
use crate::parallel::engine::spin::{Rest, asleep, delay};

impl Worker<'_> {
    /// Runs a single job if one is queued and none is more urgent, and returns whether one was queued.
    #[inline]
    pub(super) fn run_job(&mut self) -> bool {
        let (scheduler, jobs) = (self.scheduler, &self.scheduler.jobs);
        let has_queued = jobs.has_queued();
        if has_queued {
            if !self.is_eager {
                delay(self.pace.job_delay(jobs.is_oldest_left()), || {
                    !jobs.has_queued()
                });
            }
            self.make_room_for_submitter();
            if jobs.has_queued() && !scheduler.directory.has_job_of(Priority::High) {
                let (index, local) = (self.index, self.local);
                self.run_on_call(
                    || jobs.pop(index),
                    |job| run_single_job(scheduler, local, job),
                );
            }
        }
        has_queued
    }

    /// Runs the job that `take` gives, if any. The worker is on call from then on.
    pub(super) fn run_on_call<T>(&mut self, take: impl FnOnce() -> Option<T>, run: impl FnOnce(T)) {
        let (scheduler, me) = (self.scheduler, self.me);
        let Some(before) = self.begin_claim() else {
            return;
        };
        let Some(job) = take() else {
            return me.set(before);
        };
        if before == State::Idle {
            scheduler.jobs.go_on_call();
        }
        me.set(State::Busy);
        scheduler.leave_queue();
        self.follow(Source::Jobs);
        if before == State::Idle {
            scheduler.recruit_for_all_launches();
        }
        scheduler.recruit_if_open(Source::Jobs);
        self.do_needed_work(false, || {
            run(job);
            me.set(State::OnCall);
        });
        self.is_eager = true;
    }

    /// Workers keep off the CPU of a job's submitter. But the last one stands in for submitters that
    /// are not workers, so it is one thread too many only while such a thread runs jobs as it waits.
    fn make_room_for_submitter(&mut self) {
        let (scheduler, jobs, me) = (self.scheduler, &self.scheduler.jobs, self.me);
        let submitter = jobs.submitter();
        let stands_in = self.index > 0 && self.is_last();
        if submitter.rank != self.local.rank.get() && (submitter.rank > 0 || !stands_in) {
            self.step_aside(submitter.cpu);
        }
        if !stands_in {
            return;
        }
        self.local.check_in();
        while let Some(time) =
            (self.pace.courtesy).nap_for_waiters(jobs.withdrawals(), self.local.is_in_the_way.get())
        {
            self.follow_nothing();
            let is_wanted = || drafted_for(me).is_some() || scheduler.is_closing();
            jobs.leave_oldest_to_waiters(true);
            asleep(self.local, scheduler, Rest::Pause, || {
                me.signal.sleep_unless(is_wanted, Some(time))
            });
            jobs.leave_oldest_to_waiters(false);
            self.woke();
        }
    }
}
