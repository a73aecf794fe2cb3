//! Running jobs that have left their queue.

use std::sync::Arc;

use super::group_job::QueuedJob;
use super::jobs::Job;
use super::local::{Held, Local};
use super::scheduler::Scheduler;
use super::scope::{Nesting, Scope};

/// For a worker or a reserve.
pub(super) fn run_single_job(
    scheduler: &Scheduler,
    local: &Local,
    (job, scope): (Arc<dyn Job>, &Scope),
) {
    scheduler.counts(local).jobs_on_workers.add(1);
    local.in_scope(scheduler.id, scope, || job.run());
    scheduler.jobs.finish(job, Some(scope));
}

/// What a thread that has taken a group's job is to that group.
#[derive(Clone, Copy)]
pub(super) enum Taker {
    Worker,
    ItsWaiter,
    /// It waits for something that the group is nested in.
    Helper,
}

/// Runs the job in `place`, if any, and then the newest that this thread has queued in the same group, for as long as
/// there is one and `goes_on`.
///
/// It keeps the weight of the jobs that it has ended until it stops. So a graph of many jobs seldom
/// writes the count that all of its threads share.
#[inline(always)]
pub(super) fn run_jobs(
    scheduler: &Scheduler,
    local: &Local,
    place: &mut Option<QueuedJob>,
    taker: Taker,
    mut goes_on: impl FnMut() -> bool,
) {
    let Some(group) = place.as_ref().map(|job| job.group.get()) else {
        return;
    };
    let (data, counts) = (scheduler.thread_data(local), scheduler.counts(local));
    let (runs, audience) = match taker {
        Taker::Worker => (&counts.jobs_on_workers, &raw const *group.scope),
        Taker::Helper => (&counts.jobs_on_waiters, &raw const *group.scope),
        Taker::ItsWaiter => (
            &counts.jobs_on_waiters,
            local.nesting(scheduler.id).audience,
        ),
    };
    let parent = &*group.scope;
    let outer_nesting = local
        .nesting
        .replace((scheduler.id, Nesting { parent, audience }));
    let (outer_held, mut weight) = (local.held.get(), 0);
    while let Some(job) = place {
        local.held.set(Held {
            group,
            weight: weight + job.weight,
        });
        let is_dropped = group.is_stopped();
        (if is_dropped {
            &counts.jobs_dropped
        } else {
            runs
        })
        .add(1);
        QueuedJob::end(place, !is_dropped);
        weight = local.held.get().weight;
        if let Some(deque) = data.map(|data| data.deque(group.priority()))
            && deque.offer().len() > 0
            && group.has_more_than(weight)
            && goes_on()
        {
            deque.take_of(group, place);
        }
    }
    local.held.set(outer_held);
    local.nesting.set(outer_nesting);
    group.count_out(weight);
}
