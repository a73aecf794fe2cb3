//! A list that only grows, so its items never move and can be read without a lock.

use std::marker::PhantomData;
use std::{iter, ptr};

use crossbeam_utils::CachePadded;

use super::sync::{AcqRel, Acquire, AtomicPtr, Relaxed};

pub(super) struct Chain<T> {
    head: AtomicPtr<Link<T>>,
    _owns: PhantomData<T>,
}

struct Link<T> {
    item: T,
    next: CachePadded<AtomicPtr<Link<T>>>,
}

impl<T> Chain<T> {
    pub(super) fn new() -> Self {
        Self {
            head: AtomicPtr::default(),
            _owns: PhantomData,
        }
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        iter::successors(Self::follow(&self.head), |link| Self::follow(&link.next))
            .map(|link| &link.item)
    }

    /// An endless iterator that appends `make(position)` whenever it runs out.
    pub(super) fn iter_growing(&self, make: impl Fn(usize) -> T) -> impl Iterator<Item = &T> {
        let mut next = &self.head;
        (0..).map(move |position| {
            let link = Self::follow(next).unwrap_or_else(|| Self::append(next, make(position)));
            next = &link.next;
            &link.item
        })
    }

    #[inline]
    fn follow(pointer: &AtomicPtr<Link<T>>) -> Option<&Link<T>> {
        // SAFETY: links are freed only with the chain.
        unsafe { pointer.load(Acquire).as_ref() }
    }

    #[cold]
    fn append(tail: &AtomicPtr<Link<T>>, item: T) -> &Link<T> {
        let link = Box::into_raw(Box::new(Link {
            item,
            next: CachePadded::default(),
        }));
        let outcome = tail.compare_exchange(ptr::null_mut(), link, AcqRel, Acquire);
        // SAFETY: whichever link won now belongs to the chain, and one that lost was never shared.
        unsafe {
            &*outcome.map_or_else(
                |winner| {
                    drop(Box::from_raw(link));
                    winner
                },
                |_| link,
            )
        }
    }
}

impl<T> Drop for Chain<T> {
    fn drop(&mut self) {
        let mut next = self.head.load(Relaxed);
        while !next.is_null() {
            // SAFETY: each link came from `Box::into_raw`, and is reached once.
            next = unsafe { Box::from_raw(next) }.next.load(Relaxed);
        }
    }
}
