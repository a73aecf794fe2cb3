//! A worker's view of one slot, and when it should try to join the launch there.
//!
//! Handing a task to another core costs a few cache misses, more than a tiny task does. The caller
//! cannot know which launches are tiny, so it publishes them all and the worker decides: it lets a
//! launch age before it joins, and a tiny one is over by then. A launch that was still open earns
//! the next few a prompt start. It affects speed only.

use super::lane::Ticket;
use crate::sys::clock::Nanos;

/// About what a hand-off costs.
const PATIENCE: Nanos = 500;
/// The most launches that are joined promptly before the next is made to prove itself.
const MOST_CREDIT: u32 = 128;
/// Each look costs the caller a cache miss, so a run of tiny launches is left alone for this long.
const LONGEST_REST: Nanos = 8_000;
/// How long another worker's lane is left for that worker, whose cache has its data.
const STEAL_DELAY: Nanos = 1_000;
/// Workers look for lanes to steal one after another, so that the first can spare the rest a scan.
const STEAL_STAGGER: Nanos = 50;

/// How ready a worker is to join launches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mood {
    /// It is spinning, and can afford to let a launch age.
    Choosy,
    /// It has just been woken or is about to sleep, and takes whatever is open.
    Eager,
    /// It takes only what it also saw before its last nap of this length.
    Napping(Nanos),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Try the lane with the worker's own number.
    Home,
    /// Look for any open lane.
    Steal,
}

#[derive(Clone, Default)]
pub(super) struct Watch {
    ticket: Ticket,
    next: Option<Step>,
    due: Nanos,
    /// The slot is not even read before this time.
    blind_until: Nanos,
    is_on_trial: bool,
    credit: u32,
    last_grant: u32,
    rest: Nanos,
}

impl Watch {
    #[inline]
    pub(super) fn is_blind(&self, now: Nanos, mood: Mood) -> bool {
        mood == Mood::Choosy && now < self.blind_until
    }

    /// The ticket that the worker has finished with, if it would join the next one promptly.
    #[inline]
    pub(super) fn awaited(&self) -> Option<Ticket> {
        (self.credit > 0).then_some(self.ticket)
    }

    /// Whether there is a launch here that the worker has not finished with.
    pub(super) fn is_pending(&self) -> bool {
        self.next.is_some()
    }

    /// Takes note of the slot's ticket, and returns whether it is a new one.
    #[inline]
    pub(super) fn see(&mut self, ticket: Ticket, worker: usize, now: Nanos, mood: Mood) -> bool {
        if ticket == self.ticket {
            return false;
        }
        if mood == Mood::Choosy && self.is_on_trial {
            // The new ticket is left unseen: it could not be given a trial until after the rest.
            self.next = None;
            self.missed(now);
            return true;
        }
        let has_home = worker < ticket.lanes();
        self.ticket = ticket;
        self.next = (ticket.lanes() > 1).then_some(if has_home { Step::Home } else { Step::Steal });
        self.is_on_trial = mood == Mood::Choosy && has_home && self.credit == 0;
        self.due = match mood {
            Mood::Napping(nap) => now + nap / 2,
            _ if !has_home => steal_time(worker, now),
            _ if self.is_on_trial => now + PATIENCE,
            _ => now,
        };
        if self.is_on_trial {
            self.blind_until = self.due;
        }
        true
    }

    /// What to try now, if anything.
    #[inline]
    pub(super) fn step(&self, now: Nanos, mood: Mood) -> Option<Step> {
        self.next.filter(|_| mood == Mood::Eager || now >= self.due)
    }

    /// The worker has tried its home lane, and run it if it `won`.
    #[inline]
    pub(super) fn tried_home(&mut self, won: bool, worker: usize, now: Nanos, mood: Mood) {
        if !won {
            self.missed(now);
        } else if self.is_on_trial {
            self.last_grant = (self.last_grant * 2).clamp(1, MOST_CREDIT);
            (self.credit, self.rest, self.is_on_trial) = (self.last_grant, 0, false);
        } else {
            self.credit = self.credit.saturating_sub(1);
        }
        // A worker that was drafted just then has lost a lane that is still open.
        self.next = (self.ticket.lanes() > 2 || !won).then_some(Step::Steal);
        if mood == Mood::Choosy {
            self.due = steal_time(worker, now);
        }
    }

    /// No lane is open.
    pub(super) fn drained(&mut self) {
        self.next = None;
    }

    fn missed(&mut self, now: Nanos) {
        self.blind_until = now + self.rest;
        self.rest = (self.rest * 2).clamp(PATIENCE, LONGEST_REST);
        (self.credit, self.last_grant, self.is_on_trial) = (0, self.last_grant / 4, false);
    }
}

fn steal_time(worker: usize, now: Nanos) -> Nanos {
    now + STEAL_DELAY + worker as Nanos * STEAL_STAGGER
}
