//! A crew: the threads that run one caller's regions.
//!
//! A region's members must all be live at once, and each must have the same thread, with the same
//! thread-locals, as in its caller's last region. A worker can promise neither, since it may be in
//! a job that waits for that very region. So a crew's threads work for their owner alone. They run
//! its launches too, for as long as those alternate with regions.

use std::sync::atomic;

use crossbeam_utils::CachePadded;

use super::descriptor::Descriptor;
use super::lane::Ticket;
use super::pages::Pages;
use super::signal::Signal;
use super::sync::{
    AcqRel, Acquire, AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Relaxed, Release, SeqCst,
    UnsafeCell, fence,
};
use crate::parallel::policy::{FAN_OUT, LAUNCHES_AFTER_A_REGION, Rules};

/// What each member of a region runs, given its number. It must not unwind.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) call: unsafe fn(*const (), usize),
    pub(crate) data: *const (),
}

/// How a member waits inside a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiter {
    /// For something that only it may be waiting for.
    Particular,
    /// It would take any of the region's work meanwhile, as other idle members would.
    Idle,
}

pub(crate) struct Crew {
    call: CachePadded<Call>,
    /// How many of the region's members have not ended, other than the owner.
    running: CachePadded<AtomicUsize>,
    /// For each way to wait inside a region.
    events: CachePadded<[Signal; 2]>,
    /// Where each thread sleeps between regions, by its number. The owner has number 0.
    pub(super) beds: Pages<Signal>,
    /// For the owner's launches. It lives as long as the scheduler, which each thread keeps alive.
    descriptor: *const Descriptor,
    is_dismissed: AtomicBool,
    pub(super) scheduler_id: u64,
    pub(super) rules: Rules,
    pub(crate) stack_size: usize,
    pub(super) ledger: CachePadded<Ledger>,
}

#[derive(Default)]
struct Call {
    /// Its lanes are the latest region's members.
    ticket: AtomicU64,
    /// Where the owner was, as a hint.
    cpu: AtomicU32,
    part: UnsafeCell<Option<Part>>,
}

/// Only the owner touches it, so loom need not.
#[derive(Default)]
pub(super) struct Ledger {
    /// How many threads have been started.
    pub(super) started: atomic::AtomicUsize,
    /// When to ask again for a thread that the system has refused.
    pub(super) retry_at: atomic::AtomicU64,
    /// A region or a launch has the crew.
    pub(super) is_in_use: atomic::AtomicBool,
    /// Its threads have fewer CPUs or less stack than a worker.
    is_kept_from_launches: atomic::AtomicBool,
    launches_left: atomic::AtomicU64,
}

// SAFETY: the part is written before a ticket is published, and is read only by members, which the
// owner waits for before it writes again. The descriptor is `Sync`.
unsafe impl Sync for Crew {}
// SAFETY: as above.
unsafe impl Send for Crew {}

impl Crew {
    /// # Safety
    /// `descriptor` is the crew's own, and outlives every use of the result.
    pub(super) unsafe fn new(
        scheduler_id: u64,
        descriptor: &Descriptor,
        rules: Rules,
        stack_size: usize,
    ) -> Self {
        Self {
            call: CachePadded::default(),
            running: CachePadded::default(),
            events: CachePadded::default(),
            beds: Pages::default(),
            descriptor,
            is_dismissed: AtomicBool::new(false),
            scheduler_id,
            rules,
            stack_size,
            ledger: CachePadded::default(),
        }
    }

    #[inline]
    pub(super) fn descriptor(&self) -> &Descriptor {
        // SAFETY: the promise made to `new`.
        unsafe { &*self.descriptor }
    }

    #[inline]
    pub(crate) fn is_in_use(&self) -> bool {
        self.ledger.is_in_use.load(Relaxed)
    }

    /// How many members a region can have, counting the owner.
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.ledger.started.load(Relaxed) + 1
    }

    /// Opens a region.
    ///
    /// # Safety
    /// For the owner, once the last region has ended. `members` is at most the [size](Self::size).
    #[inline]
    pub(super) unsafe fn publish(&self, part: Part, members: usize, cpu: Option<u32>) {
        self.ledger.is_in_use.store(true, Relaxed);
        self.running.store(members - 1, Relaxed);
        // SAFETY: no other thread reads the cell between regions.
        self.call.part.with_mut(|old| unsafe { *old = Some(part) });
        self.call.cpu.store(cpu.unwrap_or(u32::MAX), Relaxed);
        (self.call.ticket).store(self.ticket().next(members).0, Release);
        self.wake_below(0, members);
    }

    #[inline]
    pub(super) fn ticket(&self) -> Ticket {
        Ticket(self.call.ticket.load(Acquire))
    }

    #[inline]
    pub(super) fn owners_cpu(&self) -> u32 {
        self.call.cpu.load(Relaxed)
    }

    /// Runs member `number`'s part of the region, and counts it out.
    ///
    /// # Safety
    /// For that member's thread, once for each ticket that includes it.
    #[inline]
    pub(super) unsafe fn run_part(&self, number: usize) {
        // SAFETY: the owner filled the cell before the ticket, and waits for this member.
        unsafe {
            let part = self.call.part.with(|part| (*part).unwrap_unchecked());
            (part.call)(part.data, number);
        }
        if self.running.fetch_sub(1, AcqRel) == 1 {
            self.notify(Waiter::Particular);
        }
    }

    #[inline]
    pub(super) fn signal_for(&self, waiter: Waiter) -> &Signal {
        &self.events[waiter as usize]
    }

    /// Wakes the members that wait in that way.
    #[inline]
    pub(crate) fn notify(&self, waiter: Waiter) {
        self.signal_for(waiter).notify();
    }

    /// Wakes those that might take one new piece of work: one idle member, and the particular ones.
    #[inline]
    pub(crate) fn offer_work(&self) {
        self.notify(Waiter::Particular);
        self.signal_for(Waiter::Idle).notify_one_after_fence();
    }

    #[inline]
    pub(super) fn has_region_ended(&self) -> bool {
        self.running.load(Acquire) == 0
    }

    /// For the owner, once the region has ended.
    #[inline]
    pub(super) fn finish_region(&self) {
        let is_kept = self.ledger.is_kept_from_launches.load(Relaxed);
        let launches = if is_kept { 0 } else { LAUNCHES_AFTER_A_REGION };
        self.ledger.launches_left.store(launches, Relaxed);
        self.ledger.is_in_use.store(false, Relaxed);
    }

    /// For the owner.
    #[inline]
    pub(crate) fn keep_from_launches(&self) {
        self.ledger.is_kept_from_launches.store(true, Relaxed);
    }

    /// For the owner: takes the crew for a launch with that many lanes, if it should run there.
    #[inline]
    pub(super) fn lend(&self, lanes: usize) -> bool {
        let left = self.ledger.launches_left.load(Relaxed);
        let is_lent = left > 0
            && lanes <= self.size()
            && !self.is_in_use()
            && !self.descriptor().ticket().is_last();
        if is_lent {
            self.ledger.launches_left.store(left - 1, Relaxed);
            self.ledger.is_in_use.store(true, Relaxed);
        }
        is_lent
    }

    /// For the owner, once the launch that it lent the crew to has ended.
    #[inline]
    pub(super) fn finish_launch(&self) {
        self.ledger.is_in_use.store(false, Relaxed);
    }

    /// Each thread that sees new work passes it on, so the wake-ups form a tree.
    #[inline]
    pub(super) fn wake_below(&self, number: usize, threads: usize) {
        let below = FAN_OUT * number + 1..threads.min(FAN_OUT * (number + 1) + 1);
        if !below.is_empty() {
            // Pairs with the fence on a thread's way to sleep.
            fence(SeqCst);
            (below.filter_map(|each| self.beds.get(each))).for_each(Signal::notify_after_fence);
        }
    }

    /// For the owner, between regions: tells every thread to exit.
    pub(super) fn dismiss(&self) {
        self.is_dismissed.store(true, Release);
        self.beds.iter().for_each(Signal::notify);
    }

    #[inline]
    pub(super) fn is_dismissed(&self) -> bool {
        self.is_dismissed.load(Acquire)
    }
}
