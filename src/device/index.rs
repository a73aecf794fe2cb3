//! The cache's hash index. It only grows, so lookups need no lock and write no shared memory.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use once_cell::race::OnceBox;

use super::id::{DeviceId, MAX_DEVICES};
use crate::error::Result;
use crate::sys::memory;

const SLOTS_IN_FIRST_TABLE: usize = 32;
/// Each table is twice the size of the one before, and [`MAX_DEVICES`] ids fill half of the last.
const MAX_TABLES: usize = (2 * MAX_DEVICES / SLOTS_IN_FIRST_TABLE).ilog2() as usize + 1;
const EMPTY: u64 = 0;

/// Maps 32-bit hashes to ids by linear probing. The high half of a slot holds the hash. The low
/// half holds the id plus one, so that zero can mean an empty slot.
///
/// A table that has been outgrown is kept, because a reader may still be searching it. All such
/// tables together are smaller than the current one.
#[derive(Default)]
pub(super) struct Index {
    tables: [OnceBox<Vec<AtomicU64>>; MAX_TABLES],
    current: AtomicUsize,
}

impl Index {
    /// Finds the id that has this hash and that `is_match` accepts. It may miss an id that another
    /// thread is adding.
    #[inline]
    pub(super) fn find(&self, hash: u32, is_match: impl Fn(DeviceId) -> bool) -> Option<DeviceId> {
        let table = self.tables[self.current.load(Ordering::Acquire)].get()?;
        for slot in probe(table, hash) {
            let slot = slot.load(Ordering::Acquire);
            // An empty slot has no id, and ends the search.
            let id = (slot as DeviceId).checked_sub(1)?;
            if hash_of(slot) == hash && is_match(id) {
                return Some(id);
            }
        }
        None
    }

    /// Moves to a larger table if `id` would fill more than half of the current one. Ids must be
    /// added in order from 0, and by one thread at a time.
    pub(super) fn make_room_for(&self, id: DeviceId) -> Result<()> {
        let current = self.current.load(Ordering::Relaxed);
        let table = self.get_or_make_table(current)?;
        if id as usize >= table.len() / 2 {
            let larger = self.get_or_make_table(current + 1)?;
            let slots = table.iter().map(|slot| slot.load(Ordering::Relaxed));
            for slot in slots.filter(|&slot| slot != EMPTY) {
                fill_first_empty_slot(larger, slot);
            }
            self.current.store(current + 1, Ordering::Release);
        }
        Ok(())
    }

    /// The caller must first have called [`Self::make_room_for`] with this id.
    pub(super) fn add(&self, hash: u32, id: DeviceId) {
        let table = self.tables[self.current.load(Ordering::Relaxed)].get();
        fill_first_empty_slot(
            table.expect("there is room"),
            u64::from(hash) << 32 | u64::from(id + 1),
        );
    }

    fn get_or_make_table(&self, number: usize) -> Result<&[AtomicU64]> {
        let slots = (0..SLOTS_IN_FIRST_TABLE << number).map(|_| AtomicU64::new(EMPTY));
        Ok(self.tables[number].get_or_try_init(|| memory::collect(slots).map(Box::new))?)
    }
}

fn hash_of(slot: u64) -> u32 {
    (slot >> 32) as u32
}

#[inline]
fn probe(table: &[AtomicU64], hash: u32) -> impl Iterator<Item = &AtomicU64> {
    (0..table.len()).map(move |step| &table[(hash as usize).wrapping_add(step) & (table.len() - 1)])
}

fn fill_first_empty_slot(table: &[AtomicU64], value: u64) {
    probe(table, hash_of(value))
        .find(|slot| slot.load(Ordering::Relaxed) == EMPTY)
        .expect("a table is at most half full")
        .store(value, Ordering::Release);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_with_one_hash_stay_apart_as_the_table_grows() {
        let index = Index::default();
        for id in 0..200 {
            assert_eq!(index.find(u32::MAX, |found| found == id), None);
            index.make_room_for(id).unwrap();
            index.add(u32::MAX, id);
        }
        for id in 0..200 {
            assert_eq!(index.find(u32::MAX, |found| found == id), Some(id));
        }
        assert_eq!(index.find(u32::MAX - 1, |_| true), None);
    }
}
