//! Submitted jobs, which run on a worker while the submitter goes on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::context::with_thread;
use super::engine::Crew;
use super::launch::contain;
use super::pool::Pool;
use crate::ambient::Ambient;
use crate::config::{self, Snapshot};
use crate::error::{Result, error};
use crate::sys::float_mode::FloatMode;
use crate::sys::{fork, futex};

const QUEUED: u32 = 0;
const RUNNING: u32 = 1;
const AWAITED: u32 = 2;
const FINISHED: u32 = 3;

/// A submitted job. Dropping this does not cancel it.
pub struct Job<T> {
    record: Arc<Record<T>>,
    crew: Weak<Crew>,
}

struct Record<T> {
    state: AtomicU32,
    generation: u32,
    // `state` gives these to one thread at a time, so the locks are never waited for.
    work: Mutex<Option<Work<T>>>,
    result: Mutex<Option<std::thread::Result<T>>>,
}

struct Work<T> {
    body: Box<dyn FnOnce() -> T + Send>,
    /// `None` is the default pool, which needs nobody to keep it alive.
    pool: Option<Pool>,
    overrides: Option<Arc<Snapshot>>,
    limit: usize,
    float_mode: FloatMode,
}

/// Queues `body` for a worker of `pool`, or of the calling thread's current pool, and returns at
/// once. It sees the submitter's floating-point mode, config overrides and thread limit. As many
/// jobs run at once as the pool has threads. It fails only if the pool cannot start any worker.
pub fn submit<T: Send + 'static>(
    pool: Option<&Pool>,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<Job<T>> {
    let (current, limit) = with_thread(|thread| (thread.pool.get().map(Pool), thread.limit.get()));
    let pool = pool.or(current.as_ref());
    let work = Work {
        body: Box::new(body),
        pool: pool.cloned(),
        overrides: config::with_overrides(Ambient::get),
        limit,
        float_mode: FloatMode::current(),
    };
    let record = Arc::new(Record {
        state: AtomicU32::new(QUEUED),
        generation: fork::watched_generation(),
        work: Mutex::new(Some(work)),
        result: Mutex::new(None),
    });
    let queued = Arc::clone(&record);
    let crew = pool.unwrap_or_else(|| Pool::default_pool()).0.crew();
    if !crew.submit(Box::new(move || contain(move || queued.run_if_queued()))) {
        return Err(error!(
            System,
            "the job needs a worker, and the system refused to start one"
        ));
    }
    Ok(Job {
        record,
        crew: crew.downgrade(),
    })
}

impl<T> Job<T> {
    /// Waits for the job, and returns its result or resumes its panic. A job that no worker has
    /// started runs on the calling thread, so waiting is safe inside tasks and other jobs. It
    /// fails in a forked child, which drops its parent's unfinished jobs.
    pub fn wait(self) -> Result<T> {
        let record = &self.record;
        if record.generation != fork::generation()
            && record.state.load(Ordering::Acquire) != FINISHED
        {
            return Err(error!(
                State,
                "the job was unfinished when this process was forked"
            ));
        }
        if record.state.load(Ordering::Relaxed) == QUEUED
            && let Some(crew) = self.crew.upgrade()
        {
            // A worker will find its entry in the queue spent, and stop counting that.
            crew.run_job_here(|| record.run_if_queued());
        }
        while record.state.fetch_max(AWAITED, Ordering::Acquire) != FINISHED {
            futex::wait(&record.state, AWAITED, None);
        }
        let result = exchange(&record.result, None).expect("a finished job has a result");
        Ok(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Record<T> {
    fn run_if_queued(&self) {
        if self
            .state
            .compare_exchange(QUEUED, RUNNING, Ordering::AcqRel, Ordering::Acquire)
            .is_err()
        {
            return;
        }
        let Some(Work {
            body,
            pool,
            overrides,
            limit,
            float_mode,
        }) = exchange(&self.work, None)
        else {
            return;
        };
        let run = || {
            drop(exchange(
                &self.result,
                Some(catch_unwind(AssertUnwindSafe(body))),
            ))
        };
        contain(|| {
            let shared = pool.as_ref().map(|pool| &pool.0);
            with_thread(|thread| thread.run_job(shared, overrides, limit, float_mode, run));
            // Before the waiter is told, so that what it frees next is really freed.
            drop(pool);
        });
        if self.state.swap(FINISHED, Ordering::Release) == AWAITED {
            futex::wake_all(&self.state);
        }
    }
}

fn exchange<T>(cell: &Mutex<Option<T>>, value: Option<T>) -> Option<T> {
    std::mem::replace(
        &mut cell.lock().unwrap_or_else(PoisonError::into_inner),
        value,
    )
}
