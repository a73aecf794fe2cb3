//! The queue, and the worker that is kept on call for it.

use std::sync::Arc;

use super::harness::*;
use crate::parallel::engine::scheduler::Scheduler;

#[test]
fn a_job_runs_while_its_submitter_blocks() {
    SOLO.check(|pool| {
        for _ in 0..2 {
            let shared = Arc::new((Latch::default(), Plain::default()));
            let theirs = Arc::clone(&shared);
            submit(pool, move || {
                theirs.0.open();
                theirs.1.bump();
            });
            shared.0.wait();
            pool.wait_for_jobs();
            assert_eq!(shared.1.get(), 1);
        }
    });
}

#[test]
fn a_job_runs_once_whether_its_waiter_or_a_worker_gets_it() {
    SOLO.check(|pool| {
        let runs: [Arc<Plain>; 2] = Default::default();
        let jobs = (runs.clone()).map(|count| submit(pool, move || count.bump()));
        for (job, count) in jobs.iter().zip(runs) {
            pool.wait_for_job(job.progress()).unwrap();
            assert_eq!(count.get(), 1);
        }
    });
}

#[test]
fn two_jobs_run_together() {
    PAIR_AND_MORE.check(|pool| {
        let began: Arc<[Latch; 2]> = Arc::default();
        for number in 0..2 {
            let began = Arc::clone(&began);
            submit(pool, move || {
                began[number].open();
                began[1 - number].wait();
            });
        }
    });
}

fn every_task_blocks_on_a_job(pool: &Scheduler, meets_first: bool) {
    let ran = Arc::new(Latch::default());
    let theirs = Arc::clone(&ran);
    submit(pool, move || theirs.open());
    launch(pool, 2, &|task| {
        if meets_first {
            task.barrier().unwrap();
        }
        ran.wait();
    });
}

#[test]
fn a_job_runs_while_every_task_blocks_on_it() {
    PAIR_WITH_JOBS.check(|pool| every_task_blocks_on_a_job(pool, false));
}

#[test]
fn a_barrier_does_not_draft_the_only_worker_on_call() {
    Model {
        preemptions: [1, 1],
        ..SOLO
    }
    .check(|pool| every_task_blocks_on_a_job(pool, true));
}

#[test]
fn a_job_that_blocks_leaves_a_worker_for_launches() {
    PAIR_WITH_JOBS.check(|pool| {
        let launched = Arc::new(Latch::default());
        let theirs = Arc::clone(&launched);
        submit(pool, move || theirs.wait());
        tasks_run_together(pool, 2);
        launched.open();
    });
}

/// One worker is still following the queue as it goes to sleep, and may stay up for the launch.
#[test]
fn a_job_that_every_task_blocks_on_finds_a_worker_in_a_warm_pool() {
    Model {
        preemptions: [2, 1],
        ..PAIR_WITH_JOBS
    }
    .check(|pool| {
        loom::stop_exploring();
        submit(pool, || {
            // The other worker falls asleep meanwhile.
            (0..20).for_each(|_| loom::thread::yield_now());
            loom::explore();
        });
        pool.wait_for_jobs();
        every_task_blocks_on_a_job(pool, false);
    });
}

#[test]
fn the_reserve_runs_a_job_that_tasks_block_on_while_another_lasts() {
    Model {
        grants: 3,
        ..PAIR_WITH_JOBS
    }
    .check(|pool| {
        // The lasting job has begun, and the second job has run.
        let latches: Arc<[Latch; 2]> = Arc::default();
        let theirs = Arc::clone(&latches);
        loom::stop_exploring();
        submit(pool, move || {
            theirs[0].open();
            theirs[1].wait();
        });
        latches[0].wait();
        loom::explore();
        launch(pool, 2, &|task| {
            if task.id() == 0 {
                let theirs = Arc::clone(&latches);
                submit(pool, move || theirs[1].open());
            }
            latches[1].wait();
        });
    });
}
