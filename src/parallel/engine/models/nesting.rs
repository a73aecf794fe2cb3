//! Launches inside tasks and jobs, and the waiters that help with them.

use std::sync::Arc;

use super::harness::*;
use crate::parallel::engine::scheduler::Scheduler;

/// Runs `body` on the pool's one worker, while the caller waits for the launch.
fn in_the_last_task(pool: &Scheduler, body: impl Fn() + Sync) {
    let began = Latch::default();
    launch(pool, 2, &|task| {
        if task.id() == 0 {
            began.wait();
        } else {
            began.open();
            body();
        }
    });
}

#[test]
fn a_caller_helps_with_a_launch_in_its_last_task() {
    PAIR.check(|pool| in_the_last_task(pool, || tasks_run_together(pool, 2)));
}

#[test]
fn a_caller_helps_with_one_nested_launch_after_another() {
    PAIR_AND_MORE.check(|pool| {
        in_the_last_task(pool, || {
            each_task_runs_once(pool, 2);
            tasks_run_together(pool, 2);
        });
    });
}

#[test]
fn a_helper_is_helped_in_turn() {
    PAIR_AND_MORE.check(|pool| {
        in_the_last_task(pool, || {
            in_the_last_task(pool, || tasks_run_together(pool, 2))
        });
    });
}

#[test]
fn a_waiter_helps_with_a_launch_in_its_job() {
    Model { grants: 1, ..PAIR }.check(|pool| {
        let began = Arc::new(Latch::default());
        let (shared, theirs) = (Arc::clone(pool), Arc::clone(&began));
        let job = submit(pool, move || {
            theirs.open();
            tasks_run_together(&shared, 2);
        });
        began.wait();
        pool.wait_for_job(job.progress()).unwrap();
    });
}

#[test]
fn a_waiter_leaves_the_launch_in_the_workers_next_job_alone() {
    Model { grants: 1, ..PAIR }.check(|pool| {
        let waiter = loom::thread::current().id();
        let first = submit(pool, || {});
        let shared = Arc::clone(pool);
        submit(pool, move || {
            launch(&shared, 2, &|_| {
                assert_ne!(loom::thread::current().id(), waiter)
            });
        });
        pool.wait_for_job(first.progress()).unwrap();
    });
}

#[test]
fn the_barrier_works_in_a_nested_launch() {
    PAIR_AND_MORE.check(|pool| in_the_last_task(pool, || tasks_meet(pool, 2, 1)));
}
