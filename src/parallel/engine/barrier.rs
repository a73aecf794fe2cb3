//! The barrier. A round costs each task one atomic add; all else happens only if it has to wait.

use super::lane::{Lane, Ticket};
use super::signal::Signal;
use super::sync::{AcqRel, Acquire, AtomicU64, Relaxed, SeqCst, fence};
use crate::error::{Error, error};
use crate::topology::MAX_THREADS;

/// A waiter has taken on the job of finding threads for the other tasks.
const STAFFING: u64 = 1;
/// No further round can complete.
const CLOSED: u64 = 1 << 1;
/// An odd number of rounds had completed when it closed.
const CLOSED_ODD: u64 = 1 << 2;
/// It closed for want of threads, not because a task ended.
const SHORT_OF_THREADS: u64 = 1 << 3;
/// Some task has been refused. Every launch closes its barrier as it ends; few break it.
const BROKEN: u64 = 1 << 4;
/// A waiter may be asleep. The flag is here so that the add that completes a round reads it: a
/// second look at the cache line would have to take it back from the tasks that are polling.
const SLEEPER: u64 = 1 << 5;
/// The rest of the word counts arrivals over all rounds.
const ARRIVAL: u64 = 1 << 6;

/// Above this many tasks, they arrive in groups of this size, and each group's last goes on.
const GROUP: usize = if cfg!(keel_loom) { 2 } else { 16 };

/// The part of a barrier that its descriptor keeps.
#[derive(Default)]
pub(super) struct Counter {
    /// Zero until a task arrives.
    word: AtomicU64,
    changed: Signal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Breakage {
    TaskEnded,
    ShortOfThreads,
}

impl Breakage {
    fn of(word: u64) -> Self {
        if word & SHORT_OF_THREADS != 0 {
            Self::ShortOfThreads
        } else {
            Self::TaskEnded
        }
    }

    pub(crate) fn error(self, tasks: usize) -> Error {
        match self {
            Self::TaskEnded => error!(
                Barrier,
                "the barrier broke: a task ended without arriving; each must call it equally often"
            ),
            Self::ShortOfThreads => error!(
                Barrier,
                "the barrier broke: its {tasks} tasks need a thread each, and either the system \
                 refused one or the pool is at its limit of {MAX_THREADS}"
            ),
        }
    }
}

/// The barrier of one launch.
#[derive(Clone, Copy)]
pub(super) struct Barrier<'a> {
    pub(super) counter: &'a Counter,
    pub(super) lanes: &'a [Lane],
    pub(super) ticket: Ticket,
    pub(super) tasks: usize,
}

/// One task's stay at the barrier.
pub(super) struct Arrival<'a> {
    counter: &'a Counter,
    round: u64,
    /// The count of arrivals that completes the round.
    target: u64,
    /// The latest value of the counter's word that the task has seen.
    word: u64,
}

impl Arrival<'_> {
    /// Whether the round is known to be complete, or never to complete.
    #[inline]
    pub(super) fn is_decided(&self) -> bool {
        self.word & CLOSED != 0 || self.word / ARRIVAL >= self.target
    }

    #[inline]
    pub(super) fn poll(&mut self) -> bool {
        self.word = self.counter.word.load(Acquire);
        self.is_decided()
    }

    /// Returns whether it slept at all.
    pub(super) fn sleep_until_decided(&mut self) -> bool {
        let (counter, mut has_slept) = (self.counter, false);
        while !self.poll() {
            let announce = || {
                self.word = counter.word.fetch_or(SLEEPER, Acquire);
                self.is_decided()
            };
            has_slept |= counter.changed.sleep_unless(announce, None);
        }
        has_slept
    }

    /// How the round was decided.
    #[inline]
    pub(super) fn outcome(self) -> Result<(), Breakage> {
        // Arrivals after the close still count up, so only the recorded parity tells whether this
        // round was complete by then.
        if self.word & CLOSED != 0 && (self.word & CLOSED_ODD != 0) == (self.round % 2 == 1) {
            return Err(Breakage::of(self.counter.word.fetch_or(BROKEN, Relaxed)));
        }
        Ok(())
    }
}

impl<'a> Barrier<'a> {
    /// Counts task `id` in for `round`, which is counted from 0.
    #[inline]
    pub(super) fn arrive(self, id: usize, round: u64) -> Arrival<'a> {
        let arrival = Arrival {
            counter: self.counter,
            round,
            target: (round + 1) * self.parties(),
            word: self.count_in(id, round),
        };
        if arrival.word & SLEEPER != 0 && arrival.is_decided() {
            // Before the notice, which then wakes whoever has set it again for the next round.
            self.counter.word.fetch_and(!SLEEPER, Relaxed);
            self.counter.changed.notify();
        }
        arrival
    }

    /// Makes the calling task the one that finds threads for the rest, unless there is one already
    /// or a task has ended.
    pub(super) fn begin_staffing(self) -> bool {
        if self.counter.word.fetch_or(STAFFING, Relaxed) & STAFFING != 0 {
            return false;
        }
        // Pairs with the fence in `note_task_ended`.
        fence(SeqCst);
        let has_ended = |lane: &Lane| lane.notes.ended.load(Relaxed) == self.ticket.0;
        let is_doomed = self.lanes[..self.ticket.lanes()].iter().any(has_ended);
        if is_doomed {
            self.close(Breakage::TaskEnded);
        }
        !is_doomed
    }

    /// Closes the barrier if it is in use, and otherwise leaves word for `begin_staffing`. Once for
    /// each thread is enough: one ended task stops every later round.
    #[inline]
    pub(super) fn note_task_ended(self, lane: usize) {
        self.lanes[lane].notes.ended.store(self.ticket.0, Relaxed);
        // Pairs with the fence in `begin_staffing`.
        fence(SeqCst);
        if self.is_in_use() {
            self.close(Breakage::TaskEnded);
        }
    }

    /// Readies the barrier for the next launch. For the launch's caller, after the join.
    #[inline]
    pub(super) fn reset(self) -> Option<Breakage> {
        if !self.is_in_use() {
            return None;
        }
        let breakage = self.breakage();
        self.counter.word.store(0, Relaxed);
        if self.is_grouped() {
            for lane in &self.lanes[..self.parties() as usize] {
                lane.notes.arrivals.store(0, Relaxed);
            }
        }
        breakage
    }

    #[inline]
    pub(super) fn is_in_use(self) -> bool {
        self.counter.word.load(Relaxed) != 0
    }

    /// Why a task was refused, if one was.
    pub(super) fn breakage(self) -> Option<Breakage> {
        let word = self.counter.word.load(Relaxed);
        (word & BROKEN != 0).then_some(Breakage::of(word))
    }

    /// Whether the first round still waits for somebody.
    pub(super) fn is_gathering(self) -> bool {
        let word = self.counter.word.load(Relaxed);
        word & CLOSED == 0 && word / ARRIVAL < self.parties()
    }

    pub(super) fn close(self, cause: Breakage) {
        let closed = self.counter.word.fetch_update(Relaxed, Relaxed, |word| {
            let rounds = word / ARRIVAL / self.parties();
            let parity = if rounds % 2 == 1 { CLOSED_ODD } else { 0 };
            match cause {
                _ if word & CLOSED != 0 => None,
                Breakage::TaskEnded => Some(word | CLOSED | parity),
                // Workers that came free may have filled the round in the meantime.
                Breakage::ShortOfThreads => {
                    (rounds == 0).then_some(word | CLOSED | SHORT_OF_THREADS)
                }
            }
        });
        if closed.is_ok() {
            self.counter.changed.notify();
        }
    }

    /// Returns the counter's word, or 0 if this task left the rest to another of its group.
    #[inline]
    fn count_in(self, id: usize, round: u64) -> u64 {
        if self.is_grouped() {
            let group = id / GROUP;
            let size = GROUP.min(self.tasks - group * GROUP) as u64;
            if self.lanes[group].notes.arrivals.fetch_add(1, AcqRel) + 1 != (round + 1) * size {
                return 0;
            }
        }
        self.counter.word.fetch_add(ARRIVAL, AcqRel) + ARRIVAL
    }

    /// Groups count in the lanes, so a launch with fewer lanes than tasks has none. It also has
    /// more threads than the pool meant to run, and waits on the kernel, not on the counter.
    #[inline]
    fn is_grouped(self) -> bool {
        self.tasks > GROUP && self.tasks == self.ticket.lanes()
    }

    /// How many arrivals at the counter complete a round.
    #[inline]
    fn parties(self) -> u64 {
        (if self.is_grouped() {
            self.tasks.div_ceil(GROUP)
        } else {
            self.tasks
        }) as u64
    }
}
