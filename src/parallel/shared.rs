//! What the handles of one pool share: its options, and its threads in this process.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::engine::{self, Counters, Scheduler};
use super::environment;
use super::policy::{Rules, WaitPolicy};
use super::threads::{PoolOptions, ThreadSpec};
use crate::sys::fork::PerProcess;
use crate::sys::thread::ThreadGroup;
use crate::sys::{cancellation, memory};
use crate::topology::Plan;

pub(super) struct Shared {
    pub(super) spec: Arc<ThreadSpec>,
    pub(super) wait_policy: WaitPolicy,
    pub(super) is_default: bool,
    /// A forked child has none of its parent's threads, so it starts its own.
    running: PerProcess<Running>,
}

struct Running {
    scheduler: Arc<Scheduler>,
    group: Arc<ThreadGroup>,
}

impl Shared {
    pub(super) fn new(options: PoolOptions, plan: Plan, is_default: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self {
            wait_policy: options.wait_policy.unwrap_or_else(environment::wait_policy),
            is_default,
            spec: Arc::new(ThreadSpec::new(id, options, plan)),
            running: PerProcess::new(),
        }
    }

    #[inline]
    pub(super) fn threads(&self) -> usize {
        self.spec.plan.threads
    }

    /// This process's scheduler, or `None` if there is no memory to make it.
    #[inline]
    pub(super) fn scheduler(&self) -> Option<&Scheduler> {
        Some(&self.running.get().or_else(|| self.start())?.scheduler)
    }

    /// Waits until no job is queued or running.
    pub(super) fn wait_for_jobs(&self) {
        if let Some(running) = self.running.get() {
            running.scheduler.wait_for_jobs();
        }
    }

    pub(super) fn counters(&self) -> Counters {
        (self.running.get()).map_or_else(Counters::default, |running| running.scheduler.counters())
    }

    #[cold]
    fn start(&self) -> Option<&Running> {
        let make = || {
            // The default pool is never freed, so nobody would join its last spare.
            let group = Arc::new(ThreadGroup::new(!self.is_default));
            let rules = Rules {
                policy: self.wait_policy,
                threads: self.threads(),
                cpus: self.spec.cpus().len().max(1),
            };
            let (spec, threads_group) = (Arc::clone(&self.spec), Arc::clone(&group));
            Running {
                scheduler: engine::new_scheduler(rules, move |life| {
                    spec.spawn(&threads_group, life)
                }),
                group,
            }
        };
        memory::has_room_for(self.threads() * Scheduler::BYTES_PER_THREAD)
            .then(|| self.running.get_or_init(make))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(running) = self.running.get() {
            // A quick call can turn out to hold the last reference, and a join is a cancellation point.
            let _deferral = cancellation::defer();
            running.scheduler.close();
            // A job can hold the last reference. Its worker and the others then exit unwatched.
            if !self.spec.started_this_thread() {
                running.group.join_all();
            }
        }
    }
}
