//! A value that is read and replaced without locks or thread-locals.
//!
//! `arc-swap` has the same idea, but keeps its readers' slots in a thread-local with a destructor,
//! which Keel cannot have (see `sys::ExitHook`). Here the slots belong to the value.
//!
//! A reader writes the pointer that it saw into a free slot, then checks that it is still current.
//! A writer swaps the pointer, then gives a reference to each slot that names the old one. All four
//! steps are `SeqCst`, so either the reader sees the swap and starts again, or the writer sees the
//! slot. Nobody waits, so a thread that a fork left behind costs the child only a slot and a value.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use once_cell::race::OnceBox;

pub(crate) struct Published<T> {
    /// From `Arc::into_raw`.
    current: AtomicPtr<T>,
    /// A list that grows to the most readers that were ever inside `read` at once.
    slots: Slot<T>,
    _owns: PhantomData<Arc<T>>,
}

struct Slot<T> {
    /// Null if free, then what its reader saw, then perhaps [`Slot::GIVEN`].
    claim: AtomicPtr<T>,
    /// Set with `SeqCst`, so a writer cannot miss a slot that was added before its swap.
    has_next: AtomicBool,
    next: OnceBox<Slot<T>>,
}

/// A reader's use of a slot.
struct Claim<'a, T> {
    slot: &'a Slot<T>,
    seen: *mut T,
}

impl<T> Published<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            current: AtomicPtr::new(Arc::into_raw(Arc::new(value)).cast_mut()),
            slots: Slot::new(),
            _owns: PhantomData,
        }
    }

    /// Lends the current value to `f`. If it is replaced meanwhile, this call may drop it.
    pub(crate) fn read<R>(&self, f: impl FnOnce(&T) -> R) -> R {
        loop {
            let claim = self.slots.claim(self.current.load(Relaxed));
            let current = self.current.load(SeqCst);
            if current == claim.seen {
                // SAFETY: a writer that replaces it now gives the claim a reference first.
                return f(unsafe { &*current });
            }
        }
    }

    /// Installs `value`. The old one is dropped by this call or by the last `read` that uses it.
    pub(crate) fn replace(&self, value: T) {
        let new = Arc::into_raw(Arc::new(value)).cast_mut();
        let address = self.current.swap(new, SeqCst);
        // SAFETY: the swap made `current`'s reference this call's.
        let old = unsafe { Arc::from_raw(address) };
        for slot in std::iter::successors(Some(&self.slots), |slot| slot.next()) {
            if slot.claim.load(SeqCst) == address {
                let gift = Arc::clone(&old);
                let given = slot
                    .claim
                    .compare_exchange(address, Slot::GIVEN, SeqCst, SeqCst);
                if given.is_ok() {
                    std::mem::forget(gift);
                }
            }
        }
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        // SAFETY: see the field.
        drop(unsafe { Arc::from_raw(*self.current.get_mut()) });
    }
}

impl<T> Slot<T> {
    /// The slot's reader now owns a reference to what it saw.
    const GIVEN: *mut T = ptr::without_provenance_mut(1);

    fn new() -> Self {
        Self {
            claim: AtomicPtr::default(),
            has_next: false.into(),
            next: OnceBox::new(),
        }
    }

    fn next(&self) -> Option<&Self> {
        self.has_next.load(SeqCst).then(|| self.next.get())?
    }

    /// Writes `seen` into the first free slot from this one on.
    fn claim(&self, seen: *mut T) -> Claim<'_, T> {
        let mut slot = self;
        while slot
            .claim
            .compare_exchange(ptr::null_mut(), seen, SeqCst, Relaxed)
            .is_err()
        {
            slot = slot.next().unwrap_or_else(|| {
                let next = slot.next.get_or_init(|| Box::new(Self::new()));
                slot.has_next.store(true, SeqCst);
                next
            });
        }
        Claim { slot, seen }
    }
}

impl<T> Drop for Claim<'_, T> {
    fn drop(&mut self) {
        if self.slot.claim.swap(ptr::null_mut(), AcqRel) == Slot::GIVEN {
            // SAFETY: a writer gave up a reference to the value at this address.
            drop(unsafe { Arc::from_raw(self.seen) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_value_lives_until_its_last_reader_leaves() {
        let first = Arc::new(());
        let published = Published::new(Some(first.clone()));
        published.read(|_| {
            published.read(|inner| {
                published.replace(None);
                assert!(inner.is_some() && published.read(Option::is_none));
            });
            assert_eq!(Arc::strong_count(&first), 2);
        });
        assert_eq!(Arc::strong_count(&first), 1);
    }

    #[test]
    fn racing_writers_drop_each_value_once() {
        let alive = Arc::new(());
        let published = Published::new((vec![0; 8], alive.clone()));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for round in 0..50_000 {
                        published.replace((vec![round; 8], alive.clone()));
                        published.read(|(items, _)| assert_eq!(*items, [items[7]; 8]));
                    }
                });
            }
        });
        assert_eq!(Arc::strong_count(&alive), 2);
        drop(published);
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}
