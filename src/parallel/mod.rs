//! Parallel launches, barriers, loops, jobs and task groups, and the pools that run them.
//!
//! ```
//! use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
//! use keel::parallel::{Options, launch};
//!
//! let arrived = AtomicUsize::new(0);
//! launch(Options::default(), 4, |task| -> keel::Result<()> {
//!     arrived.fetch_add(1, Relaxed);
//!     task.barrier()?;
//!     assert_eq!(arrived.load(Relaxed), task.count());
//!     Ok(())
//! })
//! .unwrap();
//! ```

mod configure;
mod context;
mod engine;
mod environment;
mod groups;
mod job;
mod launch;
mod limit;
mod loops;
mod policy;
mod pool;
mod region;
mod shared;
mod threads;
mod unwind;

pub use configure::{configure, max_concurrency, reset};
pub(crate) use context::is_local_to_work;
pub use context::{is_in_task, set_thread_limit, thread_limit, with_current_task};
pub(crate) use engine::Waiter;
pub use engine::{Counters, Priority, Task};
pub(crate) use environment::is_verbose;
pub use groups::{GroupError, GroupOptions, Scope, TaskGroup, join, scope, scope_with};
pub use job::{Job, submit, submit_with};
pub use launch::{LaunchError, MAX_TASKS, Options, launch};
pub use limit::{process_thread_limit, set_process_thread_limit};
pub use loops::{LoopOptions, MAX_RANK, Schedule, for_chunks_mut, for_range, for_tiles, reduce};
pub use policy::WaitPolicy;
pub use pool::Pool;
pub(crate) use region::{Presence, Region, RegionOptions, back_off, dismiss_crews};
pub(crate) use threads::DEFAULT_STACK_SIZE;
pub use threads::{PoolOptions, ThreadCallback};
