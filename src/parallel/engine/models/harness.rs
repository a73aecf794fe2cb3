//! What the models are made of.

use std::sync::{Arc, Mutex};

use loom::thread::{self, JoinHandle};

use crate::parallel::engine::jobs::{Job, Progress};
use crate::parallel::engine::scheduler::{Life, Scheduler};
use crate::parallel::engine::sync::{CPU, HAS_TIMERS, NEXT_NUMBER, UnsafeCell};
use crate::parallel::engine::task::{Body, Captures, Context, Outcome, Task};
use crate::parallel::engine::threads::new_scheduler;
use crate::parallel::policy::{Rules, WaitPolicy};

/// A value that only the engine's orderings protect.
#[derive(Default)]
pub(super) struct Plain(UnsafeCell<usize>);

// SAFETY: loom checks each access.
unsafe impl Sync for Plain {}

impl Plain {
    pub(super) fn get(&self) -> usize {
        // SAFETY: loom checks it.
        self.0.with(|value| unsafe { *value })
    }

    pub(super) fn bump(&self) {
        // SAFETY: loom checks it.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }
}

/// Blocks a thread outside the engine, as a user's own condition variable would.
#[derive(Default)]
pub(super) struct Latch(loom::sync::Mutex<bool>, loom::sync::Condvar);

impl Latch {
    pub(super) fn open(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }

    pub(super) fn wait(&self) {
        let mut is_open = self.0.lock().unwrap();
        while !*is_open {
            is_open = self.1.wait(is_open).unwrap();
        }
    }
}

/// The one that reaches each sleep soonest, and the default.
const POLICIES: [WaitPolicy; 2] = [WaitPolicy::Passive, WaitPolicy::Adaptive];

#[derive(Clone, Copy)]
pub(super) struct Model {
    pub(super) threads: usize,
    /// How many threads the system grants.
    pub(super) grants: usize,
    /// The most times that a running thread is preempted, under each of [`POLICIES`]. Each spin
    /// switches threads as well, and is not counted.
    pub(super) preemptions: [usize; 2],
    /// All threads are on one CPU, so workers nap.
    pub(super) is_crowded: bool,
    /// If not, a thread that sleeps for a time comes back only if it is woken.
    pub(super) has_timers: bool,
    /// How many threads have their data from the start. Making it multiplies the interleavings.
    pub(super) known_threads: usize,
}

pub(super) const PAIR: Model = Model {
    threads: 2,
    grants: usize::MAX,
    preemptions: [2, 2],
    is_crowded: false,
    has_timers: true,
    known_threads: 0,
};
pub(super) const SOLO: Model = Model { threads: 1, ..PAIR };
/// For programs with a third thread: each further one multiplies the interleavings.
pub(super) const PAIR_AND_MORE: Model = Model {
    preemptions: [1, 1],
    ..PAIR
};
pub(super) const TRIO: Model = Model {
    threads: 3,
    preemptions: [1, 0],
    ..PAIR
};

/// For programs in which a pair's second worker runs too. A reserve would hide a lost wake-up.
pub(super) const PAIR_WITH_JOBS: Model = Model {
    threads: 2,
    grants: 2,
    ..TRIO
};

impl Model {
    pub(super) fn check(self, program: impl Fn(&Arc<Scheduler>) + Copy + Send + Sync + 'static) {
        CPU.set(self.is_crowded.then_some(0));
        HAS_TIMERS.set(self.has_timers);
        for (policy, preemptions) in POLICIES.into_iter().zip(self.preemptions) {
            let mut builder = loom::model::Builder::new();
            builder.preemption_bound = builder.preemption_bound.or(Some(preemptions));
            builder.max_branches = 10_000;
            builder.check(move || self.run(policy, program));
        }
    }

    fn run(self, policy: WaitPolicy, program: impl Fn(&Arc<Scheduler>)) {
        NEXT_NUMBER.set(0);
        let started: Arc<Mutex<Vec<JoinHandle<()>>>> = Arc::default();
        let record = Arc::clone(&started);
        let spawn = move |life: Life| {
            let is_granted = record.lock().unwrap().len() < self.grants;
            let handle = is_granted.then(|| thread::spawn(|| life.run()));
            record.lock().unwrap().extend(handle);
            is_granted
        };
        let rules = Rules {
            policy,
            threads: self.threads,
            cpus: self.threads,
        };
        let pool = new_scheduler(rules, spawn);
        for number in 0..self.known_threads {
            pool.directory.get_or_add(number);
        }
        program(&pool);
        pool.wait_for_jobs();
        // The threads' exits would multiply the interleavings, and the smaller models cover them.
        if started.lock().unwrap().len() > 1 {
            loom::skip_branch();
        }
        pool.close();
        let handles = std::mem::take(&mut *started.lock().unwrap());
        for handle in handles {
            handle.join().unwrap();
        }
    }
}

type DynBody<'a> = &'a (dyn Fn(&Task<'_>) + Sync);

pub(super) fn launch(pool: &Scheduler, tasks: usize, body: DynBody<'_>) -> Outcome {
    unsafe fn call(captures: &Captures, task: &Task<'_>) {
        // Real tasks read the descriptor too.
        task.context();
        // SAFETY: `launch` put it there.
        (unsafe { captures.as_ptr().cast::<DynBody<'_>>().read() })(task);
    }
    // SAFETY: a `dyn` reference is two words, and `body` outlives the launch.
    unsafe {
        let body = Body {
            call,
            captures: std::mem::transmute::<DynBody<'_>, Captures>(body),
        };
        pool.launch(body, tasks, pool.rules.threads, Context::default())
    }
}

struct Closure<F>(Progress, F);

impl<F: Fn() + Send + Sync> Job for Closure<F> {
    fn progress(&self) -> &Progress {
        &self.0
    }

    fn run(&self) {
        (self.1)();
    }

    fn release(self: Arc<Self>) {}
}

pub(super) fn submit(pool: &Scheduler, body: impl Fn() + Send + Sync + 'static) -> Arc<dyn Job> {
    let job: Arc<dyn Job> = Arc::new(Closure(Progress::default(), body));
    pool.submit(Arc::clone(&job)).unwrap();
    job
}

/// The launch ends only if each task gets a thread without a barrier's help.
pub(super) fn tasks_run_together(pool: &Scheduler, tasks: usize) {
    let began: Vec<Latch> = (0..tasks).map(|_| Latch::default()).collect();
    let marks: Vec<Plain> = (0..tasks).map(|_| Plain::default()).collect();
    launch(pool, tasks, &|task| {
        began[task.id()].open();
        began.iter().for_each(Latch::wait);
        marks[task.id()].bump();
    });
    assert!(marks.iter().all(|mark| mark.get() == 1));
}

pub(super) fn each_task_runs_once(pool: &Scheduler, tasks: usize) {
    let runs: Vec<Plain> = (0..tasks).map(|_| Plain::default()).collect();
    runs.iter().for_each(Plain::bump);
    launch(pool, tasks, &|task| runs[task.id()].bump());
    assert!(runs.iter().all(|count| count.get() == 2));
}

pub(super) fn tasks_meet(pool: &Scheduler, tasks: usize, rounds: usize) {
    let marks: Vec<Plain> = (0..tasks * rounds).map(|_| Plain::default()).collect();
    let outcome = launch(pool, tasks, &|task| {
        for round in marks.chunks(tasks) {
            round[task.id()].bump();
            task.barrier().unwrap();
            assert!(round.iter().all(|mark| mark.get() == 1));
        }
    });
    assert_eq!(outcome.breakage, None);
}
