//! What a running task can see of its launch.

use std::any::Any;
use std::cell::Cell;

use super::failure::{Failure, Rank};
use super::slot::{Env, Launch};
use crate::error::Result;
use crate::parallel::context::Inherited;

/// One task of a launch.
pub struct Task<'a> {
    launch: &'a Launch<'a>,
    id: usize,
    barriers_passed: Cell<u64>,
}

impl<'a> Task<'a> {
    #[inline]
    pub(super) fn new(launch: &'a Launch<'a>, id: usize) -> Self {
        Self {
            launch,
            id,
            barriers_passed: Cell::new(0),
        }
    }

    /// This task's number, below [`count`](Self::count).
    #[inline]
    pub fn id(&self) -> usize {
        self.id
    }

    /// How many tasks the launch has.
    #[inline]
    pub fn count(&self) -> usize {
        self.launch.tasks
    }

    /// Waits until every task of the launch has called this equally often; what they wrote before
    /// is visible after. It fails, and so does the launch, once a task has ended without arriving
    /// or if there cannot be a thread for each task.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        let round = self.barriers_passed.get();
        self.launch.meet(self.id, round)?;
        self.barriers_passed.set(round + 1);
        Ok(())
    }

    #[inline]
    pub(crate) fn env(&self) -> *mut Env {
        self.launch.env()
    }

    #[inline]
    pub(crate) fn inherited(&self) -> Inherited {
        self.launch.inherited()
    }

    /// Records that this task returned `error`.
    #[cold]
    pub(crate) fn fail(&self, error: Box<dyn Any + Send>) {
        let is_late = self.launch.slot.barrier.breakage().is_some();
        self.record(
            if is_late {
                Rank::AfterBreak
            } else {
                Rank::Error
            },
            error,
        );
    }

    /// Records that this task panicked.
    #[cold]
    pub(crate) fn panicked(&self, panic: Box<dyn Any + Send>) {
        self.record(Rank::Panic, panic);
    }

    fn record(&self, rank: Rank, payload: Box<dyn Any + Send>) {
        self.launch.slot.failures.record(Failure {
            rank,
            task: self.id,
            payload,
        });
    }
}
