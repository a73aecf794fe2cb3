//! Where a launch lives. A slot belongs to the crew and is reused, so any thread may look at it at
//! any time; only one that has claimed a part of the launch may read what the launch is.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use crossbeam_utils::CachePadded;

use super::barrier::Barrier;
use super::failure::Failures;
use super::lane::{Lane, Ticket};
use super::signal::{Signal, Spin};
use super::sync::{
    Acquire, AtomicU32, AtomicU64, AtomicUsize, Relaxed, Release, UnsafeCell, current_cpu,
};
use super::{Crew, Task};
use crate::parallel::context::Inherited;

/// What each task runs. It travels in the ticket's cache line, so a worker has it in one miss.
#[derive(Clone, Copy)]
pub(crate) struct Body {
    /// Must not unwind.
    pub(crate) call: unsafe fn(&Captures, &Task<'_>),
    pub(crate) captures: Captures,
}

/// Room for a closure of two words.
pub(crate) type Captures = MaybeUninit<[*const (); 2]>;

/// TVM's `TVMParallelGroupEnv`, which all tasks of a launch share.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Env {
    sync_handle: *mut c_void,
    num_task: i32,
}

#[derive(Default)]
pub(super) struct Slot {
    post: CachePadded<Post>,
    setting: CachePadded<UnsafeCell<Setting>>,
    /// How many threads the launch can use, or 0 while the slot is free.
    width: CachePadded<AtomicUsize>,
    /// The next of the tasks that have no lane.
    next_task: CachePadded<AtomicUsize>,
    /// A ticket that is known to have no open lane.
    drained: CachePadded<AtomicU64>,
    drafted: CachePadded<Drafted>,
    pub(super) barrier: CachePadded<Barrier>,
    pub(super) failures: Failures,
    pub(super) lanes: Box<[Lane]>,
}

#[derive(Default)]
struct Post {
    ticket: AtomicU64,
    /// Where the caller was, as a hint.
    cpu: AtomicU32,
    work: UnsafeCell<Option<(Body, usize)>>,
}

/// Written only when it differs from the last launch's, so that it stays in the workers' caches.
#[derive(Clone, Copy, PartialEq)]
struct Setting {
    env: Env,
    inherited: Inherited,
}

impl Default for Setting {
    fn default() -> Self {
        let env = Env {
            sync_handle: ptr::null_mut(),
            num_task: 0,
        };
        Self {
            env,
            inherited: Inherited::default(),
        }
    }
}

#[derive(Default)]
struct Drafted {
    count: AtomicU32,
    all_left: Signal,
}

// SAFETY: the cells are written by the slot's owner before it publishes a ticket, and read only by
// threads that the owner then waits for. What they point to is `Sync` and outlives the launch.
unsafe impl Sync for Slot {}
// SAFETY: as above; a slot at rest owns nothing that they point to.
unsafe impl Send for Slot {}

impl Slot {
    pub(super) fn new(lanes: usize) -> Self {
        Self {
            lanes: (0..lanes).map(|_| Lane::default()).collect(),
            ..Self::default()
        }
    }

    /// Makes the calling thread the slot's owner, if it has none.
    #[inline]
    pub(super) fn acquire(&self, width: usize) -> bool {
        let width = width.min(self.lanes.len());
        self.width.load(Relaxed) == 0
            && self
                .width
                .compare_exchange(0, width, Acquire, Relaxed)
                .is_ok()
    }

    /// Opens a launch with as many lanes as `acquire` granted.
    ///
    /// # Safety
    /// The calling thread owns the slot, and has joined its previous launch.
    #[inline]
    pub(super) unsafe fn publish(&self, body: Body, tasks: usize, inherited: Inherited) -> Ticket {
        let env = Env {
            sync_handle: ptr::from_ref(self).cast_mut().cast(),
            num_task: tasks as i32,
        };
        let setting = Setting { env, inherited };
        let lanes = self.width.load(Relaxed);
        if tasks > lanes {
            self.next_task.store(lanes, Relaxed);
        }
        let ticket = self.ticket().next(lanes);
        // SAFETY: no other thread reads the cells between launches.
        unsafe {
            self.setting.with_mut(|old| {
                if *old != setting {
                    *old = setting;
                }
            });
            self.post.work.with_mut(|work| *work = Some((body, tasks)));
        }
        self.post
            .cpu
            .store(current_cpu().unwrap_or(u32::MAX), Relaxed);
        self.post.ticket.store(ticket.0, Release);
        ticket
    }

    /// Waits for every thread that has claimed a part of the launch. No lane is open.
    #[inline]
    pub(super) fn join(&self, ticket: Ticket, spin: Spin) {
        for lane in &self.lanes[1..ticket.lanes()] {
            lane.join(ticket, spin);
        }
        // Last, because a thread that is still in a lane can draft more.
        self.drafted
            .all_left
            .wait_until(spin, || self.drafted.count.load(Acquire) == 0);
    }

    #[inline]
    pub(super) fn release(&self, ticket: Ticket) {
        // A slot that has run out of tickets stays owned, and wants no worker.
        self.width.store(usize::from(ticket.is_last()), Release);
    }

    #[inline]
    pub(super) fn ticket(&self) -> Ticket {
        Ticket(self.post.ticket.load(Acquire))
    }

    /// The calling thread's CPU, if the caller of an unfinished launch here was on it too.
    pub(super) fn cpu_shared_with_caller(&self) -> Option<u32> {
        current_cpu().filter(|&cpu| cpu == self.post.cpu.load(Relaxed) && self.demand() > 0)
    }

    /// How many workers the launch can keep busy.
    #[inline]
    pub(super) fn demand(&self) -> usize {
        self.width.load(Relaxed).saturating_sub(1)
    }

    /// Records that a barrier needs a thread for each of `tasks`.
    pub(super) fn widen(&self, tasks: usize) {
        self.width.store(tasks, Relaxed);
    }

    /// An open lane, looking from `start` round to the lane before it, so that thieves spread out.
    pub(super) fn find_open_lane(&self, ticket: Ticket, start: usize) -> Option<usize> {
        if self.drained.load(Relaxed) == ticket.0 {
            return None;
        }
        let start = start.clamp(1, ticket.lanes().max(1));
        let mut lanes = (start..ticket.lanes()).chain(1..start);
        let found = lanes.find(|&lane| self.lanes[lane].is_open(ticket));
        if found.is_none() {
            self.drained.store(ticket.0, Relaxed);
        }
        found
    }

    /// Makes the launch wait for one more call of [`release_drafted`](Self::release_drafted).
    pub(super) fn hold_for_drafted(&self) {
        self.drafted.count.fetch_add(1, Relaxed);
    }

    pub(super) fn release_drafted(&self) {
        if self.drafted.count.fetch_sub(1, Release) == 1 {
            self.drafted.all_left.notify();
        }
    }

    /// # Safety
    /// The launch that `ticket` names cannot end while the result is in use.
    #[inline]
    pub(super) unsafe fn launch<'a>(&'a self, crew: &'a Crew, ticket: Ticket) -> Launch<'a> {
        // SAFETY: the ticket was published after the cell was filled, and nobody writes it now.
        let (body, tasks) = self
            .post
            .work
            .with(|work| unsafe { (*work).unwrap_unchecked() });
        Launch {
            crew,
            slot: self,
            ticket,
            tasks,
            body,
        }
    }
}

/// A launch that is known to be under way.
pub(super) struct Launch<'a> {
    pub(super) crew: &'a Crew,
    pub(super) slot: &'a Slot,
    pub(super) ticket: Ticket,
    pub(super) tasks: usize,
    body: Body,
}

impl Launch<'_> {
    /// Runs the task of a lane that this thread has claimed, then any tasks that have no lane.
    #[inline]
    pub(super) fn run_lane(&self, lane: usize) {
        self.run(lane);
        self.note_task_ended(lane);
        while let Some(id) = self.claim_laneless() {
            self.run(id);
        }
    }

    /// Runs every task that nobody has claimed, from the top lane down: workers go up.
    #[inline]
    pub(super) fn run_open_lanes(&self) {
        for lane in (1..self.ticket.lanes()).rev() {
            if self.slot.lanes[lane].take(self.ticket) {
                self.run(lane);
            }
        }
    }

    /// Runs one unclaimed task for a barrier that waits for it, from lane `home` if that is open.
    /// The caller runs whatever a broken barrier leaves over.
    pub(super) fn run_one(&self, home: Option<usize>) {
        let lanes = 1..self.ticket.lanes();
        let take = |&lane: &usize| self.slot.lanes[lane].take(self.ticket);
        let claimed = (home.filter(|home| lanes.contains(home)).filter(take))
            .or_else(|| self.claim_laneless())
            .or_else(|| lanes.rev().find(take));
        if let Some(id) = claimed {
            self.run(id);
            self.note_task_ended(0);
        }
    }

    #[inline]
    pub(super) fn env(&self) -> *mut Env {
        // SAFETY: it only takes the field's address.
        self.slot
            .setting
            .with(|setting| unsafe { &raw const (*setting).env })
            .cast_mut()
    }

    #[inline]
    pub(super) fn inherited(&self) -> Inherited {
        // SAFETY: nobody writes it while the launch is under way.
        self.slot
            .setting
            .with(|setting| unsafe { (*setting).inherited })
    }

    #[inline]
    fn claim_laneless(&self) -> Option<usize> {
        let id =
            (self.tasks > self.ticket.lanes()).then(|| self.slot.next_task.fetch_add(1, Relaxed));
        id.filter(|&id| id < self.tasks)
    }

    #[inline]
    fn run(&self, id: usize) {
        // SAFETY: the launch's owner vouched for the body, and `id` is claimed once.
        unsafe { (self.body.call)(&self.body.captures, &Task::new(self, id)) };
    }
}
