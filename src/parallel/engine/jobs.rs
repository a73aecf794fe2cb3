//! The queue of single jobs, and the workers that are kept for jobs of either kind.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::queue::Queue;
use super::scope::{Nesting, Scope};
use super::signal::Signal;
use super::sync::{
    AcqRel, Acquire, AtomicBool, AtomicU64, AtomicUsize, Mutex, MutexGuard, Relaxed, Release, lock,
};

pub(crate) trait Job: Send + Sync {
    fn progress(&self) -> &Progress;
    /// It is called once, and must not unwind.
    fn run(&self);
    /// Drops the reference, and must not unwind.
    fn release(self: Arc<Self>);
}

/// How far a job has got. The first two fields are used only under the queue's lock.
#[derive(Default)]
pub(crate) struct Progress {
    number: AtomicU64,
    /// The index of the worker that took it from the queue.
    worker: AtomicUsize,
    is_finished: AtomicBool,
}

impl Progress {
    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.is_finished.load(Acquire)
    }
}

/// Where a waiter finds its job.
pub(super) enum Found<'a> {
    /// It was queued, and is now the waiter's to run.
    Withdrawn(Arc<dyn Job>),
    /// A worker is running it in this scope.
    Running(&'a Scope),
    Finished,
}

/// Where a job was submitted, and by whom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Submitter {
    pub(super) cpu: u32,
    /// 0, or a worker's index plus one.
    pub(super) rank: u16,
}

/// All that each job changes. It is kept together so that taking a job costs one cache miss.
#[derive(Default)]
struct Ledger {
    queue: Mutex<Queue<Arc<dyn Job>>>,
    /// The queue's length, for those who do not hold its lock.
    queued: AtomicUsize,
    /// Jobs that are queued or running.
    unfinished: AtomicUsize,
    /// How often a waiter has taken the oldest job out of the queue, to run it itself.
    withdrawals: AtomicU64,
}

pub(super) struct Jobs {
    ledger: CachePadded<Ledger>,
    /// Idle workers poll this, so it is written only when it changes.
    has_queued: CachePadded<AtomicBool>,
    /// How many workers watch the queue, or are running a job.
    pub(super) followers: CachePadded<AtomicUsize>,
    /// How many workers are running the jobs of groups.
    pub(super) in_groups: CachePadded<AtomicUsize>,
    /// How many workers are running a job, or have stayed out of launches since they did. It is
    /// never 0, so a job has a worker even if every task waits for it. The last worker starts so.
    on_call: CachePadded<AtomicUsize>,
    all_finished: Signal,
    /// Waiters are running the oldest jobs, so a worker that took one would make its waiter wait.
    is_oldest_left: AtomicBool,
    /// The latest job's [`Submitter`], as a hint.
    submitter: CachePadded<AtomicU64>,
    /// For each worker and then each reserve, the scope of the job that it is running.
    scopes: Box<[CachePadded<Scope>]>,
}

impl Jobs {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            ledger: CachePadded::default(),
            has_queued: CachePadded::default(),
            followers: CachePadded::default(),
            in_groups: CachePadded::default(),
            on_call: CachePadded::new(AtomicUsize::new(1)),
            all_finished: Signal::default(),
            is_oldest_left: AtomicBool::new(false),
            submitter: CachePadded::default(),
            scopes: (1..2 * workers).map(|_| CachePadded::default()).collect(),
        }
    }

    /// Returns false if there is no memory to queue it.
    pub(super) fn push(&self, job: Arc<dyn Job>, submitter: Submitter) -> bool {
        if self.submitter() != submitter {
            let bits = u64::from(submitter.rank) << u32::BITS | u64::from(submitter.cpu);
            self.submitter.store(bits, Relaxed);
        }
        let mut queue = self.lock();
        job.progress().number.store(queue.next_number(), Relaxed);
        if let Err(job) = queue.push(job) {
            drop(queue);
            job.release();
            return false;
        }
        self.ledger.unfinished.fetch_add(1, Relaxed);
        self.note_length(queue.len());
        true
    }

    /// Gives `worker` one of the two oldest jobs, and the scope to run it in.
    pub(super) fn pop(&self, worker: usize) -> Option<(Arc<dyn Job>, &Scope)> {
        let mut queue = self.lock();
        let job = if self.is_oldest_left() {
            queue.pop_second()
        } else {
            queue.pop()
        }?;
        self.note_length(queue.len());
        job.progress().worker.store(worker, Relaxed);
        // SAFETY: it points to nothing.
        unsafe { self.scopes[worker].set_nesting(Nesting::NONE) };
        Some((job, &self.scopes[worker]))
    }

    /// For a job's one waiter. A running job becomes nested `here`, which now waits for it.
    ///
    /// # Safety
    /// `here` is within the same scheduler.
    pub(super) unsafe fn find(&self, progress: &Progress, here: Nesting) -> Found<'_> {
        let mut queue = self.lock();
        let number = progress.number.load(Relaxed);
        if queue.oldest_number() == Some(number) {
            self.ledger.withdrawals.fetch_add(1, Relaxed);
        }
        if let Some(job) = queue.withdraw(number) {
            self.note_length(queue.len());
            return Found::Withdrawn(job);
        }
        if progress.is_finished() {
            return Found::Finished;
        }
        // The worker needs the lock to start another job, so the scope is still this job's.
        let scope = &self.scopes[progress.worker.load(Relaxed)];
        // SAFETY: the caller's promise.
        unsafe { scope.set_nesting(here) };
        Found::Running(scope)
    }

    /// For a waiter that has found its job running, and will not wait for it after all.
    pub(super) fn abandon(&self, progress: &Progress) {
        let _queue = self.lock();
        if !progress.is_finished() {
            // SAFETY: it points to nothing.
            unsafe { self.scopes[progress.worker.load(Relaxed)].set_nesting(Nesting::NONE) };
        }
    }

    /// For the thread that has run `job`, in `scope` if it is a worker.
    pub(super) fn finish(&self, job: Arc<dyn Job>, scope: Option<&Scope>) {
        job.progress().is_finished.store(true, Release);
        if let Some(scope) = scope {
            scope.signal.notify();
        }
        job.release();
        if self.ledger.unfinished.fetch_sub(1, Release) == 1 {
            self.all_finished.notify();
        }
    }

    pub(super) fn wait_for_all(&self) {
        self.all_finished.sleep_until(|| self.unfinished() == 0);
    }

    #[inline]
    pub(super) fn has_queued(&self) -> bool {
        self.has_queued.load(Acquire)
    }

    #[inline]
    pub(super) fn unfinished(&self) -> usize {
        self.ledger.unfinished.load(Acquire)
    }

    /// Whether a job seems to be running. The two counts are not read at one moment.
    pub(super) fn has_running(&self) -> bool {
        self.unfinished() > self.ledger.queued.load(Relaxed) || self.in_groups.load(Relaxed) > 0
    }

    pub(super) fn submitter(&self) -> Submitter {
        let bits = self.submitter.load(Relaxed);
        Submitter {
            cpu: bits as u32,
            rank: (bits >> u32::BITS) as u16,
        }
    }

    pub(super) fn withdrawals(&self) -> u64 {
        self.ledger.withdrawals.load(Relaxed)
    }

    /// The last worker turns this on for a nap, and only if [`withdrawals`](Self::withdrawals) has
    /// risen since its previous one. So a job that nobody waits for is not passed over for long.
    pub(super) fn leave_oldest_to_waiters(&self, is_left: bool) {
        self.is_oldest_left.store(is_left, Relaxed);
    }

    #[inline]
    pub(super) fn is_oldest_left(&self) -> bool {
        self.is_oldest_left.load(Relaxed)
    }

    pub(super) fn go_on_call(&self) {
        self.on_call.fetch_add(1, Relaxed);
    }

    /// Lets a worker that is on call take tasks, unless it is the only one. A drafter that is
    /// refused because a worker has just gone off call must also see that worker's new state.
    pub(super) fn go_off_call(&self) -> bool {
        let one_fewer = |count: usize| (count > 1).then(|| count - 1);
        (self.on_call.fetch_update(AcqRel, Acquire, one_fewer)).is_ok()
    }

    #[inline]
    pub(super) fn on_call(&self) -> usize {
        self.on_call.load(Relaxed)
    }

    #[inline]
    pub(super) fn can_spare_a_worker(&self) -> bool {
        self.on_call() > 1
    }

    /// For the holder of the queue's lock.
    fn note_length(&self, length: usize) {
        self.ledger.queued.store(length, Relaxed);
        if self.has_queued.load(Relaxed) != (length > 0) {
            self.has_queued.store(length > 0, Release);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue<Arc<dyn Job>>> {
        lock(&self.ledger.queue)
    }
}
