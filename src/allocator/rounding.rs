//! How the native CUDA allocator rounds a request.

use super::numbers::MIB;

/// Slot k of the round-up table serves requests from 2^k up to 2^(k+1) MiB.
pub(super) const SLOTS: usize = 16;

const BLOCK: u64 = 512;

#[inline]
pub(super) fn slot_of(size: u64) -> usize {
    // PyTorch's logarithm of 0 wraps around, to the last slot.
    let log = size.checked_ilog2().unwrap_or(u32::MAX);
    (log.saturating_sub(MIB.ilog2()) as usize).min(SLOTS - 1)
}

/// `divisions` is 0 or a power of two.
#[inline]
pub(super) fn round(size: u64, divisions: u64) -> Option<u64> {
    let step = if divisions >= 2 && size > BLOCK.saturating_mul(divisions) {
        1 << (size.ilog2() - divisions.ilog2())
    } else {
        BLOCK
    };
    Some(size.max(1).checked_add(step - 1)? & !(step - 1))
}
