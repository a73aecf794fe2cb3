//! A hint to the CPU's cache.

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
