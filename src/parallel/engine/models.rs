//! Loom runs the engine itself through each interleaving of these small programs: `make test-loom`.
//! It reports a lost wake-up as a deadlock, and a missing ordering as a race on a [`Plain`] value.

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use loom::thread::{self, JoinHandle};

use super::sync::UnsafeCell;
use super::*;

/// A value that only the engine's orderings protect.
#[derive(Default)]
struct Plain(UnsafeCell<usize>);

// SAFETY: loom checks each access.
unsafe impl Sync for Plain {}

impl Plain {
    fn get(&self) -> usize {
        // SAFETY: loom checks it.
        self.0.with(|value| unsafe { *value })
    }

    fn bump(&self) {
        // SAFETY: loom checks it.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }
}

/// Blocks a thread outside the engine, as a user's own condition variable would.
#[derive(Default)]
struct Latch(loom::sync::Mutex<bool>, loom::sync::Condvar);

impl Latch {
    fn open(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_all();
    }

    fn wait(&self) {
        let mut is_open = self.0.lock().unwrap();
        while !*is_open {
            is_open = self.1.wait(is_open).unwrap();
        }
    }
}

struct Model {
    threads: usize,
    /// How many threads the system grants.
    grants: usize,
    /// The most times that a running thread is preempted.
    preemptions: usize,
}

const PAIR: Model = Model {
    threads: 2,
    grants: usize::MAX,
    preemptions: 3,
};
/// For programs that bring threads of their own: each further thread multiplies the interleavings.
const PAIR_AND_MORE: Model = Model {
    preemptions: 1,
    ..PAIR
};
const TRIO: Model = Model {
    threads: 3,
    preemptions: 1,
    ..PAIR
};

impl Model {
    fn check(self, program: impl Fn(&Arc<Crew>) + Send + Sync + 'static) {
        let mut builder = loom::model::Builder::new();
        builder.preemption_bound = builder.preemption_bound.or(Some(self.preemptions));
        builder.max_branches = 10_000;
        builder.check(move || {
            let started: Arc<Mutex<Vec<JoinHandle<()>>>> = Arc::default();
            let record = Arc::clone(&started);
            let spawn = move |_, body| {
                let is_granted = record.lock().unwrap().len() < self.grants;
                let handle = is_granted.then(|| thread::spawn(body));
                record.lock().unwrap().extend(handle);
                is_granted
            };
            let waits = Waits {
                policy: WaitPolicy::Passive,
                cpus: usize::MAX,
            };
            let crew = Crew::new(self.threads, waits, Box::new(spawn));
            program(&crew);
            crew.close();
            let handles = std::mem::take(&mut *started.lock().unwrap());
            handles
                .into_iter()
                .for_each(|handle| handle.join().unwrap());
        });
    }
}

type DynBody<'a> = &'a (dyn Fn(&Task<'_>) + Sync);

fn launch(crew: &Crew, tasks: usize, body: DynBody<'_>) -> Outcome {
    unsafe fn call(captures: &Captures, task: &Task<'_>) {
        // Real tasks read the slot too.
        task.inherited();
        // SAFETY: `launch` put it there.
        (unsafe { captures.as_ptr().cast::<DynBody<'_>>().read() })(task);
    }
    let hint = Cell::new(SlotHint::NONE);
    // SAFETY: a `dyn` reference is two words, and `body` outlives the launch.
    unsafe {
        let body = Body {
            call,
            captures: std::mem::transmute::<DynBody<'_>, Captures>(body),
        };
        crew.launch(body, tasks, crew.threads, Inherited::default(), &hint)
    }
}

fn each_task_runs_once(crew: &Crew, tasks: usize) {
    let runs: Vec<Plain> = (0..tasks).map(|_| Plain::default()).collect();
    runs.iter().for_each(Plain::bump);
    launch(crew, tasks, &|task| runs[task.id()].bump());
    assert!(runs.iter().all(|count| count.get() == 2));
}

fn tasks_meet(crew: &Crew, tasks: usize, rounds: usize) {
    let marks: Vec<Plain> = (0..tasks * rounds).map(|_| Plain::default()).collect();
    let outcome = launch(crew, tasks, &|task| {
        for round in marks.chunks(tasks) {
            round[task.id()].bump();
            task.barrier().unwrap();
            assert!(round.iter().all(|mark| mark.get() == 1));
        }
    });
    assert_eq!(outcome.breakage, None);
}

#[test]
fn a_slot_is_reused_while_a_worker_holds_an_old_ticket() {
    PAIR.check(|crew| (0..2).for_each(|_| each_task_runs_once(crew, 2)));
}

#[test]
fn a_wide_launch_follows_a_narrow_one() {
    Model {
        threads: 3,
        grants: 1,
        ..PAIR
    }
    .check(|crew| {
        [2, 3]
            .into_iter()
            .for_each(|tasks| each_task_runs_once(crew, tasks))
    });
}

#[test]
fn tasks_outnumber_lanes() {
    PAIR.check(|crew| each_task_runs_once(crew, 4));
}

#[test]
fn a_launch_wakes_a_worker_that_is_falling_asleep() {
    PAIR.check(|crew| {
        let ran = Latch::default();
        launch(crew, 2, &|task| {
            if task.id() == 0 {
                ran.wait()
            } else {
                ran.open()
            }
        });
    });
}

#[test]
fn a_woken_worker_wakes_the_next() {
    TRIO.check(|crew| {
        let ran = [Latch::default(), Latch::default(), Latch::default()];
        launch(crew, 3, &|task| {
            ran[task.id()].open();
            ran.iter().for_each(Latch::wait);
        });
    });
}

#[test]
fn two_callers_share_a_worker() {
    PAIR_AND_MORE.check(|crew| {
        crew.start_workers();
        let shared = Arc::clone(crew);
        let other = thread::spawn(move || each_task_runs_once(&shared, 2));
        each_task_runs_once(crew, 2);
        other.join().unwrap();
    });
}

#[test]
fn the_barrier_orders_two_rounds() {
    PAIR.check(|crew| tasks_meet(crew, 2, 2));
}

#[test]
fn the_barrier_counts_in_groups() {
    TRIO.check(|crew| tasks_meet(crew, 3, 1));
}

#[test]
fn the_barrier_drafts_a_spare_that_may_be_retiring() {
    Model {
        threads: 1,
        preemptions: 2,
        ..PAIR
    }
    .check(|crew| (0..2).for_each(|_| tasks_meet(crew, 2, 1)));
}

#[test]
fn the_barrier_needs_no_spare_while_a_worker_is_free() {
    Model {
        grants: 1,
        preemptions: 2,
        ..PAIR
    }
    .check(|crew| (0..2).for_each(|_| tasks_meet(crew, 2, 1)));
}

#[test]
fn the_barrier_works_in_a_nested_launch() {
    PAIR_AND_MORE.check(|crew| {
        launch(crew, 2, &|task| {
            (task.id() == 1)
                .then(|| tasks_meet(crew, 2, 1))
                .unwrap_or(())
        });
    });
}

#[test]
fn a_task_that_ends_early_breaks_the_barrier() {
    for (quitter, rounds) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
        PAIR.check(move |crew| {
            let outcome = launch(crew, 2, &|task| {
                (0..rounds).for_each(|_| task.barrier().unwrap());
                if task.id() != quitter {
                    assert!(task.barrier().is_err() && task.barrier().is_err());
                }
            });
            assert_eq!(outcome.breakage, Some(Breakage::TaskEnded));
        });
    }
}

#[test]
fn a_refused_thread_breaks_the_barrier_and_every_task_still_runs() {
    Model { grants: 1, ..PAIR }.check(|crew| {
        let runs = [Plain::default(), Plain::default(), Plain::default()];
        let outcome = launch(crew, 3, &|task| {
            assert!(task.barrier().is_err());
            runs[task.id()].bump();
        });
        assert_eq!(outcome.breakage, Some(Breakage::ShortOfThreads));
        assert!(runs.iter().all(|count| count.get() == 1));
    });
}

#[test]
fn the_lowest_failure_is_kept() {
    PAIR.check(|crew| {
        let outcome = launch(crew, 4, &|task| {
            if task.id() > 0 {
                task.fail(Box::new(()));
            }
        });
        assert_eq!(outcome.failure.unwrap().task, 1);
    });
}

#[test]
fn a_job_runs_while_its_submitter_blocks() {
    Model { threads: 1, ..PAIR }.check(|crew| {
        for _ in 0..2 {
            let shared = Arc::new((Latch::default(), Plain::default()));
            let theirs = Arc::clone(&shared);
            assert!(crew.submit(Box::new(move || {
                theirs.0.open();
                theirs.1.bump();
            })));
            shared.0.wait();
            crew.wait_for_jobs();
            assert_eq!(shared.1.get(), 1);
        }
    });
}

#[test]
fn a_job_runs_while_every_task_blocks_on_it() {
    for meets_first in [false, true] {
        PAIR_AND_MORE.check(move |crew| {
            let ran = Arc::new(Latch::default());
            let theirs = Arc::clone(&ran);
            assert!(crew.submit(Box::new(move || theirs.open())));
            launch(crew, 2, &|task| {
                if meets_first {
                    task.barrier().unwrap();
                }
                ran.wait();
            });
        });
    }
}
