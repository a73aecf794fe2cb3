//! The values that are in effect. Any thread can read them while another replaces them.
//!
//! Reading a [`Published`] value writes to memory that its readers share, which costs too much for
//! a getter. So getters read a cache of plain atomics, and use the published value only while the
//! cache is marked as stale. The mark is set before a new value is published, and cleared once the
//! cache matches it. An apply therefore takes effect in one step: nobody reads an old value after a
//! new one, and a child that is forked halfway reads the published value until its next apply.

use std::iter::zip;

use crossbeam_utils::atomic::AtomicCell;

use super::keys::Backend;
use super::rounding::SLOTS;
use super::values::{BOOLEANS, FLOATS, INTEGERS, Values};
use crate::published::Published;

pub(super) struct Current {
    values: Published<Values>,
    cache: Cache,
    is_cache_stale: AtomicCell<bool>,
}

/// Each cell fits in one atomic, so it takes no lock. Its loads acquire and its stores release.
pub(super) struct Cache {
    pub(super) integers: [AtomicCell<u64>; INTEGERS],
    pub(super) booleans: [AtomicCell<bool>; BOOLEANS],
    pub(super) floats: [AtomicCell<f64>; FLOATS],
    pub(super) divisions: [AtomicCell<u64>; SLOTS],
    pub(super) backend: AtomicCell<Backend>,
}

impl Cache {
    fn new(values: &Values) -> Self {
        Self {
            integers: values.integers.map(AtomicCell::new),
            booleans: values.booleans.map(AtomicCell::new),
            floats: values.floats.map(AtomicCell::new),
            divisions: values.divisions.map(AtomicCell::new),
            backend: AtomicCell::new(values.backend),
        }
    }

    fn store(&self, values: &Values) {
        zip(&self.integers, values.integers).for_each(|(cell, value)| cell.store(value));
        zip(&self.booleans, values.booleans).for_each(|(cell, value)| cell.store(value));
        zip(&self.floats, values.floats).for_each(|(cell, value)| cell.store(value));
        zip(&self.divisions, values.divisions).for_each(|(cell, value)| cell.store(value));
        self.backend.store(values.backend);
    }
}

impl Current {
    pub(super) fn new(values: Values) -> Self {
        Self {
            cache: Cache::new(&values),
            values: Published::new(values),
            is_cache_stale: AtomicCell::new(false),
        }
    }

    /// Writers must take turns.
    pub(super) fn replace(&self, values: Values) {
        self.is_cache_stale.store(true);
        self.values.replace(values);
        self.read(|values| self.cache.store(values));
        self.is_cache_stale.store(false);
    }

    /// Lends all the values of one moment to `f`.
    pub(super) fn read<T>(&self, f: impl FnOnce(&Values) -> T) -> T {
        self.values.read(f)
    }

    /// The value of the one setting that `pick` chooses.
    #[inline]
    pub(super) fn get<T: Copy>(&self, pick: impl FnOnce(&Cache) -> &AtomicCell<T>) -> T {
        if self.is_cache_stale.load() {
            return self.get_from_published(pick);
        }
        pick(&self.cache).load()
    }

    #[cold]
    #[inline(never)]
    fn get_from_published<T: Copy>(&self, pick: impl FnOnce(&Cache) -> &AtomicCell<T>) -> T {
        pick(&self.read(Cache::new)).load()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_integers(value: u64) -> Values {
        Values {
            integers: [value; _],
            ..Values::default()
        }
    }

    #[test]
    fn no_cell_takes_a_lock() {
        assert!(AtomicCell::<u64>::is_lock_free() && AtomicCell::<f64>::is_lock_free());
        assert!(AtomicCell::<bool>::is_lock_free() && AtomicCell::<Backend>::is_lock_free());
    }

    #[test]
    fn a_writer_that_stops_halfway_leaves_whole_values() {
        let current = Current::new(with_integers(1));
        let get = |at: usize| current.get(|cache| &cache.integers[at]);
        current.is_cache_stale.store(true);
        assert_eq!([get(0), get(1)], [1, 1]);
        current.values.replace(with_integers(2));
        current.cache.integers[0].store(2);
        assert_eq!([get(0), get(1)], [2, 2]);
        current.replace(with_integers(3));
        assert_eq!([get(0), get(1)], [3, 3]);
        assert!(!current.is_cache_stale.load());
    }
}
