//! The dynamic schedule. A slot works through its own share from the front, which keeps its data in
//! one cache from loop to loop and needs no shared counter; then it takes the back half of another.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::blocks::Blocks;

/// A chunk is at most this fraction of a share, which bounds what one slot can keep from the rest.
const CHUNKS_PER_SHARE: u32 = 16;
/// Chunks shrink towards the end of a share, down to this fraction of the largest.
const SHRINKAGE: u32 = 16;
/// Up to this many slots need no allocation, and no word that there is nothing left to take.
const FEW_SLOTS: usize = 8;

pub(super) struct Shares {
    largest: u32,
    smallest: u32,
    is_spent: AtomicBool,
    /// Each holds the blocks that its slot has not started. They guard no other data.
    remaining: SmallVec<[CachePadded<AtomicU64>; FEW_SLOTS]>,
}

impl Shares {
    pub(super) fn new(blocks: &Blocks, slots: usize) -> Self {
        let largest = (blocks.count() / slots as u32 / CHUNKS_PER_SHARE).max(1);
        let share = |slot| CachePadded::new(AtomicU64::new(pack(blocks.share(slot, slots))));
        Self {
            largest,
            smallest: (largest / SHRINKAGE).max(1),
            is_spent: AtomicBool::new(false),
            remaining: (0..slots).map(share).collect(),
        }
    }

    /// The chunks for `slot` to run, each claimed as it is asked for.
    #[inline]
    pub(super) fn chunks(&self, slot: usize) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || {
            loop {
                if let Some(chunk) = self.take_front(slot) {
                    return Some(chunk);
                }
                // Nobody else writes an empty share.
                self.remaining[slot].store(pack(self.steal(slot)?), Relaxed);
            }
        })
    }

    #[inline]
    fn take_front(&self, slot: usize) -> Option<Range<u32>> {
        let cut = |left: &Range<u32>| {
            let length = left.end - left.start;
            left.start + (length / 2).clamp(self.smallest, self.largest).min(length)
        };
        let left = self.shrink(slot, |left| {
            (!left.is_empty()).then(|| cut(&left)..left.end)
        })?;
        Some(left.start..cut(&left))
    }

    fn steal(&self, thief: usize) -> Option<Range<u32>> {
        let slots = self.remaining.len();
        // A scrap is worth less than the cache misses that it takes to move it.
        let least = if self.smallest == 1 {
            1
        } else {
            2 * self.smallest
        };
        let cut = |left: &Range<u32>| left.start.midpoint(left.end);
        let stolen = ((thief + 1..slots).chain(0..thief))
            .take_while(|_| !self.is_spent.load(Relaxed))
            .find_map(|victim| {
                self.shrink(victim, |left| {
                    (left.end - left.start >= least).then(|| left.start..cut(&left))
                })
            });
        if stolen.is_none() && slots > FEW_SLOTS {
            self.is_spent.store(true, Relaxed);
        }
        stolen.map(|left| cut(&left)..left.end)
    }

    /// Replaces a share with what `keep` leaves of it, and returns what it was.
    #[inline]
    fn shrink(
        &self,
        slot: usize,
        keep: impl Fn(Range<u32>) -> Option<Range<u32>>,
    ) -> Option<Range<u32>> {
        let update = |word| keep(unpack(word)).map(pack);
        self.remaining[slot]
            .fetch_update(Relaxed, Relaxed, update)
            .ok()
            .map(unpack)
    }
}

fn pack(blocks: Range<u32>) -> u64 {
    u64::from(blocks.start) << 32 | u64::from(blocks.end)
}

fn unpack(word: u64) -> Range<u32> {
    (word >> 32) as u32..word as u32
}
