//! A pool's threads in one process, and the work that is open to them.

use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::activity::Activity;
use super::boxes::Boxes;
use super::counters::{Counters, Counts};
use super::directory::Directory;
use super::group::Group;
use super::jobs::Jobs;
use super::local::{Local, with_local};
use super::member::{Member, State};
use super::pages::Pages;
use super::roster::Roster;
use super::scope::LaterWait;
use super::signal::Signal;
use super::sync::{Acquire, AtomicBool, AtomicU64, AtomicUsize, Mutex, Relaxed, Release};
use super::sync::{give_back_number, now, take_number};
use super::table::Table;
use super::thread_data::ThreadData;
use crate::parallel::policy::{Rules, SLICE, THREAD_TURNOVER, crowded_until};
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
    /// One of a caller's own threads, for its regions.
    Crew { stack_size: usize },
}

/// What a thread runs, if its role does not say.
type Main = Box<dyn FnOnce(&Scheduler) + Send>;

/// Starts a thread that calls [`Life::run`], or returns false.
pub(crate) type Spawn = Box<dyn Fn(Life) -> bool + Send + Sync>;

/// All that a new thread has to do.
pub(crate) struct Life {
    pub(crate) role: Role,
    scheduler: Arc<Scheduler>,
    number: usize,
    main: Option<Main>,
}

impl Life {
    pub(crate) fn run(self) {
        with_local(|local| local.adopt(self.number));
        match self.main {
            Some(main) => main(&self.scheduler),
            None => (self.scheduler.thread_main)(&self.scheduler, self.role),
        }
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
    /// How many threads all crews have. As a hint, it needs no place in loom's models.
    pub(super) crew_threads: std::sync::atomic::AtomicUsize,
    /// One is Claiming from when it is called, Busy in a job, and Idle until its next call.
    pub(super) reserves: Box<[Member]>,
    /// Workers that follow nothing, and sleep until they are woken.
    pub(super) asleep: Roster,
    /// Workers that are standing back, and wake by their own timers.
    pub(super) napping: Roster,
    /// How often a caller has found that another had been on its CPU.
    collisions: CachePadded<AtomicU64>,
    crowded_until: CachePadded<AtomicU64>,
    pub(super) swept_at: CachePadded<AtomicU64>,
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
            crew_threads: 0.into(),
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
        self.spawn_with(role, None)
    }

    pub(super) fn spawn_with(&self, role: Role, main: Option<Main>) -> bool {
        let scheduler = self.me.upgrade().expect("the caller holds a reference");
        // Here, so that a pool's own threads never lack their data.
        let has_started = take_number().is_some_and(|number| {
            let has_started = self.directory.get_or_add(number).is_some()
                && (self.spawn)(Life {
                    role,
                    scheduler,
                    number,
                    main,
                });
            if !has_started {
                give_back_number(number);
            }
            has_started
        });
        with_local(|local| match (has_started, role) {
            (true, Role::Worker(_)) => {}
            (true, Role::Crew { .. }) => self.counts(local).region_threads.add(1),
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
