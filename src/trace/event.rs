//! What a thread records, and how that is packed into a ring's slot.

use super::label::Label;
use crate::sys::affinity::ThreadId;
use crate::sys::clock::Nanos;
use crate::sys::thread::ThreadName;

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Launch { tasks: u32, threads: u16 },
    Task { id: u32 },
    Job,
    Wait,
    Barrier,
    Sleep,
    StandBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Event {
    pub(super) kind: Kind,
    pub(super) label: Label,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
}

/// A ring serves one thread after another, so their names are among its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Event(Event),
    Name(ThreadName),
}

/// An entry and its thread, in half a cache line.
pub(super) type Packed = [u64; 4];

impl Entry {
    #[inline]
    pub(super) fn pack(self, thread: ThreadId) -> Packed {
        let thread = u64::from(thread as u32);
        let event = match self {
            Self::Event(event) => event,
            Self::Name(name) => {
                let name = u128::from_le_bytes(name.0);
                return [0, thread, name as u64, (name >> 64) as u64];
            }
        };
        let (tag, number, threads) = match event.kind {
            Kind::Launch { tasks, threads } => (1, tasks, threads),
            Kind::Task { id } => (2, id, 0),
            Kind::Job => (3, 0, 0),
            Kind::Wait => (4, 0, 0),
            Kind::Barrier => (5, 0, 0),
            Kind::Sleep => (6, 0, 0),
            Kind::StandBack => (7, 0, 0),
        };
        [
            u64::from(number) << 32 | u64::from(threads) << 16 | tag,
            (event.label.0 as u64) << 32 | thread,
            event.start,
            event.end,
        ]
    }

    pub(super) fn unpack([what, whose, start, end]: Packed) -> (Self, ThreadId) {
        let thread = whose as ThreadId;
        let (number, threads) = ((what >> 32) as u32, (what >> 16) as u16);
        let kind = match what as u16 {
            1 => Kind::Launch {
                tasks: number,
                threads,
            },
            2 => Kind::Task { id: number },
            3 => Kind::Job,
            4 => Kind::Wait,
            5 => Kind::Barrier,
            6 => Kind::Sleep,
            7 => Kind::StandBack,
            _ => {
                let name = u128::from(end) << 64 | u128::from(start);
                return (Self::Name(ThreadName(name.to_le_bytes())), thread);
            }
        };
        let event = Event {
            kind,
            label: Label((whose >> 32) as usize),
            start,
            end,
        };
        (Self::Event(event), thread)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_comes_back_as_it_was() {
        let launch = Kind::Launch {
            tasks: 1 << 20,
            threads: 4096,
        };
        let work = [launch, Kind::Task { id: 1 << 19 }, Kind::Job];
        let rest = [Kind::Wait, Kind::Barrier, Kind::Sleep, Kind::StandBack];
        let events = work.into_iter().chain(rest).map(|kind| {
            Entry::Event(Event {
                kind,
                label: Label(65537),
                start: 5,
                end: Nanos::MAX,
            })
        });
        for entry in events.chain([Entry::Name(ThreadName(*b"fifteen letters\0"))]) {
            assert_eq!(Entry::unpack(entry.pack(1 << 22)), (entry, 1 << 22));
        }
    }
}
