//! The parallel launch.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{fmt, ptr};

use super::context::{Inherited, ThreadState, with_thread};
use super::engine::{Body, Captures, Outcome, Rank, Task, launch_serially};
use super::limit::process_thread_limit;
use super::pool::{self, Pool};
use super::shared::Shared;
use super::unwind::contain;
use crate::error::{Error, error};
use crate::trace::{self, Kind};

/// The most tasks that one launch can have.
pub const MAX_TASKS: usize = 1 << 20;

/// Where a launch, a loop or a job runs.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// `None` means the calling thread's current pool. It is the tasks' current pool either way.
    pub pool: Option<&'a Pool>,
    /// The most threads to use, counting the caller; 0 leaves it to the thread limits.
    pub max_threads: usize,
    /// The work's name in the [trace](crate::trace). Work with none, or an empty one, takes that of
    /// the task or job that it is nested in.
    pub label: Option<&'a str>,
}

impl Options<'_> {
    /// How many threads a launch with these options has, counting the caller, whatever the load.
    #[inline]
    pub fn threads(&self) -> usize {
        with_thread(|thread| {
            let pool = pool::chosen(self.pool, thread).unwrap_or_else(|| &Pool::default_pool().0);
            self.threads_on(pool, thread)
        })
    }

    /// [`threads`](Self::threads), or 1 if there is no memory to make the default pool.
    #[inline]
    pub(super) fn threads_to_be_had(&self) -> usize {
        with_thread(|thread| {
            let pool = pool::chosen(self.pool, thread).or_else(pool::try_default);
            pool.map_or(1, |pool| self.threads_on(pool, thread))
        })
    }

    #[inline]
    fn threads_on(&self, pool: &Shared, thread: &ThreadState) -> usize {
        let limits = [self.max_threads, thread.limit.get(), process_thread_limit()];
        // A limit of 0 wraps round to the highest.
        let lower = |most: usize, limit: usize| most.min(limit.wrapping_sub(1));
        limits.into_iter().fold(pool.threads() - 1, lower) + 1
    }
}

/// Why a launch failed. Of several failed tasks, the one with the lowest id is reported.
#[derive(Debug)]
#[non_exhaustive]
pub enum LaunchError<E> {
    /// The request was refused, and no task ran.
    Refused(Error),
    /// A task failed, before the barrier broke if it did.
    Task {
        /// The task's id.
        id: usize,
        /// What it returned.
        error: E,
    },
    /// The barrier broke before any task had failed.
    Barrier {
        /// Why it broke.
        cause: Error,
        /// The id and error of a task that failed afterwards.
        later: Option<(usize, E)>,
    },
}

impl<E> From<Error> for LaunchError<E> {
    fn from(refusal: Error) -> Self {
        Self::Refused(refusal)
    }
}

impl<E: fmt::Display> fmt::Display for LaunchError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(cause) | Self::Barrier { cause, .. } => cause.fmt(f),
            Self::Task { id, error } => write!(f, "task {id} failed: {error}"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for LaunchError<E> {}

/// Runs `body` once for each of `tasks` ids, and returns when all have ended; 0 means one task for
/// each of the options' [threads](Options::threads). The caller runs tasks too.
///
/// Tasks are promised to be live together only once one of them reaches the
/// [barrier](Task::barrier). A task's panic is resumed on the caller. A closure that is not `Copy`
/// can be passed by reference.
#[inline]
pub fn launch<F, E>(options: Options<'_>, tasks: usize, body: F) -> Result<(), LaunchError<E>>
where
    F: Fn(&Task<'_>) -> Result<(), E> + Copy + Sync,
    E: Send + 'static,
{
    if tasks > MAX_TASKS {
        return Err(error!(
            Limit,
            "{tasks} tasks are too many; the limit is {MAX_TASKS}"
        )
        .into());
    }
    let fits = size_of::<F>() <= size_of::<Captures>() && align_of::<F>() <= align_of::<Captures>();
    let by_reference = &body;
    // SAFETY: a reference always fits.
    let body = unsafe {
        if fits {
            erase(body)
        } else {
            erase(by_reference)
        }
    };
    // SAFETY: the closure is `Sync`, and outlives the launch.
    let (tasks, outcome) = unsafe {
        run(
            options.pool,
            options.max_threads,
            options.label,
            tasks,
            body,
        )
    };
    match outcome {
        Outcome {
            failure: None,
            breakage: None,
        } => Ok(()),
        failed => Err(explain(failed, tasks)),
    }
}

/// The options come apart, so that they stay in registers.
///
/// # Safety
/// As for `Scheduler::launch`.
unsafe fn run(
    pool: Option<&Pool>,
    max_threads: usize,
    label: Option<&str>,
    tasks: usize,
    body: Body,
) -> (usize, Outcome) {
    let options = Options {
        pool,
        max_threads,
        label,
    };
    with_thread(|thread| {
        let chosen = pool::chosen(options.pool, thread);
        let pool = chosen.or_else(pool::try_default);
        let threads = pool.map_or(1, |pool| options.threads_on(pool, thread));
        let tasks = if tasks == 0 { threads } else { tasks };
        let label = thread.label_for(options.label);
        let kind = Kind::Launch {
            tasks: tasks as u32,
            threads: threads.min(tasks) as u16,
        };
        let _span = trace::span(kind, label);
        let inherited = thread.inherited_by_tasks(chosen.map_or(ptr::null(), ptr::from_ref), label);
        let context = inherited.into_context();
        let scheduler = pool.and_then(|pool| {
            pool.scheduler()
                .inspect(|_| pool::admit_caller(pool, thread))
        });
        // SAFETY: the caller's promise. A task cannot release what the thread holds now, because
        // `run_as` sets it aside.
        let outcome = unsafe {
            match scheduler {
                Some(scheduler) => scheduler.launch(body, tasks, threads, context),
                None => launch_serially(body, tasks, context),
            }
        };
        (tasks, outcome)
    })
}

/// # Safety
/// `F` fits in `Captures`.
#[inline]
unsafe fn erase<F, E>(body: F) -> Body
where
    F: Fn(&Task<'_>) -> Result<(), E> + Copy,
    E: Send + 'static,
{
    let mut captures = Captures::uninit();
    // SAFETY: the caller's promise.
    unsafe { captures.as_mut_ptr().cast::<F>().write(body) };
    Body {
        call: run_task::<F, E>,
        captures,
    }
}

/// # Safety
/// `captures` came from `erase::<F, E>`.
unsafe fn run_task<F, E>(captures: &Captures, task: &Task<'_>)
where
    F: Fn(&Task<'_>) -> Result<(), E> + Copy,
    E: Send + 'static,
{
    // SAFETY: the caller's promise.
    let body = unsafe { captures.as_ptr().cast::<F>().read() };
    let run_body = || {
        let ran = catch_unwind(AssertUnwindSafe(|| {
            body(task).map_err(|e| task.fail(Box::new(e)))
        }));
        if let Err(panic) = ran {
            contain(|| task.panicked(panic));
        }
    };
    let (inherited, id) = (Inherited::of(task), task.id() as u32);
    contain(|| {
        let _span = trace::span(Kind::Task { id }, inherited.label);
        // SAFETY: the launch's caller keeps what its tasks inherit until they have ended.
        with_thread(|thread| unsafe { thread.run_as(inherited, Some(task), run_body) })
    });
}

#[cold]
fn explain<E: 'static>(outcome: Outcome, tasks: usize) -> LaunchError<E> {
    let typed =
        |error: Box<dyn Any + Send>| *error.downcast::<E>().expect("tasks fail with an `E`");
    let later = match outcome
        .failure
        .map(|failure| (failure.rank, failure.task, failure.payload))
    {
        Some((Rank::Panic, _, panic)) => resume_unwind(panic),
        Some((Rank::Error, id, error)) => {
            return LaunchError::Task {
                id,
                error: typed(error),
            };
        }
        Some((Rank::AfterBreak, id, error)) => Some((id, typed(error))),
        None => None,
    };
    let breakage = outcome.breakage.expect("nothing else fails a launch");
    LaunchError::Barrier {
        cause: breakage.error(tasks),
        later,
    }
}
