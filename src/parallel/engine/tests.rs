//! What a scheduler keeps between launches, and how its threads pause.

use std::sync::Barrier;
use std::thread;

use super::scheduler::Scheduler;
use super::sync::give_way;
use super::task::{Body, Captures, Context, Task};
use super::threads::new_scheduler;
use crate::parallel::policy::{Rules, WaitPolicy};
use crate::sys::cancellation;

const CALLERS: usize = 100;

/// Has `CALLERS` launches open at once.
fn burst(scheduler: &Scheduler) {
    static ALL_OPEN: Barrier = Barrier::new(CALLERS);
    fn call(_: &Captures, task: &Task<'_>) {
        if task.id() == 0 {
            ALL_OPEN.wait();
        }
    }
    let launch = || {
        let captures = Captures::uninit();
        // SAFETY: `call` is safe.
        unsafe { scheduler.launch(Body { call, captures }, 2, 2, Context::default()) };
    };
    thread::scope(|scope| (0..CALLERS).for_each(|_| drop(scope.spawn(launch))));
}

#[test]
fn a_burst_of_callers_leaves_nothing_to_search_and_its_descriptors_are_reused() {
    let rules = Rules {
        policy: WaitPolicy::Adaptive,
        threads: 2,
        cpus: 2,
    };
    let scheduler = new_scheduler(rules, |_| false);
    for _ in 0..3 {
        burst(&scheduler);
        assert_eq!(scheduler.table.listed().count(), CALLERS);
        scheduler.sweep();
        assert_eq!(scheduler.table.listed().count(), 0);
        assert_eq!(scheduler.table.len(), CALLERS);
    }
}

#[test]
fn a_long_wait_for_a_lock_is_no_cancellation_point() {
    assert!(cancellation::is_kept_out_of(|| give_way(1000)));
}
