//! A region's team, and one thread's view of it.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;

use super::icvs::Icvs;
use super::places::Seat;
use super::runtime::{MAX_COPIES, Runtime};
use super::schedule::Loop;
use super::task::{Block, Group, Queue, Task};
use super::workshare::{Workshare, Workshares};
use crate::parallel::Region;

thread_local! {
    /// For each copy of libgomp: the thread's place in its innermost region, if that runs on Keel.
    /// One copy knows nothing of another's regions, with Keel or without.
    static CURRENT: [Cell<*const Member<'static>>; MAX_COPIES] =
        const { [const { Cell::new(ptr::null()) }; MAX_COPIES] };
}

/// Members change only its atomics and its queue.
pub(super) struct Team<'a> {
    pub(super) block: Block,
    pub(super) data: *mut c_void,
    pub(super) region: Region,
    pub(super) runtime: &'a Runtime,
    /// What each member begins with.
    pub(super) icvs: Icvs,
    /// How many regions it is inside, itself included, and how many of them have several members.
    pub(super) level: c_int,
    pub(super) active_level: c_int,
    /// The team of the thread that started it, and that thread's number there.
    pub(super) outer: Option<(&'a Team<'a>, usize)>,
    /// The binding policy, and that thread's seat.
    pub(super) placing: Option<(u32, Seat)>,
    /// For a region that is one loop.
    pub(super) first_loop: Option<Loop>,
    pub(super) ends_with_barrier: bool,
    /// In an outermost team: how many threads it and the teams inside it have, under a limit.
    pub(super) threads_in_use: AtomicUsize,
    pub(super) progress: CachePadded<Progress>,
    pub(super) queue: CachePadded<Queue>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Arrivals at all barriers so far.
    pub(super) arrivals: AtomicU64,
    /// How many `single` constructs have found their member.
    pub(super) singles: AtomicU64,
    /// What the latest one hands to the other members.
    pub(super) copied: AtomicPtr<c_void>,
    pub(super) workshares: Workshares,
}

impl<'a> Team<'a> {
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.region.members()
    }

    pub(super) fn outermost(&self) -> &Team<'a> {
        self.outer.map_or(self, |(outer, _)| outer.outermost())
    }
}

pub(super) struct Member<'a> {
    pub(super) team: &'a Team<'a>,
    pub(super) number: usize,
    pub(super) seat: Option<Seat>,
    /// How many of each construct it has met.
    pub(super) barriers: Cell<u64>,
    pub(super) singles: Cell<u64>,
    pub(super) position: Position,
    /// How many gates of `critical` constructs it is inside.
    pub(super) gates: Cell<usize>,
    /// Null while it runs its implicit task.
    pub(super) explicit_task: Cell<*const Task>,
    pub(super) implicit_task: Task,
    /// The tasks that descend from the implicit one, other than those of a `taskgroup`.
    pub(super) descendants: Group,
}

/// Where a member is in its latest loop.
#[derive(Default)]
pub(super) struct Position {
    pub(super) workshare: Cell<*const Workshare>,
    /// A copy, since the workshare's cache line goes from member to member.
    pub(super) shared_loop: Cell<Loop>,
    pub(super) chunks_taken: Cell<u64>,
    /// The iterations that it is running, if the loop is ordered.
    pub(super) chunk: Cell<Option<(u64, u64)>>,
    /// libgomp has a region open on this thread until the loop ends.
    pub(super) has_stand_in: Cell<bool>,
}

impl<'a> Member<'a> {
    #[inline]
    pub(super) fn new(team: &'a Team<'a>, number: usize) -> Self {
        let seat = |(policy, seat): (_, Seat)| seat.of_member(policy, number, team.size());
        Self {
            team,
            number,
            seat: team.placing.map(seat),
            barriers: Cell::new(0),
            singles: Cell::new(0),
            position: Position::default(),
            gates: Cell::new(0),
            explicit_task: Cell::new(ptr::null()),
            implicit_task: Task::new(team.icvs, false, ptr::null()),
            descendants: Group::default(),
        }
    }

    /// # Safety
    /// The result is not used once the call from OpenMP code that asked for it has returned.
    #[inline]
    pub(super) unsafe fn current(copy: usize) -> Option<&'a Self> {
        // SAFETY: a member is current only while it lives, and the call is inside that time.
        unsafe { CURRENT.with(|all| all[copy].get()).cast::<Self>().as_ref() }
    }

    /// Returns the one that was current.
    ///
    /// # Safety
    /// `member` is null, or stays where it is until it has been replaced.
    #[inline]
    pub(super) unsafe fn make_current(copy: usize, member: *const Self) -> *const Self {
        CURRENT.with(|all| all[copy].replace(member.cast())).cast()
    }

    /// The task that it is running.
    #[inline]
    pub(super) fn task(&self) -> &Task {
        // SAFETY: an explicit task is there only while it runs, and the caller is inside it.
        unsafe { self.explicit_task.get().as_ref() }.unwrap_or(&self.implicit_task)
    }

    #[inline]
    pub(super) fn icvs(&self) -> Icvs {
        self.task().icvs.get()
    }
}
