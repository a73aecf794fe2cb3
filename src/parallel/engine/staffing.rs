//! Starting workers, and doing without those that the system refuses.

use super::Crew;
use super::member::{Member, State};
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
        let stand_in = self.start_worker(self.threads);
        let has_thread = |worker: &Member| worker.steady_state() != State::Absent;
        !matches!(stand_in, State::Absent | State::Starting)
            || self.workers.iter().any(|worker| has_thread(worker))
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
        let mut is_complete = true;
        for number in 1..self.threads {
            match self.start_worker(number) {
                State::Absent => return self.staffing.retry_at.store(now() + RETRY_DELAY, Relaxed),
                // Another caller is starting it, and a launch does not wait for that.
                State::Starting => is_complete = false,
                _ => {}
            }
        }
        if is_complete {
            self.staffing.is_complete.store(true, Release);
        }
    }

    /// Starts the worker if it has no thread, and returns its state.
    fn start_worker(&self, number: usize) -> State {
        let worker = &self.workers[number - 1];
        if worker.state() == State::Absent && worker.change(State::Absent, State::Starting) {
            let life = move |crew: &Crew| Worker::new(crew, number).run();
            let started = self.spawn(Role::Worker(number), life);
            // The thread does the same, whichever gets there first.
            worker.change(
                State::Starting,
                if started { State::Idle } else { State::Absent },
            );
        }
        worker.state()
    }
}
