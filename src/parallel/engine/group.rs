//! A task group as its jobs and its waiter see it. It belongs to the scheduler and is reused, so the
//! thread that ends its last job may still touch it after the wait has returned.

use std::any::Any;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use crossbeam_utils::CachePadded;

use super::scope::Scope;
use super::sync::{
    Acquire, AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Mutex, Relaxed, Release, fence_after_rmw,
    lock,
};
use crate::sys::cache::{prefetch_for_read, prefetch_for_write};

/// Which jobs a free thread takes first. Launches and single jobs count as normal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// After all other work.
    Low,
    /// In turn with launches and single jobs.
    #[default]
    Normal,
    /// Before all other work.
    High,
}

impl Priority {
    pub(super) const MOST_URGENT_FIRST: [Self; 3] = [Self::High, Self::Normal, Self::Low];
}

/// Why a group has stopped.
pub(crate) enum Stop {
    Cancelled,
    Failed(Box<dyn Any + Send>),
}

/// Each unfinished job has a weight of at least 1, and the low bits of the count are their sum. A job
/// gives half of its weight to one that it pushes, so most pushes leave the shared count alone.
const FULL_WEIGHT: u64 = 1 << 8;

/// Nobody will wait for the group. Below this bit is room for more jobs than memory can hold.
const ORPHANED: u64 = 1 << 43;

/// The rest of the count rises with each addition, so that an observer can tell a group that has
/// stayed idle.
const ADDITION: u64 = ORPHANED << 1;

/// Memory for whoever has opened the group, who then need not allocate any.
struct HandleRoom(UnsafeCell<MaybeUninit<[usize; 15]>>);

// SAFETY: the engine never touches it.
unsafe impl Sync for HandleRoom {}

impl Default for HandleRoom {
    fn default() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Group {
    // What every job reads comes first, and shares its cache line with nothing that jobs write.
    priority: AtomicU32,
    /// It is odd while `stop` holds anything, and rises only under that lock.
    stops: AtomicU32,
    handle: HandleRoom,
    pub(super) scope: CachePadded<Scope>,
    count: CachePadded<AtomicU64>,
    /// The number of the thread that made it.
    pub(super) owner: usize,
    /// The next of that thread's free groups.
    next_free: AtomicPtr<Group>,
    stop: Mutex<Option<Stop>>,
    has_waiter: AtomicBool,
    /// What to do once an orphaned group is idle.
    last_will: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Group {
    pub(super) fn new(owner: usize) -> Self {
        Self {
            owner,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn priority(&self) -> Priority {
        match self.priority.load(Relaxed) {
            0 => Priority::Low,
            1 => Priority::Normal,
            _ => Priority::High,
        }
    }

    /// For a thread that has taken a job, and has other things to do before it runs it.
    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch_for_read(&self.stops);
    }

    /// Room for a `T` that lasts until the group is closed.
    #[inline]
    pub(crate) fn handle_room<T>(&self) -> NonNull<T> {
        const {
            assert!(
                size_of::<T>() <= size_of::<HandleRoom>()
                    && align_of::<T>() <= align_of::<HandleRoom>()
            )
        };
        NonNull::from(&self.handle.0).cast()
    }

    /// For the thread that opens the group.
    #[inline]
    pub(super) fn open(&self, priority: Priority) {
        // Whoever ended its last job has this line, and the first push needs it.
        prefetch_for_write(&*self.count);
        self.priority.store(priority as u32, Relaxed);
    }

    /// Drops the jobs that have not started. The first failure outranks all else.
    #[cold]
    pub(crate) fn stop(&self, why: Stop) {
        let mut kept = lock(&self.stop);
        let displaced = match *kept {
            Some(Stop::Failed(_)) => Some(why),
            _ => kept.replace(why),
        };
        self.stops.fetch_or(1, Release);
        // A failure's destructor is the user's code.
        drop(kept);
        drop(displaced);
    }

    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        self.stops() % 2 == 1
    }

    #[inline]
    pub(super) fn stops(&self) -> u32 {
        self.stops.load(Acquire)
    }

    /// Readies the group for more jobs.
    #[inline]
    pub(crate) fn take_stop(&self) -> Option<Stop> {
        self.is_stopped().then(|| self.restart())?
    }

    /// [`take_stop`](Self::take_stop) for a wait that began at `stops`. If another waiter has taken
    /// a failure meanwhile, this one must still hear that jobs were dropped.
    #[inline]
    pub(super) fn take_stop_since(&self, stops: u32) -> Option<Stop> {
        (self.take_stop()).or_else(|| (self.stops() / 2 != stops / 2).then_some(Stop::Cancelled))
    }

    #[cold]
    fn restart(&self) -> Option<Stop> {
        let mut kept = lock(&self.stop);
        kept.take()
            .inspect(|_| _ = self.stops.fetch_add(1, Relaxed))
    }

    /// The first waiter has the scope's links and news.
    #[inline]
    pub(super) fn become_first_waiter(&self) -> bool {
        (self
            .has_waiter
            .compare_exchange(false, true, Acquire, Relaxed))
        .is_ok()
    }

    #[inline]
    pub(super) fn end_first_wait(&self) {
        self.has_waiter.store(false, Release);
    }

    /// Has the thread that ends the last job call `last_will`, which must not unwind.
    #[cold]
    pub(super) fn orphan(&self, last_will: Box<dyn FnOnce() + Send>) {
        *lock(&self.last_will) = Some(last_will);
        self.count.fetch_add(ADDITION + ORPHANED + 1, Relaxed);
        self.count_out(1);
    }

    /// Returns the weight for a new job.
    #[inline]
    pub(super) fn count_in(&self) -> u64 {
        self.count.fetch_add(ADDITION + FULL_WEIGHT, Relaxed);
        FULL_WEIGHT
    }

    #[inline]
    pub(super) fn count_out(&self, weight: u64) {
        let count = self.count.fetch_sub(weight, Release);
        if count % ORPHANED == weight {
            fence_after_rmw();
            self.scope.signal.notify_after_fence();
            if count & ORPHANED != 0 {
                self.carry_out_last_will();
            }
        }
    }

    #[cold]
    fn carry_out_last_will(&self) {
        self.count.fetch_and(!ORPHANED, Acquire);
        let last_will = lock(&self.last_will).take();
        last_will.expect("an orphan has one")();
    }

    /// Whether it has unfinished jobs beside those whose weight the calling thread holds.
    #[inline]
    pub(super) fn has_more_than(&self, weight: u64) -> bool {
        self.count.load(Relaxed) % ORPHANED > weight
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.count.load(Acquire).is_multiple_of(ORPHANED)
    }

    /// Waits without helping. The result stays the same for as long as the group stays idle.
    pub(crate) fn sleep_until_idle(&self) -> u64 {
        let mut count = 0;
        self.scope.signal.sleep_until(|| {
            count = self.count.load(Acquire);
            count.is_multiple_of(ORPHANED)
        });
        count
    }
}

/// The closed groups that one thread made. It reuses those, so that a recursion which opens a group
/// in every call touches nothing that other threads write.
#[derive(Default)]
pub(super) struct FreeGroups {
    /// A stack that no other thread touches.
    own: AtomicPtr<Group>,
    /// A stack of those that other threads have closed. The owner takes all of it at once.
    returned: AtomicPtr<Group>,
}

impl FreeGroups {
    /// For the owner.
    #[inline]
    pub(super) fn pop(&self) -> Option<&Group> {
        let mut top = self.own.load(Relaxed);
        if top.is_null() {
            top = self.returned.swap(ptr::null_mut(), Acquire);
        }
        // SAFETY: groups live as long as their scheduler, and so as long as `self`.
        let group = unsafe { top.as_ref() }?;
        self.own.store(group.next_free.load(Relaxed), Relaxed);
        Some(group)
    }

    /// For a group of the same scheduler.
    #[inline]
    pub(super) fn push(&self, group: &Group, is_owner: bool) {
        let link = |top| {
            group.next_free.store(top, Relaxed);
            ptr::from_ref(group).cast_mut()
        };
        if is_owner {
            self.own.store(link(self.own.load(Relaxed)), Relaxed);
        } else {
            let _ = (self.returned).fetch_update(Release, Relaxed, |top| Some(link(top)));
        }
    }
}
