//! The pool's core: hand-off, sleep and barrier. `README.md` beside this file has the protocol.
//!
//! It knows nothing of thread-locals, CPUs or forks, so loom can run it as it is.

mod barrier;
mod chain;
mod draft;
mod failure;
mod jobs;
mod lane;
mod member;
#[cfg(all(test, keel_loom))]
mod models;
mod pace;
mod roster;
mod signal;
mod slot;
mod staffing;
mod sync;
mod task;
mod waits;
mod watch;
mod worker;

use std::cell::Cell;
use std::ptr;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

pub(crate) use self::barrier::Breakage;
use self::chain::Chain;
pub(crate) use self::failure::{Failure, Rank};
use self::jobs::{Job, Jobs};
use self::member::Member;
use self::roster::Roster;
use self::signal::Spin;
use self::slot::Slot;
pub(crate) use self::slot::{Body, Captures};
use self::staffing::Staffing;
pub(crate) use self::staffing::{Role, Spawn};
use self::sync::{Acquire, AtomicBool, Release};
pub use self::task::Task;
pub use self::waits::WaitPolicy;
pub(crate) use self::waits::Waits;
use super::context::Inherited;

/// A pool's threads in one process, and the slots through which launches reach them.
pub(crate) struct Crew {
    id: u64,
    me: Weak<Crew>,
    /// How many threads a launch can use, counting its caller.
    threads: usize,
    waits: Waits,
    slots: Chain<Slot>,
    /// One for each thread. The last stands in for the caller: it only runs jobs, and starts with
    /// the first of them.
    workers: Box<[CachePadded<Member>]>,
    spares: Chain<Member>,
    asleep: Roster,
    napping: Roster,
    jobs: Jobs,
    staffing: Staffing,
    closing: AtomicBool,
}

/// The slot that a thread used last. Going back to it keeps the slot in that thread's cache.
#[derive(Clone, Copy)]
pub(crate) struct SlotHint {
    crew: u64,
    slot: *const Slot,
}

impl SlotHint {
    pub(crate) const NONE: Self = Self {
        crew: 0,
        slot: ptr::null(),
    };
}

/// How a launch ended.
pub(crate) struct Outcome {
    pub(crate) failure: Option<Box<Failure>>,
    pub(crate) breakage: Option<Breakage>,
}

impl Crew {
    /// No thread starts until there is work for it.
    pub(crate) fn new(threads: usize, waits: Waits, spawn: Spawn) -> Arc<Self> {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1);
        Arc::new_cyclic(|me| Self {
            id: NEXT_ID.fetch_add(1, sync::Relaxed),
            me: me.clone(),
            threads,
            waits,
            slots: Chain::new(),
            workers: (0..threads).map(|_| CachePadded::default()).collect(),
            spares: Chain::new(),
            asleep: Roster::new(threads),
            napping: Roster::new(threads),
            jobs: Jobs::default(),
            staffing: Staffing::new(spawn),
            closing: AtomicBool::new(false),
        })
    }

    /// Runs `body` once for each of `tasks` ids, on this thread and up to `threads - 1` workers.
    /// Both counts are at least 1.
    ///
    /// # Safety
    /// `body` can be called from several threads at once until this returns.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        body: Body,
        tasks: usize,
        threads: usize,
        inherited: Inherited,
        hint: &Cell<SlotHint>,
    ) -> Outcome {
        let width = tasks.min(threads);
        // First, or an early worker would reach the barrier and start spares in place of the rest.
        if width > 1 {
            self.start_workers();
        }
        let slot = self.acquire_slot(width, hint);
        // SAFETY: this thread owns the slot.
        let ticket = unsafe { slot.publish(body, tasks, inherited) };
        if ticket.lanes() > 1 {
            self.wake_workers();
        }
        // SAFETY: only this thread can end the launch.
        let launch = unsafe { slot.launch(self, ticket) };
        launch.run_lane(0);
        launch.run_open_lanes();
        let spin = if slot.barrier.is_in_use() {
            self.waits.at_join(tasks)
        } else {
            // Workers that have no CPU of their own seldom take part, and a yield can cost a slice.
            Spin {
                yields: false,
                ..self.waits.at_join(ticket.lanes())
            }
        };
        slot.join(ticket, spin);
        let outcome = Outcome {
            failure: slot.failures.take(),
            breakage: launch.reset_barrier(),
        };
        slot.release(ticket);
        outcome
    }

    /// Queues `job` for a worker. Returns false, and drops it, if no worker can be started.
    pub(crate) fn submit(&self, job: Job) -> bool {
        if !self.start_job_workers() {
            return false;
        }
        self.jobs.push(job);
        self.wake_workers();
        true
    }

    /// Runs `job` on the calling thread, counted among the unfinished jobs. It must not unwind.
    pub(crate) fn run_job_here(&self, job: impl FnOnce()) {
        self.jobs.begin();
        job();
        self.jobs.finish();
    }

    pub(crate) fn downgrade(&self) -> Weak<Self> {
        self.me.clone()
    }

    /// Waits until no job is queued or running.
    pub(crate) fn wait_for_jobs(&self) {
        self.jobs.wait_for_all(self.waits.at_join(usize::MAX));
    }

    /// Tells every thread to exit. No launch is under way, and no job is left to run.
    pub(crate) fn close(&self) {
        self.closing.store(true, Release);
        for member in self
            .workers
            .iter()
            .map(|padded| &**padded)
            .chain(self.spares.iter())
        {
            member.bell.notify();
        }
    }

    #[inline]
    fn is_closing(&self) -> bool {
        self.closing.load(Acquire)
    }

    /// Workers poll only this many slots. With so many launches open every thread has work, so a
    /// further one loses little by running on its caller alone.
    fn watched_slots(&self) -> usize {
        2 * self.threads + 30
    }

    #[inline]
    fn acquire_slot(&self, width: usize, hint: &Cell<SlotHint>) -> &Slot {
        let SlotHint { crew, slot } = hint.get();
        // SAFETY: ids are never reused, so the slot is one of this crew's.
        let hinted = (crew == self.id).then(|| unsafe { &*slot });
        hinted
            .filter(|slot| slot.acquire(width))
            .unwrap_or_else(|| self.find_slot(width, hint))
    }

    #[cold]
    fn find_slot(&self, width: usize, hint: &Cell<SlotHint>) -> &Slot {
        let watched = self.watched_slots();
        let make = |position| Slot::new(if position < watched { self.threads } else { 1 });
        let (position, slot) = (self.slots.iter_growing(make).enumerate())
            .find(|(_, slot)| slot.acquire(width))
            .expect("the chain grows without end");
        if position < watched {
            hint.set(SlotHint {
                crew: self.id,
                slot,
            });
        }
        slot
    }
}
