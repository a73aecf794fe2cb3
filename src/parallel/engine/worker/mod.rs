//! A worker's life: answer a draft, join a launch, run a job, or wait.

mod groups;
mod jobs;
mod launches;
mod rest;
mod stand_in;
mod state;

use self::state::Worker;
use super::group::Priority;
use super::local::Local;
use super::member::State;
use super::scheduler::Scheduler;
use super::spin::audit;
use super::sync::spin_loop;
use crate::parallel::policy::Pause;

pub(super) fn run(scheduler: &Scheduler, index: usize, local: &Local) {
    scheduler.workers[index].change(State::Starting, scheduler.first_state(index));
    scheduler.workers[index].note_start();
    local.rank.set(index as u16 + 1);
    let mut worker = Worker::new(scheduler, index, local);
    loop {
        worker.read_clock();
        worker.audit_if_due();
        if worker.answer_draft() {
            continue;
        }
        worker.nap_if_due();
        worker.stand_back_for_callers();
        // All that is equally urgent in each round, so that no kind of work can starve another.
        if worker.run_group_jobs(Priority::High)
            || worker.join_launch() | worker.run_job() | worker.run_group_jobs(Priority::Normal)
            || worker.run_group_jobs(Priority::Low)
        {
            continue;
        }
        if worker.retires() {
            return;
        }
        worker.idle();
    }
}

impl Worker<'_> {
    #[inline]
    fn audit_if_due(&mut self) {
        if self.local.load.get().is_audit_due(self.now) {
            let lost = audit(self.local, self.scheduler, self.now);
            (self.pace.courtesy).audited(self.now, lost, self.scheduler.collisions());
            self.scheduler.sweep_if_due(self.local.reading());
        }
    }

    #[inline]
    fn retires(&self) -> bool {
        let leave = |state| self.me.change(state, State::Absent);
        self.scheduler.is_closing() && (leave(State::Idle) || leave(State::OnCall))
    }

    #[inline]
    fn idle(&mut self) {
        self.is_eager = false;
        self.local.check_in();
        let shares_cpu = self.local.shares_cpu.get();
        match self.pace.idle(
            self.now,
            &self.local.load.get(),
            shares_cpu,
            self.is_crowded(),
        ) {
            Pause::Spin => self.spin(),
            Pause::Yield => {
                self.offer_cpu();
                self.local.shares_cpu.set(false);
            }
            // It would wake at once, for the lane that it is about to try.
            Pause::Sleep if self.next.is_some() => spin_loop(),
            Pause::Sleep if self.expects_callers() => self.nap_while_cpus_are_busy(),
            Pause::Sleep => self.sleep(),
        }
    }
}
