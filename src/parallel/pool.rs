//! Pools: the default one, and handles for frameworks that own theirs.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::context::{ThreadState, thread_limit, with_thread};
use super::engine::{Counters, Scheduler};
use super::environment;
use super::limit::process_thread_limit;
use super::shared::Shared;
use super::threads::{PoolOptions, ThreadCallback, is_pool_thread};
use super::unwind::contain;
use crate::error::{Result, error};
use crate::sys::fork::{self, PerProcess};
use crate::sys::{self, ExitHook, affinity, memory};
use crate::topology::{self, Placement, Plan, ThreadCount};
use crate::trace;

static DEFAULT: PerProcess<Pool> = PerProcess::new();
/// The default pool has only a rank's share of the CPUs.
static HAS_SHARE: AtomicBool = AtomicBool::new(false);
static RELEASE_CURRENT: ExitHook = ExitHook::new(|| drop(Pool::set_current(None)));

/// A reference to a pool of threads. A pool lives while it has a reference, an unfinished job, or
/// a thread whose current pool it is; then its workers are joined.
#[derive(Clone)]
pub struct Pool(pub(super) Arc<Shared>);

impl Pool {
    /// Makes a pool and starts its workers.
    pub fn new(options: PoolOptions) -> Result<Self> {
        options.check()?;
        let plan = options.placement.plan(options.threads)?;
        let pool = Self::with_plan(options, plan, false);
        pool.start();
        Ok(pool)
    }

    /// The pool that the calling thread's launches use.
    pub fn current() -> Self {
        with_thread(|thread| thread.pool.get()).map_or_else(|| Self::default_pool().clone(), Self)
    }

    /// Makes `pool` the calling thread's current pool, and returns the previous one. `None` is the
    /// default pool.
    pub fn set_current(pool: Option<Self>) -> Option<Self> {
        if pool.is_some() {
            RELEASE_CURRENT.arm();
        }
        with_thread(|thread| thread.pool.replace(pool.map(|pool| pool.0))).map(Self)
    }

    /// How many threads a launch can use, counting its caller.
    pub fn threads(&self) -> usize {
        self.0.threads()
    }

    /// Which of the pool's workers the calling thread is, below [`threads`](Self::threads). The
    /// worker with the last index starts with the pool's first job, and joins launches while
    /// another thread is in a job. Callers, spare threads and OpenMP's threads have none.
    #[inline]
    pub fn worker_index(&self) -> Option<usize> {
        self.0.spec.worker_index()
    }

    /// What the pool has done so far. A forked child counts from zero.
    pub fn counters(&self) -> Counters {
        self.0.counters()
    }

    /// Waits until the pool has no unfinished job, so that dropping its last reference joins its
    /// workers there and then. It fails on the pool's own threads and inside its tasks.
    pub fn drain(&self) -> Result<()> {
        let is_default = DEFAULT
            .get()
            .is_some_and(|default| Arc::ptr_eq(&default.0, &self.0));
        let is_inside = with_thread(|thread| {
            thread.is_inside(&*self.0) || is_default && thread.is_inside(ptr::null())
        });
        if is_inside || self.0.spec.started_this_thread() {
            return Err(error!(
                State,
                "pool {:?} cannot be freed or drained from one of its own tasks, jobs or threads",
                self.0.spec.name
            ));
        }
        with_thread(ThreadState::note_float_mode);
        self.0.wait_for_jobs();
        Ok(())
    }

    /// Whether nothing else keeps the pool alive.
    pub(crate) fn is_last_reference(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    #[inline]
    pub(super) fn default_pool() -> &'static Self {
        DEFAULT.get_or_init(|| {
            let share = topology::launcher_share();
            let cpus = share
                .as_ref()
                .map_or_else(|| &topology::allowed().cpus, |(cpus, _)| cpus)
                .clone();
            let ThreadCount {
                threads,
                mut reason,
            } = topology::default_thread_count(&cpus);
            HAS_SHARE.store(share.is_some(), Relaxed);
            let mut options = PoolOptions::default();
            if let Some((_, why)) = &share {
                options.placement = Placement::Shared(cpus.iter().collect());
                reason = format!("{reason}; {why}");
            }
            let plan = Plan {
                threads,
                cpus,
                seats: Vec::new(),
                reason,
            };
            Self::with_plan(options, plan, true)
        })
    }

    pub(super) fn with_plan(mut options: PoolOptions, plan: Plan, is_default: bool) -> Self {
        // So that the variable is read by the host's thread, and not by a worker's first event.
        trace::is_on();
        options.on_thread_start = options.on_thread_start.map(then_note_float_mode);
        let pool = Self(Arc::new(Shared::new(options, plan, is_default)));
        if environment::is_verbose() {
            sys::log(format_args!("{pool}"));
        }
        pool
    }

    pub(super) fn start(&self) {
        if let Some(scheduler) = self.0.scheduler() {
            scheduler.start_workers();
        }
    }
}

/// A start callback may launch on another pool, which notes the mode, and change the mode afterwards.
fn then_note_float_mode(callback: ThreadCallback) -> ThreadCallback {
    Arc::new(move |index| {
        contain(|| callback(index));
        with_thread(ThreadState::note_float_mode);
    })
}

/// One line that says how many threads were chosen and where they run, and why there are no more.
impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spec = &self.0.spec;
        let Plan {
            threads,
            seats,
            reason,
            ..
        } = &spec.plan;
        let plural = if *threads == 1 { "" } else { "s" };
        write!(
            f,
            "pool {:?} has {threads} thread{plural} ({reason}) on CPUs {}",
            spec.name,
            spec.cpus()
        )?;
        if let [_, pinned @ ..] = seats.as_slice()
            && !pinned.is_empty()
        {
            write!(f, ", workers pinned to {pinned:?}")?;
        }
        write!(
            f,
            "; wait policy {}",
            environment::policy_name(self.0.wait_policy)
        )?;
        let ignored = (topology::ignored_counts().iter()).map(|it| format!("{it} was ignored"));
        let limits = [
            ("the process", process_thread_limit()),
            ("the calling thread", thread_limit()),
        ];
        let limits = (limits.into_iter())
            .filter(|(_, limit)| (1..*threads).contains(limit))
            .map(|(whose, limit)| format!("{whose} has a thread limit of {limit}"));
        let notes = (topology::allowed().note.clone().into_iter())
            .chain(ignored)
            .chain(spec.refusal())
            .chain(limits);
        notes.into_iter().try_for_each(|note| write!(f, "; {note}"))
    }
}

/// The pool that `choice` means on this thread, or `None` for the default pool. The result is valid
/// until the thread next changes its current pool outside a task.
#[inline]
pub(super) fn chosen<'a>(choice: Option<&'a Pool>, thread: &'a ThreadState) -> Option<&'a Shared> {
    let pool = choice.map_or_else(|| thread.pool.as_ptr(), |pool| Arc::as_ptr(&pool.0));
    // SAFETY: the handle or the thread keeps it alive.
    unsafe { pool.as_ref() }
}

/// The default pool, unless there is no memory to make it.
#[inline]
pub(super) fn try_default<'a>() -> Option<&'a Shared> {
    let pool = (DEFAULT.get()).or_else(|| memory::has_room_for(0).then(Pool::default_pool))?;
    Some(&pool.0)
}

/// The way to the default pool's scheduler is five pointers long, and a thread that has slept finds
/// none of them in its cache.
#[inline]
pub(super) fn default_scheduler(thread: &ThreadState) -> Option<&'static Scheduler> {
    let (generation, scheduler) = thread.default_scheduler.get();
    // SAFETY: the default pool is never freed.
    (unsafe { scheduler.as_ref() }.filter(|_| generation == fork::generation()))
        .or_else(|| find_default_scheduler(thread))
}

#[cold]
fn find_default_scheduler(thread: &ThreadState) -> Option<&'static Scheduler> {
    let scheduler = try_default()?.scheduler()?;
    thread
        .default_scheduler
        .set((fork::generation(), scheduler));
    Some(scheduler)
}

/// A caller runs tasks too, so a rank's callers must keep to its share as its workers do.
#[inline]
pub(super) fn admit_caller(pool: &Shared, thread: &ThreadState) {
    let has_share = pool.is_default && pool.spec.is_placed;
    if has_share && !thread.is_on_share.replace(true) && !is_pool_thread() {
        confine_caller(pool);
    }
}

/// [`admit_caller`], for a thread that has no other need to look at the pool.
#[inline]
pub(super) fn admit_waiter<'a>(pool: impl FnOnce() -> Option<&'a Shared>, thread: &ThreadState) {
    if HAS_SHARE.load(Relaxed)
        && let Some(pool) = pool()
    {
        admit_caller(pool, thread);
    }
}

/// A launch is right on any CPU, so a failure here is not reported.
#[cold]
fn confine_caller(pool: &Shared) {
    let share = pool.spec.cpus();
    let both = share.intersection(&affinity::current().unwrap_or_default());
    drop(topology::confine_current(if both.is_empty() {
        &share
    } else {
        &both
    }));
}
