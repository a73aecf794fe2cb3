//! The queue of submitted jobs.

use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;

use super::signal::{Signal, Spin};
use super::sync::{Acquire, AtomicUsize, Relaxed, Release};

/// Must not unwind.
pub(crate) type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Jobs {
    queue: SegQueue<Job>,
    counts: CachePadded<Counts>,
}

#[derive(Default)]
struct Counts {
    /// Jobs in the queue that no worker has reserved. The sleep protocol looks only at this.
    queued: AtomicUsize,
    /// Jobs that are queued or running.
    unfinished: AtomicUsize,
    all_finished: Signal,
}

impl Jobs {
    pub(super) fn push(&self, job: Job) {
        self.begin();
        self.queue.push(job);
        self.counts.queued.fetch_add(1, Release);
    }

    /// The caller runs the job, then calls [`finish`](Self::finish).
    pub(super) fn pop(&self) -> Option<Job> {
        self.counts
            .queued
            .fetch_update(Acquire, Relaxed, |queued| queued.checked_sub(1))
            .ok()?;
        self.queue.pop()
    }

    pub(super) fn begin(&self) {
        self.counts.unfinished.fetch_add(1, Relaxed);
    }

    pub(super) fn finish(&self) {
        if self.counts.unfinished.fetch_sub(1, Release) == 1 {
            self.counts.all_finished.notify();
        }
    }

    pub(super) fn wait_for_all(&self, spin: Spin) {
        self.counts
            .all_finished
            .wait_until(spin, || self.unfinished() == 0);
    }

    #[inline]
    pub(super) fn has_queued(&self) -> bool {
        self.counts.queued.load(Acquire) != 0
    }

    #[inline]
    pub(super) fn unfinished(&self) -> usize {
        self.counts.unfinished.load(Acquire)
    }
}
