//! Joins a scheduler to the code that its threads run, which imports it.

use std::sync::Arc;

use super::local::with_local;
use super::reserve::run as run_reserve;
use super::scheduler::{Life, Role, Scheduler};
use super::spare::run as run_spare;
use super::worker::run as run_worker;
use crate::parallel::policy::Rules;

/// A scheduler whose threads come from `spawn`, which returns false if the system refuses one.
pub(crate) fn new_scheduler(
    rules: Rules,
    spawn: impl Fn(Life) -> bool + Send + Sync + 'static,
) -> Arc<Scheduler> {
    Scheduler::new(rules, Box::new(spawn), |scheduler, role| {
        with_local(|local| match role {
            Role::Worker(index) => run_worker(scheduler, index, local),
            Role::Spare(index) => run_spare(scheduler, index, local),
            Role::Reserve(index) => run_reserve(scheduler, index, local),
            Role::Crew { .. } => unreachable!("its owner says what it runs"),
        });
    })
}
