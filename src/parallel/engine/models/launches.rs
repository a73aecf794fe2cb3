//! Claiming tasks, and waking workers for them.

use std::sync::Arc;

use loom::thread;

use super::harness::*;

#[test]
fn a_descriptor_is_reused_while_a_worker_holds_an_old_ticket() {
    PAIR.check(|pool| (0..2).for_each(|_| each_task_runs_once(pool, 2)));
}

#[test]
fn a_wide_launch_follows_a_narrow_one() {
    Model {
        threads: 3,
        grants: 1,
        ..PAIR
    }
    .check(|pool| {
        [2, 3]
            .into_iter()
            .for_each(|tasks| each_task_runs_once(pool, tasks))
    });
}

#[test]
fn tasks_outnumber_lanes() {
    PAIR.check(|pool| each_task_runs_once(pool, 4));
}

#[test]
fn two_callers_share_a_worker() {
    let model = Model {
        known_threads: 3,
        ..PAIR_AND_MORE
    };
    model.check(|pool| {
        pool.start_workers();
        let shared = Arc::clone(pool);
        let other = thread::spawn(move || each_task_runs_once(&shared, 2));
        each_task_runs_once(pool, 2);
        other.join().unwrap();
    });
}

#[test]
fn the_lowest_failure_is_kept() {
    PAIR.check(|pool| {
        let outcome = launch(pool, 4, &|task| {
            if task.id() > 0 {
                task.fail(Box::new(()));
            }
        });
        assert_eq!(outcome.failure.unwrap().task, 1);
    });
}

#[test]
fn a_launch_wakes_a_worker_that_is_falling_asleep() {
    PAIR.check(|pool| tasks_run_together(pool, 2));
}

#[test]
fn a_launch_is_found_though_its_descriptor_is_being_unlisted() {
    PAIR.check(|pool| {
        each_task_runs_once(pool, 2);
        tasks_run_together(pool, 2);
    });
}

#[test]
fn a_worker_comes_back_from_a_nap() {
    let crowded = Model {
        is_crowded: true,
        ..PAIR_AND_MORE
    };
    crowded.check(|pool| (0..2).for_each(|_| tasks_run_together(pool, 2)));
}

#[test]
fn each_of_two_workers_is_woken() {
    TRIO.check(|pool| tasks_run_together(pool, 3));
}

#[test]
fn a_worker_goes_on_to_another_callers_launch() {
    PAIR_AND_MORE.check(|pool| {
        pool.start_workers();
        let shared = Arc::clone(pool);
        let other = thread::spawn(move || tasks_run_together(&shared, 2));
        tasks_run_together(pool, 2);
        other.join().unwrap();
    });
}
