//! A pool's threads in one process, the work that is open to them, and waking them for it.

use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::activity::Activity;
use super::boxes::Boxes;
use super::counters::{Counters, Counts};
use super::descriptor::Descriptor;
use super::directory::Directory;
use super::group::Group;
use super::jobs::Jobs;
use super::local::{Local, with_local};
use super::member::{Member, Source, State};
use super::pages::Pages;
use super::roster::Roster;
use super::scope::LaterWait;
use super::signal::Signal;
use super::sync::{Acquire, AtomicBool, AtomicU64, AtomicUsize, Mutex, Relaxed, Release, SeqCst};
use super::sync::{fence, give_back_number, now, take_number};
use super::table::Table;
use super::thread_data::ThreadData;
use crate::parallel::policy::{FAN_OUT, Rules, SLICE, THREAD_TURNOVER, crowded_until};
use crate::sys::clock::Nanos;

/// What a thread is for.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// With an index below the scheduler's thread count.
    Worker(usize),
    /// With an index of its own, from 0.
    Spare(usize),
    /// With an index of its own, from 0.
    Reserve(usize),
}

/// Starts a thread that calls [`Life::run`], or returns false.
pub(crate) type Spawn = Box<dyn Fn(Life) -> bool + Send + Sync>;

/// All that a new thread has to do.
pub(crate) struct Life {
    pub(crate) role: Role,
    scheduler: Arc<Scheduler>,
    number: usize,
}

impl Life {
    pub(crate) fn run(self) {
        with_local(|local| local.adopt(self.number));
        (self.scheduler.thread_main)(&self.scheduler, self.role);
    }
}

pub(crate) struct Scheduler {
    /// No other scheduler of this process or its ancestors has it.
    pub(super) id: u64,
    pub(super) rules: Rules,
    pub(super) table: Table,
    pub(super) jobs: Jobs,
    /// As many as have ever been open at once.
    pub(super) groups: Boxes<Group>,
    pub(super) group_count: AtomicUsize,
    /// The waits for groups that had a waiter already, or were nested elsewhere.
    pub(super) later_waits: Mutex<Vec<LaterWait>>,
    pub(super) later_wait_count: AtomicUsize,
    /// Groups that are to be freed after their last job, and have not been yet.
    pub(super) orphans: AtomicUsize,
    pub(super) orphan_freed: Signal,
    pub(super) directory: Directory,
    pub(super) activity: CachePadded<Activity>,
    /// For threads that have no memory for data of their own. They may lose each other's counts.
    common_counts: CachePadded<Counts>,
    /// One for each of the pool's threads. Launches have their callers, so the last of these starts
    /// only with the first job.
    pub(super) workers: Box<[CachePadded<Member>]>,
    pub(super) spares: Pages<Member>,
    /// One is Claiming from when it is called, Busy in a job, and Idle until its next call.
    pub(super) reserves: Box<[Member]>,
    /// Workers that follow nothing, and sleep until they are woken.
    pub(super) asleep: Roster,
    /// Workers that are standing back, and wake by their own timers.
    pub(super) napping: Roster,
    /// How often a caller has found that another had been on its CPU.
    collisions: CachePadded<AtomicU64>,
    crowded_until: CachePadded<AtomicU64>,
    swept_at: CachePadded<AtomicU64>,
    is_closing: AtomicBool,
    /// All but the last.
    has_all_workers: AtomicBool,
    pub(super) has_last_worker: AtomicBool,
    /// When to ask again for a thread that the system has refused.
    retry_at: AtomicU64,
    me: Weak<Scheduler>,
    spawn: Spawn,
    thread_main: fn(&Scheduler, Role),
}

impl Scheduler {
    /// What a new scheduler allocates for each thread: two members and two scopes.
    pub(crate) const BYTES_PER_THREAD: usize = 4 * size_of::<CachePadded<Member>>();

    /// No thread starts until there is work for it.
    pub(super) fn new(rules: Rules, spawn: Spawn, thread_main: fn(&Self, Role)) -> Arc<Self> {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        let threads = rules.threads;
        Arc::new_cyclic(|me| Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            rules,
            table: Table::new(),
            jobs: Jobs::new(threads),
            groups: Boxes::default(),
            group_count: AtomicUsize::new(0),
            later_waits: Mutex::default(),
            later_wait_count: AtomicUsize::new(0),
            orphans: AtomicUsize::new(0),
            orphan_freed: Signal::default(),
            directory: Directory::default(),
            activity: CachePadded::default(),
            common_counts: CachePadded::default(),
            workers: (0..threads).map(|_| CachePadded::default()).collect(),
            spares: Pages::default(),
            reserves: (1..threads).map(|_| Member::default()).collect(),
            asleep: Roster::new(threads),
            napping: Roster::new(threads),
            collisions: CachePadded::default(),
            crowded_until: CachePadded::default(),
            swept_at: CachePadded::default(),
            is_closing: AtomicBool::new(false),
            has_all_workers: AtomicBool::new(false),
            has_last_worker: AtomicBool::new(false),
            retry_at: AtomicU64::new(0),
            me: me.clone(),
            spawn,
            thread_main,
        })
    }

    pub(crate) fn downgrade(&self) -> Weak<Self> {
        self.me.clone()
    }

    /// Waits until no job is queued or running, and runs none.
    pub(super) fn sleep_until_idle(&self) {
        // The sum changes if any group has been given a job meanwhile.
        let wait_for_groups =
            || (self.groups.iter().map(Group::sleep_until_idle)).fold(0, u64::wrapping_add);
        loop {
            let additions = wait_for_groups();
            self.jobs.wait_for_all();
            self.orphan_freed
                .sleep_until(|| self.orphans.load(Acquire) == 0);
            if wait_for_groups() == additions {
                return;
            }
        }
    }

    pub(crate) fn counters(&self) -> Counters {
        let mut total = Counters::default();
        self.directory.add_counts_to(&mut total);
        self.common_counts.add_to(&mut total);
        total
    }

    /// For the calling thread, whose state is `local`. `None` if there is no memory for it.
    #[inline]
    pub(super) fn thread_data(&self, local: &Local) -> Option<&ThreadData> {
        // SAFETY: `Local::data` gives null or one of this scheduler's.
        unsafe { local.data(self.id).as_ref() }.or_else(|| self.find_thread_data(local))
    }

    #[cold]
    fn find_thread_data(&self, local: &Local) -> Option<&ThreadData> {
        (self.directory.get_or_add(local.number()?)).inspect(|data| local.set_data(self.id, data))
    }

    #[inline]
    pub(super) fn counts(&self, local: &Local) -> &Counts {
        (self.thread_data(local)).map_or(&self.common_counts, |data| &data.counts)
    }

    /// Whether a job of either kind is queued.
    #[inline]
    pub(super) fn has_queued_job(&self) -> bool {
        self.jobs.has_queued() || self.directory.has_job()
    }

    /// Tells every thread to exit. No launch is under way, and no job is left to run.
    pub(crate) fn close(&self) {
        self.is_closing.store(true, Release);
        let workers = self.workers.iter().map(|each| &**each);
        for member in workers.chain(&self.reserves).chain(self.spares.iter()) {
            member.signal.notify();
        }
    }

    #[inline]
    pub(super) fn is_closing(&self) -> bool {
        self.is_closing.load(Acquire)
    }

    pub(super) fn note_collision(&self) {
        self.collisions.fetch_add(1, Relaxed);
    }

    pub(super) fn collisions(&self) -> u64 {
        self.collisions.load(Relaxed)
    }

    /// For a spare that has been drafted. Every waiter reads the result, so it is seldom written.
    pub(super) fn note_spare(&self, index: usize) {
        if let Some(until) = crowded_until(&self.rules, index, now())
            && until > self.crowded_until.load(Relaxed) + SLICE
        {
            self.crowded_until.store(until, Relaxed);
        }
    }

    /// Whether barriers have lately given the pool more threads than CPUs.
    #[inline]
    pub(super) fn is_crowded(&self, now: Nanos) -> bool {
        now < self.crowded_until.load(Relaxed)
    }

    /// The most scopes that can be nested in each other.
    pub(super) fn scopes(&self) -> usize {
        self.table.len() + self.group_count.load(Relaxed) + self.workers.len() + self.reserves.len()
    }
}

/// Starting workers, and doing without those that the system refuses.
impl Scheduler {
    /// Starts the workers that launches use, if any are missing.
    #[inline]
    pub(crate) fn start_workers(&self) {
        if !self.has_all_workers.load(Acquire) {
            self.start_missing_workers();
        }
    }

    /// Returns whether there is any worker to run a job.
    pub(super) fn start_workers_for_jobs(&self) -> bool {
        self.start_workers();
        self.start_worker(self.workers.len() - 1) || self.has_worker()
    }

    pub(super) fn has_worker(&self) -> bool {
        (self.workers.iter()).any(|worker| worker.steady_state() != State::Absent)
    }

    /// For groups, whose waiters can run the jobs if the system refuses every worker.
    #[inline]
    pub(super) fn start_all_workers(&self) {
        self.start_workers();
        if !self.has_last_worker.load(Relaxed) {
            self.start_last_worker();
        }
    }

    #[cold]
    fn start_last_worker(&self) {
        let last = self.workers.len() - 1;
        if now() < self.retry_at.load(Relaxed) {
            return;
        }
        if self.start_worker(last) {
            self.has_last_worker.store(true, Relaxed);
        } else if self.workers[last].state() == State::Absent {
            self.retry_at.store(now() + THREAD_TURNOVER, Relaxed);
        }
    }

    pub(super) fn spawn(&self, role: Role) -> bool {
        let scheduler = self.me.upgrade().expect("the caller holds a reference");
        // Here, so that a pool's own threads never lack their data.
        let has_started = take_number().is_some_and(|number| {
            let has_started = self.directory.get_or_add(number).is_some()
                && (self.spawn)(Life {
                    role,
                    scheduler,
                    number,
                });
            if !has_started {
                give_back_number(number);
            }
            has_started
        });
        with_local(|local| match (has_started, role) {
            (true, Role::Worker(_)) => {}
            (true, _) => self.counts(local).spare_threads.add(1),
            (false, _) => self.counts(local).refused_threads.add(1),
        });
        has_started
    }

    /// The state in which a worker begins.
    pub(super) fn first_state(&self, index: usize) -> State {
        if index + 1 == self.workers.len() {
            State::OnCall
        } else {
            State::Idle
        }
    }

    #[cold]
    fn start_missing_workers(&self) {
        if now() < self.retry_at.load(Relaxed) {
            return;
        }
        let mut has_all = true;
        for index in 0..self.workers.len() - 1 {
            // Another caller may be starting it, and a launch does not wait for that.
            has_all &= self.start_worker(index);
            if self.workers[index].state() == State::Absent {
                return self.retry_at.store(now() + THREAD_TURNOVER, Relaxed);
            }
        }
        if has_all {
            self.has_all_workers.store(true, Release);
        }
    }

    /// Starts the worker if it has no thread, and returns whether it is known to have one.
    #[inline]
    fn start_worker(&self, index: usize) -> bool {
        let worker = &self.workers[index];
        if worker.state() == State::Absent && worker.change(State::Absent, State::Starting) {
            let state = if self.spawn(Role::Worker(index)) {
                self.first_state(index)
            } else {
                State::Absent
            };
            // The thread does the same, whichever gets there first.
            worker.change(State::Starting, state);
        }
        !matches!(worker.state(), State::Absent | State::Starting)
    }
}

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
    /// same once it has work, so the wake-ups form a tree. Returns false if it ran out of sleepers.
    #[inline]
    pub(super) fn recruit(&self, source: Source<'_>, wanted: impl FnOnce() -> usize) -> bool {
        !self.asleep.is_empty() && self.recruit_sleepers(source, wanted(), self.workers.len())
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

    /// Among the first `workers`.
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
        // With one called already, there is no need to read every worker's state.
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
