//! Hints to the CPU's cache.

use std::arch::asm;

/// Starts to fetch `value`'s cache line for writing, so that a later write need not wait for it.
#[inline]
pub(crate) fn prefetch_for_write<T>(value: &T) {
    // SAFETY: a prefetch has no effect but on timing, and a CPU that lacks it ignores it.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetchw [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pstl1keep, [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
}

/// Starts to fetch `value`'s cache line, and leaves it in other caches too.
#[inline]
pub(crate) fn prefetch_for_read<T>(value: &T) {
    // SAFETY: as above.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetcht0 [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, preserves_flags, readonly));
    }
}
