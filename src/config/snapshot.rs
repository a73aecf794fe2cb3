//! An immutable table of overrides.

use std::hint::{cold_path, select_unpredictable};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::value::Value;

/// Identifies a cell. No key is used twice, so a new cell never sees a freed cell's overrides.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Key(u64);

impl Key {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // Fibonacci hashing is one-to-one, so a key can be its own hash, and none is a vacancy's 0.
        let serial = NEXT.fetch_add(1, Ordering::Relaxed);
        Self(serial.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32))
    }
}

pub(super) struct Override {
    /// It tells only whether the cell is still alive.
    pub(super) cell: Weak<dyn Send + Sync>,
    pub(super) value: Value,
}

#[derive(Clone, Default)]
struct Entry {
    key: Key,
    /// A copy of a scalar value, which saves its readers a pointer chase.
    bits: u64,
    /// A search that does not end here must try the next entry.
    displaced_another: bool,
    held: Option<Arc<Override>>,
}

impl Entry {
    fn is_live(&self) -> bool {
        let held = self.held.as_ref();
        held.is_some_and(|held| held.cell.strong_count() > 0)
    }
}

/// All of a thread's overrides at one moment.
///
/// The entries are a linearly probed hash table whose size is a power of two, at most half full.
/// A lookup is a few instructions, which a general map cannot match.
pub(crate) struct Snapshot(Box<[Entry]>);

impl Snapshot {
    /// The override of a scalar cell, or else `global`. Unless keys collide, no branch is taken.
    #[inline]
    pub(super) fn bits_or(&self, key: Key, global: u64) -> u64 {
        match self.0.get(self.home(key)) {
            Some(entry) if !entry.displaced_another => {
                select_unpredictable(entry.key == key, entry.bits, global)
            }
            _ => {
                cold_path();
                self.find(key).map_or(global, |entry| entry.bits)
            }
        }
    }

    pub(super) fn value(&self, key: Key) -> Option<Value> {
        Some(self.find(key)?.held.as_ref()?.value.clone())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }

    #[inline]
    fn home(&self, key: Key) -> usize {
        key.0 as usize & self.0.len().wrapping_sub(1)
    }

    #[inline]
    fn next(&self, place: usize) -> usize {
        (place + 1) & (self.0.len() - 1)
    }

    #[inline]
    fn find(&self, key: Key) -> Option<&Entry> {
        let mut place = self.home(key);
        loop {
            let entry = self.0.get(place)?;
            if entry.key == key {
                return Some(entry);
            } else if !entry.displaced_another {
                return None;
            }
            place = self.next(place);
        }
    }

    fn insert(&mut self, entry: Entry) {
        let mut place = self.home(entry.key);
        while self.0[place].held.is_some() {
            self.0[place].displaced_another = true;
            place = self.next(place);
        }
        self.0[place] = Entry {
            displaced_another: false,
            ..entry
        };
    }

    /// A copy of `base` with `key`'s override replaced or removed, and without those of freed
    /// cells; `None` if that is empty.
    pub(super) fn with(base: Option<&Self>, key: Key, new: Option<Override>) -> Option<Self> {
        let old = base.map_or(&[][..], |base| &base.0);
        let kept = old.iter().filter(|old| old.key != key && old.is_live());
        let new = new.map(|new| Entry {
            key,
            bits: new.value.to_bits().unwrap_or_default(),
            displaced_another: false,
            held: Some(Arc::new(new)),
        });
        // A cell that is freed between the two passes only leaves the table emptier.
        let count = kept.clone().count() + usize::from(new.is_some());
        if count == 0 {
            return None;
        }
        let mut table = Self(vec![Entry::default(); (2 * count).next_power_of_two()].into());
        for entry in new.into_iter().chain(kept.cloned()) {
            table.insert(entry);
        }
        Some(table)
    }
}
