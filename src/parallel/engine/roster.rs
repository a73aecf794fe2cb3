//! Who is asleep, and waking as many as there is work for.

use crossbeam_utils::CachePadded;

use super::Crew;
use super::sync::{AcqRel, AtomicU64, Relaxed, SeqCst, fence};

/// Each thread that is woken wakes this many more, so the calls form a tree and not a chain.
const FAN_OUT: usize = if cfg!(keel_loom) { 1 } else { 2 };

/// A set of workers, by their place in `Crew::workers`. A waker removes the one that it wakes.
pub(super) struct Roster(Box<[CachePadded<AtomicU64>]>);

impl Roster {
    pub(super) fn new(workers: usize) -> Self {
        Self(
            (0..workers.div_ceil(64))
                .map(|_| CachePadded::default())
                .collect(),
        )
    }

    pub(super) fn insert(&self, worker: usize) {
        self.0[worker / 64].fetch_or(bit(worker), Relaxed);
    }

    /// Whether it was there.
    pub(super) fn remove(&self, worker: usize) -> bool {
        self.0[worker / 64].fetch_and(!bit(worker), AcqRel) & bit(worker) != 0
    }

    pub(super) fn contains(&self, worker: usize) -> bool {
        self.0[worker / 64].load(Relaxed) & bit(worker) != 0
    }

    #[inline]
    fn first(&self) -> Option<usize> {
        self.0.iter().enumerate().find_map(|(index, word)| {
            let word = word.load(Relaxed);
            (word != 0).then(|| index * 64 + word.trailing_zeros() as usize)
        })
    }
}

fn bit(worker: usize) -> u64 {
    1 << (worker % 64)
}

impl Crew {
    /// Sees to it that the first [`demand`](Self::demand) workers are awake. Whoever adds work
    /// calls this afterwards, and so does each worker that it wakes.
    #[inline]
    pub(super) fn wake_workers(&self) {
        // Pairs with the fence that a worker passes between joining a roster and sleeping.
        fence(SeqCst);
        self.wake_from(&self.asleep);
        // Nappers have chosen to miss short launches, but a job has nobody else to run it.
        if self.jobs.has_queued() {
            self.wake_from(&self.napping);
        }
    }

    /// How many workers the open launches and the jobs can keep busy.
    #[inline]
    pub(super) fn demand(&self) -> usize {
        let has_queued = self.jobs.has_queued();
        // The last worker only runs jobs.
        let most = self.workers.len() - usize::from(!has_queued);
        if has_queued && !self.is_staffed() {
            return most;
        }
        let mut demand = self.jobs.unfinished();
        for slot in self.slots.iter() {
            if demand >= most {
                break;
            }
            demand += slot.demand();
        }
        demand.min(most)
    }

    #[inline]
    fn wake_from(&self, roster: &Roster) {
        let mut woken = 0;
        while woken < FAN_OUT
            && let Some(worker) = roster.first()
            && (worker < self.threads - 1 || self.jobs.has_queued())
            && worker < self.demand()
        {
            if roster.remove(worker) {
                self.workers[worker].bell.notify();
                woken += 1;
            }
        }
    }
}
