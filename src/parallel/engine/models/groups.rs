//! Groups: their deques, their count, cancelling, priorities and helping.

use std::sync::{Arc, Mutex};

use super::harness::*;
use crate::parallel::engine::group::{Group, Priority, Stop};
use crate::parallel::engine::group_job::GroupJob;
use crate::parallel::engine::group_waiter::WaitsForItself;
use crate::parallel::engine::local::with_local;
use crate::parallel::engine::scheduler::Scheduler;

/// A group's job takes many more steps than a single one.
const ONE_WORKER: Model = Model {
    preemptions: [1, 0],
    ..SOLO
};

/// It is told whether it runs or is dropped.
struct Closure<F>(F);

impl<F: FnOnce(bool) + Send> GroupJob for Closure<F> {
    fn end(self, _group: &Group, runs: bool) {
        (self.0)(runs);
    }
}

/// A group that is waited for before what its jobs borrow has gone.
#[derive(Clone, Copy)]
struct Handle<'a>(&'a Scheduler, &'a Group);

impl<'a> Handle<'a> {
    fn open(pool: &'a Scheduler, priority: Priority, is_nested: bool) -> Self {
        Self(
            pool,
            with_local(|local| pool.open_group(local, priority, is_nested)).unwrap(),
        )
    }

    fn new(pool: &'a Scheduler) -> Self {
        Self::open(pool, Priority::Normal, true)
    }

    fn push(self, body: impl FnOnce(bool) + Send) {
        let mut job = Some(Closure(body));
        // SAFETY: each model ends its groups' jobs before it drops what they borrow.
        with_local(|local| unsafe { self.0.push(local, self.1, &mut job) });
        assert!(job.is_none());
    }

    fn run(self, body: impl FnOnce() + Send) {
        self.push(|runs| runs.then(body).expect("nothing stopped the group"));
    }

    fn wait(self) -> Option<Stop> {
        self.try_wait().unwrap()
    }

    fn try_wait(self) -> Result<Option<Stop>, WaitsForItself> {
        with_local(|local| self.0.wait_for_group(local, self.1))
    }

    fn close(self) {
        assert!(self.wait().is_none());
        self.0.close_group(self.1);
    }
}

#[test]
fn each_job_runs_once_and_before_the_wait_ends() {
    ONE_WORKER.check(|pool| {
        let (group, runs) = (Handle::new(pool), <[Plain; 2]>::default());
        runs.iter().for_each(Plain::bump);
        group.run(|| {
            group.run(|| runs[1].bump());
            runs[0].bump();
        });
        group.close();
        assert!(runs.iter().all(|count| count.get() == 2));
    });
}

#[test]
fn a_job_finds_a_worker_while_its_submitter_blocks_though_its_deque_is_swept() {
    ONE_WORKER.check(|pool| {
        let (group, ran) = (Handle::open(pool, Priority::Low, false), Latch::default());
        loom::stop_exploring();
        group.run(|| {
            loom::explore();
            pool.sweep();
        });
        // The worker takes it meanwhile.
        loom::thread::yield_now();
        group.run(|| ran.open());
        ran.wait();
        pool.wait_for_jobs();
    });
}

#[test]
fn the_last_worker_comes_for_a_second_job() {
    Model {
        preemptions: [0, 0],
        ..PAIR_WITH_JOBS
    }
    .check(|pool| {
        let (group, began) = (Handle::new(pool), &<[Latch; 2]>::default());
        for number in 0..2 {
            group.run(move || {
                began[number].open();
                began[1 - number].wait();
            });
        }
        pool.wait_for_jobs();
    });
}

#[test]
fn a_failure_outranks_cancelling_and_the_job_ends_once() {
    ONE_WORKER.check(|pool| {
        let (group, ends, has_failed) = (Handle::new(pool), Plain::default(), Plain::default());
        group.push(|runs| {
            ends.bump();
            if runs {
                has_failed.bump();
                group.1.stop(Stop::Failed(Box::new(())));
            }
        });
        group.1.stop(Stop::Cancelled);
        let is_failure = matches!(group.wait().unwrap(), Stop::Failed(_));
        assert_eq!(is_failure, has_failed.get() == 1);
        assert_eq!(ends.get(), 1);
        assert!(!group.1.is_stopped());
    });
}

#[test]
fn a_worker_that_comes_free_takes_the_most_urgent_job() {
    ONE_WORKER.check(|pool| {
        let (began, gate, order) = (Latch::default(), Latch::default(), &Mutex::new(Vec::new()));
        let first = Handle::new(pool);
        first.run(|| {
            began.open();
            gate.wait();
        });
        began.wait();
        for priority in [Priority::Low, Priority::High, Priority::Normal] {
            Handle::open(pool, priority, false).run(move || order.lock().unwrap().push(priority));
        }
        gate.open();
        pool.wait_for_jobs();
        assert_eq!(*order.lock().unwrap(), Priority::MOST_URGENT_FIRST);
    });
}

/// The only worker blocks in a job, so the waiter must hear of the second, however it is nested.
fn the_waiter_runs_what_a_job_blocks_on(pool: &Scheduler, is_nested: bool) {
    let (group, began, ran) = (Handle::new(pool), Latch::default(), Latch::default());
    loom::stop_exploring();
    group.run(|| {
        let inner = is_nested.then(|| Handle::new(pool));
        // Listing a deque has a fence of its own, which would hide a missing one in the next push.
        let warm_up = Handle::open(pool, Priority::Normal, false);
        warm_up.run(|| {});
        warm_up.close();
        loom::explore();
        began.open();
        inner.unwrap_or(group).run(|| ran.open());
        ran.wait();
        inner.map(Handle::close);
    });
    began.wait();
    group.close();
}

#[test]
fn a_waiter_hears_of_its_groups_new_job() {
    ONE_WORKER.check(|pool| the_waiter_runs_what_a_job_blocks_on(pool, false));
}

#[test]
fn a_waiter_hears_of_a_nested_groups_job() {
    ONE_WORKER.check(|pool| the_waiter_runs_what_a_job_blocks_on(pool, true));
}

#[test]
fn a_waiter_digs_for_its_own_job_and_runs_no_strangers() {
    ONE_WORKER.check(|pool| {
        let (own, other) = (Handle::new(pool), Handle::new(pool));
        let (waiter, runs) = (loom::thread::current().id(), Plain::default());
        let stranger = || assert_ne!(loom::thread::current().id(), waiter);
        let (began, gate) = (Latch::default(), Latch::default());
        loom::stop_exploring();
        other.run(|| {
            began.open();
            gate.wait();
        });
        began.wait();
        other.run(stranger);
        own.run(|| runs.bump());
        other.run(stranger);
        loom::explore();
        gate.open();
        own.close();
        assert_eq!(runs.get(), 1);
        pool.wait_for_jobs();
    });
}

#[test]
fn of_two_waits_that_form_a_circle_one_is_refused() {
    ONE_WORKER.check(|pool| {
        let groups = [(); 2].map(|()| Handle::open(pool, Priority::Normal, false));
        let (began, refusals) = (&<[Latch; 2]>::default(), &Mutex::new(0));
        let job = |number: usize| {
            groups[number].run(move || {
                began[number].open();
                began[1 - number].wait();
                let is_refused = groups[1 - number].try_wait().is_err();
                *refusals.lock().unwrap() += usize::from(is_refused);
            });
        };
        job(0);
        began[0].wait();
        job(1);
        groups[1].wait();
        pool.wait_for_jobs();
        assert!(*refusals.lock().unwrap() > 0);
    });
}

#[test]
fn a_group_that_another_thread_closes_is_reused() {
    ONE_WORKER.check(|pool| {
        let group = Handle::new(pool);
        let (theirs, address) = (
            Arc::clone(pool),
            std::ptr::from_ref(group.1).expose_provenance(),
        );
        let closed = submit(pool, move || {
            // SAFETY: the group is that scheduler's.
            theirs.close_group(unsafe { &*std::ptr::with_exposed_provenance(address) });
        });
        let meanwhile = Handle::new(pool);
        pool.wait_for_job(closed.progress()).unwrap();
        let later = Handle::new(pool);
        let is_reused = [meanwhile, later].map(|it| std::ptr::eq(it.1, group.1));
        assert!(is_reused[0] != is_reused[1]);
    });
}

#[test]
fn an_orphan_is_closed_once_and_after_its_last_job() {
    ONE_WORKER.check(|pool| {
        let (group, steps) = (Handle::new(pool), Arc::new(Plain::default()));
        let theirs = Arc::clone(&steps);
        group.run(|| steps.bump());
        pool.orphan_group(group.1, move || {
            theirs.bump();
        });
        pool.wait_for_jobs();
        assert_eq!(steps.get(), 2);
    });
}
