//! Each thread's overrides.

use crate::ambient::Ambient;

/// All of a thread's overrides at one moment.
pub(crate) struct Snapshot {}

thread_local! {
    static OVERRIDES: Ambient<Snapshot> = const { Ambient::new() };
}

/// The calling thread's overrides, for the pool to lend to tasks.
#[inline]
pub(crate) fn with_overrides<R>(f: impl FnOnce(&Ambient<Snapshot>) -> R) -> R {
    OVERRIDES.with(f)
}
