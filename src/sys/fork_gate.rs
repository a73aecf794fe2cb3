//! Holding forks off for a moment, while a thread has a lock that a child could never get back.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::futex::wait_a_while_for;

static FORKS: AtomicU32 = AtomicU32::new(0);
static HOLDERS: AtomicU32 = AtomicU32::new(0);

/// Runs `body` while no thread forks. Either side goes on if the other takes very long, since it
/// may be waiting for this one.
pub(crate) fn between_forks<R>(body: impl FnOnce() -> R) -> R {
    HOLDERS.fetch_add(1, SeqCst);
    let mut is_patient = true;
    while is_patient && FORKS.load(SeqCst) > 0 {
        leave(&HOLDERS);
        is_patient = wait_a_while_for(&FORKS, 0);
        HOLDERS.fetch_add(1, SeqCst);
    }
    let result = body();
    leave(&HOLDERS);
    result
}

fn leave(count: &AtomicU32) {
    if count.fetch_sub(1, SeqCst) == 1 {
        super::futex::wake_all(count);
    }
}

pub(super) extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    wait_a_while_for(&HOLDERS, 0);
}

pub(super) extern "C" fn in_parent() {
    leave(&FORKS);
}

pub(super) fn in_child() {
    FORKS.store(0, Relaxed);
    HOLDERS.store(0, Relaxed);
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::sys::fork::holds_in_a_child;

    #[test]
    fn a_fork_waits_for_the_body_to_end() {
        let (has_begun, has_ended) = (AtomicBool::new(false), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                between_forks(|| {
                    has_begun.store(true, SeqCst);
                    thread::sleep(Duration::from_millis(20));
                    has_ended.store(true, SeqCst);
                })
            });
            while !has_begun.load(SeqCst) {
                thread::yield_now();
            }
            assert!(holds_in_a_child(|| has_ended.load(SeqCst)));
        });
    }
}
