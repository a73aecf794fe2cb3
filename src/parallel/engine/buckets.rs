//! A double-ended queue of items with keys, from which those of one key can be taken quickly.
//!
//! Nearly always the wanted item is at an end, and a plain queue has it in two cache lines. Only when
//! a search would have to go deep are the items sorted into a bucket for each key, once each.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

/// How many items, or buckets, a search looks at from each end.
const DEPTH: usize = if cfg!(keel_loom) { 1 } else { 32 };

/// A few pages of items are not worth giving back.
const KEPT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Oldest,
    Newest,
}

pub(super) trait Keyed {
    type Key: Copy + Eq + Hash;

    fn key(&self) -> Self::Key;
}

#[repr(C)]
pub(super) struct Buckets<T: Keyed> {
    recent: VecDeque<T>,
    /// How many items the buckets have. Those are older than all of `recent`.
    sorted: usize,
    by_key: HashMap<T::Key, VecDeque<T>, FixedState>,
    /// The keys of the buckets, oldest first. An empty one stays until it is at an end.
    order: VecDeque<T::Key>,
}

impl<T: Keyed> Default for Buckets<T> {
    fn default() -> Self {
        Self {
            recent: VecDeque::new(),
            sorted: 0,
            by_key: HashMap::default(),
            order: VecDeque::new(),
        }
    }
}

impl<T: Keyed> Buckets<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.recent.len() + self.sorted
    }

    /// For a queue that has gone quiet. It keeps room for the few items that most uses need.
    pub(super) fn shrink(&mut self) {
        if self.recent.is_empty() && self.recent.capacity() > KEPT / 32 {
            self.recent = VecDeque::new();
        }
    }

    /// Whether there is memory for a [`push`](Self::push).
    #[inline]
    pub(super) fn make_room(&mut self) -> bool {
        self.recent.try_reserve(1).is_ok()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        self.recent.push_back(item);
    }

    #[inline]
    pub(super) fn take(&mut self, end: End) -> Option<T> {
        if self.sorted > 0 && (end == End::Oldest || self.recent.is_empty()) {
            return self.take_sorted(*self.order.get(position(end, 0, self.order.len()))?, end);
        }
        self.take_recent(position(end, 0, self.recent.len().max(1)))
    }

    /// A short cut for [`find`](Self::find), which moves the newest item `into` a place if it has that
    /// key and no memory is to be given back. Returns whether it did.
    #[inline(always)]
    pub(super) fn take_newest_if(&mut self, key: T::Key, into: &mut Option<T>) -> bool {
        let has_key = self.recent.capacity() <= KEPT && self.recent.back().map(T::key) == Some(key);
        if has_key {
            *into = self.recent.pop_back();
        }
        has_key
    }

    /// An item of `key`, if there is any, or one near an end whose key `is_wanted`.
    #[inline(never)]
    pub(super) fn find(
        &mut self,
        key: Option<T::Key>,
        is_wanted: impl Fn(T::Key) -> bool,
        end: End,
    ) -> Option<T> {
        let is_wanted = |each| Some(each) == key || is_wanted(each);
        let is_near = |&at: &usize| is_wanted(self.recent[at].key());
        if let Some(at) = near_ends(end, self.recent.len()).find(is_near) {
            return self.take_recent(at);
        }
        if self.recent.len() > 2 * DEPTH && !self.sort() {
            let at = (self.recent.iter()).position(|item| Some(item.key()) == key);
            if let Some(at) = at {
                return self.take_recent(at);
            }
        }
        let has_items = |key: &T::Key| self.by_key.get(key).is_some_and(|it| !it.is_empty());
        let near = near_ends(end, self.order.len()).map(|at| self.order[at]);
        let found = (key.into_iter().chain(near)).find(|key| has_items(key) && is_wanted(*key))?;
        self.take_sorted(found, end)
    }

    fn take_recent(&mut self, at: usize) -> Option<T> {
        let item = match at {
            0 => self.recent.pop_front(),
            _ if at + 1 == self.recent.len() => self.recent.pop_back(),
            _ => self.recent.remove(at),
        };
        if self.recent.is_empty() && self.recent.capacity() > KEPT {
            self.recent = VecDeque::new();
        }
        item
    }

    #[cold]
    fn take_sorted(&mut self, key: T::Key, end: End) -> Option<T> {
        let bucket = self.by_key.get_mut(&key)?;
        let item = bucket.remove(position(end, 0, bucket.len()));
        self.sorted -= 1;
        let mut remove_if_empty =
            |key: &mut T::Key| self.by_key[key].is_empty() && self.by_key.remove(key).is_some();
        while self.order.pop_front_if(&mut remove_if_empty).is_some() {}
        while self.order.pop_back_if(&mut remove_if_empty).is_some() {}
        if self.sorted == 0 {
            (self.by_key, self.order) = Default::default();
        }
        item
    }

    /// Moves the recent items into buckets, and returns false if memory ran out first.
    #[cold]
    fn sort(&mut self) -> bool {
        while let Some(key) = self.recent.front().map(T::key) {
            if !self.by_key.contains_key(&key) {
                let mut bucket = VecDeque::new();
                if bucket.try_reserve_exact(1).is_err()
                    || self.by_key.try_reserve(1).is_err()
                    || self.order.try_reserve(1).is_err()
                {
                    return false;
                }
                self.by_key.insert(key, bucket);
                self.order.push_back(key);
            }
            let bucket = self.by_key.get_mut(&key).expect("it has been made");
            if bucket.try_reserve(1).is_err() {
                return false;
            }
            bucket.extend(self.recent.pop_front());
            self.sorted += 1;
        }
        self.recent = VecDeque::new();
        true
    }
}

/// Where the item is that has `before` others between it and `end`.
#[inline]
fn position(end: End, before: usize, len: usize) -> usize {
    match end {
        End::Oldest => before,
        End::Newest => len - 1 - before,
    }
}

/// The positions within [`DEPTH`] of either end, starting from `end`.
fn near_ends(end: End, len: usize) -> impl Iterator<Item = usize> {
    let far = len.saturating_sub(DEPTH).max(DEPTH)..len;
    ((0..len.min(DEPTH)).chain(far)).map(move |before| position(end, before, len))
}

#[cfg(all(test, not(keel_loom)))]
mod tests {
    use std::cell::Cell;
    use std::iter;

    use proptest::prelude::*;

    use super::{Buckets, DEPTH, End, Keyed};

    /// A key, and a number that rises.
    type Item = (u32, usize);

    impl Keyed for Item {
        type Key = u32;

        fn key(&self) -> u32 {
            self.0
        }
    }

    fn filled(keys: impl IntoIterator<Item = u32>) -> Buckets<Item> {
        let mut buckets = Buckets::default();
        keys.into_iter()
            .zip(0..)
            .for_each(|item| buckets.push(item));
        buckets
    }

    #[test]
    fn each_end_gives_the_items_in_its_order() {
        let drain = |end| {
            let mut buckets = filled([7, 2, 7, 5]);
            iter::from_fn(move || Some(buckets.take(end)?.1))
        };
        assert!(drain(End::Oldest).eq([0, 1, 2, 3]));
        assert!(drain(End::Newest).eq([3, 2, 1, 0]));
    }

    #[test]
    fn finding_every_key_from_the_middle_outwards_takes_linear_time() {
        const KEYS: u32 = 10_000;
        let (mut buckets, looks) = (filled(0..KEYS), Cell::new(0));
        for key in (0..KEYS).map(|key| (key + KEYS / 2) % KEYS) {
            let is_wanted = |_| looks.replace(looks.get() + 1) == usize::MAX;
            let found = buckets.find(Some(key), is_wanted, End::Newest);
            assert_eq!(found, Some((key, key as usize)));
        }
        assert!(looks.get() <= 2 * DEPTH + 1);
        assert_eq!((buckets.len(), buckets.by_key.capacity()), (0, 0));
    }

    #[test]
    fn a_burst_gives_its_memory_back() {
        let mut buckets = filled([1; 10_000]);
        assert_eq!(iter::from_fn(|| buckets.take(End::Oldest)).count(), 10_000);
        assert_eq!(buckets.recent.capacity(), 0);
    }

    proptest! {
        #[test]
        fn every_item_comes_out_once_and_no_key_is_overlooked(
            steps in prop::collection::vec((0..4_u8, 0..6_u32, any::<bool>()), 0..200),
        ) {
            let (mut buckets, mut left, mut numbers) = (Buckets::default(), Vec::new(), 0..);
            for (step, key, is_oldest) in steps {
                let end = if is_oldest { End::Oldest } else { End::Newest };
                let (taken, expected) = match step {
                    0 => {
                        for item in iter::repeat_n(key, 8 * key as usize + 1).zip(&mut numbers) {
                            buckets.push(item);
                            left.push(item);
                        }
                        continue;
                    }
                    1 => (buckets.take(end), !left.is_empty()),
                    _ => {
                        let found = buckets.find(Some(key), |_| false, end);
                        prop_assert!(found.is_none_or(|item| item.0 == key));
                        (found, left.iter().any(|item| item.0 == key))
                    }
                };
                prop_assert_eq!(taken.is_some(), expected);
                left.retain(|&item| Some(item) != taken);
                prop_assert_eq!(buckets.len(), left.len());
            }
        }
    }
}
