//! A queued job of a group. A small one lies in its deque, so queuing it allocates nothing.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::group::Group;

pub(crate) trait GroupJob: Send + Sized {
    /// Runs the job if it `runs`, and releases its data either way. It must not unwind.
    fn end(self, group: &Group, runs: bool);
}

impl<J: GroupJob> GroupJob for Box<J> {
    fn end(self, group: &Group, runs: bool) {
        (*self).end(group, runs);
    }
}

/// A group that is known by its address. It stays inside that group's scheduler.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GroupRef(NonNull<Group>);

// SAFETY: it stands for a shared reference to a value that is `Sync`.
unsafe impl Send for GroupRef {}

impl GroupRef {
    #[inline]
    pub(super) fn new(group: &Group) -> Self {
        Self(group.into())
    }

    #[inline]
    pub(super) fn get<'a>(self) -> &'a Group {
        // SAFETY: groups live as long as their scheduler, in whose calls this is used.
        unsafe { self.0.as_ref() }
    }
}

/// Enough for what a job inherits and a closure of a few words.
type Room = MaybeUninit<[*const (); 10]>;

/// A [`GroupJob`] of any type. Dropping it leaks the job.
pub(super) struct QueuedJob {
    pub(super) group: GroupRef,
    /// Its part of the group's count.
    pub(super) weight: u64,
    end: unsafe fn(*const Room, &Group, bool),
    room: Room,
}

// SAFETY: it holds a `GroupJob`.
unsafe impl Send for QueuedJob {}

impl QueuedJob {
    pub(super) const fn fits<J>() -> bool {
        size_of::<J>() <= size_of::<Room>() && align_of::<J>() <= align_of::<Room>()
    }

    /// # Safety
    /// `J` [fits](Self::fits), and what it borrows outlives the call of [`end`](Self::end).
    #[inline(always)]
    pub(super) unsafe fn new<J: GroupJob>(group: &Group, weight: u64, job: J) -> Self {
        unsafe fn end<J: GroupJob>(room: *const Room, group: &Group, runs: bool) {
            // SAFETY: `new` put it there, and this is called once.
            unsafe { room.cast::<J>().read() }.end(group, runs);
        }
        let mut room = Room::uninit();
        // SAFETY: the caller's promise.
        unsafe { room.as_mut_ptr().cast::<J>().write(job) };
        Self {
            group: GroupRef::new(group),
            weight,
            end: end::<J>,
            room,
        }
    }

    /// Ends the job where it lies, and leaves `None`. Moving it would cost more than the call.
    #[inline]
    pub(super) fn end(place: &mut Option<Self>, runs: bool) {
        if let Some(job) = place {
            // SAFETY: the function and the room belong together, and are not used again.
            unsafe { (job.end)(&job.room, job.group.get(), runs) };
        }
        *place = None;
    }
}
