//! A sparse array of values that are made one at a time, never move, and are read without a lock.

use std::marker::PhantomData;

use super::pages::Pages;
use super::sync::{Acquire, AtomicPtr, Relaxed, Release};
use crate::sys::memory::try_box;

pub(super) struct Boxes<T> {
    places: Pages<AtomicPtr<T>>,
    _owns: PhantomData<T>,
}

impl<T> Default for Boxes<T> {
    fn default() -> Self {
        Self {
            places: Pages::default(),
            _owns: PhantomData,
        }
    }
}

impl<T> Boxes<T> {
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.places.get(index).and_then(Self::value)
    }

    /// Fills a place that is empty, and that no other thread fills. `None` if there is no memory.
    #[cold]
    pub(super) fn insert(&self, index: usize, value: T) -> Option<&T> {
        let place = self.places.get_or_grow(index)?;
        let value = Box::into_raw(try_box(value)?);
        place.store(value, Release);
        // SAFETY: only `drop` frees it.
        Some(unsafe { &*value })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.places.iter().filter_map(Self::value)
    }

    #[inline]
    fn value(place: &AtomicPtr<T>) -> Option<&T> {
        // SAFETY: a value is complete before it is published, and only `drop` frees it.
        unsafe { place.load(Acquire).as_ref() }
    }
}

impl<T> Drop for Boxes<T> {
    fn drop(&mut self) {
        for value in self.places.iter().map(|place| place.load(Relaxed)) {
            if !value.is_null() {
                // SAFETY: it came from `Box::into_raw`, and nothing else is left to use it.
                drop(unsafe { Box::from_raw(value) });
            }
        }
    }
}
