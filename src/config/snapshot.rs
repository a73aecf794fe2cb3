//! An immutable table of overrides.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::cell::Cell;
use super::value::Value;

/// Identifies a cell. No key is used twice, so a new cell never sees a freed cell's overrides.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Key(u64);

impl Key {
    const VACANT: Self = Self(0);

    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // Fibonacci hashing is one-to-one, so a key can be its own hash.
        let serial = NEXT.fetch_add(1, Ordering::Relaxed);
        Self(serial.wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes())
    }
}

pub(super) struct Override {
    pub(super) cell: Weak<Cell>,
    pub(super) value: Value,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    key: Key,
    /// A copy of a scalar value, which saves its readers a pointer chase.
    pub(super) bits: u64,
    held: Option<Arc<Override>>,
}

impl Entry {
    pub(super) fn value(&self) -> Option<Value> {
        self.held.as_ref().map(|held| held.value.clone())
    }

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
    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<&Entry> {
        let mut probe = key.0 as usize;
        loop {
            let entry = self.0.get(probe & (self.0.len() - 1))?;
            if entry.key == key {
                return Some(entry);
            } else if entry.key == Key::VACANT {
                return None;
            }
            probe = probe.wrapping_add(1);
        }
    }

    /// A copy of `base` with `key`'s override replaced or removed, and without those of freed
    /// cells; `None` if that is empty.
    pub(super) fn with(base: Option<&Self>, key: Key, new: Option<Override>) -> Option<Self> {
        let old = base.map_or(&[][..], |base| &base.0);
        let kept = old.iter().filter(|old| old.key != key && old.is_live());
        let new = new.map(|new| Entry {
            key,
            bits: new.value.to_bits().unwrap_or_default(),
            held: Some(Arc::new(new)),
        });
        // A cell that is freed between the two passes only leaves the table emptier.
        let count = kept.clone().count() + usize::from(new.is_some());
        if count == 0 {
            return None;
        }
        let mut table = vec![Entry::default(); (2 * count).next_power_of_two()];
        let mask = table.len() - 1;
        for entry in new.into_iter().chain(kept.cloned()) {
            let mut place = entry.key.0 as usize & mask;
            while table[place].key != Key::VACANT {
                place = (place + 1) & mask;
            }
            table[place] = entry;
        }
        Some(Self(table.into()))
    }
}
