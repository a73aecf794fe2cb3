//! A group that is a value of its own, and can outlive the call that made it.

use std::convert::Infallible;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::scope::{Extent, GroupOptions, Scope};
use crate::error::Result;
use crate::parallel::context::{ThreadState, with_thread};
use crate::parallel::unwind::contain;
use crate::sys::memory;

/// A [`Scope`] for jobs that borrow nothing. It keeps its pool alive.
///
/// Dropping it waits for its jobs, and forgets their failure. In one of its own jobs, or in work on the
/// same pool that they wait for, the drop returns at once, and the group goes when its last job has
/// ended.
///
/// ```
/// use keel::parallel::{GroupOptions, TaskGroup};
///
/// let group: TaskGroup = TaskGroup::new(GroupOptions::default())?;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// group.spawn(move |group| group.spawn(move |_| sender.send(7).unwrap()));
/// group.wait().unwrap();
/// assert_eq!(receiver.try_recv(), Ok(7));
/// # Ok::<_, keel::Error>(())
/// ```
pub struct TaskGroup<E: Send + 'static = Infallible>(NonNull<Scope<'static, E>>);

// SAFETY: it owns a `Scope`, which is both.
unsafe impl<E: Send> Send for TaskGroup<E> {}
// SAFETY: as above.
unsafe impl<E: Send> Sync for TaskGroup<E> {}

impl<E: Send + 'static> TaskGroup<E> {
    /// It fails only for want of memory.
    #[inline]
    pub fn new(options: GroupOptions<'_>) -> Result<Self> {
        Self::with_nesting(options, false)
    }

    /// If it `is_nested`, it is to be dropped before the calling thread's task or job ends.
    #[inline(always)]
    pub(crate) fn with_nesting(options: GroupOptions<'_>, is_nested: bool) -> Result<Self> {
        memory::check()?;
        let extent = if is_nested {
            Extent::Task
        } else {
            Extent::Unknown
        };
        // SAFETY: it reaches its place before it has a job, and leaves only once it has none.
        let scope = unsafe { Scope::open(options, extent) }.ok_or_else(memory::shortage)?;
        let room = scope.binding.first_group().handle_room();
        // SAFETY: the room is this scope's until the scope is dropped.
        unsafe { room.write(scope) };
        Ok(Self(room))
    }

    /// The handle for C, which is valid until [`from_raw`](Self::from_raw) is dropped and all jobs
    /// have ended.
    #[inline]
    pub(crate) fn into_raw(self) -> NonNull<Scope<'static, E>> {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `raw` came from [`into_raw`](Self::into_raw), and is given here once.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: NonNull<Scope<'static, E>>) -> Self {
        Self(raw)
    }

    /// Drops the group if that waits for nothing and runs none of the user's code.
    #[inline]
    pub(crate) fn drop_if_clear(self) -> Option<Self> {
        let group = ManuallyDrop::new(self);
        // SAFETY: it is then forgotten, and owns nothing else.
        let is_gone = group.keeps.is_none() && unsafe { group.binding.close_if_clear() };
        (!is_gone).then(|| ManuallyDrop::into_inner(group))
    }

    #[cold]
    fn drop_after_last_job(&self) {
        let (group, keeps) = (Self(self.0), self.keeps.clone());
        let place = self.binding.existing_place().expect("it has a job here");
        // As a job, since a failure's destructor must not wait for the pool, which waits for this.
        let drop_in_a_job = move |thread: &ThreadState| {
            thread.note_float_mode();
            thread.run_job(group.pool, ptr::null(), thread.bequest(None), || {
                contain(|| drop(group))
            });
            drop(keeps);
        };
        (place.scheduler()).orphan_group(place.group(), || contain(|| with_thread(drop_in_a_job)));
    }
}

impl<E: Send + 'static> Deref for TaskGroup<E> {
    type Target = Scope<'static, E>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        // SAFETY: only `drop` frees it.
        unsafe { self.0.as_ref() }
    }
}

impl<E: Send + 'static> Drop for TaskGroup<E> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.binding.is_idle() && self.finish_for_good().is_err() {
            return self.drop_after_last_job();
        }
        // SAFETY: no job is left to refer to it. It moves out first, since its room goes with it.
        drop(unsafe { self.0.read() });
    }
}
