//! Waking workers for new work, and calling a reserve when none is free.

use super::descriptor::Descriptor;
use super::member::{Member, Source, State};
use super::scheduler::{Role, Scheduler};
use super::sync::{AtomicUsize, Relaxed, SeqCst, fence};
use crate::parallel::policy::{FAN_OUT, SLICE};
use crate::sys::clock::Nanos;

/// Seeing to it that work has threads.
impl Scheduler {
    /// Makes a launch that has just been published known to all who may run it.
    #[inline]
    pub(super) fn announce(&self, descriptor: &Descriptor, lanes: usize) {
        // Pairs with the fences in `sweep`, `unfollow`, and a thread's way to sleep.
        fence(SeqCst);
        if !self.table.is_listed(descriptor) {
            self.table.list(descriptor);
            fence(SeqCst);
        }
        self.recruit(Source::Launches(descriptor), || lanes - 1);
        descriptor.join.scope.tell_ancestors(|| self.scopes());
    }

    /// Wakes a few sleepers if `source` has fewer followers than `wanted`. Each of them does the
    /// same once it has work, so the wake-ups form a tree.
    #[inline]
    pub(super) fn recruit(&self, source: Source<'_>, wanted: impl FnOnce() -> usize) {
        if !self.asleep.is_empty() {
            self.recruit_sleepers(source, wanted(), self.workers.len());
        }
    }

    /// [`recruit`](Self::recruit), if `source` has work that no thread has claimed.
    pub(super) fn recruit_if_open(&self, source: Source<'_>) {
        match source {
            Source::Launches(descriptor) => {
                let ticket = descriptor.ticket();
                let is_open = || descriptor.find_open_lane(ticket, 1).is_some();
                self.recruit(source, || if is_open() { ticket.lanes() - 1 } else { 0 });
            }
            Source::Jobs if self.may_have_queued_job() => {
                self.recruit_for_jobs(|| self.directory.count_jobs(self.workers.len()));
            }
            Source::Jobs => {}
        }
    }

    /// Sees to it that workers come for the single jobs, and for that many jobs of groups.
    #[inline]
    pub(super) fn recruit_for_jobs(&self, in_deques: impl FnOnce() -> usize) {
        if !self.asleep.is_empty() || self.napping.has_any_below(self.nappers_for_jobs()) {
            self.wake_for_jobs(in_deques);
        }
    }

    /// How many workers, from the first, end a nap for a job. The last one looks for the jobs of
    /// groups by its own timer.
    #[inline]
    fn nappers_for_jobs(&self) -> usize {
        self.workers.len() - usize::from(self.rules.has_stand_in() && !self.jobs.has_queued())
    }

    #[inline(never)]
    fn wake_for_jobs(&self, in_deques: impl FnOnce() -> usize) {
        let (jobs, has_single) = (&self.jobs, self.jobs.has_queued());
        let (all, nappers) = (self.workers.len(), self.nappers_for_jobs());
        let (in_deques, taken) = (
            in_deques(),
            jobs.unfinished() + jobs.in_groups.load(Relaxed),
        );
        if !has_single && in_deques == 0 {
            return;
        }
        // A group's waiter is likely to take the last worker's place. So that one is woken only if
        // no other is on its way, which would recruit again once it had a job.
        let wanted = taken + in_deques;
        if !self.recruit_sleepers(Source::Jobs, wanted, nappers) {
            // A napper has chosen to miss short launches, but a job has no caller to run it.
            self.end_naps_of(nappers);
            self.recruit_sleepers(Source::Jobs, taken + 1, all);
        }
    }

    /// For when a worker that launches could not have has become free to join them.
    pub(super) fn recruit_for_all_launches(&self) {
        fence(SeqCst);
        if !self.asleep.is_empty() {
            (self.table.listed()).for_each(|each| self.recruit_if_open(Source::Launches(each)));
        }
    }

    /// Wakes a few of the workers that are standing back.
    pub(super) fn end_naps(&self) {
        self.end_naps_of(self.workers.len());
    }

    /// As above, among the first `workers`.
    fn end_naps_of(&self, workers: usize) {
        let nappers = self.napping.iter().take_while(|&index| index < workers);
        let removed = nappers.filter(|&index| self.napping.remove(index));
        for index in removed.take(FAN_OUT) {
            self.workers[index].signal.notify();
        }
    }

    #[inline]
    pub(super) fn followers<'a>(&'a self, source: Source<'a>) -> &'a AtomicUsize {
        match source {
            Source::Launches(descriptor) => &descriptor.followers,
            Source::Jobs => &self.jobs.followers,
        }
    }

    /// For a worker that turns to other work. If `source` was counting on it, another takes over.
    pub(super) fn unfollow(&self, source: Source<'_>) {
        self.followers(source).fetch_sub(1, Relaxed);
        // Pairs with the fence after new work: its author sees the count, or this sees the work.
        fence(SeqCst);
        self.recruit_if_open(source);
    }

    /// Sweeps, unless another worker has done so within a time slice.
    pub(super) fn sweep_if_due(&self, now: Nanos) {
        let claim = |last: Nanos| (now.abs_diff(last) >= SLICE).then_some(now);
        if self.swept_at.fetch_update(Relaxed, Relaxed, claim).is_ok() {
            self.sweep();
        }
    }

    /// Unlists the descriptors and deques that have gone quiet, so that looking for work costs what
    /// is open now, and not what has ever been.
    pub(super) fn sweep(&self) {
        self.directory.sweep();
        let is_quiet =
            |each: &&Descriptor| each.followers.load(Relaxed) == 0 && !each.has_open_lane();
        for descriptor in self.table.listed().filter(is_quiet) {
            self.table.unlist(descriptor);
            // Pairs with the fence in `announce`: the caller lists it again, or this does.
            fence(SeqCst);
            let ticket = descriptor.ticket();
            if descriptor.find_open_lane(ticket, 1).is_some() {
                self.announce(descriptor, ticket.lanes());
            }
        }
    }

    /// Among the first `workers`. Returns false if it ran out of sleepers.
    fn recruit_sleepers(&self, source: Source<'_>, wanted: usize, workers: usize) -> bool {
        let followers = self.followers(source);
        let may_serve = |&index: &usize| {
            matches!(source, Source::Jobs)
                || self.workers[index].state() != State::OnCall
                || self.jobs.can_spare_a_worker()
        };
        let mut sleepers =
            (self.asleep.iter().take_while(|&index| index < workers)).filter(may_serve);
        let mut woken = 0;
        while woken < FAN_OUT && followers.load(Relaxed) < wanted {
            let Some(index) = sleepers.find(|&index| self.asleep.remove(index)) else {
                return false;
            };
            // Counted from now, or each launch would wake one more until the first had started.
            followers.fetch_add(1, Relaxed);
            if self.workers[index].wake_for(source) {
                woken += 1;
            } else {
                // Others may have relied on that count for work that is newer than `wanted`.
                self.unfollow(source);
                break;
            }
        }
        true
    }
}

/// Seeing to it that tasks cannot keep every thread from the queue.
impl Scheduler {
    /// For a thread that has become busy, and may have been the last that was free for a job.
    #[inline]
    pub(super) fn leave_queue(&self) {
        // Pairs with the fence after a job is queued, and with this one on other threads.
        fence(SeqCst);
        self.call_reserve_if_needed();
    }

    /// For a thread that has queued a job or become busy, after a SeqCst fence.
    #[inline]
    pub(super) fn call_reserve_if_needed(&self) {
        // Every launch comes here, so the cheap tests of `needed_reserve` are made first. With one
        // reserve called already, there is no need to read every worker's state.
        let is_called = || (self.reserves.first()).is_some_and(|it| it.state() == State::Claiming);
        if self.may_have_queued_job()
            && self.jobs.on_call() < self.workers.len()
            && !is_called()
            && let Some(index) = self.needed_reserve()
        {
            self.call_reserve(index);
        }
    }

    /// The first reserve that is not in a job, if a job is queued that no worker is free for. There
    /// is room for one reserve in place of each worker that is not on call.
    #[inline]
    pub(super) fn needed_reserve(&self) -> Option<usize> {
        let room = || self.workers.len().saturating_sub(self.jobs.on_call());
        let is_taken = |state| matches!(state, State::Busy | State::Drafted(_) | State::Absent);
        // The count is read first because that is cheap, and again because a state may be newer.
        let is_stuck = self.may_have_queued_job()
            && room() > 0
            && (self.workers.iter().rev()).all(|worker| is_taken(worker.state()))
            && self.has_queued_job();
        let is_free = |reserve: &Member| reserve.state() != State::Busy;
        is_stuck.then(|| self.reserves.iter().take(room()).position(is_free))?
    }

    /// It reads only lines that are seldom written.
    #[inline]
    fn may_have_queued_job(&self) -> bool {
        self.jobs.has_queued() || self.directory.may_have_job()
    }

    /// If neither change succeeds, the reserve has been awake meanwhile. It then looks before it
    /// rests, or leaves the queue to the next one.
    #[cold]
    fn call_reserve(&self, index: usize) {
        let reserve = &self.reserves[index];
        let change = |from| reserve.state() == from && reserve.change(from, State::Claiming);
        if change(State::Idle) {
            reserve.signal.notify();
        } else if change(State::Absent) && !self.spawn(Role::Reserve(index)) {
            // The next call tries again at once, since a call that is put off may be the last.
            reserve.set(State::Absent);
        }
    }
}
