//! Which of many places are worth a look for a thread that wants work.

use std::iter;
use std::ops::Range;

use super::pages::Pages;
use super::roster::set_bits;
use super::sync::{Acquire, AtomicU64, Relaxed, Release};

/// A set of indices that can grow while it is read.
#[derive(Default)]
pub(super) struct Listing(Pages<AtomicU64>);

impl Listing {
    /// An index needs this before its first use. `None` if there is no memory.
    pub(super) fn make_room(&self, index: usize) -> Option<()> {
        self.0.get_or_grow(index / 64).map(drop)
    }

    #[inline]
    pub(super) fn contains(&self, index: usize) -> bool {
        let (word, bit) = self.locate(index);
        word.load(Relaxed) & bit != 0
    }

    pub(super) fn insert(&self, index: usize) {
        let (word, bit) = self.locate(index);
        word.fetch_or(bit, Release);
    }

    pub(super) fn remove(&self, index: usize) {
        let (word, bit) = self.locate(index);
        word.fetch_and(!bit, Relaxed);
    }

    /// Lowest first.
    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        set_bits(self.0.iter().map(|word| word.load(Acquire)))
    }

    /// From `start` round to the index before it.
    #[inline]
    pub(super) fn iter_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut left = start..usize::MAX;
        iter::from_fn(move || {
            loop {
                if let Some(index) = self.first_in(&left) {
                    left.start = index + 1;
                    return Some(index);
                }
                if left.end == start {
                    return None;
                }
                left = 0..start;
            }
        })
    }

    #[inline]
    fn first_in(&self, range: &Range<usize>) -> Option<usize> {
        let mut at = range.start;
        while at < range.end {
            match self.0.get(at / 64)?.load(Acquire) >> (at % 64) {
                0 => at = (at / 64 + 1) * 64,
                bits => {
                    return Some(at + bits.trailing_zeros() as usize)
                        .filter(|it| range.contains(it));
                }
            }
        }
        None
    }

    #[inline]
    fn locate(&self, index: usize) -> (&AtomicU64, u64) {
        let word = self.0.get(index / 64).expect("room was made");
        (word, 1 << (index % 64))
    }
}

#[cfg(all(test, not(keel_loom)))]
mod tests {
    use super::Listing;

    #[test]
    fn a_round_from_any_start_meets_each_index_once() {
        let (listing, indices) = (Listing::default(), [0, 5, 63, 64, 200]);
        listing.make_room(200).unwrap();
        indices.into_iter().for_each(|index| listing.insert(index));
        for start in 0..1000 {
            let mut expected = indices;
            expected.rotate_left(indices.partition_point(|&index| index < start));
            assert!(listing.iter_from(start).eq(expected));
        }
    }
}
