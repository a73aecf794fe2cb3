//! A group's place in its pool's scheduler. A forked child has a new scheduler, and so a new place.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::parallel::engine::{Group, Local, Priority, Scheduler, with_local};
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
    fn open(
        scheduler: &Scheduler,
        local: &Local,
        priority: Priority,
        is_nested: bool,
    ) -> Option<Self> {
        Some(Self {
            scheduler: scheduler.into(),
            group: scheduler.open_group(local, priority, is_nested)?.into(),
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
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_in_this_process() {
            let unreported = self.group().take_stop();
            self.scheduler().close_group(self.group());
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
    /// `scheduler` outlives the result, as does any pool that is given to [`place`](Self::place).
    #[inline(always)]
    pub(super) unsafe fn new(
        scheduler: &Scheduler,
        local: &Local,
        priority: Priority,
        is_nested: bool,
    ) -> Option<Self> {
        Some(Self {
            first: Place::open(scheduler, local, priority, is_nested)?,
            in_child: PerProcess::new(),
            priority,
        })
    }

    #[inline]
    pub(super) fn first_group(&self) -> &Group {
        self.first.group()
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.existing_place()
            .is_none_or(|place| place.group().is_idle())
    }

    /// Does all that dropping it would, if that is to close a group that has nothing to report.
    ///
    /// # Safety
    /// If it returns true, the binding is neither used nor dropped afterwards.
    #[inline]
    pub(super) unsafe fn close_if_clear(&self) -> bool {
        let (scheduler, group) = (self.first.scheduler(), self.first.group());
        let is_clear = self.first.is_in_this_process() && group.is_idle() && !group.is_stopped();
        if is_clear {
            scheduler.close_group(group);
        }
        is_clear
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
        let place =
            with_local(|local| Place::open(pool.scheduler()?, local, self.priority, false))?;
        let has_lost_jobs =
            !old.group().is_idle() || old.group().is_stopped() || old.has_lost_jobs.load(Relaxed);
        place.has_lost_jobs.store(has_lost_jobs, Relaxed);
        Some(self.in_child.get_or_init(|| place))
    }
}
