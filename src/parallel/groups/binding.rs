//! A group's place in its pool's scheduler. A forked child has a new scheduler, and so a new place.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::parallel::engine::{Group, Priority, Scheduler};
use crate::parallel::shared::Shared;
use crate::parallel::unwind::contain;
use crate::sys::fork::{self, PerProcess};

/// An open group of one scheduler. It is idle when this is dropped.
pub(super) struct Place {
    scheduler: NonNull<Scheduler>,
    group: NonNull<Group>,
    generation: u32,
    /// The group had unfinished jobs at a fork, or had dropped some, and no wait has said so yet.
    has_lost_jobs: AtomicBool,
}

// SAFETY: it stands for two shared references to values that are `Sync`.
unsafe impl Send for Place {}
// SAFETY: as above.
unsafe impl Sync for Place {}

impl Place {
    #[inline(always)]
    fn open(pool: &Shared, priority: Priority, is_nested: bool) -> Option<Self> {
        let scheduler = pool.scheduler()?;
        Some(Self {
            scheduler: scheduler.into(),
            group: scheduler.open_group(priority, is_nested)?.into(),
            generation: fork::generation(),
            has_lost_jobs: AtomicBool::new(false),
        })
    }

    #[inline]
    pub(super) fn scheduler(&self) -> &Scheduler {
        // SAFETY: see `Binding::new`. A pool never drops an ancestor's scheduler.
        unsafe { self.scheduler.as_ref() }
    }

    #[inline]
    pub(super) fn group(&self) -> &Group {
        // SAFETY: a group lives as long as its scheduler.
        unsafe { self.group.as_ref() }
    }

    #[inline]
    pub(super) fn take_loss(&self) -> bool {
        self.has_lost_jobs.load(Relaxed) && self.has_lost_jobs.swap(false, Relaxed)
    }

    #[inline]
    fn is_in_this_process(&self) -> bool {
        self.generation == fork::generation()
    }
}

impl Drop for Place {
    #[inline]
    fn drop(&mut self) {
        if self.is_in_this_process()
            && let Some(unreported) = self.scheduler().close_group(self.group())
        {
            contain(|| drop(unreported));
        }
    }
}

pub(super) struct Binding {
    first: Place,
    in_child: PerProcess<Place>,
    priority: Priority,
}

impl Binding {
    /// `None` if there is no memory for it.
    ///
    /// # Safety
    /// `pool` outlives the result, as does any that is given to [`place`](Self::place).
    #[inline(always)]
    pub(super) unsafe fn new(pool: &Shared, priority: Priority, is_nested: bool) -> Option<Self> {
        Some(Self {
            first: Place::open(pool, priority, is_nested)?,
            in_child: PerProcess::new(),
            priority,
        })
    }

    #[inline]
    pub(super) fn first_group(&self) -> &Group {
        self.first.group()
    }

    /// This process's place, if it has one yet.
    #[inline]
    pub(super) fn existing_place(&self) -> Option<&Place> {
        if self.first.is_in_this_process() {
            Some(&self.first)
        } else {
            self.in_child.get()
        }
    }

    /// `None` in a forked child that has no memory for one.
    #[inline]
    pub(super) fn place<'a>(&self, pool: impl FnOnce() -> Option<&'a Shared>) -> Option<&Place> {
        self.existing_place().or_else(|| self.reopen(pool()?))
    }

    #[cold]
    fn reopen(&self, pool: &Shared) -> Option<&Place> {
        let old = self.in_child.latest().unwrap_or(&self.first);
        let place = Place::open(pool, self.priority, false)?;
        let has_lost_jobs =
            !old.group().is_idle() || old.group().is_stopped() || old.has_lost_jobs.load(Relaxed);
        place.has_lost_jobs.store(has_lost_jobs, Relaxed);
        Some(self.in_child.get_or_init(|| place))
    }
}
