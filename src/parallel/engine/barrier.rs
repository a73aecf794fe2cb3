//! The barrier. A round costs each task one atomic add; all else happens only if it has to wait.

use super::signal::Signal;
use super::slot::Launch;
use super::sync::{AcqRel, Acquire, AtomicU64, Relaxed, SeqCst, fence};
use crate::error::{Error, Result, error};
use crate::topology::MAX_THREADS;

/// A waiter has taken on the job of finding threads for the other tasks.
const STEWARDED: u64 = 1;
/// No further round can complete.
const CLOSED: u64 = 1 << 1;
/// An odd number of rounds had completed when it closed.
const CLOSED_ODD: u64 = 1 << 2;
/// It closed for want of threads, not because a task ended.
const SHORT_OF_THREADS: u64 = 1 << 3;
/// Some task has been refused. Every launch closes its barrier as it ends; few break it.
const BROKEN: u64 = 1 << 4;
/// The rest of the word counts arrivals over all rounds.
const ARRIVAL: u64 = 1 << 5;

/// Above this many tasks, they arrive in groups of this size, and each group's last goes on.
const GROUP: usize = if cfg!(keel_loom) { 2 } else { 16 };

#[derive(Default)]
pub(super) struct Barrier {
    /// Zero until a task arrives.
    word: AtomicU64,
    changed: Signal,
}

impl Barrier {
    #[inline]
    pub(super) fn is_in_use(&self) -> bool {
        self.word.load(Relaxed) != 0
    }

    /// Why a task was refused, if one was.
    pub(super) fn breakage(&self) -> Option<Breakage> {
        let word = self.word.load(Relaxed);
        (word & BROKEN != 0).then_some(Breakage::of(word))
    }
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

impl Launch<'_> {
    /// Arrives for round `round`, counted from 0, and waits for the other tasks.
    #[inline]
    pub(super) fn meet(&self, id: usize, round: u64) -> Result<()> {
        let barrier = &self.slot.barrier;
        let target = (round + 1) * self.parties();
        let is_decided = |word: u64| word & CLOSED != 0 || word / ARRIVAL >= target;
        let mut word = self.arrive(id, round);
        if is_decided(word) {
            barrier.changed.notify();
        } else {
            let mut poll = || {
                word = barrier.word.load(Acquire);
                is_decided(word)
            };
            let waits = &self.crew.waits;
            let is_staffed = round > 0
                || self.tasks == self.ticket.lanes()
                    && waits.before_drafting(self.tasks).until(&mut poll);
            if !is_staffed {
                self.steward();
            }
            barrier.changed.wait_until(waits.at_join(self.tasks), poll);
        }
        // Arrivals after the close still count up, so only the recorded parity tells whether this
        // round was complete by then.
        if word & CLOSED != 0 && (word & CLOSED_ODD != 0) == (round % 2 == 1) {
            return Err(self.refuse());
        }
        Ok(())
    }

    /// Closes the barrier if it is in use, and otherwise leaves word for its steward. Once for each
    /// thread is enough: one ended task stops every later round.
    #[inline]
    pub(super) fn note_task_ended(&self, lane: usize) {
        self.slot.lanes[lane]
            .notes
            .ended
            .store(self.ticket.0, Relaxed);
        // Pairs with the fence in `steward`.
        fence(SeqCst);
        if self.slot.barrier.is_in_use() {
            self.close(Breakage::TaskEnded);
        }
    }

    /// Readies the barrier for the next launch. For the slot's owner, after the join.
    #[inline]
    pub(super) fn reset_barrier(&self) -> Option<Breakage> {
        let barrier = &self.slot.barrier;
        if !barrier.is_in_use() {
            return None;
        }
        let breakage = barrier.breakage();
        barrier.word.store(0, Relaxed);
        if self.is_grouped() {
            for lane in &self.slot.lanes[..self.parties() as usize] {
                lane.notes.arrivals.store(0, Relaxed);
            }
        }
        breakage
    }

    /// Whether the first round still waits for somebody.
    pub(super) fn is_gathering(&self) -> bool {
        let word = self.slot.barrier.word.load(Relaxed);
        word & CLOSED == 0 && word / ARRIVAL < self.parties()
    }

    /// Returns the barrier's word, or 0 if this task left the rest to another of its group.
    #[inline]
    fn arrive(&self, id: usize, round: u64) -> u64 {
        if self.is_grouped() {
            let group = id / GROUP;
            let size = GROUP.min(self.tasks - group * GROUP) as u64;
            if self.slot.lanes[group].notes.arrivals.fetch_add(1, AcqRel) + 1 != (round + 1) * size
            {
                return 0;
            }
        }
        self.slot.barrier.word.fetch_add(ARRIVAL, AcqRel) + ARRIVAL
    }

    /// The first task to tire of waiting for the first round sees to it that the round is decided.
    #[cold]
    fn steward(&self) {
        if self.slot.barrier.word.fetch_or(STEWARDED, Relaxed) & STEWARDED != 0 {
            return;
        }
        // Pairs with the fence in `note_task_ended`.
        fence(SeqCst);
        let lanes = &self.slot.lanes[..self.ticket.lanes()];
        if lanes
            .iter()
            .any(|lane| lane.notes.ended.load(Relaxed) == self.ticket.0)
        {
            self.close(Breakage::TaskEnded);
        } else if !self.draft_threads() {
            self.close(Breakage::ShortOfThreads);
        }
    }

    fn close(&self, cause: Breakage) {
        let barrier = &self.slot.barrier;
        let closed = barrier.word.fetch_update(Relaxed, Relaxed, |word| {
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
            barrier.changed.notify();
        }
    }

    #[cold]
    fn refuse(&self) -> Error {
        Breakage::of(self.slot.barrier.word.fetch_or(BROKEN, Relaxed)).error(self.tasks)
    }

    /// Groups count in the lanes, so a launch with fewer lanes than tasks has none. It also has
    /// more threads than the pool meant to run, and waits on the scheduler, not on the counter.
    #[inline]
    fn is_grouped(&self) -> bool {
        self.tasks > GROUP && self.tasks == self.ticket.lanes()
    }

    /// How many arrivals at the barrier's own word complete a round.
    #[inline]
    fn parties(&self) -> u64 {
        (if self.is_grouped() {
            self.tasks.div_ceil(GROUP)
        } else {
            self.tasks
        }) as u64
    }
}
