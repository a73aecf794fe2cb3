//! The life of a reserve, a spare thread for jobs. The workers on call may all be in jobs that
//! last, and the others in tasks that wait for a queued job. Only a further thread can end that.

use super::group::Priority;
use super::local::Local;
use super::member::State;
use super::runner::{Taker, run_jobs, run_single_job};
use super::scheduler::Scheduler;
use super::sync::{SeqCst, fence};
use crate::parallel::policy::THREAD_TURNOVER;

pub(super) fn run(scheduler: &Scheduler, index: usize, local: &Local) {
    let me = &scheduler.reserves[index];
    let is_needed = || scheduler.needed_reserve() == Some(index);
    let jobs_taken = || (scheduler.has_queued_job()).then(|| scheduler.counters().jobs_on_workers);
    loop {
        // Tasks that only compute soon give a worker back, so it waits to see the queue stand still.
        let before = jobs_taken();
        (me.signal).sleep_unless(|| scheduler.is_closing(), Some(THREAD_TURNOVER));
        if before.is_some() && jobs_taken() == before && is_needed() {
            serve(scheduler, index, local);
        }
        me.set(State::Absent);
        // Pairs with the fence before `call_reserve_if_needed`.
        fence(SeqCst);
        if !(is_needed() && me.change(State::Absent, State::Claiming)) {
            return;
        }
    }
}

/// Runs the jobs that no worker is free for, until it has not been called for a while.
fn serve(scheduler: &Scheduler, index: usize, local: &Local) {
    let me = &scheduler.reserves[index];
    let is_needed = || scheduler.needed_reserve() == Some(index);
    loop {
        while is_needed() && run_job(scheduler, index, local) {
            me.set(State::Claiming);
        }
        me.set(State::Idle);
        let is_wanted = || {
            if is_needed() {
                me.change(State::Idle, State::Claiming);
            }
            me.state() == State::Claiming || scheduler.is_closing()
        };
        me.signal.sleep_unless(is_wanted, Some(THREAD_TURNOVER));
        if me.change(State::Idle, State::Claiming) {
            return;
        }
    }
}

/// Runs the most urgent job, and returns whether there was one.
fn run_job(scheduler: &Scheduler, index: usize, local: &Local) -> bool {
    let become_busy = || {
        scheduler.reserves[index].set(State::Busy);
        scheduler.leave_queue();
    };
    let of_group = |priority| {
        let job = scheduler.directory.take_oldest(priority)?;
        become_busy();
        run_jobs(scheduler, local, &mut Some(job), Taker::Worker, || false);
        Some(())
    };
    let single = || {
        let job = scheduler.jobs.pop(scheduler.workers.len() + index)?;
        become_busy();
        run_single_job(scheduler, local, job);
        Some(())
    };
    (of_group(Priority::High).or_else(single))
        .or_else(|| of_group(Priority::Normal))
        .or_else(|| of_group(Priority::Low))
        .is_some()
}
