//! A scheduler's descriptors: which are free, and which are worth a look for a thread that wants work.

use std::sync::{Mutex, PoisonError};
use std::{array, iter};

use crossbeam_utils::CachePadded;

use super::boxes::Boxes;
use super::descriptor::Descriptor;
use super::listing::Listing;
use super::sync::{AcqRel, Acquire, AtomicU32, AtomicU64, Relaxed, Release};
use crate::topology::MAX_THREADS;

/// Descriptors have a power of two of lanes, so that narrow launches cost little memory.
const SIZES: usize = if cfg!(keel_loom) { 4 } else { MAX_THREADS }.ilog2() as usize + 1;

/// A launch is using the descriptor.
const OWNED: u32 = 1;
/// It is on a free list, or about to be. It may be owned all the same: a thread goes straight back
/// to the descriptor that it used last, and leaves the list to find that out.
const LINKED: u32 = 2;

pub(super) struct Table {
    descriptors: Boxes<Descriptor>,
    count: AtomicU32,
    /// A descriptor is listed while it has an open lane, and for a while after, so that a run of
    /// launches writes nothing here.
    listed: Listing,
    /// A stack for each size. The low half is the top's index plus one, and the high half counts
    /// changes, so that a stale `next` is never installed.
    free_lists: CachePadded<[AtomicU64; SIZES]>,
    /// The indices of the descriptors that crews have given back.
    free_for_crews: Mutex<Vec<u32>>,
}

impl Table {
    pub(super) fn new() -> Self {
        Self {
            descriptors: Boxes::default(),
            count: AtomicU32::new(0),
            listed: Listing::default(),
            free_lists: CachePadded::new(array::from_fn(|_| AtomicU64::new(0))),
            free_for_crews: Mutex::default(),
        }
    }

    /// How many descriptors there are.
    pub(super) fn len(&self) -> usize {
        self.count.load(Relaxed) as usize
    }

    /// Makes the calling thread the owner of `descriptor`, if it has none.
    #[inline]
    pub(super) fn reacquire(descriptor: &Descriptor) -> bool {
        descriptor.free_list.state.fetch_or(OWNED, Acquire) & OWNED == 0
    }

    /// Gives the calling thread a descriptor with at least `lanes` lanes, if there is memory for one.
    #[cold]
    pub(super) fn acquire(&self, lanes: usize) -> Option<&Descriptor> {
        let lanes = lanes.next_power_of_two();
        // One that turns out to be owned goes back on the list when its owner releases it.
        iter::from_fn(|| self.pop(lanes))
            .find(|descriptor| descriptor.free_list.state.swap(OWNED, AcqRel) & OWNED == 0)
            .or_else(|| self.add(lanes, false))
    }

    /// A descriptor that no worker has ever followed. `lanes` is the same in each call.
    pub(super) fn acquire_for_crew(&self, lanes: usize) -> Option<&Descriptor> {
        let free = (self.free_for_crews.lock()).map_or(None, |mut free| free.pop());
        free.map_or_else(|| self.add(lanes, true), |it| Some(self.get(it as usize)))
    }

    pub(super) fn release_from_crew(&self, descriptor: &Descriptor) {
        let free = self.free_for_crews.lock();
        (free.unwrap_or_else(PoisonError::into_inner)).push(descriptor.index);
    }

    #[inline]
    pub(super) fn release(&self, descriptor: &Descriptor) {
        if descriptor.free_list.state.swap(LINKED, AcqRel) & LINKED == 0 {
            self.push(descriptor);
        }
    }

    #[inline]
    pub(super) fn is_listed(&self, descriptor: &Descriptor) -> bool {
        self.listed.contains(descriptor.index as usize)
    }

    pub(super) fn list(&self, descriptor: &Descriptor) {
        self.listed.insert(descriptor.index as usize);
    }

    pub(super) fn unlist(&self, descriptor: &Descriptor) {
        self.listed.remove(descriptor.index as usize);
    }

    /// The descriptors that are listed, in order of their indices.
    pub(super) fn listed(&self) -> impl Iterator<Item = &Descriptor> {
        self.listed.iter().map(|index| self.get(index))
    }

    /// For an index that was read, with Acquire, from a free list or a listing.
    fn get(&self, index: usize) -> &Descriptor {
        self.descriptors.get(index).expect("`add` has made it")
    }

    fn add(&self, lanes: usize, is_for_crews: bool) -> Option<&Descriptor> {
        let mut descriptor = Descriptor::new(lanes)?;
        let index = self.count.fetch_add(1, Relaxed);
        (descriptor.index, descriptor.is_for_crews) = (index, is_for_crews);
        descriptor.free_list.state.store(OWNED, Relaxed);
        self.listed.make_room(index as usize)?;
        self.descriptors.insert(index as usize, descriptor)
    }

    #[cold]
    fn push(&self, descriptor: &Descriptor) {
        let link = |head: u64| {
            descriptor.free_list.next.store(head as u32, Relaxed);
            Some(changed(head, descriptor.index + 1))
        };
        let _ = (self.free_list(descriptor.lanes.len())).fetch_update(Release, Relaxed, link);
    }

    fn pop(&self, lanes: usize) -> Option<&Descriptor> {
        let top = |head: u64| Some(self.get((head as u32).checked_sub(1)? as usize));
        let unlink = |head| Some(changed(head, top(head)?.free_list.next.load(Relaxed)));
        top((self.free_list(lanes).fetch_update(AcqRel, Acquire, unlink)).ok()?)
    }

    fn free_list(&self, lanes: usize) -> &AtomicU64 {
        &self.free_lists[lanes.ilog2() as usize]
    }
}

fn changed(head: u64, top: u32) -> u64 {
    ((head >> 32) + 1) << 32 | u64::from(top)
}
