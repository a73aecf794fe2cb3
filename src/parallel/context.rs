//! What the calling thread is running, and the state that a task inherits from its caller.

use std::cell::Cell;
use std::sync::Arc;
use std::{mem, ptr};

use super::engine::{Context, Local, Scheduler, Task, with_local};
use super::shared::Shared;
use super::unwind::contain;
use crate::ambient::Ambient;
use crate::config::{self, Snapshot};
use crate::sys::float_mode::FloatMode;
use crate::sys::fork;
use crate::trace::Label;

/// All of it is one `const` thread-local, because each look-up is a call in a shared library.
pub(super) struct ThreadState {
    /// Empty means the default pool.
    pub(super) pool: Ambient<Shared>,
    /// The thread's config overrides, which are another thread-local, or null before first use.
    overrides: Cell<*const Ambient<Snapshot>>,
    /// What the engine keeps for the thread, likewise.
    local: Cell<*const Local>,
    /// The default pool's scheduler in the process of that fork generation, or null.
    pub(super) default_scheduler: Cell<(u32, *const Scheduler)>,
    /// 0 means none.
    pub(super) limit: Cell<usize>,
    /// The mode that the thread has between tasks. Reading the real one is a fifth of a launch.
    float_mode: Cell<Option<FloatMode>>,
    frame: Cell<*const Frame>,
    /// Whether the thread has been confined to its rank's share of the machine.
    pub(super) is_on_share: Cell<bool>,
}

thread_local! {
    static THREAD: ThreadState = const {
        ThreadState {
            pool: Ambient::new(),
            overrides: Cell::new(ptr::null()),
            local: Cell::new(ptr::null()),
            default_scheduler: Cell::new((0, ptr::null())),
            limit: Cell::new(0),
            float_mode: Cell::new(None),
            frame: Cell::new(ptr::null()),
            is_on_share: Cell::new(false),
        }
    };
}

#[inline]
pub(super) fn with_thread<R>(use_it: impl FnOnce(&ThreadState) -> R) -> R {
    THREAD.with(use_it)
}

/// [`with_thread`] for hot code, where a large closure would not be inlined.
#[inline(always)]
pub(super) fn this_thread<'a>() -> &'a ThreadState {
    // SAFETY: it has no destructor, so it lasts as long as this thread, and it is not `Sync`.
    unsafe { &*with_thread(ptr::from_ref) }
}

/// A task or a job that is running. It links to the one that launched it, on whichever thread.
struct Frame {
    /// Null for a job, and once the task has ended.
    task: Cell<*const Task<'static>>,
    /// For a job, the address of its group or of its own record. It is only compared.
    owner: Cell<*const ()>,
    pool: *const Shared,
    parent: *const Frame,
    generation: u32,
    label: Label,
}

/// What a task inherits. The pointers borrow from the caller, which outlives the task.
#[derive(Clone, Copy)]
pub(super) struct Inherited {
    pool: *const Shared,
    overrides: *const Snapshot,
    parent: *const Frame,
    limit: usize,
    float_mode: FloatMode,
    pub(super) label: Label,
}

/// What a job inherits. It owns all of it, since a job may outlive its submitter.
pub(super) struct Bequest {
    overrides: Option<Arc<Snapshot>>,
    pub(super) limit: usize,
    float_mode: FloatMode,
    pub(super) label: Label,
}

impl Inherited {
    #[inline]
    pub(super) fn into_context(self) -> Context {
        // SAFETY: both are six words with no padding, and any word is a valid pointer.
        unsafe { mem::transmute(self) }
    }

    #[inline]
    pub(super) fn of(task: &Task<'_>) -> Self {
        // SAFETY: as above, and any words are valid here too.
        unsafe { mem::transmute(task.context()) }
    }
}

impl ThreadState {
    #[inline]
    fn overrides(&self) -> &Ambient<Snapshot> {
        if self.overrides.get().is_null() {
            self.overrides.set(config::with_overrides(ptr::from_ref));
        }
        // SAFETY: it has no destructor, so it lasts as long as the thread, which `self` never leaves.
        unsafe { &*self.overrides.get() }
    }

    #[inline]
    pub(super) fn local(&self) -> &Local {
        if self.local.get().is_null() {
            self.local.set(with_local(ptr::from_ref));
        }
        // SAFETY: as for `overrides`.
        unsafe { &*self.local.get() }
    }

    /// What the tasks of a launch on `pool` inherit from this thread.
    #[inline]
    pub(super) fn inherited_by_tasks(&self, pool: *const Shared, label: Label) -> Inherited {
        Inherited {
            pool,
            overrides: self.overrides().as_ptr(),
            parent: self.frame.get(),
            limit: self.limit.get(),
            float_mode: self.note_float_mode(),
            label,
        }
    }

    /// The label for new work: its `own`, or that of the task or job that this thread is in.
    #[inline]
    pub(super) fn label_for(&self, own: Option<&str>) -> Label {
        Label::new(own.unwrap_or_default().as_bytes())
            .or_else(|| self.frame().map_or(Label::NONE, |frame| frame.label))
    }

    /// What a job with that `label` of its own inherits from this thread.
    #[inline]
    pub(super) fn bequest(&self, label: Option<&str>) -> Bequest {
        Bequest {
            label: self.label_for(label),
            overrides: self.overrides().get(),
            limit: self.limit.get(),
            float_mode: FloatMode::current(),
        }
    }

    /// Runs a job of `owner`, which may be null, on `pool`, which outlives the call. Its
    /// overrides are installed as the job's own, so that they are released while the thread is
    /// still inside it. `body` must not unwind.
    #[inline]
    pub(super) fn run_job(
        &self,
        pool: *const Shared,
        owner: *const (),
        bequest: Bequest,
        body: impl FnOnce(),
    ) {
        let inherited = Inherited {
            pool,
            overrides: ptr::null(),
            // The thread may be waiting for the job inside a task.
            parent: self.frame.get(),
            limit: bequest.limit,
            float_mode: bequest.float_mode,
            label: bequest.label,
        };
        let body = || {
            self.frame().inspect(|frame| frame.owner.set(owner));
            if bequest.overrides.is_some() {
                self.overrides().replace(bequest.overrides);
            }
            body();
        };
        // SAFETY: the pool and the frame outlive the call.
        unsafe { self.run_as(inherited, None, body) };
    }

    /// A thread calls this when it comes from other code to run tasks.
    #[inline]
    pub(super) fn note_float_mode(&self) -> FloatMode {
        let mode = FloatMode::current();
        self.float_mode.set(Some(mode));
        mode
    }

    /// For when code that is no task may have changed the mode for good.
    #[inline]
    pub(super) fn forget_float_mode(&self) {
        self.float_mode.set(None);
    }

    /// Runs `body` with the inherited state, and then undoes all changes to that state. `body`
    /// must not unwind.
    ///
    /// # Safety
    /// What `inherited` points to outlives the call.
    #[inline]
    pub(super) unsafe fn run_as(
        &self,
        inherited: Inherited,
        task: Option<&Task<'_>>,
        body: impl FnOnce(),
    ) {
        let frame = Frame {
            task: Cell::new(task.map_or(ptr::null(), |task| ptr::from_ref(task).cast())),
            owner: Cell::new(ptr::null()),
            pool: inherited.pool,
            parent: inherited.parent,
            generation: fork::generation(),
            label: inherited.label,
        };
        let outer_frame = self.frame.replace(&frame);
        let outer_limit = self.limit.replace(inherited.limit);
        let outer_mode = self.float_mode.get().unwrap_or_else(FloatMode::current);
        inherited.float_mode.replace(outer_mode);
        let overrides = self.overrides();
        // SAFETY: the caller's promise.
        let (outer_pool, outer_overrides) = unsafe {
            (
                self.pool.enter(inherited.pool),
                overrides.enter(inherited.overrides),
            )
        };
        body();
        // Releasing what the body installed runs callbacks, which can install more. They run
        // inside the frame, where they cannot reach what the launch has borrowed.
        while self.pool.is_owned() || overrides.is_owned() {
            frame.task.set(ptr::null());
            // SAFETY: as above.
            contain(|| unsafe {
                self.pool.revert(inherited.pool);
                overrides.revert(inherited.overrides);
            });
        }
        self.pool.leave(outer_pool);
        overrides.leave(outer_overrides);
        outer_mode.replace(FloatMode::current());
        self.float_mode.set(Some(outer_mode));
        self.limit.set(outer_limit);
        self.frame.set(outer_frame);
    }

    /// Whether this thread is in a task or job of `pool`, or in one launched from there.
    pub(super) fn is_inside(&self, pool: *const Shared) -> bool {
        self.frames().any(|frame| frame.pool == pool)
    }

    /// Whether this thread is in a job of `owner`, or in work that was launched from one.
    pub(super) fn is_in_job_of(&self, owner: *const ()) -> bool {
        self.frames().any(|frame| frame.owner.get() == owner)
    }

    /// Whether the thread's innermost task or job is one of `pool`, which it then keeps alive.
    #[inline]
    pub(super) fn works_for(&self, pool: *const Shared) -> bool {
        self.frame().is_some_and(|frame| frame.pool == pool)
    }

    /// The task or job that the thread is in, or null. No other that is running has this address.
    #[inline]
    pub(super) fn innermost_work(&self) -> *const () {
        self.frame.get().cast()
    }

    /// Innermost first.
    fn frames(&self) -> impl Iterator<Item = &Frame> {
        let parent = |frame: &&Frame| {
            if frame.generation != fork::generation() {
                return None;
            }
            // SAFETY: a frame outlives those that link to it, and no fork left its thread behind.
            unsafe { frame.parent.as_ref() }
        };
        std::iter::successors(self.frame(), parent)
    }

    #[inline]
    fn frame(&self) -> Option<&Frame> {
        // SAFETY: `run_as` unlinks a frame before it ends, and this thread is inside that call.
        unsafe { self.frame.get().as_ref() }
    }
}

/// Whether the calling thread is running a task, a loop's body or a job.
#[inline]
pub fn is_in_task() -> bool {
    with_thread(|thread| thread.frame().is_some())
}

/// Whether `address` is on the calling thread's stack, within the task or job that it is running.
#[inline]
pub(crate) fn is_local_to_work(address: usize) -> bool {
    // Stacks grow down.
    let top = 0_u8;
    ((&raw const top).addr()..with_thread(ThreadState::innermost_work).addr()).contains(&address)
}

/// Calls `use_it` with the innermost task that the calling thread is running; a job is none.
#[inline]
pub fn with_current_task<R>(use_it: impl FnOnce(Option<&Task<'_>>) -> R) -> R {
    with_thread(|thread| {
        use_it(
            thread
                .frame()
                // SAFETY: a task outlives its frame, and `use_it` cannot keep the reference.
                .and_then(|frame| unsafe { frame.task.get().as_ref() }),
        )
    })
}

/// The most threads that each of the calling thread's launches may use; 0 means no limit. The
/// [process's limit](super::process_thread_limit) holds too, and has no part in this number.
#[inline]
pub fn thread_limit() -> usize {
    with_thread(|thread| thread.limit.get())
}

/// Sets the [`thread_limit`], and returns the previous one.
#[inline]
pub fn set_thread_limit(limit: usize) -> usize {
    with_thread(|thread| thread.limit.replace(limit))
}
