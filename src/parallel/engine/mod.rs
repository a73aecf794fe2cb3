//! The scheduler's protocol: claiming, queues, sleep and the barrier. `README.md` beside this file
//! argues it. It is safe whatever the [policy](super::policy) decides.

mod activity;
mod barrier;
mod boxes;
mod buckets;
mod caller;
mod counters;
mod crew;
mod crew_owner;
mod crew_thread;
mod deque;
mod descriptor;
mod directory;
mod draft;
mod failure;
mod group;
mod group_caller;
mod group_job;
mod group_waiter;
mod help;
mod jobs;
mod lane;
mod launch;
mod listing;
mod local;
mod member;
#[cfg(all(test, keel_loom))]
mod models;
mod pages;
mod queue;
mod recruit;
mod reserve;
mod roster;
mod runner;
mod scheduler;
mod scope;
mod serial;
mod share;
mod signal;
mod spare;
mod spin;
mod sync;
mod table;
mod task;
#[cfg(all(test, not(keel_loom)))]
mod tests;
mod thread_data;
mod threads;
mod worker;

pub use self::counters::Counters;
pub(crate) use self::crew::Waiter;
pub(super) use self::crew::{Crew, Part};
pub(super) use self::failure::Rank;
pub use self::group::Priority;
pub(super) use self::group::{Group, Stop};
pub(super) use self::group_job::GroupJob;
pub(super) use self::jobs::{Job, Progress};
pub(super) use self::local::{Local, with_local};
pub(super) use self::scheduler::{Life, Role, Scheduler};
pub(super) use self::serial::launch_serially;
pub(super) use self::share::Share;
pub use self::task::Task;
pub(super) use self::task::{Body, Captures, Context, Outcome};
pub(super) use self::threads::new_scheduler;
