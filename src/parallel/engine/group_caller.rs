//! What a thread does to open a group, give it a job, wait for it and close it.

use super::buckets::End;
use super::deque::Deque;
use super::group::{Group, Priority, Stop};
use super::group_job::{GroupJob, QueuedJob};
use super::help::Helper;
use super::local::{Local, with_local};
use super::runner::{Taker, run_jobs};
use super::scheduler::Scheduler;
use super::scope::{Nesting, Scope};
use super::signal::Signal;
use super::spin::{Rest, asleep};
use super::sync::{Relaxed, SeqCst, fence, thread_id};
use crate::parallel::policy::Backlog;

/// The wait would never end, because the group waits for the work that the thread is in.
#[derive(Debug)]
pub(crate) struct WaitsForItself;

impl Scheduler {
    /// `None` if there is no memory for it. If it `is_nested`, it will be closed before the task or
    /// job that this thread is in has ended, so those who wait for that may help with its jobs.
    #[inline]
    pub(crate) fn open_group(&self, priority: Priority, is_nested: bool) -> Option<&Group> {
        with_local(|local| {
            let data = self.thread_data(local)?;
            let group = (data.free_groups.pop()).or_else(|| self.add_group(data.number))?;
            group.open(priority);
            let nesting = if is_nested {
                local.nesting(self.id)
            } else {
                Nesting::NONE
            };
            // SAFETY: it is a place in this scheduler.
            unsafe { group.scope.set_nesting(nesting) };
            Some(group)
        })
    }

    #[cold]
    fn add_group(&self, owner: usize) -> Option<&Group> {
        (self.groups).insert(self.group_count.fetch_add(1, Relaxed), Group::new(owner))
    }

    /// For a group that is idle, and that the caller will not use again.
    #[inline]
    pub(crate) fn close_group(&self, group: &Group) -> Option<Stop> {
        let stop = group.take_stop();
        with_local(|local| {
            let own = self
                .thread_data(local)
                .filter(|data| data.number == group.owner);
            let owners = own.or_else(|| self.directory.get(group.owner));
            (owners.expect("it has opened a group").free_groups).push(group, own.is_some());
        });
        stop
    }

    /// Takes `job` and queues it in one of this scheduler's groups, unless there is no memory.
    ///
    /// # Safety
    /// What the job borrows lasts until the group is next idle.
    #[inline(always)]
    pub(crate) unsafe fn push<J: GroupJob>(&self, group: &Group, job: &mut Option<J>) {
        if QueuedJob::fits::<J>() {
            // SAFETY: the caller's promise.
            return with_local(|local| unsafe { self.push_small(local, group, job) });
        }
        let mut boxed = job.take().map(Box::new);
        // SAFETY: as above, and a box fits.
        with_local(|local| unsafe { self.push_small(local, group, &mut boxed) });
        *job = boxed.map(|job| *job);
    }

    #[inline(always)]
    unsafe fn push_small<J: GroupJob>(&self, local: &Local, group: &Group, job: &mut Option<J>) {
        self.start_all_workers();
        let Some(data) = self.thread_data(local) else {
            return;
        };
        let priority = group.priority();
        let deque = data.deque(priority);
        deque.prefetch();
        // A worker that is woken for the job must not stay on this CPU.
        if deque.offer().len() == 0 {
            deque.set_submitters_cpu(local.check_in().unwrap_or(u32::MAX));
        }
        let weight = (local.share_weight(group)).unwrap_or_else(|| group.count_in());
        let list = || self.directory.list(priority, data.number);
        // SAFETY: the caller's promise, and the group counts the job.
        let Some(queued) = (unsafe { deque.push(group, weight, job, list) }) else {
            return group.count_out(weight);
        };
        self.announce_job(local, group, queued);
        if let Some(backlog) = Backlog::of(queued) {
            self.let_workers_catch_up(local, deque, backlog);
        }
    }

    /// The push's fence pairs with those in `unfollow`, `clear_news` and a worker's way to sleep.
    #[inline(always)]
    fn announce_job(&self, local: &Local, group: &Group, queued: usize) {
        self.recruit_for_jobs(|| queued);
        group.scope.tell();
        group.scope.tell_ancestors(|| self.scopes());
        // Otherwise the deque's earlier job has seen to both.
        if queued == 1 {
            self.activity
                .note_push(local.is_caller(self.id).then_some(thread_id));
            self.call_reserve_if_needed();
        }
    }

    /// Runs the group's jobs and what is nested in them until none is left, and then readies the
    /// group for more.
    #[inline]
    pub(crate) fn wait_for_group(&self, group: &Group) -> Result<Option<Stop>, WaitsForItself> {
        with_local(|local| {
            let here = local.nesting(self.id);
            if local.is_caller(self.id) {
                self.activity.note_wait(thread_id);
            }
            // A group that is nested here already can usually be finished without more ado.
            if group.scope.nesting().parent == here.parent {
                self.run_own_jobs(local, group);
                if group.is_idle() && !group.is_stopped() {
                    return Ok(None);
                }
            } else {
                // The turn would never come while the group's waiter waits for this thread.
                self.refuse_circle(here, &group.scope)?;
            }
            self.wait_in_turn(local, group)
        })
    }

    #[inline(never)]
    fn wait_in_turn(&self, local: &Local, group: &Group) -> Result<Option<Stop>, WaitsForItself> {
        let _turn = group.become_waiter();
        let (here, before) = (local.nesting(self.id), group.scope.nesting());
        // SAFETY: both are places in this scheduler.
        let move_to = |nesting| unsafe { group.scope.set_nesting(nesting) };
        if before.parent != here.parent {
            move_to(here);
            (self.adopt(here, &group.scope)).inspect_err(|_| move_to(before))?;
            self.run_own_jobs(local, group);
        }
        Helper::of_group(self, local, group).wait(|| group.is_idle(), || {});
        move_to(before);
        Ok(group.take_stop())
    }

    /// Waits until no job is queued or running.
    pub(crate) fn wait_for_jobs(&self) {
        // Groups take jobs even if the system has refused every worker.
        let next = || {
            let mut victims = (Priority::MOST_URGENT_FIRST.into_iter())
                .flat_map(|it| self.directory.victims(it, 0));
            victims.find_map(|victim| victim.deque.take(End::Oldest))
        };
        while !self.has_worker()
            && let Some(job) = next()
        {
            with_local(|local| run_jobs(self, local, &mut Some(job), Taker::Helper, || true));
        }
        self.sleep_until_idle();
    }

    /// For a thread in `here` that has just made it the parent of `awaited`.
    pub(super) fn adopt(&self, here: Nesting, awaited: &Scope) -> Result<(), WaitsForItself> {
        // Of the threads that close a circle together, at least one sees all of its links.
        fence(SeqCst);
        self.refuse_circle(here, awaited)?;
        // What it has open is now nested in all that this thread works for.
        awaited.tell_ancestors(|| self.scopes());
        Ok(())
    }

    fn refuse_circle(&self, here: Nesting, awaited: &Scope) -> Result<(), WaitsForItself> {
        // SAFETY: scopes live as long as the scheduler.
        match unsafe { here.parent.as_ref() } {
            Some(here) if here.is_within(awaited, self.scopes()) => Err(WaitsForItself),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn run_own_jobs(&self, local: &Local, group: &Group) {
        let mut job = None;
        if let Some(data) = self.thread_data(local) {
            let deque = data.deque(group.priority());
            deque.prefetch();
            deque.take_of(group, &mut job);
        }
        run_jobs(self, local, &mut job, Taker::ItsWaiter, || true);
    }

    #[cold]
    fn let_workers_catch_up(&self, local: &Local, deque: &Deque, mut backlog: Backlog) {
        loop {
            let pause = || Signal::default().sleep_unless(|| false, Some(Backlog::PAUSE));
            asleep(local, self, Rest::Pause, pause);
            if !backlog.pauses_again(deque.offer().len()) {
                return;
            }
        }
    }
}
