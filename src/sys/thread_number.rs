//! Small numbers that no two live threads share, for tables with an entry for each thread.

use std::sync::atomic::{AtomicU64, Ordering};

/// Only the pages that are used are ever touched. Linux has no more thread ids than this has bits.
static TAKEN: [AtomicU64; 1 << 16] = [const { AtomicU64::new(0) }; 1 << 16];

/// The lowest free number. Its new owner sees all that the previous one wrote.
pub(crate) fn take() -> Option<usize> {
    TAKEN.iter().enumerate().find_map(|(at, word)| {
        let set_lowest_clear_bit = |bits: u64| Some(bits | bits.checked_add(1)?);
        let before = word.fetch_update(Ordering::Acquire, Ordering::Relaxed, set_lowest_clear_bit);
        Some(at * 64 + before.ok()?.trailing_ones() as usize)
    })
}

pub(crate) fn give_back(number: usize) {
    TAKEN[number / 64].fetch_and(!(1 << (number % 64)), Ordering::Release);
}
