//! A set of workers, by their indices.

use std::iter;

use crossbeam_utils::CachePadded;

use super::sync::{AcqRel, AtomicU64, Relaxed, Release};

pub(super) struct Roster(Box<[CachePadded<AtomicU64>]>);

impl Roster {
    pub(super) fn new(workers: usize) -> Self {
        let words = workers.div_ceil(64);
        Self((0..words).map(|_| CachePadded::default()).collect())
    }

    pub(super) fn insert(&self, worker: usize) {
        self.0[worker / 64].fetch_or(bit(worker), Release);
    }

    /// Whether it was there.
    pub(super) fn remove(&self, worker: usize) -> bool {
        self.0[worker / 64].fetch_and(!bit(worker), AcqRel) & bit(worker) != 0
    }

    pub(super) fn contains(&self, worker: usize) -> bool {
        self.0[worker / 64].load(Relaxed) & bit(worker) != 0
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|word| word.load(Relaxed) == 0)
    }

    #[inline]
    pub(super) fn has_any_below(&self, end: usize) -> bool {
        let first = self
            .0
            .iter()
            .map(|word| word.load(Relaxed))
            .enumerate()
            .find(|it| it.1 != 0);
        first.is_some_and(|(at, word)| at * 64 + (word.trailing_zeros() as usize) < end)
    }

    /// Lowest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        set_bits(self.0.iter().map(|word| word.load(Relaxed)))
    }
}

/// The positions of the bits that are set in a row of words.
#[inline]
pub(super) fn set_bits(words: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    words.enumerate().flat_map(|(at, word)| {
        iter::successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1)))
            .take_while(|&bits| bits != 0)
            .map(move |bits| at * 64 + bits.trailing_zeros() as usize)
    })
}

fn bit(worker: usize) -> u64 {
    1 << (worker % 64)
}
