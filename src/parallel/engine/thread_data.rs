//! What a scheduler keeps for each thread that has used it. A thread that ends leaves its data, with
//! any jobs in it, to the next that gets its number.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::counters::Counts;
use super::deque::Deque;
use super::group::{FreeGroups, Priority};

#[derive(Default)]
pub(super) struct ThreadData {
    pub(super) number: usize,
    /// Where the thread last pushed to an empty deque. As a hint, it needs no place in loom's models.
    cpu: AtomicU32,
    pub(super) counts: CachePadded<Counts>,
    pub(super) free_groups: CachePadded<FreeGroups>,
    deques: [CachePadded<Deque>; 3],
}

impl ThreadData {
    pub(super) fn new(number: usize) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn cpu(&self) -> u32 {
        self.cpu.load(Relaxed)
    }

    /// It writes only a change, so that the line stays in the thieves' caches.
    #[inline]
    pub(super) fn set_cpu(&self, cpu: u32) {
        if self.cpu() != cpu {
            self.cpu.store(cpu, Relaxed);
        }
    }

    #[inline]
    pub(super) fn deque(&self, priority: Priority) -> &Deque {
        &self.deques[priority as usize]
    }
}
