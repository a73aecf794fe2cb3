//! Using libgomp's locks from Keel's regions.
//!
//! libgomp spins for a lock for milliseconds, unless it has more threads than CPUs. It does not know
//! of Keel's threads, so when those outnumber the CPUs, Keel does the waiting and libgomp finds the
//! lock free.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::team::Member;
use crate::parallel::back_off;
use crate::sys::WriterLock;

pub(super) type Lock = *mut c_void;

/// A `critical` construct has no way to try its lock, so members first take turns at one of these.
/// Names beyond their number go without.
static GATES: [CachePadded<Gate>; 64] = [const { CachePadded::new(Gate::new()) }; _];

struct Gate {
    /// The address that stands for a construct's name, or 0.
    name: AtomicUsize,
    /// The address of the member that has passed, or 0.
    holder: AtomicUsize,
    lock: WriterLock,
}

impl Gate {
    const fn new() -> Self {
        Self {
            name: AtomicUsize::new(0),
            holder: AtomicUsize::new(0),
            lock: WriterLock::new(),
        }
    }

    fn of(name: usize) -> Option<&'static Self> {
        let claim = |gate: &Self| gate.name.compare_exchange(0, name, Relaxed, Relaxed);
        (GATES.iter().map(|gate| &**gate)).find(|gate| match gate.name.load(Relaxed) {
            0 => claim(gate).err().is_none_or(|other| other == name),
            other => other == name,
        })
    }
}

impl Member<'_> {
    /// Comes before libgomp's lock for the `critical` construct of that `name`.
    #[inline]
    pub(super) fn enter_gate(&self, name: usize) {
        if let Some(gate) = self
            .team
            .region
            .is_crowded()
            .then(|| Gate::of(name))
            .flatten()
        {
            std::mem::forget(gate.lock.lock());
            gate.holder.store(ptr::from_ref(self).addr(), Relaxed);
            self.gates.update(|count| count + 1);
        }
    }

    #[inline]
    pub(super) fn leave_gate(&self, name: usize) {
        let is_own = |gate: &&Gate| gate.holder.load(Relaxed) == ptr::from_ref(self).addr();
        if let Some(gate) = (self.gates.get() > 0)
            .then(|| Gate::of(name))
            .flatten()
            .filter(is_own)
        {
            self.gates.update(|count| count - 1);
            gate.holder.store(0, Relaxed);
            gate.lock.unlock();
        }
    }

    /// Takes one of the program's own locks, through the routine that waits or the one that tries.
    #[inline]
    pub(super) fn take_lock(&self, set: impl FnOnce(), test: impl Fn() -> c_int) {
        if self.team.region.is_crowded() {
            (0..).take_while(|_| test() == 0).for_each(back_off);
        } else {
            set();
        }
    }

    /// The result of a try that has left a nestable lock at `depth`. Such a lock belongs to a task,
    /// but libgomp takes all of Keel's tasks on one thread for one. So the try is undone if a part
    /// of that depth is another task's.
    pub(super) fn check_owner(&self, lock: Lock, depth: c_int, unset: impl FnOnce()) -> c_int {
        if depth as usize == self.task().depth_of(lock) + 1 {
            self.task().note_locked(lock);
            return depth;
        }
        if depth > 0 {
            unset();
        }
        0
    }
}
