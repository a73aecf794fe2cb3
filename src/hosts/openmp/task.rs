//! OpenMP's tasks as data: one that is running, one that waits to, and a team's queue of those.

use std::alloc::{self, Layout};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::ffi::{c_int, c_long, c_void};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::depend::{History, Node};
use super::icvs::Icvs;

/// A function that the compiler has made from a construct's block.
pub(super) type Block = unsafe extern "C-unwind" fn(*mut c_void);

/// A task that is running. Only its own thread sees it.
pub(super) struct Task {
    pub(super) icvs: Cell<Icvs>,
    pub(super) is_final: bool,
    /// The group that its children join.
    pub(super) group: Cell<*const Group>,
    /// How many of them have not finished. They may outlive it.
    pub(super) children: OnceCell<Arc<AtomicUsize>>,
    pub(super) history: RefCell<History<Deferred>>,
    /// The address of each nestable lock, once for each time that it holds it.
    locks: RefCell<Vec<usize>>,
}

impl Task {
    #[inline]
    pub(super) fn new(icvs: Icvs, is_final: bool, group: *const Group) -> Self {
        Self {
            icvs: Cell::new(icvs),
            is_final,
            group: Cell::new(group),
            children: OnceCell::new(),
            history: RefCell::new(History::new()),
            locks: RefCell::default(),
        }
    }

    pub(super) fn note_locked(&self, lock: *mut c_void) {
        self.locks.borrow_mut().push(lock.addr());
    }

    pub(super) fn note_unlocked(&self, lock: *mut c_void) {
        let mut locks = self.locks.borrow_mut();
        if let Some(at) = locks.iter().rposition(|&held| held == lock.addr()) {
            locks.remove(at);
        }
    }

    /// How many times it holds a nestable lock.
    pub(super) fn depth_of(&self, lock: *mut c_void) -> usize {
        let locks = self.locks.borrow();
        locks.iter().filter(|&&held| held == lock.addr()).count()
    }
}

/// A `taskgroup`, or all that a member creates outside any. Whoever opened it waits for it.
#[derive(Default)]
pub(super) struct Group {
    pub(super) unfinished: AtomicUsize,
    pub(super) outer: *const Group,
}

/// A task's block and its variables, as the compiler passes them.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) block: Block,
    pub(super) data: *mut c_void,
    /// Copies the variables, if copying their bytes will not do.
    pub(super) copy: Option<unsafe extern "C" fn(to: *mut c_void, from: *mut c_void)>,
    pub(super) size: c_long,
    pub(super) alignment: c_long,
}

/// A task's own copy of its variables. Its block destroys them, and this frees their memory.
pub(super) struct Variables {
    pub(super) data: *mut c_void,
    layout: Layout,
}

impl Variables {
    /// # Safety
    /// `source` is what the compiler passed, and the call is still under way.
    pub(super) unsafe fn copy_of(source: &Source) -> Self {
        let (size, alignment) = (source.size as usize, source.alignment as usize);
        // SAFETY: the caller's promise. The compiler gave a type's size and alignment.
        unsafe {
            let layout = Layout::from_size_align_unchecked(size.max(1), alignment.max(1));
            let data = alloc::alloc(layout).cast::<c_void>();
            match source.copy {
                // The ABI has no way to fail.
                _ if data.is_null() => alloc::handle_alloc_error(layout),
                Some(copy) => copy(data, source.data),
                None if size > 0 => ptr::copy_nonoverlapping(source.data, data, size),
                None => {}
            }
            Self { data, layout }
        }
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.data.cast(), self.layout) };
    }
}

/// A task that any member of its team may run.
pub(super) struct Deferred {
    pub(super) block: Block,
    pub(super) variables: Variables,
    pub(super) icvs: Icvs,
    pub(super) is_final: bool,
    pub(super) priority: c_int,
    pub(super) group: *const Group,
    /// Its parent's count of children.
    pub(super) siblings: Arc<AtomicUsize>,
    pub(super) node: Option<Arc<Node<Deferred>>>,
}

// SAFETY: OpenMP lets a task run on any thread of its team, and a group outlives its tasks.
unsafe impl Send for Deferred {}

/// The tasks that are ready, by falling priority and then from the oldest.
#[derive(Default)]
pub(super) struct Queue {
    tasks: Mutex<VecDeque<Deferred>>,
    length: AtomicUsize,
    pushes: AtomicU64,
    /// How many tasks have not started, whether ready or not.
    pub(super) backlog: AtomicUsize,
}

impl Queue {
    pub(super) fn push(&self, task: Deferred) {
        let mut tasks = self.tasks();
        let last = tasks.iter().rposition(|it| it.priority >= task.priority);
        tasks.insert(last.map_or(0, |at| at + 1), task);
        self.length.store(tasks.len(), Relaxed);
        self.pushes.store(self.pushes.load(Relaxed) + 1, Release);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.length.load(Relaxed) == 0
    }

    /// It changes with each push.
    #[inline]
    pub(super) fn pushes(&self) -> u64 {
        self.pushes.load(Acquire)
    }

    /// Takes the task at the place that `pick` gives.
    #[inline]
    pub(super) fn take(
        &self,
        pick: impl FnOnce(&VecDeque<Deferred>) -> Option<usize>,
    ) -> Option<Deferred> {
        let mut tasks = (!self.is_empty()).then(|| self.tasks())?;
        let task = pick(&tasks).and_then(|at| tasks.remove(at))?;
        self.length.store(tasks.len(), Relaxed);
        self.backlog.fetch_sub(1, Relaxed);
        Some(task)
    }

    fn tasks(&self) -> MutexGuard<'_, VecDeque<Deferred>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The place of the newest of the most urgent tasks that are `wanted`.
pub(super) fn newest_of(
    tasks: &VecDeque<Deferred>,
    wanted: impl Fn(&Deferred) -> bool,
) -> Option<usize> {
    let newest = tasks.iter().rposition(&wanted)?;
    let more_urgent = tasks.partition_point(|it| it.priority > tasks[newest].priority);
    let rivals = (0..more_urgent).filter(|&at| wanted(&tasks[at]));
    rivals.max_by_key(|&at| tasks[at].priority).or(Some(newest))
}
