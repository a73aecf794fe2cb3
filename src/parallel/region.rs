//! Regions: launches whose members are all live from the start, and keep their threads from one
//! region of a caller to the next. They are what OpenMP asks for.
//!
//! A member inherits nothing from its caller, and what it changes on its thread stays changed.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::context::{ThreadState, this_thread};
use super::engine::{Crew, Part, Scheduler, Waiter};
use super::launch::Options;
use super::policy::{WaitPolicy, retry_pause};
use super::pool;
use super::threads::{DEFAULT_STACK_SIZE, own_binding};
use crate::sys::{ExitHook, cancellation, memory};
use crate::topology::{self, MAX_THREADS};
use crate::trace::{self, Kind, Label};

thread_local! {
    /// The crews that the thread owns. It needs a second only for a region inside a region or a launch.
    static CREWS: ManuallyDrop<RefCell<Vec<Arc<Crew>>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

static DISMISS_CREWS: ExitHook = ExitHook::new(dismiss_crews);

/// What a region's threads are like.
#[derive(Clone, Copy)]
pub(crate) struct RegionOptions {
    /// In bytes.
    pub(crate) stack_size: usize,
    /// `None` means the default pool's.
    pub(crate) wait_policy: Option<WaitPolicy>,
}

/// The threads of a region that is about to begin, or is under way.
pub(crate) struct Region {
    /// `None` if the caller is the only member.
    crew: Option<(&'static Scheduler, Arc<Crew>)>,
    members: usize,
    label: Label,
}

impl Region {
    /// Finds threads for `members`, counting the caller, or for as many as the system grants.
    #[inline]
    pub(crate) fn new(members: usize, options: RegionOptions, label: &str) -> Self {
        let thread = this_thread();
        let scheduler = pool::default_scheduler(thread);
        let crew = (scheduler.filter(|_| members > 1))
            .and_then(|scheduler| Some((scheduler, free_crew(scheduler, options)?)));
        let grow = |(scheduler, crew): &(&Scheduler, _)| {
            pool::admit_waiter(pool::try_default, thread);
            scheduler.grow_crew(crew, members.min(MAX_THREADS))
        };
        let members = crew.as_ref().map_or(1, grow);
        scheduler.inspect(|scheduler| scheduler.count_region(thread.local(), members));
        Self {
            crew: crew.filter(|_| members > 1),
            members,
            label: (thread.label_for(None)).or_else(|| Label::new(label.as_bytes())),
        }
    }

    /// How many members suit the machine and the thread limits, for a caller that leaves it to Keel.
    pub(crate) fn threads_to_spare() -> usize {
        let cpus = pool::default_scheduler(this_thread()).map_or(1, Scheduler::cpus);
        cpus.min(Options::default().threads_to_be_had())
    }

    #[inline]
    pub(crate) fn members(&self) -> usize {
        self.members
    }

    /// Whether the process has more threads for regions than CPUs.
    #[inline]
    pub(crate) fn is_crowded(&self) -> bool {
        let scheduler = pool::default_scheduler(this_thread());
        scheduler.is_some_and(Scheduler::are_crews_crowded)
    }

    /// For a region that binds its threads, which would then be no good to the caller's launches.
    pub(crate) fn keep_from_launches(&self) {
        self.crew
            .iter()
            .for_each(|(_, crew)| crew.keep_from_launches());
    }

    /// Has `call(data, number)` run for each member but the caller, which is member 0 and runs its
    /// own part. The result is the region's event in the trace.
    ///
    /// # Safety
    /// It is called once, by the thread that made `self`, which has begun no other region since
    /// then. That thread then calls [`end`](Self::end), until when `call` is safe on any thread.
    #[inline]
    pub(crate) unsafe fn begin(
        &self,
        call: unsafe fn(*const (), usize),
        data: *const (),
    ) -> trace::Span {
        let (tasks, threads) = (self.members as u32, self.members as u16);
        let span = trace::span(Kind::Launch { tasks, threads }, self.label);
        if let Some((_, crew)) = &self.crew {
            let (local, part) = (this_thread().local(), Part { call, data });
            // SAFETY: the caller's promise; `new` found the crew free, and grew it.
            unsafe { Scheduler::begin_region(local, crew, part, self.members) };
        }
        span
    }

    /// For member `number`, which drops the result as its part ends.
    #[inline]
    pub(crate) fn enter(&self, number: usize) -> Presence {
        Presence {
            thread: this_thread(),
            _span: trace::span(Kind::Task { id: number as u32 }, self.label),
        }
    }

    /// Waits for the other members.
    ///
    /// # Safety
    /// For the thread that began the region.
    #[inline]
    pub(crate) unsafe fn end(&self) {
        if let Some((scheduler, crew)) = &self.crew {
            // SAFETY: `CREWS` keeps the crew until it is dismissed.
            unsafe { scheduler.end_region(this_thread().local(), crew, self.members) };
        }
    }

    /// For a member. Whoever makes `ready` true calls [`notify`](Self::notify) afterwards.
    #[inline]
    pub(crate) fn wait_until(&self, waiter: Waiter, ready: impl FnMut() -> bool) {
        if let Some((scheduler, crew)) = &self.crew {
            scheduler.wait_in_region(this_thread().local(), crew, self.members, waiter, ready);
        }
    }

    #[inline]
    pub(crate) fn notify(&self, waiter: Waiter) {
        self.crew.iter().for_each(|(_, crew)| crew.notify(waiter));
    }

    /// For a member that has made work which any idle member can take, and some others may.
    #[inline]
    pub(crate) fn offer_work(&self) {
        self.crew.iter().for_each(|(_, crew)| crew.offer_work());
    }
}

/// For a thread that has tried a lock so often in vain, and has no way to hear of its release.
pub(crate) fn back_off(attempts: u64) {
    match retry_pause(attempts) {
        0 => thread::yield_now(),
        time => cancellation::sleep(Duration::from_nanos(time)),
    }
}

/// A member's time in its part.
pub(crate) struct Presence {
    thread: &'static ThreadState,
    _span: trace::Span,
}

impl Drop for Presence {
    #[inline]
    fn drop(&mut self) {
        self.thread.forget_float_mode();
    }
}

/// The first that suits, so that a thread's regions at one depth always get the same.
#[inline]
fn free_crew(scheduler: &Scheduler, options: RegionOptions) -> Option<Arc<Crew>> {
    let suits = |crew: &&Arc<Crew>| {
        scheduler.has_crew(crew) && !crew.is_in_use() && crew.stack_size >= options.stack_size
    };
    (CREWS.with(|crews| crews.borrow().iter().find(suits).cloned()))
        .or_else(|| add_crew(scheduler, options))
}

#[cold]
fn add_crew(scheduler: &Scheduler, options: RegionOptions) -> Option<Arc<Crew>> {
    let make = || scheduler.new_crew(options.wait_policy, options.stack_size);
    let crew = memory::has_room_for(0).then(make)??;
    // Tasks may count on a worker's stack and CPUs.
    if options.stack_size < DEFAULT_STACK_SIZE || own_binding(&topology::allowed().cpus).is_some() {
        crew.keep_from_launches();
    }
    DISMISS_CREWS.arm();
    CREWS.with(|crews| crews.borrow_mut().push(Arc::clone(&crew)));
    Some(crew)
}

/// Ends the threads of the calling thread's regions, other than those that are at work now.
pub(crate) fn dismiss_crews() {
    let (thread, crews) = (this_thread(), CREWS.with(|crews| crews.take()));
    for crew in crews {
        match pool::default_scheduler(thread).filter(|it| it.has_crew(&crew)) {
            Some(_) if crew.is_in_use() => CREWS.with(|crews| crews.borrow_mut().push(crew)),
            Some(scheduler) => scheduler.dismiss_crew(thread.local(), &crew),
            // A parent process's.
            None => mem::forget(crew),
        }
    }
}

#[cfg(all(test, not(keel_loom)))]
mod tests {
    use super::*;

    #[test]
    fn backing_off_is_no_cancellation_point() {
        assert!(cancellation::is_kept_out_of(|| back_off(1000)));
    }
}
