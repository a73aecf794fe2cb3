//! Starting workers, and doing without those that the system refuses.

use super::Crew;
use super::member::State;
use super::sync::{Acquire, AtomicBool, AtomicU64, Relaxed, Release, now};
use super::worker::Worker;
use crate::sys::clock::Nanos;

const RETRY_DELAY: Nanos = 100_000_000;

/// What a thread is for.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// Numbered from 1 to the crew's thread count.
    Worker(usize),
    /// Numbered from 0.
    Spare(usize),
}

/// Starts a thread that runs the given function, or returns false.
pub(crate) type Spawn = Box<dyn Fn(Role, Box<dyn FnOnce() + Send>) -> bool + Send + Sync>;

pub(super) struct Staffing {
    spawn: Spawn,
    is_complete: AtomicBool,
    retry_at: AtomicU64,
}

impl Staffing {
    pub(super) fn new(spawn: Spawn) -> Self {
        Self {
            spawn,
            is_complete: AtomicBool::new(false),
            retry_at: AtomicU64::new(0),
        }
    }
}

impl Crew {
    /// Starts the workers that launches use, if any are missing.
    #[inline]
    pub(crate) fn start_workers(&self) {
        if !self.is_staffed() {
            self.start_missing_workers();
        }
    }

    /// Returns whether there is any worker to run a job.
    pub(super) fn start_job_workers(&self) -> bool {
        self.start_workers();
        self.start_worker(self.threads)
            || self
                .workers
                .iter()
                .any(|worker| worker.steady_state() != State::Absent)
    }

    #[inline]
    pub(super) fn is_staffed(&self) -> bool {
        self.staffing.is_complete.load(Acquire)
    }

    pub(super) fn spawn(&self, role: Role, life: impl FnOnce(&Crew) + Send + 'static) -> bool {
        let crew = self.me.upgrade().expect("the caller holds a reference");
        (self.staffing.spawn)(role, Box::new(move || life(&crew)))
    }

    #[cold]
    fn start_missing_workers(&self) {
        if now() < self.staffing.retry_at.load(Relaxed) {
            return;
        }
        if (1..self.threads).all(|number| self.start_worker(number)) {
            self.staffing.is_complete.store(true, Release);
        } else {
            self.staffing.retry_at.store(now() + RETRY_DELAY, Relaxed);
        }
    }

    /// Returns whether the worker has a thread.
    fn start_worker(&self, number: usize) -> bool {
        let worker = &self.workers[number - 1];
        loop {
            match worker.state() {
                State::Absent if worker.change(State::Absent, State::Starting) => break,
                State::Absent | State::Starting => super::sync::yield_now(),
                _ => return true,
            }
        }
        let started = self.spawn(Role::Worker(number), move |crew| {
            Worker::new(crew, number).run()
        });
        // The thread does the same, whichever gets there first.
        worker.change(
            State::Starting,
            if started { State::Idle } else { State::Absent },
        );
        started
    }
}
