//! What a thread does to launch, to submit a job, or to wait for one.

use std::sync::Arc;

use super::crew::Crew;
use super::descriptor::{DRAFTED, Descriptor};
use super::group_waiter::WaitsForItself;
use super::help::Helper;
use super::jobs::{Found, Job, Progress, Submitter};
use super::lane::Ticket;
use super::launch::Launch;
use super::local::{Local, with_local};
use super::member::Source;
use super::scheduler::Scheduler;
use super::serial::launch_serially;
use super::sync::{Relaxed, SeqCst, fence};
use super::table::Table;
use super::task::{Body, Context, Outcome};
use crate::error::{Result, error};

impl Scheduler {
    /// Runs `body` once for each of `tasks` ids, on this thread and up to `threads - 1` others.
    /// Both counts are at least 1.
    ///
    /// # Safety
    /// `body` can be called from several threads at once until this returns.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        body: Body,
        tasks: usize,
        threads: usize,
        context: Context,
    ) -> Outcome {
        let lanes = tasks.min(threads);
        with_local(|local| {
            // SAFETY: a thread keeps its crew alive for as long as `local` names it, or it is in use.
            let crew = unsafe { local.crew(self.id).as_ref() }
                .filter(|crew| tasks > 1 && tasks == lanes && crew.lend(lanes));
            // First, or an early worker would reach the barrier and start spares in place of the rest.
            if lanes > 1 && crew.is_none() {
                self.start_workers();
            }
            let counts = self.counts(local);
            counts.launches.add(1);
            if lanes < self.rules.threads {
                if lanes == threads {
                    counts.narrowed_by_limit.add(1);
                } else {
                    counts.narrowed_by_task_count.add(1);
                }
            }
            let own = || (tasks > 1).then(|| self.acquire(local, lanes))?;
            let Some(descriptor) = crew.map(Crew::descriptor).or_else(own) else {
                counts.missed_worker_absent.add((lanes > 1).into());
                counts.tasks_on_callers.add(tasks as u64);
                // SAFETY: the caller's promise.
                return unsafe { launch_serially(body, tasks, context) };
            };
            // SAFETY: this thread owns the descriptor, and so only it can end the launch.
            let (ticket, launch) = unsafe {
                descriptor.join.scope.set_nesting(local.nesting(self.id));
                let ticket = descriptor.publish(body, tasks, lanes, context, local.check_in());
                (ticket, Launch::new(self, descriptor, ticket, local))
            };
            if let Some(crew) = crew {
                crew.wake_below(0, lanes);
            } else if lanes > 1 {
                self.announce(descriptor, lanes);
            }
            if local.met_caller.take() {
                self.note_collision();
            }
            local.depth.update(|depth| depth + 1);
            launch.run_as_caller(counts);
            self.join(descriptor, ticket, local);
            local.depth.update(|depth| depth - 1);
            let outcome = Outcome {
                failure: descriptor.failures.take(),
                breakage: launch.barrier.reset(),
            };
            if let Some(crew) = crew {
                crew.finish_launch();
            } else if !ticket.is_last() {
                // One that has run out of tickets stays owned for good.
                self.table.release(descriptor);
            }
            outcome
        })
    }

    /// Queues `job` for a worker.
    pub(crate) fn submit(&self, job: Arc<dyn Job>) -> Result<()> {
        if !self.start_workers_for_jobs() {
            return Err(error!(
                System,
                "the job needs a worker, and the system refused to start one"
            ));
        }
        let submitter = with_local(|local| Submitter {
            cpu: local.check_in().unwrap_or(u32::MAX),
            // Another pool's worker is a caller here.
            rank: if local.is_caller(self.id) {
                0
            } else {
                local.rank.get()
            },
        });
        if !self.jobs.push(job, submitter) {
            return Err(error!(System, "there is no memory to queue the job"));
        }
        // Pairs with the fences in `unfollow` and a worker's way to sleep.
        fence(SeqCst);
        self.recruit_if_open(Source::Jobs);
        self.call_reserve_if_needed();
        Ok(())
    }

    /// Returns once a job that was submitted here has finished, and runs it if nobody has begun to.
    /// A job has one waiter.
    pub(crate) fn wait_for_job(&self, progress: &Progress) -> Result<(), WaitsForItself> {
        with_local(|local| {
            local.check_in();
            let here = local.nesting(self.id);
            // SAFETY: it is a place in this scheduler.
            match unsafe { self.jobs.find(progress, here) } {
                Found::Finished => {}
                Found::Withdrawn(job) => {
                    self.counts(local).jobs_on_waiters.add(1);
                    job.run();
                    self.jobs.finish(job, None);
                }
                Found::Running(scope) => {
                    // Once the job has finished, the scope may be that of the worker's next.
                    if self.adopt(here, scope).is_err() && !progress.is_finished() {
                        self.jobs.abandon(progress);
                        return Err(WaitsForItself);
                    }
                    Helper::new(self, local, scope).wait(|| progress.is_finished(), || {});
                }
            }
            Ok(())
        })
    }

    #[inline]
    fn acquire(&self, local: &Local, lanes: usize) -> Option<&Descriptor> {
        // SAFETY: `Local::hint` gives null or one of this scheduler's.
        let hinted = unsafe { local.hint(self.id).as_ref() };
        (hinted.filter(|hinted| hinted.lanes.len() >= lanes && Table::reacquire(hinted)))
            .or_else(|| (self.table.acquire(lanes)).inspect(|found| local.set_hint(self.id, found)))
    }

    /// Waits for every thread that has claimed a part of the launch. No lane is open.
    #[inline]
    fn join(&self, descriptor: &Descriptor, ticket: Ticket, local: &Local) {
        let helper = Helper::new(self, local, &descriptor.join.scope);
        let await_lane = |lane| move || descriptor.join.awaited.store(lane, Relaxed);
        for lane in 1..ticket.lanes() {
            let has_left = || !descriptor.lanes[lane].is_occupied(ticket);
            if !has_left() {
                helper.wait(has_left, await_lane(lane));
            }
        }
        // Last, because a thread that is still in a lane can draft more.
        if descriptor.has_drafted() {
            helper.wait(|| !descriptor.has_drafted(), await_lane(DRAFTED));
        }
    }
}
