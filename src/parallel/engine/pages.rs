//! An array that only grows, so its items never move and can be read without a lock.

use std::marker::PhantomData;
use std::{array, ptr, slice};

use crossbeam_utils::CachePadded;

use super::sync::{AcqRel, Acquire, AtomicPtr, Relaxed};
use crate::sys::memory::try_collect;

/// Room for all but the last of the indices that fit 32 bits.
const PAGES: usize = if cfg!(keel_loom) { 3 } else { 32 };

/// Page *n* has 2^*n* items.
pub(super) struct Pages<T> {
    pages: [AtomicPtr<T>; PAGES],
    _owns: PhantomData<T>,
}

impl<T> Pages<T> {
    /// Unused items before and after each page. A small page would otherwise share its cache line
    /// with whatever the host allocates next, and writes.
    const MARGIN: usize = if cfg!(keel_loom) {
        0
    } else {
        align_of::<CachePadded<u8>>().div_ceil(size_of::<T>())
    };

    const fn with_margins(page: usize) -> usize {
        (1 << page) + 2 * Self::MARGIN
    }
}

impl<T: Default> Default for Pages<T> {
    fn default() -> Self {
        Self {
            pages: array::from_fn(|_| AtomicPtr::default()),
            _owns: PhantomData,
        }
    }
}

impl<T: Default> Pages<T> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        let (page, offset) = locate(index);
        self.page(page).map(|items| &items[offset])
    }

    /// `None` if there is no memory for it.
    pub(super) fn get_or_grow(&self, index: usize) -> Option<&T> {
        // In order, so that `iter` can stop at the first that is missing.
        for page in (0..=locate(index).0).filter(|&page| self.page(page).is_none()) {
            let place = self.pages.get(page)?;
            let items = Box::into_raw(try_collect(Self::with_margins(page), T::default)?);
            if (place.compare_exchange(ptr::null_mut(), items.cast(), AcqRel, Acquire)).is_err() {
                // SAFETY: it was never shared.
                drop(unsafe { Box::from_raw(items) });
            }
        }
        self.get(index)
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        (0..PAGES).map_while(|page| self.page(page)).flatten()
    }

    #[inline]
    fn page(&self, page: usize) -> Option<&[T]> {
        let items = self.pages.get(page)?.load(Acquire);
        // SAFETY: a page is complete before it is published, and is freed only with `self`.
        (!items.is_null())
            .then(|| unsafe { slice::from_raw_parts(items.add(Self::MARGIN), 1 << page) })
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        for (page, items) in self.pages.iter().enumerate() {
            let items = items.load(Relaxed);
            if !items.is_null() {
                // SAFETY: it came from `Box::into_raw` with this length.
                drop(unsafe {
                    Box::from_raw(ptr::slice_from_raw_parts_mut(
                        items,
                        Self::with_margins(page),
                    ))
                });
            }
        }
    }
}

#[inline]
fn locate(index: usize) -> (usize, usize) {
    let page = (index + 1).ilog2() as usize;
    (page, index + 1 - (1 << page))
}
