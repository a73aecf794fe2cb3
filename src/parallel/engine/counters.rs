//! What a pool has done. Each thread counts in a cell of its own, and a reader sums the cells.

use std::fmt;
use std::ops::Sub;
// The protocol relies on no count, so loom need not try their orders.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! counters {
    ($($(#[doc = $doc:literal])+ $name:ident,)+) => {
        /// What a pool has done in this process. Subtract two readings for what happened between.
        ///
        /// A launch is counted by the time that it returns, and a job by the time that it starts.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[doc = $doc])+ pub $name: u64,)+
        }

        impl Counters {
            /// From values in the order of [`iter`](Self::iter). Those that are missing are 0.
            pub(crate) fn from_values(mut values: impl Iterator<Item = u64>) -> Self {
                Self { $($name: values.next().unwrap_or(0)),+ }
            }

            /// Each counter with the name of its field.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name)),+].into_iter()
            }
        }

        impl Sub for Counters {
            type Output = Self;

            fn sub(self, earlier: Self) -> Self {
                Self { $($name: self.$name.saturating_sub(earlier.$name)),+ }
            }
        }

        #[derive(Default)]
        pub(super) struct Counts {
            $(pub(super) $name: Count,)+
        }

        impl Counts {
            pub(super) fn add_to(&self, total: &mut Counters) {
                $(total.$name += self.$name.get();)+
            }
        }
    };
}

counters! {
    /// Launches, and loops that had any item.
    launches,
    /// Tasks that ran on the thread that launched them.
    tasks_on_callers,
    /// Tasks that ran on any other thread.
    tasks_on_workers,
    /// Launches that a thread limit or `max_threads` kept from using all of the pool's threads.
    narrowed_by_limit,
    /// Launches that had fewer tasks than the threads that they could have used.
    narrowed_by_task_count,
    /// Launches whose caller ran a worker's task because it got there first. The tasks were too
    /// short to share, or the worker had lost its CPU.
    missed_worker_late,
    /// Launches whose caller ran a worker's task because the worker had other work.
    missed_worker_busy,
    /// Launches whose caller ran a worker's task because the worker had not woken yet.
    missed_worker_asleep,
    /// Launches whose caller ran a worker's task because the worker was standing back.
    missed_worker_stood_back,
    /// Launches whose caller ran a worker's task because the worker had not started, or because
    /// the system had refused a thread or memory.
    missed_worker_absent,
    /// Jobs that a free thread of the pool took.
    jobs_on_workers,
    /// Jobs that a thread ran while it waited.
    jobs_on_waiters,
    /// Jobs that were dropped because their group had failed or was cancelled.
    jobs_dropped,
    /// How often a worker was woken, or a thread that had fallen asleep in a wait.
    wake_ups,
    /// Nanoseconds that threads spent spinning, idle or in a wait.
    spin_ns,
    /// Nanoseconds for which workers stood back from launches because their CPUs were wanted.
    stand_back_ns,
    /// Nanoseconds for which other threads and processes had the CPUs of the pool's threads. It is
    /// a lower bound, since a thread looks only between tasks and in long waits.
    preempted_ns,
    /// Threads that were started beyond the pool's size, for barriers and for stuck jobs.
    spare_threads,
    /// How often the system refused to start a thread.
    refused_threads,
    /// OpenMP regions. Each also counts as a launch, and each of its members as a task.
    regions,
    /// Threads that were started for OpenMP regions.
    region_threads,
}

/// A line for each counter that is not 0.
impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.iter().filter(|&(_, value)| value != 0))
            .try_for_each(|(name, value)| writeln!(f, "{name:24} {value:>12}"))
    }
}

/// A number with one writer, which therefore needs no locked instruction.
#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    #[inline]
    pub(super) fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
