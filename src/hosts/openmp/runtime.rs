//! What Keel keeps for one copy of libgomp whose libraries it runs.
//!
//! That copy still keeps the settings of each thread outside regions, and answers every call that is
//! made there. So it does not matter by which way a setting reached it.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use once_cell::race::OnceBox;

use super::environment::Environment;
use super::icvs::Icvs;
use crate::sys::affinity::CpuSet;
use crate::sys::libgomp::PlaceQueries;
use crate::sys::symbols::Exports;

/// Each copy has a set of entry points of its own, since a call has no argument to tell them apart.
pub(super) const MAX_COPIES: usize = 8;

static RUNTIMES: [AtomicPtr<Runtime>; MAX_COPIES] = [const { AtomicPtr::new(ptr::null_mut()) }; _];

type Getter = unsafe extern "C" fn() -> c_int;

/// libgomp's own routines. They only read, and may be called at any time once it has started.
#[derive(Clone, Copy)]
pub(super) struct Queries {
    level: Getter,
    max_threads: Getter,
    dynamic: Getter,
    nested: Getter,
    max_active_levels: Getter,
    supported_active_levels: Option<Getter>,
    thread_limit: Getter,
    max_task_priority: Getter,
    schedule: unsafe extern "C" fn(*mut u32, *mut c_int),
    proc_bind: Getter,
    places: PlaceQueries,
}

impl Queries {
    /// `None` if this libgomp is older than OpenMP 4.5.
    pub(super) fn of(libgomp: &Exports<'_>) -> Option<Self> {
        // SAFETY: the types are those of omp.h.
        unsafe {
            Some(Self {
                level: libgomp.function("omp_get_level")?,
                max_threads: libgomp.function("omp_get_max_threads")?,
                dynamic: libgomp.function("omp_get_dynamic")?,
                nested: libgomp.function("omp_get_nested")?,
                max_active_levels: libgomp.function("omp_get_max_active_levels")?,
                supported_active_levels: libgomp.function("omp_get_supported_active_levels"),
                thread_limit: libgomp.function("omp_get_thread_limit")?,
                max_task_priority: libgomp.function("omp_get_max_task_priority")?,
                schedule: libgomp.function("omp_get_schedule")?,
                proc_bind: libgomp.function("omp_get_proc_bind")?,
                places: PlaceQueries::of(libgomp)?,
            })
        }
    }
}

pub(super) struct Runtime {
    /// Which set of entry points it has.
    pub(super) copy: usize,
    /// libgomp's own function for each entry point, or 0 if it has none.
    pub(super) originals: Box<[usize]>,
    pub(super) environment: Environment,
    queries: Queries,
    places: OnceBox<Vec<CpuSet>>,
    /// Every library of the group has been rebound, and none rules Keel out.
    pub(super) is_on: AtomicBool,
    /// One of them can create tasks, so members stay at a region's end in case there are any.
    pub(super) has_tasks: AtomicBool,
    /// Brings those two up to date with the libraries that are loaded, or returns false.
    catch_up: fn() -> bool,
}

impl Runtime {
    pub(super) fn new(
        copy: usize,
        originals: Box<[usize]>,
        queries: Queries,
        environment: Environment,
        catch_up: fn() -> bool,
    ) -> Self {
        Self {
            copy,
            originals,
            environment,
            queries,
            places: OnceBox::new(),
            is_on: AtomicBool::new(false),
            has_tasks: AtomicBool::new(false),
            catch_up,
        }
    }

    /// Gives the entry points their runtime.
    ///
    /// # Safety
    /// `self` stays where it is for as long as its libgomp is loaded.
    pub(super) unsafe fn publish(&self) {
        RUNTIMES[self.copy].store(ptr::from_ref(self).cast_mut(), Release);
    }

    /// # Safety
    /// For an entry point of that `copy`. Its caller keeps the libgomp loaded for `'a`.
    #[inline]
    pub(super) unsafe fn of<'a>(copy: usize) -> &'a Self {
        // SAFETY: it was published before anything led to the entry point.
        unsafe { &*RUNTIMES[copy].load(Acquire) }
    }

    /// Whether a new region may run on Keel. One inside a region of libgomp's stays there.
    #[inline]
    pub(super) fn takes_region(&self) -> bool {
        let is_on = || self.is_on.load(Acquire);
        // SAFETY: see `Queries`.
        is_on() && (self.catch_up)() && is_on() && unsafe { (self.queries.level)() } == 0
    }

    /// For the end of a region that ran on Keel.
    #[inline]
    pub(super) fn warn_if_overtaken(&self) {
        if (self.catch_up)() && !self.is_on.load(Relaxed) {
            crate::sys::log(format_args!(
                "an OpenMP library that cannot run on Keel was loaded during a region; if that \
                 region called it, its results may be wrong, so load the library earlier"
            ));
        }
    }

    #[inline]
    pub(super) fn may_have_tasks(&self) -> bool {
        self.has_tasks.load(Relaxed)
    }

    /// The calling thread's settings outside regions.
    #[inline]
    pub(super) fn initial_icvs(&self) -> Icvs {
        let (queries, mut schedule) = (&self.queries, (0, 0));
        // SAFETY: see `Queries`.
        unsafe {
            (queries.schedule)(&mut schedule.0, &mut schedule.1);
            Icvs {
                threads: (queries.max_threads)(),
                is_dynamic: (queries.dynamic)() != 0,
                is_nested: (queries.nested)() != 0,
                max_active_levels: (queries.max_active_levels)(),
                schedule,
                binding: (queries.proc_bind)() as u32,
            }
        }
    }

    /// The most threads that one thread's regions may have together, if there is a limit.
    #[inline]
    pub(super) fn thread_limit(&self) -> Option<usize> {
        // SAFETY: see `Queries`.
        let limit = unsafe { (self.queries.thread_limit)() };
        (limit < c_int::MAX).then_some(limit as usize)
    }

    pub(super) fn supported_active_levels(&self) -> Option<c_int> {
        // SAFETY: see `Queries`.
        (self.queries.supported_active_levels).map(|query| unsafe { query() })
    }

    pub(super) fn max_task_priority(&self) -> c_int {
        // SAFETY: see `Queries`.
        unsafe { (self.queries.max_task_priority)() }.max(0)
    }

    /// What libgomp has made of `OMP_PLACES` and its like.
    pub(super) fn places(&self) -> &[CpuSet] {
        // SAFETY: see `Queries`.
        (self.places).get_or_init(|| Box::new(unsafe { self.queries.places.places() }))
    }
}
