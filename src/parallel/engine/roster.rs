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
    fn first_from(&self, start: usize) -> Option<usize> {
        (start / 64..self.0.len()).find_map(|index| {
            let skipped = if index == start / 64 {
                bit(start) - 1
            } else {
                0
            };
            let word = self.0[index].load(Relaxed) & !skipped;
            (word != 0).then(|| index * 64 + word.trailing_zeros() as usize)
        })
    }
}

fn bit(worker: usize) -> u64 {
    1 << (worker % 64)
}

impl Crew {
    /// Sees to it that the first [`demand`](Self::demand) workers are awake. Whoever adds work
    /// calls this afterwards.
    #[inline]
    pub(super) fn wake_workers(&self) {
        self.wake_workers_from(0);
    }

    /// A worker that has been woken does this for those after it. Those before it were woken first,
    /// and waking them again would set idle workers rousing each other for as long as a launch runs.
    #[inline]
    pub(super) fn wake_workers_from(&self, start: usize) {
        // Pairs with the fence that a worker passes between joining a roster and sleeping.
        fence(SeqCst);
        self.wake_some(&self.asleep, start);
        // Nappers have chosen to miss short launches, but a job has nobody else to run it.
        if self.jobs.has_queued() {
            self.wake_some(&self.napping, start);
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
    fn wake_some(&self, roster: &Roster, start: usize) {
        let mut woken = 0;
        while woken < FAN_OUT
            && let Some(worker) = roster.first_from(start)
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
