//! The last worker stands in for callers. While a caller and the other workers keep the pool's CPUs
//! busy with groups it is one thread too many, so it naps, and the jobs of groups do not wake it.

use super::state::Worker;
use crate::parallel::engine::descriptor::Descriptor;
use crate::parallel::engine::launch::drafted_for;
use crate::parallel::engine::spin::{Rest, asleep};
use crate::parallel::engine::sync::cpu_time_of;
use crate::parallel::policy::{Census, StandIn};

impl Worker<'_> {
    #[inline]
    pub(super) fn stand_back_for_callers(&mut self) {
        let scheduler = self.scheduler;
        if self.stands_in()
            && self.now >= self.has_room_until
            && (scheduler.activity.has_news() || scheduler.directory.has_job())
        {
            self.nap_while_cpus_are_busy();
        }
    }

    /// Whether it should nap before it sleeps, which spares the next submitter a system call.
    #[inline]
    pub(super) fn expects_callers(&self) -> bool {
        self.stands_in() && self.has_stood_in && self.caller.is_some_and(|it| it.has_waited)
    }

    #[cold]
    pub(super) fn nap_while_cpus_are_busy(&mut self) {
        let (scheduler, me, index) = (self.scheduler, self.me, self.index);
        // A single job has no group's waiter to run it.
        let is_called_away =
            || drafted_for(me).is_some() || scheduler.jobs.has_queued() || scheduler.is_closing();
        let mut stand_in = StandIn::new(scheduler.rules);
        self.has_stood_in = false;
        loop {
            if is_called_away() {
                return;
            }
            self.caller = scheduler.activity.take().or(self.caller);
            let has_waited = self.caller.is_some_and(|caller| caller.has_waited);
            let Some(time) = stand_in.nap(has_waited) else {
                break;
            };
            self.follow_nothing();
            self.return_to_call();
            let before = self.census();
            scheduler.napping.insert(index);
            asleep(self.local, scheduler, Rest::Pause, || {
                me.signal.sleep_unless(is_called_away, Some(time))
            });
            scheduler.napping.remove(index);
            self.woke();
            let has_launch = || scheduler.table.listed().any(Descriptor::has_open_lane);
            let has_work =
                scheduler.directory.has_job() || scheduler.jobs.has_running() && has_launch();
            stand_in.napped(
                before,
                self.census(),
                has_work,
                scheduler.activity.has_news(),
            );
        }
        self.local.is_in_the_way.set(false);
        self.has_room_until = stand_in.has_room_until(self.now);
    }

    fn census(&self) -> Census {
        let workers = self.scheduler.workers[..self.index].iter();
        let threads = (workers.map(|worker| worker.thread_id())).chain(self.caller.map(|it| it.id));
        Census {
            time: self.local.now(),
            cpu_time: threads.filter(|&id| id != 0).map(cpu_time_of).sum(),
            jobs_taken: self.scheduler.counters().jobs_on_workers,
        }
    }
}
