//! What a team's members share for one loop or set of sections.
//!
//! After `nowait` one member can be any number of loops ahead of another. So a team's workshares
//! form a list, which its fastest member adds to and its slowest frees.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use super::schedule::Loop;

pub(super) struct Workshare {
    /// As the first member to arrive saw it.
    pub(super) shared_loop: Loop,
    /// How many iterations have been claimed.
    pub(super) claimed: AtomicU64,
    /// The first iteration of the chunk whose `ordered` blocks may run.
    pub(super) turn: AtomicU64,
    scratch: Box<[UnsafeCell<u128>]>,
    next: AtomicPtr<Workshare>,
    /// How many members have not gone on to the next.
    members: AtomicUsize,
}

impl Workshare {
    /// Zeroed memory that the compiler has asked for.
    pub(super) fn scratch(&self) -> *mut c_void {
        UnsafeCell::raw_get(self.scratch.as_ptr()).cast()
    }
}

/// The oldest workshare that a member is still in or has yet to enter.
#[derive(Default)]
pub(super) struct Workshares(AtomicPtr<Workshare>);

impl Workshares {
    /// Takes a member from the workshare that it is in, or from null, to the next.
    ///
    /// # Safety
    /// `current` is what this gave that member last, and the team has `size` members.
    pub(super) unsafe fn enter_next(
        &self,
        current: *const Workshare,
        size: usize,
        own_loop: Loop,
        scratch_bytes: usize,
    ) -> *const Workshare {
        // SAFETY: a workshare lasts until each member has left it.
        let link = unsafe { current.as_ref() }.map_or(&self.0, |current| &current.next);
        let mut next = link.load(Acquire);
        if next.is_null() {
            let words = scratch_bytes.div_ceil(size_of::<u128>());
            let made = Box::into_raw(Box::new(Workshare {
                shared_loop: own_loop,
                claimed: AtomicU64::new(0),
                turn: AtomicU64::new(0),
                scratch: (0..words).map(|_| UnsafeCell::new(0)).collect(),
                next: AtomicPtr::default(),
                members: AtomicUsize::new(size),
            }));
            next = match link.compare_exchange(ptr::null_mut(), made, AcqRel, Acquire) {
                Ok(_) => made,
                Err(winner) => {
                    // SAFETY: it was never shared.
                    drop(unsafe { Box::from_raw(made) });
                    winner
                }
            };
        }
        // SAFETY: as above. The last to leave is the only one that still has it.
        unsafe {
            if !current.is_null() && (*current).members.fetch_sub(1, AcqRel) == 1 {
                self.0.store(next, Relaxed);
                drop(Box::from_raw(current.cast_mut()));
            }
        }
        next
    }
}

impl Drop for Workshares {
    fn drop(&mut self) {
        let mut oldest = *self.0.get_mut();
        while !oldest.is_null() {
            // SAFETY: it came from `Box::into_raw`, and no member is left.
            oldest = unsafe { Box::from_raw(oldest) }.next.into_inner();
        }
    }
}
