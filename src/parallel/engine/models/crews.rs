//! Regions, and the launches that run on their threads.

use std::ptr;
use std::sync::Arc;

use super::harness::*;
use crate::parallel::engine::crew::{Crew, Part};
use crate::parallel::engine::local::with_local;
use crate::parallel::engine::scheduler::Scheduler;

fn with_crew(pool: &Scheduler, program: impl FnOnce(&Arc<Crew>)) {
    let crew = pool.new_crew(None, 0).unwrap();
    program(&crew);
    with_local(|local| pool.dismiss_crew(local, &crew));
}

/// Runs a region in which each member must see the owner's write, and the owner each member's.
fn each_member_runs_once(pool: &Scheduler, crew: &Arc<Crew>, members: usize) {
    unsafe fn bump(runs: *const (), number: usize) {
        // SAFETY: it is the vector below, which outlives the region.
        unsafe { (&*runs.cast::<Vec<Plain>>())[number].bump() };
    }
    assert_eq!(pool.grow_crew(crew, members), members);
    let runs: Vec<Plain> = (0..members).map(|_| Plain::default()).collect();
    runs.iter().for_each(Plain::bump);
    let part = Part {
        call: bump,
        data: ptr::from_ref(&runs).cast(),
    };
    // SAFETY: this thread owns the crew, and keeps it until it is dismissed.
    with_local(|local| unsafe {
        Scheduler::begin_region(local, crew, part, members);
        pool.end_region(local, crew, members);
    });
    assert!(runs[1..].iter().all(|count| count.get() == 2));
}

#[test]
fn a_region_wakes_a_member_that_is_falling_asleep() {
    PAIR.check(|pool| {
        with_crew(pool, |crew| {
            each_member_runs_once(pool, crew, 2);
            each_member_runs_once(pool, crew, 2);
        });
    });
}

#[test]
fn a_member_misses_a_narrow_region_and_comes_to_a_wide_one() {
    TRIO.check(|pool| {
        with_crew(pool, |crew| {
            pool.grow_crew(crew, 3);
            each_member_runs_once(pool, crew, 2);
            each_member_runs_once(pool, crew, 3);
        });
    });
}

#[test]
fn a_member_is_woken_by_another() {
    let model = Model {
        preemptions: [0, 0],
        ..TRIO
    };
    model.check(|pool| with_crew(pool, |crew| each_member_runs_once(pool, crew, 4)));
}

/// The system grants only the crew's thread, so no worker or spare can hide a fault.
const CREW_ALONE: Model = Model {
    grants: 1,
    ..PAIR_AND_MORE
};

#[test]
fn a_launch_between_regions_runs_on_the_crew() {
    CREW_ALONE.check(|pool| {
        with_crew(pool, |crew| {
            each_member_runs_once(pool, crew, 2);
            tasks_meet(pool, 2, 1);
            each_member_runs_once(pool, crew, 2);
        });
    });
}

#[test]
fn a_launch_that_its_caller_ends_alone_does_not_hold_up_a_region() {
    CREW_ALONE.check(|pool| {
        with_crew(pool, |crew| {
            each_member_runs_once(pool, crew, 2);
            each_task_runs_once(pool, 2);
            each_member_runs_once(pool, crew, 2);
        });
    });
}
