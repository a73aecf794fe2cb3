//! Each thread's current [`Snapshot`].

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::snapshot::{Key, Override, Snapshot};
use super::value::Value;
use crate::ambient::Ambient;
use crate::sys::ExitHook;

thread_local! {
    static OVERRIDES: Ambient<Snapshot> = const { Ambient::new() };
}

static RELEASE_AT_EXIT: ExitHook = ExitHook::new(|| drop(install(None)));

/// The calling thread's overrides, for the pool to lend to tasks.
#[inline]
pub(crate) fn with_overrides<R>(f: impl FnOnce(&Ambient<Snapshot>) -> R) -> R {
    OVERRIDES.with(f)
}

/// The calling thread's override of a scalar cell, or else `global`.
#[inline]
pub(super) fn bits_or(key: Key, global: &AtomicU64) -> u64 {
    // SAFETY: nothing replaces the snapshot before this returns.
    match unsafe { with_overrides(Ambient::as_ptr).as_ref() } {
        Some(snapshot) => snapshot.bits_or(key, global.load(Ordering::Acquire)),
        None => global.load(Ordering::Acquire),
    }
}

/// The calling thread's override of any cell.
pub(super) fn value(key: Key) -> Option<Value> {
    // SAFETY: nothing replaces the snapshot before this returns; a value's clone runs no callback.
    let snapshot = unsafe { with_overrides(Ambient::as_ptr).as_ref() }?;
    snapshot.value(key)
}

/// The most that the calling thread's table can take with one more override.
pub(super) fn table_bytes() -> usize {
    with_overrides(Ambient::get).map_or(0, |snapshot| 2 * snapshot.bytes())
}

/// Replaces or removes one of the calling thread's overrides.
pub(super) fn set(key: Key, new: Option<Override>) {
    let old = with_overrides(Ambient::get);
    // `old` goes last, since what it releases may call back in.
    install(Snapshot::with(old.as_deref(), key, new).map(Arc::new));
}

/// Replaces all of the calling thread's overrides, and returns the previous ones.
pub(super) fn install(snapshot: Option<Arc<Snapshot>>) -> Option<Arc<Snapshot>> {
    if snapshot.is_some() {
        RELEASE_AT_EXIT.arm();
    }
    with_overrides(|overrides| overrides.replace(snapshot))
}
