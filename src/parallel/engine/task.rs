//! What a launch runs, and what a running task can see of its launch.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use super::barrier::Breakage;
use super::failure::{Failure, Rank};
use crate::error::Result;

/// What each task runs. It travels in the ticket's cache line, so a worker has it in one miss.
// In this order each copy reads what the one before it stored, in the same pieces, and never stalls.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Body {
    pub(crate) captures: Captures,
    /// Must not unwind.
    pub(crate) call: unsafe fn(&Captures, &Task<'_>),
}

/// Room for a closure of two words.
pub(crate) type Captures = MaybeUninit<[*const (); 2]>;

/// Words that the engine carries from a launch's caller to each task, and never interprets.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub(crate) struct Context([*const (); 6]);

/// TVM's `TVMParallelGroupEnv`, which all tasks of a launch share.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Env {
    sync_handle: *mut c_void,
    num_task: i32,
}

/// What all tasks of a launch read, and which seldom changes from one launch to the next.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Setting {
    env: Env,
    context: Context,
}

impl Setting {
    /// `handle` only has to be non-null, and the same for launches that reuse one `Setting`.
    #[inline]
    pub(super) fn new<T>(handle: &T, tasks: usize, context: Context) -> Self {
        let env = Env {
            sync_handle: ptr::from_ref(handle).cast_mut().cast(),
            num_task: tasks as i32,
        };
        Self { env, context }
    }
}

/// What a task can ask of its launch.
pub(super) trait Team {
    /// Arrives at the barrier for `round`, counted from 0, and waits for the other tasks.
    fn meet(&self, id: usize, round: u64) -> Result<(), Breakage>;
    fn is_broken(&self) -> bool;
    fn record(&self, failure: Failure);
}

/// How a launch ended.
pub(crate) struct Outcome {
    pub(crate) failure: Option<Box<Failure>>,
    pub(crate) breakage: Option<Breakage>,
}

/// One task of a launch.
pub struct Task<'a> {
    team: &'a dyn Team,
    setting: &'a Setting,
    id: usize,
    barriers_passed: Cell<u64>,
}

impl<'a> Task<'a> {
    /// # Safety
    /// The launch's caller has vouched for `body`.
    #[inline]
    pub(super) unsafe fn run(body: &Body, team: &'a dyn Team, setting: &'a Setting, id: usize) {
        let task = Self {
            team,
            setting,
            id,
            barriers_passed: Cell::new(0),
        };
        // SAFETY: the caller's promise.
        unsafe { (body.call)(&body.captures, &task) };
    }

    /// This task's number, below [`count`](Self::count).
    #[inline]
    pub fn id(&self) -> usize {
        self.id
    }

    /// How many tasks the launch has.
    #[inline]
    pub fn count(&self) -> usize {
        self.setting.env.num_task as usize
    }

    /// Waits until every task of the launch has called this equally often; what they wrote before
    /// is visible after. It fails, and so does the launch, once a task has ended without arriving
    /// or if there cannot be a thread for each task.
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        let round = self.barriers_passed.get();
        (self.team.meet(self.id, round)).map_err(|breakage| breakage.error(self.count()))?;
        self.barriers_passed.set(round + 1);
        Ok(())
    }

    #[inline]
    pub(crate) fn env(&self) -> *mut Env {
        (&raw const self.setting.env).cast_mut()
    }

    #[inline]
    pub(crate) fn context(&self) -> Context {
        self.setting.context
    }

    /// Records that this task returned `error`.
    #[cold]
    pub(crate) fn fail(&self, error: Box<dyn Any + Send>) {
        let rank = if self.team.is_broken() {
            Rank::AfterBreak
        } else {
            Rank::Error
        };
        self.record(rank, error);
    }

    /// Records that this task panicked.
    #[cold]
    pub(crate) fn panicked(&self, panic: Box<dyn Any + Send>) {
        self.record(Rank::Panic, panic);
    }

    fn record(&self, rank: Rank, payload: Box<dyn Any + Send>) {
        self.team.record(Failure {
            rank,
            task: self.id,
            payload,
        });
    }
}
