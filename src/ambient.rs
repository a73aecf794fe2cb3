//! A per-thread `Option<Arc<T>>` that tasks inherit without touching its reference count.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::Arc;

/// A thread's current value, either owned or borrowed from the thread that launched its task.
///
/// It has no destructor, so it fits a `const` thread-local; its owner empties it from an
/// [`ExitHook`](crate::sys::ExitHook).
pub(crate) struct Ambient<T> {
    value: Cell<*const T>,
    owned: Cell<bool>,
}

/// What an [`Ambient`] held before [`Ambient::enter`]. It keeps that value alive.
#[must_use]
pub(crate) struct Outer<T> {
    value: *const T,
    owned: bool,
}

impl<T> Ambient<T> {
    pub(crate) const fn new() -> Self {
        Self {
            value: Cell::new(ptr::null()),
            owned: Cell::new(false),
        }
    }

    /// The current value or null. It is valid until this thread next calls `replace` or `leave`
    /// at the same depth of `enter`.
    #[inline]
    pub(crate) fn as_ptr(&self) -> *const T {
        self.value.get()
    }

    /// A new reference to the current value.
    pub(crate) fn get(&self) -> Option<Arc<T>> {
        let value = self.as_ptr();
        // SAFETY: a non-null value came from a live `Arc`, which this borrows without releasing.
        (!value.is_null()).then(|| Arc::clone(&ManuallyDrop::new(unsafe { Arc::from_raw(value) })))
    }

    /// Installs `value` and returns the previous one.
    pub(crate) fn replace(&self, value: Option<Arc<T>>) -> Option<Arc<T>> {
        let previous = self.get();
        self.leave(Outer {
            owned: value.is_some(),
            value: value.map_or(ptr::null(), Arc::into_raw),
        });
        previous
    }

    /// Borrows `lent` until the matching [`leave`](Self::leave).
    ///
    /// # Safety
    /// `lent` is null or points into an `Arc` that stays alive until then.
    #[inline]
    pub(crate) unsafe fn enter(&self, lent: *const T) -> Outer<T> {
        Outer {
            value: self.value.replace(lent),
            owned: self.owned.replace(false),
        }
    }

    /// Whether a value has been installed since `enter`.
    #[inline]
    pub(crate) fn is_owned(&self) -> bool {
        self.owned.get()
    }

    /// Goes back to borrowing `lent`, and releases whatever was installed since `enter`.
    ///
    /// # Safety
    /// As for [`enter`](Self::enter).
    pub(crate) unsafe fn revert(&self, lent: *const T) {
        self.leave(Outer {
            value: lent,
            owned: false,
        });
    }

    /// Puts `outer` back, and releases whatever was installed since `enter`.
    #[inline]
    pub(crate) fn leave(&self, outer: Outer<T>) {
        let inner = self.value.replace(outer.value);
        if self.owned.replace(outer.owned) {
            // SAFETY: an owned value came from `Arc::into_raw`, and is no longer reachable here.
            drop(unsafe { Arc::from_raw(inner) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_installed_after_enter_ends_at_leave() {
        let (own, lent, inner) = (Arc::new(1), Arc::new(2), Arc::new(3));
        let ambient = Ambient::new();
        ambient.replace(Some(own.clone()));
        // SAFETY: `lent` outlives the `leave` below.
        let outer = unsafe { ambient.enter(Arc::as_ptr(&lent)) };
        assert_eq!(Arc::strong_count(&lent), 1);
        assert_eq!(ambient.replace(Some(inner.clone())).as_deref(), Some(&2));
        ambient.leave(outer);
        assert_eq!(ambient.replace(None).as_deref(), Some(&1));
        assert_eq!([&own, &lent, &inner].map(Arc::strong_count), [1; 3]);
    }
}
