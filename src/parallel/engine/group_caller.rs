//! What a thread does to open a group, give it a job and close it.

use super::deque::Deque;
use super::group::{Group, Priority};
use super::group_job::{GroupJob, QueuedJob};
use super::local::{Local, with_local};
use super::scheduler::Scheduler;
use super::scope::Nesting;
use super::signal::Signal;
use super::spin::{Rest, asleep};
use super::sync::{Relaxed, Release, thread_id};
use crate::parallel::policy::Backlog;

impl Scheduler {
    /// `None` if there is no memory for it. If it `is_nested`, it will be closed before the task or
    /// job that this thread is in has ended, so those who wait for that may help with its jobs.
    #[inline]
    pub(crate) fn open_group(
        &self,
        local: &Local,
        priority: Priority,
        is_nested: bool,
    ) -> Option<&Group> {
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
    }

    #[cold]
    fn add_group(&self, owner: usize) -> Option<&Group> {
        (self.groups).insert(self.group_count.fetch_add(1, Relaxed), Group::new(owner))
    }

    /// For a group that is idle, and that the caller will not use again. It has not stopped.
    #[inline]
    pub(crate) fn close_group(&self, group: &Group) {
        let own = with_local(|local| self.thread_data(local)).filter(|it| it.number == group.owner);
        let owners = own.or_else(|| self.directory.get(group.owner));
        (owners.expect("it has opened a group").free_groups).push(group, own.is_some());
    }

    /// For a group that nobody can wait for. The thread that ends its last job calls `last_will`,
    /// which must not unwind.
    #[cold]
    pub(crate) fn orphan_group(&self, group: &Group, last_will: impl FnOnce() + Send + 'static) {
        // SAFETY: it points to nothing.
        unsafe { group.scope.set_nesting(Nesting::NONE) };
        self.orphans.fetch_add(1, Relaxed);
        let scheduler = self
            .downgrade()
            .upgrade()
            .expect("the caller holds a reference");
        group.orphan(Box::new(move || {
            last_will();
            scheduler.orphans.fetch_sub(1, Release);
            scheduler.orphan_freed.notify();
        }));
    }

    /// Takes `job` and queues it in one of this scheduler's groups, unless there is no memory.
    ///
    /// # Safety
    /// What the job borrows lasts until the group is next idle.
    #[inline(always)]
    pub(crate) unsafe fn push<J: GroupJob>(
        &self,
        local: &Local,
        group: &Group,
        job: &mut Option<J>,
    ) {
        if QueuedJob::fits::<J>() {
            // SAFETY: the caller's promise.
            return unsafe { self.push_small(local, group, job) };
        }
        let mut boxed = job.take().map(Box::new);
        // SAFETY: as above, and a box fits.
        unsafe { self.push_small(local, group, &mut boxed) };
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
        let weight = (local.share_weight(group)).unwrap_or_else(|| group.count_in());
        let list = || self.directory.list(priority, data.number);
        // SAFETY: the caller's promise, and the group counts the job.
        let Some(queued) = (unsafe { deque.push(group, weight, job, list) }) else {
            return group.count_out(weight);
        };
        if queued == 1 {
            // A worker that is woken for the job must not stay on this CPU.
            data.set_cpu(local.check_in().unwrap_or(u32::MAX));
        }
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
            // A system that refuses the last worker would refuse a reserve too, at each push.
            if self.has_last_worker.load(Relaxed) {
                self.call_reserve_if_needed();
            }
        }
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
