//! Where a launch lives. A descriptor belongs to the scheduler and is reused, so any thread may look
//! at it at any time; only one that has claimed a part of the launch may read what the launch is.

use crossbeam_utils::CachePadded;

use super::barrier::{Barrier, Counter};
use super::failure::Failures;
use super::lane::{Lane, Ticket};
use super::scope::Scope;
use super::sync::{
    Acquire, AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Relaxed, Release, UnsafeCell,
};
use super::task::{Body, Context, Setting};
use crate::sys::memory::try_collect;

/// The value of [`Join::awaited`] for the drafted threads, since lane 0 is the caller's own.
pub(super) const DRAFTED: usize = 0;

#[derive(Default)]
pub(super) struct Descriptor {
    header: CachePadded<Header>,
    /// Written only when it differs from the last launch's, so that it stays in the workers' caches.
    setting: CachePadded<UnsafeCell<Setting>>,
    pub(super) join: CachePadded<Join>,
    /// How many workers watch this descriptor, or are running one of its tasks.
    pub(super) followers: CachePadded<AtomicUsize>,
    hints: CachePadded<Hints>,
    barrier: CachePadded<Counter>,
    pub(super) failures: Failures,
    pub(super) lanes: Box<[Lane]>,
    /// Its place in the scheduler's table.
    pub(super) index: u32,
    /// Its launches run on a crew, so it is never listed, and no worker follows it.
    pub(super) is_for_crews: bool,
    pub(super) free_list: CachePadded<FreeListEntry>,
}

#[derive(Default)]
struct Header {
    ticket: AtomicU64,
    /// Where the caller was, as a hint.
    cpu: AtomicU32,
    work: UnsafeCell<Option<(Body, usize)>>,
}

/// What the caller waits with.
#[derive(Default)]
pub(super) struct Join {
    pub(super) scope: Scope,
    /// The lane that it last slept for. The threads of other lanes leave without waking it.
    pub(super) awaited: AtomicUsize,
    /// How many threads the barrier has drafted that have not left yet.
    drafted: AtomicU32,
}

/// What one thread has found out by a search, to spare the others.
#[derive(Default)]
struct Hints {
    /// A ticket that has no open lane.
    drained: AtomicU64,
    /// No lane's share has a task left.
    shares_are_spent: AtomicBool,
}

/// For the table alone.
#[derive(Default)]
pub(super) struct FreeListEntry {
    pub(super) state: AtomicU32,
    pub(super) next: AtomicU32,
}

// SAFETY: the cells are written by the descriptor's owner before it publishes a ticket, and read
// only by threads that the owner then waits for. What they point to is `Sync` and outlives the launch.
unsafe impl Sync for Descriptor {}
// SAFETY: as above; a descriptor at rest owns nothing that they point to.
unsafe impl Send for Descriptor {}

impl Descriptor {
    /// `None` if there is no memory for it.
    pub(super) fn new(lanes: usize) -> Option<Self> {
        Some(Self {
            lanes: try_collect(lanes, Lane::default)?,
            ..Self::default()
        })
    }

    /// Opens a launch.
    ///
    /// # Safety
    /// The calling thread owns the descriptor, and has joined its previous launch.
    #[inline]
    pub(super) unsafe fn publish(
        &self,
        body: Body,
        tasks: usize,
        lanes: usize,
        context: Context,
        cpu: Option<u32>,
    ) -> Ticket {
        let setting = Setting::new(self, tasks, context);
        if tasks > lanes {
            self.deal_shares(tasks, lanes);
        }
        let ticket = self.ticket().next(lanes);
        // SAFETY: no other thread reads the cells between launches.
        unsafe {
            self.setting.with_mut(|old| {
                if *old != setting {
                    *old = setting;
                }
            });
            (self.header.work).with_mut(|work| *work = Some((body, tasks)));
        }
        self.header.cpu.store(cpu.unwrap_or(u32::MAX), Relaxed);
        self.header.ticket.store(ticket.0, Release);
        ticket
    }

    #[inline]
    pub(super) fn ticket(&self) -> Ticket {
        Ticket(self.header.ticket.load(Acquire))
    }

    /// The CPU on which the latest launch was published.
    #[inline]
    pub(super) fn callers_cpu(&self) -> u32 {
        self.header.cpu.load(Relaxed)
    }

    /// The launch's body, task count and setting.
    ///
    /// # Safety
    /// The launch cannot end while the result is in use.
    #[inline]
    pub(super) unsafe fn work(&self) -> (Body, usize, &Setting) {
        // SAFETY: the ticket was published after the cells were filled, and nobody writes them now.
        unsafe {
            let (body, tasks) = self.header.work.with(|work| (*work).unwrap_unchecked());
            (body, tasks, self.setting.with(|setting| &*setting))
        }
    }

    #[inline]
    pub(super) fn barrier(&self, ticket: Ticket, tasks: usize) -> Barrier<'_> {
        Barrier {
            counter: &self.barrier,
            lanes: &self.lanes,
            ticket,
            tasks,
        }
    }

    /// An open lane, looking from `start` round to the lane before it, so that thieves spread out.
    pub(super) fn find_open_lane(&self, ticket: Ticket, start: usize) -> Option<usize> {
        let is_drained = || self.hints.drained.load(Relaxed) == ticket.0;
        let start = start.clamp(1, ticket.lanes().max(1));
        let found = ((start..ticket.lanes()).chain(1..start))
            .take_while(|_| !is_drained())
            .find(|&lane| self.lanes[lane].is_open(ticket));
        if found.is_none() && !is_drained() {
            self.hints.drained.store(ticket.0, Relaxed);
        }
        found
    }

    pub(super) fn has_open_lane(&self) -> bool {
        self.find_open_lane(self.ticket(), 1).is_some()
    }

    /// Ends the stay of a thread that has entered `lane`.
    #[inline]
    pub(super) fn leave(&self, ticket: Ticket, lane: usize) {
        self.lanes[lane].leave(ticket);
        self.wake_caller_if_awaiting(lane);
    }

    /// Makes the launch wait for one more call of [`release_drafted`](Self::release_drafted).
    pub(super) fn hold_for_drafted(&self) {
        self.join.drafted.fetch_add(1, Relaxed);
    }

    pub(super) fn release_drafted(&self) {
        if self.join.drafted.fetch_sub(1, Release) == 1 {
            self.wake_caller_if_awaiting(DRAFTED);
        }
    }

    #[inline]
    pub(super) fn has_drafted(&self) -> bool {
        self.join.drafted.load(Acquire) != 0
    }

    /// The next task from the share of `lane`, which it refills from the others' as it runs out.
    /// `victim` remembers where the search has got to.
    #[inline]
    pub(super) fn next_task(&self, lanes: usize, lane: usize, victim: &mut usize) -> Option<usize> {
        let own = &self.lanes[lane].notes.share;
        loop {
            if let Some(task) = own.take_front(|_| 1) {
                return Some(task.start as usize);
            }
            let stolen = ((*victim..lanes).chain(0..*victim))
                .take_while(|_| !self.hints.shares_are_spent.load(Relaxed))
                .find_map(|other| Some((other, self.lanes[other].notes.share.steal_half(1)?)));
            let Some((other, tasks)) = stolen else {
                self.hints.shares_are_spent.store(true, Relaxed);
                return None;
            };
            *victim = other;
            own.fill(tasks);
        }
    }

    /// Gives each lane an equal run of the tasks that have no lane of their own.
    fn deal_shares(&self, tasks: usize, lanes: usize) {
        let edge = |lane: usize| (lanes + (tasks - lanes) * lane / lanes) as u32;
        for (number, lane) in self.lanes[..lanes].iter().enumerate() {
            lane.notes.share.fill(edge(number)..edge(number + 1));
        }
        self.hints.shares_are_spent.store(false, Relaxed);
    }

    #[inline]
    fn wake_caller_if_awaiting(&self, lane: usize) {
        let Join { scope, awaited, .. } = &*self.join;
        scope.signal.notify_if(|| awaited.load(Relaxed) == lane);
    }
}
