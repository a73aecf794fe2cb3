//! The newest entries of one writer, which any thread can read without stopping it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::event::{Entry, Packed};
use crate::sys::affinity::ThreadId;
use crate::sys::memory;

/// One fewer can be read, since the writer may be overwriting the oldest.
pub(super) const SLOTS: usize = 1 << 16;

#[repr(C)]
pub(super) struct Ring {
    /// 0 while a thread has the ring, and otherwise its place in the order in which rings were left.
    pub(super) left_at: AtomicU64,
    /// How many entries there have ever been, and how many of those were names.
    entries: AtomicU64,
    names: AtomicU64,
    slots: [Slot; SLOTS],
}

#[repr(align(32))]
struct Slot([AtomicU64; 4]);

impl Ring {
    /// It is never freed, and takes memory only as it fills.
    pub(super) fn new() -> Option<&'static Self> {
        // SAFETY: it is all atomic integers.
        unsafe { memory::map_zeroed() }
    }

    /// For the one thread that has the ring.
    #[inline]
    pub(super) fn push(&self, entry: Entry, thread: ThreadId) {
        let number = self.entries.load(Relaxed);
        if let Entry::Name(_) = entry {
            self.names.fetch_add(1, Relaxed);
        }
        // A reader that sees any of the new words also sees that the old entry's time is up.
        fence(Release);
        for (word, value) in self.slot(number).iter().zip(entry.pack(thread)) {
            word.store(value, Relaxed);
        }
        self.entries.store(number + 1, Release);
    }

    /// Replaces `copy`, which has room for [`SLOTS`], with the entries from the newest to the
    /// oldest. Returns how many events have been overwritten.
    pub(super) fn copy_to(&self, copy: &mut Vec<Packed>) -> u64 {
        let entries = self.entries.load(Acquire);
        let events = entries.saturating_sub(self.names.load(Relaxed));
        copy.clear();
        copy.extend((0..entries).rev().map_while(|number| {
            let words = self.slot(number).each_ref().map(|word| word.load(Relaxed));
            fence(Acquire);
            (self.entries.load(Relaxed) < number + SLOTS as u64).then_some(words)
        }));
        let is_event = |words: &&Packed| matches!(Entry::unpack(**words).0, Entry::Event(_));
        events.saturating_sub(copy.iter().filter(is_event).count() as u64)
    }

    #[inline]
    fn slot(&self, number: u64) -> &[AtomicU64; 4] {
        &self.slots[number as usize % SLOTS].0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::event::{Event, Kind};
    use crate::trace::label::Label;

    fn numbered(number: u64) -> Entry {
        Entry::Event(Event {
            kind: Kind::Task { id: number as u32 },
            label: Label::NONE,
            start: number,
            end: number,
        })
    }

    #[test]
    fn a_reader_gets_the_newest_entries_whole_while_they_are_overwritten() {
        const TOTAL: u64 = 20 * SLOTS as u64;
        let (ring, mut copy) = (Ring::new().unwrap(), Vec::new());
        let writer = std::thread::spawn(|| (0..TOTAL).for_each(|at| ring.push(numbered(at), 1)));
        loop {
            let is_last = writer.is_finished();
            let dropped = ring.copy_to(&mut copy);
            for (words, number) in copy.iter().rev().zip(dropped..) {
                assert_eq!(Entry::unpack(*words), (numbered(number), 1));
            }
            if is_last {
                assert_eq!(dropped + copy.len() as u64, TOTAL);
                return assert_eq!(copy.len(), SLOTS - 1);
            }
        }
    }
}
