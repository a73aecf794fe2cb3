//! A range of 64-bit indices cut into numbered blocks, without overflow at either end.

use std::ops::Range;

pub(super) struct Blocks {
    start: i64,
    length: u64,
    size: u64,
    count: u32,
}

impl Blocks {
    /// At most `most` blocks, each but the last of the same multiple of `grain` items.
    pub(super) fn new(range: Range<i64>, grain: u64, most: u32) -> Self {
        let (length, grain) = (length(&range), grain.max(1));
        let size = length
            .div_ceil(grain)
            .div_ceil(most.into())
            .max(1)
            .saturating_mul(grain);
        Self {
            start: range.start,
            length,
            size,
            count: length.div_ceil(size) as u32,
        }
    }

    #[inline]
    pub(super) fn count(&self) -> u32 {
        self.count
    }

    #[inline]
    pub(super) fn items(&self, blocks: Range<u32>) -> Range<i64> {
        let index = |block: u32| {
            self.start
                .wrapping_add_unsigned(self.size.saturating_mul(block.into()).min(self.length))
        };
        index(blocks.start)..index(blocks.end)
    }

    /// The blocks of one of `slots` equal shares.
    #[inline]
    pub(super) fn share(&self, slot: usize, slots: usize) -> Range<u32> {
        let edge = |slot: usize| (u64::from(self.count) * slot as u64 / slots as u64) as u32;
        edge(slot)..edge(slot + 1)
    }
}

pub(super) fn length(range: &Range<i64>) -> u64 {
    if range.is_empty() {
        0
    } else {
        range.end.abs_diff(range.start)
    }
}
