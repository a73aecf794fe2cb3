//! A list that only grows, so its items never move and can be read without a lock.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::Result;
use crate::sys::memory;

/// Page *n* has 2^*n* items.
pub(super) struct AppendOnlyList<T> {
    pages: [OnceLock<Vec<OnceLock<T>>>; u32::BITS as usize],
    len: AtomicUsize,
}

impl<T> Default for AppendOnlyList<T> {
    fn default() -> Self {
        Self {
            pages: Default::default(),
            len: AtomicUsize::new(0),
        }
    }
}

impl<T> AppendOnlyList<T> {
    pub(super) fn len(&self) -> usize {
        self.len.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        let (page, offset) = page_and_offset(index);
        self.pages.get(page)?.get()?.get(offset)?.get()
    }

    /// Only one thread at a time may push.
    pub(super) fn push(&self, item: T) -> Result<()> {
        let index = self.len();
        let (page, offset) = page_and_offset(index);
        let new_slots = if offset == 0 { 1_usize << page } else { 0 };
        let items = memory::collect((0..new_slots).map(|_| OnceLock::new()))?;
        self.pages[page].get_or_init(|| items)[offset].get_or_init(|| item);
        self.len.store(index + 1, Ordering::Release);
        Ok(())
    }
}

#[inline]
fn page_and_offset(index: usize) -> (usize, usize) {
    let page = (index + 1).ilog2();
    (page as usize, index + 1 - (1 << page))
}
