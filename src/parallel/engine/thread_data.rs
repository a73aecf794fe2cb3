//! What a scheduler keeps for each thread that has used it. A thread that ends leaves its data, with
//! any jobs in it, to the next that gets its number.

use crossbeam_utils::CachePadded;

use super::counters::Counts;
use super::deque::Deque;
use super::group::{FreeGroups, Priority};

#[derive(Default)]
pub(super) struct ThreadData {
    pub(super) number: usize,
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
    pub(super) fn deque(&self, priority: Priority) -> &Deque {
        &self.deques[priority as usize]
    }
}
