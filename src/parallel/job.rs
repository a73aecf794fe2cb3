//! Submitted jobs, which run on a worker while the submitter goes on.

use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::context::{Bequest, with_thread};
use super::engine::{self, Progress, Scheduler};
use super::launch::Options;
use super::pool::{self, Pool};
use super::unwind::contain;
use crate::error::{Result, error};
use crate::sys::{fork, memory};
use crate::trace::{self, Kind};

/// A body or a result is moved several times, and a worker's stack may be small.
pub(super) const LARGEST_INLINE: usize = 256;

/// A submitted job. Dropping this does not cancel it.
pub struct Job<T>(Handle<T>);

enum Handle<T> {
    Inline(Queued<T>),
    Boxed(Queued<Box<T>>),
}

struct Queued<T> {
    record: Arc<Record<T, dyn Send + Sync + RefUnwindSafe>>,
    scheduler: Weak<Scheduler>,
    is_on_default: bool,
}

/// One allocation for the whole job. Its handle does not know the type of `work`.
struct Record<T, W: ?Sized> {
    progress: Progress,
    generation: u32,
    // The scheduler gives these to one thread at a time, so the locks are never waited for.
    result: Mutex<Option<std::thread::Result<T>>>,
    work: W,
}

struct Work<F> {
    body: F,
    /// `None` is the default pool, which needs nobody to keep it alive.
    pool: Option<Pool>,
    bequest: Bequest,
}

/// Queues `body` for a worker of `pool`, or of the calling thread's current pool, and returns at
/// once. It sees the submitter's floating-point mode, config overrides and thread limit. As many
/// jobs run at once as the pool has threads, and they start roughly in order. It
/// fails only if the pool cannot start any worker, or has no memory to queue the job.
pub fn submit<T: Send + 'static>(
    pool: Option<&Pool>,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<Job<T>> {
    let options = Options {
        pool,
        ..Options::default()
    };
    submit_with(options, body)
}

/// [`submit`] with options. Their `max_threads` lowers the thread limit that the job inherits.
pub fn submit_with<T: Send + 'static>(
    options: Options<'_>,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<Job<T>> {
    memory::check()?;
    let handle = if size_of_val(&body).max(size_of::<T>()) <= LARGEST_INLINE {
        Handle::Inline(queue(options, body)?)
    } else {
        let body: Box<dyn FnOnce() -> T + Send> = Box::new(body);
        Handle::Boxed(queue(options, move || Box::new(body()))?)
    };
    Ok(Job(handle))
}

fn queue<T: Send + 'static>(
    options: Options<'_>,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<Queued<T>> {
    let (current, mut bequest) =
        with_thread(|thread| (thread.pool.get().map(Pool), thread.bequest(options.label)));
    let limits = [options.max_threads, bequest.limit].into_iter();
    bequest.limit = limits.filter(|&limit| limit != 0).min().unwrap_or(0);
    let pool = options.pool.or(current.as_ref());
    let work = Work {
        body,
        pool: pool.cloned(),
        bequest,
    };
    let record = Arc::new(Record {
        progress: Progress::default(),
        generation: fork::watched_generation(),
        work: Mutex::new(Some(work)),
        result: Mutex::new(None),
    });
    let scheduler = (pool.unwrap_or_else(|| Pool::default_pool()).0.scheduler())
        .ok_or_else(|| error!(System, "there is no memory to start the pool"))?;
    scheduler.submit(record.clone())?;
    Ok(Queued {
        record,
        scheduler: scheduler.downgrade(),
        is_on_default: pool.is_none_or(|pool| pool.0.is_default),
    })
}

impl<T> Job<T> {
    /// Whether [`wait`](Self::wait) would return at once: the job has ended, or this is a forked
    /// child that dropped it. Unlike waiting, it never runs the job.
    pub fn is_finished(&self) -> bool {
        match &self.0 {
            Handle::Inline(job) => job.is_finished(),
            Handle::Boxed(job) => job.is_finished(),
        }
    }

    /// Waits for the job, and returns its result or resumes its panic. A job that no worker has
    /// started runs on the calling thread, so waiting is safe inside tasks and other jobs. If one
    /// has, the calling thread helps with the job's launches and loops. It fails in a forked child,
    /// which drops its parent's unfinished jobs.
    pub fn wait(self) -> Result<T> {
        self.wait_for_end()?;
        Ok(match self.0 {
            Handle::Inline(job) => job.into_result(),
            Handle::Boxed(job) => *job.into_result(),
        })
    }

    /// The part of [`wait`](Self::wait) that can fail. It leaves the result where it is.
    pub(crate) fn wait_for_end(&self) -> Result<()> {
        match &self.0 {
            Handle::Inline(job) => job.wait_for_end(),
            Handle::Boxed(job) => job.wait_for_end(),
        }
    }
}

impl<T> Queued<T> {
    fn is_finished(&self) -> bool {
        self.record.progress.is_finished() || self.record.generation != fork::generation()
    }

    fn wait_for_end(&self) -> Result<()> {
        let record = &self.record;
        if !record.progress.is_finished() {
            if record.generation != fork::generation() {
                return Err(error!(
                    State,
                    "the job was unfinished when this process was forked"
                ));
            }
            // A scheduler outlasts its jobs.
            if let Some(scheduler) = self.scheduler.upgrade() {
                // The scheduler sees only what is nested within its own pool.
                let is_inside = with_thread(|thread| {
                    thread.note_float_mode();
                    pool::admit_waiter(|| self.is_on_default.then(pool::try_default)?, thread);
                    thread.is_in_job_of(Arc::as_ptr(record).cast())
                });
                if is_inside || scheduler.wait_for_job(&record.progress).is_err() {
                    return Err(error!(
                        State,
                        "a job cannot be waited for by work that it waits for"
                    ));
                }
            }
        }
        Ok(())
    }

    fn into_result(self) -> T {
        let result = exchange(&self.record.result, None).expect("a finished job has a result");
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl<T: Send, F: FnOnce() -> T + Send> engine::Job for Record<T, Mutex<Option<Work<F>>>> {
    fn progress(&self) -> &Progress {
        &self.progress
    }

    fn run(&self) {
        let Work {
            body,
            pool,
            bequest,
        } = exchange(&self.work, None).expect("a job runs once");
        let label = bequest.label;
        let run = || {
            let _span = trace::span(Kind::Job, label);
            let result = catch_unwind(AssertUnwindSafe(body));
            exchange(&self.result, Some(result));
        };
        contain(|| {
            let shared = (pool.as_ref()).map_or(ptr::null(), |pool| Arc::as_ptr(&pool.0));
            with_thread(|thread| thread.run_job(shared, ptr::from_ref(self).cast(), bequest, run));
            // Before the waiter is told, so that what it frees next is really freed.
            drop(pool);
        });
    }

    fn release(self: Arc<Self>) {
        contain(|| drop(self));
    }
}

fn exchange<T>(cell: &Mutex<Option<T>>, value: Option<T>) -> Option<T> {
    std::mem::replace(
        &mut cell.lock().unwrap_or_else(PoisonError::into_inner),
        value,
    )
}

#[cfg(all(test, not(keel_loom)))]
mod tests {
    use std::hint::black_box;
    use std::sync::mpsc;

    use super::submit;
    use crate::parallel::{Pool, PoolOptions};

    fn pool_with_a_small_stack() -> Pool {
        let options = PoolOptions {
            threads: 1,
            stack_size: 128 << 10,
            ..PoolOptions::default()
        };
        Pool::new(options).unwrap()
    }

    #[test]
    fn a_large_result_returns_from_a_small_stack() {
        let pool = pool_with_a_small_stack();
        let (sender, receiver) = mpsc::channel();
        let job = submit(Some(&pool), move || {
            sender.send(()).unwrap();
            [7_u8; 32 << 10]
        });
        // A worker has it now, so this thread cannot run it.
        receiver.recv().unwrap();
        assert!(job.unwrap().wait().unwrap() == [7; 32 << 10]);
    }

    #[test]
    fn a_job_with_a_large_result_can_be_polled() {
        let (sender, receiver) = mpsc::channel();
        let job = submit(None, move || [receiver.recv().unwrap(); 1000]).unwrap();
        assert!(!job.is_finished());
        sender.send(7_u8).unwrap();
        while !job.is_finished() {
            std::thread::yield_now();
        }
        assert_eq!(job.wait().unwrap(), [7; 1000]);
    }

    #[test]
    fn a_large_body_runs_on_a_small_stack() {
        let pool = pool_with_a_small_stack();
        let bytes = black_box([1_u8; 64 << 10]);
        let (sender, receiver) = mpsc::channel();
        // Not waited for, or this thread might run it.
        submit(Some(&pool), move || sender.send(black_box(&bytes).len())).unwrap();
        assert_eq!(receiver.recv(), Ok(64 << 10));
    }
}
