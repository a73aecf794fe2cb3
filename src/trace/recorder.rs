//! Which ring each thread records in. A thread that exits leaves its ring, with all that is in it,
//! to a later thread.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use once_cell::race::OnceRef;

use super::event::{Entry, Event};
use super::ring::Ring;
use crate::sys::ExitHook;
use crate::sys::affinity::{self, ThreadId};
use crate::sys::fork::{self, PerProcess};
use crate::sys::thread::ThreadName;

const MAX_RINGS: usize = 1024;

/// No ring is reused until this many have been left, so that a busy new thread does not at once
/// overwrite the events of the thread before it.
const RESTING_RINGS: usize = 16;

/// Looking for a ring is slow, so a thread that got none drops this many events before it retries.
const RETRY_AFTER: u32 = 1024;

/// A forked child has rings of its own, and so none of its parent's events.
static RINGS: PerProcess<Rings> = PerProcess::new();
static LEAVE_RING: ExitHook = ExitHook::new(leave_ring);

thread_local! {
    static WRITER: Cell<Option<Writer>> = const { Cell::new(None) };
    static UNTIL_RETRY: Cell<u32> = const { Cell::new(0) };
}

#[derive(Clone, Copy)]
struct Writer {
    ring: &'static Ring,
    thread: ThreadId,
    generation: u32,
}

impl Writer {
    #[inline]
    fn current() -> Option<Self> {
        (WRITER.get()).filter(|writer| writer.generation == fork::generation())
    }

    fn push_name(self) {
        (self.ring).push(Entry::Name(ThreadName::current()), self.thread);
    }
}

#[inline]
pub(super) fn record(event: Event) {
    if let Some(writer) = Writer::current().or_else(take_ring) {
        writer.ring.push(Entry::Event(event), writer.thread);
    }
}

#[cold]
fn take_ring() -> Option<Writer> {
    let rings = Rings::of_this_process();
    let is_due = UNTIL_RETRY.get() == 0;
    let found = is_due.then(|| rings.reuse(RESTING_RINGS).or_else(|| rings.add()));
    let Some(ring) = found.and_then(|ring| ring.or_else(|| rings.reuse(1))) else {
        UNTIL_RETRY.set(UNTIL_RETRY.get().checked_sub(1).unwrap_or(RETRY_AFTER));
        rings.unrecorded.fetch_add(1, Relaxed);
        return None;
    };
    let writer = Writer {
        ring,
        thread: affinity::current_thread(),
        generation: fork::generation(),
    };
    writer.push_name();
    WRITER.set(Some(writer));
    LEAVE_RING.arm();
    Some(writer)
}

fn leave_ring() {
    if let Some(writer) = Writer::current() {
        WRITER.set(None);
        // As the thread's newest entry, this lasts as long as any of its events.
        writer.push_name();
        let order = Rings::of_this_process().departures.fetch_add(1, Relaxed);
        writer.ring.left_at.store(order + 1, Release);
    }
}

pub(super) struct Rings {
    all: [OnceRef<'static, Ring>; MAX_RINGS],
    count: AtomicUsize,
    departures: AtomicU64,
    /// The events of threads that had no ring.
    unrecorded: AtomicU64,
}

impl Rings {
    pub(super) fn of_this_process() -> &'static Self {
        RINGS.get_or_init(|| Self {
            all: [const { OnceRef::new() }; _],
            count: AtomicUsize::new(0),
            departures: AtomicU64::new(0),
            unrecorded: AtomicU64::new(0),
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'static Ring> {
        let made = self.all.iter().take(self.count.load(Relaxed));
        made.filter_map(OnceRef::get)
    }

    pub(super) fn unrecorded(&self) -> u64 {
        self.unrecorded.load(Relaxed)
    }

    pub(super) fn have_events(&self) -> bool {
        self.iter().next().is_some() || self.unrecorded() != 0
    }

    fn add(&self) -> Option<&'static Ring> {
        let ring = (self.count.load(Relaxed) < MAX_RINGS).then(Ring::new)??;
        let place = self.all.get(self.count.fetch_add(1, Relaxed))?;
        Some(place.get_or_init(|| ring))
    }

    /// Takes the ring that was left the longest ago, if there are `at_least` to choose from.
    fn reuse(&self, at_least: usize) -> Option<&'static Ring> {
        let left = || {
            let all = self.iter().map(|ring| (ring.left_at.load(Relaxed), ring));
            all.filter(|&(order, _)| order != 0)
        };
        while left().count() >= at_least {
            let (order, ring) = left().min_by_key(|&(order, _)| order)?;
            if (ring.left_at.compare_exchange(order, 0, Acquire, Relaxed)).is_ok() {
                return Some(ring);
            }
        }
        None
    }
}
