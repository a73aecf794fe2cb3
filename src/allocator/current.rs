//! The values that are in effect. Any thread can read them while another replaces them.
//!
//! Reading a [`Published`] value writes to memory that its readers share, which costs too much for
//! a getter. So getters read a cache of plain atomics, and use the published value only while the
//! cache is marked as stale. The mark is set before a new value is published, and cleared once the
//! cache matches it. An apply therefore takes effect in one step: nobody reads an old word after a
//! new one, and a child that is forked halfway reads the published value until its next apply.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::values::{Values, Word};
use crate::published::Published;

pub(super) struct Current {
    values: Published<Values>,
    cache: [AtomicU64; Word::COUNT],
    is_cache_stale: AtomicBool,
}

impl Current {
    pub(super) fn new(values: Values) -> Self {
        Self {
            cache: values.words.map(AtomicU64::new),
            values: Published::new(values),
            is_cache_stale: AtomicBool::new(false),
        }
    }

    /// Writers must take turns.
    pub(super) fn replace(&self, values: Values) {
        let words = values.words;
        self.is_cache_stale.store(true, Release);
        self.values.replace(values);
        for (cached, word) in self.cache.iter().zip(words) {
            cached.store(word, Release);
        }
        self.is_cache_stale.store(false, Release);
    }

    #[inline]
    pub(super) fn word(&self, word: Word) -> u64 {
        if self.is_cache_stale.load(Acquire) {
            std::hint::cold_path();
            return self.read(|values| values[word]);
        }
        self.cache[word.0].load(Acquire)
    }

    /// This is never inlined, so that it adds no work to a getter that reads the cache.
    #[inline(never)]
    pub(super) fn read<T>(&self, read: impl FnOnce(&Values) -> T) -> T {
        self.values.read(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocator::IntegerKey::{LargeSegmentSize, PinnedMaxCachedSize};

    fn with_sizes(size: u64) -> Values {
        let mut values = Values::default();
        values[LargeSegmentSize] = size;
        values[PinnedMaxCachedSize] = size;
        values
    }

    #[test]
    fn a_writer_that_stops_halfway_leaves_whole_values() {
        let current = Current::new(with_sizes(1));
        let sizes = || [LargeSegmentSize, PinnedMaxCachedSize].map(|key| current.word(key.into()));
        current.is_cache_stale.store(true, Release);
        assert_eq!(sizes(), [1, 1]);
        current.values.replace(with_sizes(2));
        current.cache[Word::from(LargeSegmentSize).0].store(2, Release);
        assert_eq!(sizes(), [2, 2]);
        current.replace(with_sizes(3));
        assert_eq!(sizes(), [3, 3]);
        assert!(!current.is_cache_stale.load(Acquire));
    }
}
