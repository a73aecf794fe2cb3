//! What Rust adds to a group: borrowing, typed errors and panics. `c_tests/parallel` has the rest.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::thread::yield_now;

use super::{GroupError, GroupOptions, TaskGroup, join, scope, scope_with};
use crate::ErrorKind;
use crate::parallel::{Pool, PoolOptions};

fn pool(threads: usize) -> Pool {
    let options = PoolOptions {
        threads,
        stack_size: 128 << 10,
        ..PoolOptions::default()
    };
    Pool::new(options).unwrap()
}

fn on(pool: &Pool) -> GroupOptions<'_> {
    GroupOptions {
        pool: Some(pool),
        ..GroupOptions::default()
    }
}

fn panic_of(body: impl FnOnce()) -> &'static str {
    let panic = catch_unwind(AssertUnwindSafe(body)).unwrap_err();
    *panic.downcast().unwrap()
}

#[test]
fn jobs_and_their_own_jobs_write_what_they_borrow() {
    let mut values = [0; 100];
    let length = scope(|scope| {
        for (at, pair) in values.chunks_mut(2).enumerate() {
            let [first, second] = pair else { panic!() };
            scope.spawn(move |scope| {
                *first = 2 * at;
                scope.spawn(move |_| *second = 2 * at + 1);
            });
        }
        100
    });
    assert!(values.into_iter().eq(0..length));
}

#[test]
fn an_error_comes_back_with_its_type_and_the_scope_can_be_used_again() {
    let mut has_run = false;
    let outcome = scope_with(GroupOptions::default(), |scope| {
        scope.try_spawn(|_| Err(7));
        assert!(matches!(scope.wait(), Err(GroupError::Failed(7))));
        scope.cancel();
        scope.spawn(|_| panic!("it was cancelled"));
        assert!(matches!(scope.wait(), Err(GroupError::Cancelled)));
        scope.spawn(|_| has_run = true);
    });
    assert!(outcome.is_ok() && has_run);
}

#[test]
fn a_panic_is_resumed_only_once_the_running_jobs_have_ended() {
    let pool = pool(2);
    for is_in_a_job in [false, true] {
        let (started, mut has_ended) = (Barrier::new(2), false);
        let panic = panic_of(|| {
            let _ = scope_with::<(), _>(on(&pool), |scope| {
                scope.spawn(|scope| {
                    started.wait();
                    while !scope.is_cancelled() {
                        yield_now();
                    }
                    has_ended = true;
                });
                started.wait();
                assert!(is_in_a_job, "in the body");
                scope.spawn(|_| panic!("in a job"));
            });
        });
        assert_eq!(panic, ["in the body", "in a job"][usize::from(is_in_a_job)]);
        assert!(has_ended);
    }
}

#[test]
fn a_dropped_jobs_destructor_may_panic() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("in a destructor");
        }
    }
    let bomb = Bomb;
    let panic = panic_of(|| {
        scope(|scope| {
            scope.cancel();
            scope.spawn(move |_| std::mem::forget(bomb));
        });
    });
    assert_eq!(panic, "in a destructor");
}

#[test]
fn join_runs_both_sides_at_once_and_both_despite_a_panic() {
    let both = Barrier::new(2);
    let (left, right) = join(|| both.wait().is_leader(), || both.wait().is_leader());
    assert_ne!(left, right);

    let runs = AtomicUsize::new(0);
    let side = |name: &'static str| {
        runs.fetch_add(1, Relaxed);
        std::panic::panic_any(name)
    };
    assert_eq!(
        panic_of(|| _ = join::<(), ()>(|| side("left"), || side("right"))),
        "left"
    );
    assert_eq!(
        panic_of(|| _ = join::<(), ()>(|| (), || side("right"))),
        "right"
    );
    assert_eq!(runs.into_inner(), 3);
}

#[test]
fn a_scope_keeps_a_current_pool_that_its_body_lets_go_of() {
    Pool::set_current(Some(pool(3)));
    let mut threads = 0;
    scope(|scope| {
        drop(Pool::set_current(None));
        scope.spawn(|_| threads = Pool::current().threads());
    });
    assert_eq!(threads, 3);
}

#[test]
fn bodies_of_any_size_and_alignment_run_on_a_small_stack() {
    #[repr(align(64))]
    struct Aligned(usize);
    let group: TaskGroup = TaskGroup::new(on(&pool(1))).unwrap();
    let (sender, receiver) = mpsc::channel();
    let (medium, large, aligned) = black_box(([1_u8; 200], [1_u8; 64 << 10], Aligned(64)));
    let senders = [(); 3].map(|()| sender.clone());
    let [first, second, third] = senders;
    group.spawn(move |_| first.send(black_box(&medium).len()).unwrap());
    group.spawn(move |_| second.send(black_box(&large).len()).unwrap());
    group.spawn(move |_| third.send(black_box(&aligned).0).unwrap());
    // Not waited for, or this thread might run them.
    assert_eq!(
        receiver.iter().take(3).sum::<usize>(),
        200 + (64 << 10) + 64
    );
}

#[test]
fn a_groups_own_job_cannot_wait_for_it_but_may_drop_it() {
    let pool = pool(1);
    let group: Arc<TaskGroup> = Arc::new(TaskGroup::new(on(&pool)).unwrap());
    let (theirs, (sender, receiver)) = (Arc::clone(&group), mpsc::channel());
    group.spawn(move |scope| {
        while Arc::strong_count(&theirs) > 1 {
            yield_now();
        }
        drop(theirs);
        scope.spawn(move |scope| sender.send(scope.wait()).unwrap());
    });
    drop(group);
    pool.drain().unwrap();
    let refusal = receiver.try_recv().unwrap();
    assert!(matches!(refusal, Err(GroupError::Refused(it)) if it.kind() == ErrorKind::State));
}
