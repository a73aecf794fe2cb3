//! Pools: the default one, and handles for frameworks that own theirs.

use std::fmt;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::context::{ThreadState, with_thread};
use super::engine::{Crew, WaitPolicy, Waits};
use super::environment;
use super::threads::{PoolOptions, ThreadSpec};
use crate::error::{Result, error};
use crate::sys::fork::{self, PerProcess};
use crate::sys::thread::ThreadGroup;
use crate::sys::{self, ExitHook, affinity};
use crate::topology::{self, CpuSet, Placement, Plan, ThreadCount};

static DEFAULT: PerProcess<Pool> = PerProcess::new();
static RELEASE_CURRENT: ExitHook = ExitHook::new(|| drop(Pool::set_current(None)));

/// A reference to a pool of threads. A pool lives while it has a reference, an unfinished job, or
/// a thread whose current pool it is; then its workers are joined.
#[derive(Clone)]
pub struct Pool(pub(super) Arc<Shared>);

pub(super) struct Shared {
    spec: Arc<ThreadSpec>,
    wait_policy: WaitPolicy,
    is_default: bool,
    /// Set for the default pool of a rank that has a share of the machine.
    confines_callers: bool,
    /// A forked child has none of its parent's threads, so it starts its own.
    staff: PerProcess<Staff>,
}

struct Staff {
    crew: Arc<Crew>,
    group: Arc<ThreadGroup>,
}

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
    /// last index is that of a worker which only runs jobs. Callers and spare threads have none.
    #[inline]
    pub fn worker_index(&self) -> Option<usize> {
        let ((employer, index), hired_in) =
            with_thread(|thread| (thread.employer.get(), thread.hired_in.get()));
        index.filter(|_| employer == self.0.spec.pool_id && hired_in == fork::generation())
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
        if is_inside || self.0.employs_this_thread() {
            return Err(error!(
                State,
                "pool {:?} cannot be freed or drained from one of its own tasks, jobs or threads",
                self.0.spec.name
            ));
        }
        if let Some(staff) = self.0.staff.get() {
            staff.crew.wait_for_jobs();
        }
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
                .map_or_else(|| affinity::allowed(), |(cpus, _)| cpus)
                .clone();
            let ThreadCount {
                threads,
                mut reason,
            } = topology::default_thread_count(&cpus);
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

    pub(super) fn with_plan(options: PoolOptions, plan: Plan, is_default: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let pool = Self(Arc::new(Shared {
            wait_policy: options.wait_policy.unwrap_or_else(environment::wait_policy),
            is_default,
            confines_callers: is_default && options.placement != Placement::Unbound,
            spec: Arc::new(ThreadSpec::new(id, options, plan)),
            staff: PerProcess::new(),
        }));
        if environment::is_verbose() {
            sys::log(format_args!("{pool}"));
        }
        pool
    }

    pub(super) fn start(&self) {
        self.0.crew().start_workers();
    }
}

/// One line that says how many threads were chosen, why, and where they run.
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
        )
    }
}

impl Shared {
    /// The pool that `choice` means on this thread, and what its tasks' current pool is. The
    /// result is valid until the thread next changes its current pool outside a task.
    #[inline]
    pub(super) fn chosen<'a>(
        choice: Option<&'a Pool>,
        thread: &'a ThreadState,
    ) -> (&'a Self, *const Self) {
        let pool = choice.map_or_else(|| thread.pool.as_ptr(), |pool| Arc::as_ptr(&pool.0));
        // SAFETY: the handle or the thread keeps it alive.
        match unsafe { pool.as_ref() } {
            Some(shared) => (shared, pool),
            None => (&Pool::default_pool().0, ptr::null()),
        }
    }

    #[inline]
    pub(super) fn threads(&self) -> usize {
        self.spec.plan.threads
    }

    /// A caller runs tasks too, so a rank's callers must keep to its share as its workers do.
    #[inline]
    pub(super) fn admit(&self, thread: &ThreadState) {
        if self.confines_callers
            && !thread.is_on_share.replace(true)
            && thread.employer.get().0 == 0
        {
            self.confine_caller();
        }
    }

    /// A launch is right on any CPU, so a failure here is not reported.
    #[cold]
    fn confine_caller(&self) {
        let (own, share) = (affinity::current().unwrap_or_default(), self.spec.cpus());
        let both: CpuSet = own.iter().filter(|&cpu| share.contains(cpu)).collect();
        drop(affinity::confine_current(if both.is_empty() {
            share
        } else {
            &both
        }));
    }

    #[inline]
    pub(super) fn crew(&self) -> &Crew {
        &self.staff.get_or_init(|| self.new_staff()).crew
    }

    fn new_staff(&self) -> Staff {
        // The default pool is never freed, so nobody would join its last spare.
        let group = Arc::new(ThreadGroup::new(!self.is_default));
        let waits = Waits {
            policy: self.wait_policy,
            cpus: self.spec.cpus().len().max(1),
        };
        let (spec, threads_group) = (Arc::clone(&self.spec), Arc::clone(&group));
        let spawn = move |role, work| spec.spawn(&threads_group, role, work);
        Staff {
            crew: Crew::new(self.threads(), waits, Box::new(spawn)),
            group,
        }
    }

    fn employs_this_thread(&self) -> bool {
        with_thread(|thread| thread.employer.get().0) == self.spec.pool_id
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(staff) = self.staff.get() {
            staff.crew.close();
            // A job can hold the last reference. Its worker and the others then exit unwatched.
            if !self.employs_this_thread() {
                staff.group.join_all();
            }
        }
    }
}
