//! A group as its users and its jobs see it.

use std::any::Any;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use super::binding::{Binding, Place};
use super::error::GroupError;
use crate::error::{Result, error};
use crate::parallel::context::{Bequest, this_thread, with_thread};
use crate::parallel::engine::{Group, GroupJob, Priority, Stop};
use crate::parallel::job::LARGEST_INLINE;
use crate::parallel::pool::{self, Pool};
use crate::parallel::shared::Shared;
use crate::parallel::unwind::contain;
use crate::sys::memory;
use crate::trace::{self, Kind};

/// Where a group's jobs run, and how urgent they are.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct GroupOptions<'a> {
    /// `None` means the calling thread's current pool. It is the jobs' current pool either way.
    pub pool: Option<&'a Pool>,
    /// Which jobs a free thread takes first. A running job is never interrupted.
    pub priority: Priority,
}

/// A group whose jobs may borrow whatever outlives `'scope`, and may fail with an `E`.
///
/// Jobs see their submitter's floating-point mode, config overrides and thread limit. A failure, a
/// panic or [`cancel`](Self::cancel) drops the jobs that have not started, until the next wait ends.
pub struct Scope<'scope, E = Infallible> {
    pub(super) binding: Binding,
    /// Null for the default pool.
    pub(super) pool: *const Shared,
    /// Keeps that pool alive, unless something that outlives the group does.
    pub(super) keeps: Option<Pool>,
    /// The task or job that the group is nested in, or null. It is only compared.
    nested_in: *const (),
    _is_invariant: PhantomData<*mut (&'scope (), E)>,
}

// SAFETY: the pool is `Sync`, and errors reach other threads only where `E` is `Send`.
unsafe impl<E> Send for Scope<'_, E> {}
// SAFETY: as above.
unsafe impl<E> Sync for Scope<'_, E> {}

/// How long a group lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// It is certain to end within the call that makes it.
    Call,
    /// Its owner says that it ends within the task or job that makes it.
    Task,
    Unknown,
}

struct Panic(Box<dyn Any + Send>);

impl<'scope, E: Send + 'static> Scope<'scope, E> {
    /// # Safety
    /// The result is neither moved nor dropped, and `'scope` does not end, while it has an
    /// unfinished job. With [`Extent::Call`], it is dropped before the calling function returns.
    #[inline(always)]
    pub(super) unsafe fn open(options: GroupOptions<'_>, extent: Extent) -> Option<Self> {
        with_thread(|thread| {
            let chosen = pool::chosen(options.pool, thread);
            // The thread can let go of a current pool that is its own, but not of its task's.
            let is_lent = options.pool.is_some() || !thread.pool.is_owned();
            let keeps = (chosen.is_some() && !(extent == Extent::Call && is_lent))
                .then(|| options.pool.map_or_else(Pool::current, Pool::clone));
            let is_nested = extent != Extent::Unknown;
            let scheduler =
                chosen.map_or_else(|| pool::default_scheduler(thread), Shared::scheduler)?;
            Some(Self {
                // SAFETY: `keeps`, the options or the enclosing task keep the pool alive.
                binding: unsafe {
                    Binding::new(scheduler, thread.local(), options.priority, is_nested)
                }?,
                pool: chosen.map_or(ptr::null(), ptr::from_ref),
                keeps,
                nested_in: if is_nested {
                    thread.innermost_work()
                } else {
                    ptr::null()
                },
                _is_invariant: PhantomData,
            })
        })
    }

    /// Queues `job`, and returns at once. Any thread may call this, and so may the group's own
    /// jobs. If there is no memory to queue the job, it runs here and now.
    #[inline]
    pub fn spawn(&self, job: impl FnOnce(&Self) + Send + 'scope) {
        self.try_spawn(move |scope| {
            job(scope);
            Ok(())
        });
    }

    /// [`spawn`](Self::spawn) for a job that can fail.
    #[inline]
    pub fn try_spawn(&self, job: impl FnOnce(&Self) -> Result<(), E> + Send + 'scope) {
        self.try_spawn_labelled("", job);
    }

    /// [`try_spawn`](Self::try_spawn) with a name for the job in the [trace](crate::trace).
    #[inline]
    pub fn try_spawn_labelled(
        &self,
        label: &str,
        job: impl FnOnce(&Self) -> Result<(), E> + Send + 'scope,
    ) {
        if size_of_val(&job) <= LARGEST_INLINE {
            self.queue_or_run(label, job);
        } else {
            self.queue_or_run(label, Box::new(job) as Box<dyn FnOnce(&Self) -> _ + Send>);
        }
    }

    #[inline]
    fn queue_or_run(&self, label: &str, job: impl FnOnce(&Self) -> Result<(), E> + Send + 'scope) {
        if let Err(job) = self.queue(Some(label), job, |job, scope| job(scope))
            && !self.is_cancelled()
            && let Err(error) = job(self)
        {
            self.fail(error);
        }
    }

    /// Queues a job that calls `run(data, self)`, or drops `data`. It gives `data` back if there is
    /// no memory for that.
    #[inline(always)]
    pub(crate) fn queue<D: Send + 'scope>(
        &self,
        label: Option<&str>,
        data: D,
        run: impl FnOnce(D, &Self) -> Result<(), E> + Send + 'scope,
    ) -> Result<(), D> {
        let Some(place) = self.place() else {
            return Err(data);
        };
        let thread = this_thread();
        // The job may free the group, and with it the pool, before the push has returned.
        let _keeps = self
            .keeps
            .as_ref()
            .filter(|_| !thread.works_for(self.pool))
            .cloned();
        let mut job = Some(Job {
            scope: self,
            bequest: thread.bequest(label),
            data,
            run,
        });
        // SAFETY: by the promise made to `open`, the job's borrows outlive it.
        unsafe {
            place
                .scheduler()
                .push(thread.local(), place.group(), &mut job)
        };
        // Asking first spares the usual case a copy of the whole job.
        if job.is_none() {
            return Ok(());
        }
        job.map_or(Ok(()), |job| Err(job.data))
    }

    /// Stops the group as a job's failure does.
    pub(crate) fn fail(&self, error: E) {
        self.stop(Stop::Failed(Box::new(error)));
    }

    /// Drops the jobs that have not started, and those that are queued before the next wait ends.
    pub fn cancel(&self) {
        self.stop(Stop::Cancelled);
    }

    /// Whether the group has been cancelled or has failed, so that a running job may as well stop.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        (self.binding.existing_place()).is_some_and(|place| place.group().is_stopped())
    }

    /// Waits until the group has no unfinished job, and resumes the panic or returns the error of
    /// the first that failed. The group can then be used again.
    ///
    /// Meanwhile the thread runs the group's jobs and what is nested in them, and nothing else.
    /// Of several threads that wait at once, one gets the failure, and the others hear that the
    /// group was cancelled. It is refused inside the group's own jobs, and once in
    /// a forked child, which drops its parent's unfinished jobs.
    #[inline(always)]
    pub fn wait(&self) -> Result<(), GroupError<E>> {
        let place = self.place().ok_or_else(memory::shortage)?;
        match self.finish(place)? {
            None if place.take_loss() => Err(error!(
                State,
                "this process was forked before a wait had given the outcome of the group's jobs"
            )
            .into()),
            None => Ok(()),
            Some(stop) => Err(explain(stop)),
        }
    }

    /// Waits for unfinished jobs as the group is given up. It fails only inside the group's own jobs.
    #[inline(never)]
    pub(super) fn finish_for_good(&self) -> Result<()> {
        let place = self.binding.existing_place().expect("it has a job here");
        self.finish(place).map(|stop| contain(|| drop(stop)))
    }

    #[inline(always)]
    fn finish(&self, place: &Place) -> Result<Option<Stop>> {
        let thread = this_thread();
        thread.note_float_mode();
        pool::admit_waiter(|| self.shared(), thread);
        // The scheduler sees only what is nested within its own pool.
        let is_inside = thread.innermost_work() != self.nested_in && thread.is_in_job_of(self.id());
        let waited = if is_inside {
            None
        } else {
            place
                .scheduler()
                .wait_for_group(thread.local(), place.group())
                .ok()
        };
        waited.ok_or_else(|| {
            error!(
                State,
                "a group cannot be waited for from one of its own jobs, or from work that they wait for"
            )
        })
    }

    fn stop(&self, why: Stop) {
        if let Some(place) = self.place() {
            place.group().stop(why);
        }
    }

    #[inline]
    fn place(&self) -> Option<&Place> {
        self.binding.place(|| self.shared())
    }

    #[inline]
    fn shared(&self) -> Option<&Shared> {
        // SAFETY: see `open`.
        unsafe { self.pool.as_ref() }.or_else(pool::try_default)
    }

    #[inline]
    fn id(&self) -> *const () {
        ptr::from_ref(self).cast()
    }
}

#[cold]
fn explain<E: 'static>(stop: Stop) -> GroupError<E> {
    let Stop::Failed(failure) = stop else {
        return GroupError::Cancelled;
    };
    match failure.downcast::<Panic>() {
        Ok(panic) => resume_unwind(panic.0),
        Err(error) => GroupError::Failed(*error.downcast().expect("jobs fail with an `E`")),
    }
}

struct Job<'a, 'scope, E, D, F> {
    scope: &'a Scope<'scope, E>,
    bequest: Bequest,
    data: D,
    run: F,
}

impl<'scope, E, D, F> GroupJob for Job<'_, 'scope, E, D, F>
where
    E: Send + 'static,
    D: Send,
    F: FnOnce(D, &Scope<'scope, E>) -> Result<(), E> + Send,
{
    #[inline]
    fn end(self, group: &Group, runs: bool) {
        let Self {
            scope,
            bequest,
            data,
            run,
        } = self;
        // A job that is dropped is entered too, since its data's destructor may call Keel.
        let label = bequest.label;
        // The closures borrow it, since each move into one would copy it in pieces that stall.
        let mut work = Some((data, run));
        let body = || {
            let _span = runs.then(|| trace::span(Kind::Job, label));
            let body = || match work.take() {
                Some((data, run)) if runs => run(data, scope),
                _ => Ok(()),
            };
            let failure: Box<dyn Any + Send> = match catch_unwind(AssertUnwindSafe(body)) {
                Ok(Ok(())) => return,
                Ok(Err(error)) => Box::new(error),
                Err(panic) => Box::new(Panic(panic)),
            };
            contain(|| group.stop(Stop::Failed(failure)));
        };
        contain(|| with_thread(|thread| thread.run_job(scope.pool, scope.id(), bequest, body)));
    }
}
