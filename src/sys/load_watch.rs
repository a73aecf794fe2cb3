//! Noticing that a library has been loaded, without a lock.
//!
//! The loader counts its loads, but gives the count only under the lock of its list. A hot path
//! cannot wait for that: threadpoolctl holds it while it waits for Python's global lock. So Keel
//! reads the count where it is kept, in `_rtld_global`. That variable's layout is private, so Keel
//! watches each word of it that has always equalled the count. If there is none, it takes the lock.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::objects::with_objects_locked;
use super::symbols::find_in_loaded;

/// Far more than the words that can equal the count by chance.
const CANDIDATES: usize = 8;

pub(crate) struct LoadWatch {
    /// The count that was last noted, or 0.
    seen: AtomicU64,
    /// All are null, or the count is among them. One that turns out to be wrong is replaced by a
    /// copy of another, so the right one never moves.
    words: [AtomicPtr<AtomicU64>; CANDIDATES],
}

impl LoadWatch {
    pub(crate) const fn new() -> Self {
        Self {
            seen: AtomicU64::new(0),
            words: [const { AtomicPtr::new(ptr::null_mut()) }; CANDIDATES],
        }
    }

    /// Whether anything may have been loaded since the last [`note`](Self::note).
    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        let seen = self.seen.load(Acquire);
        self.words
            .iter()
            .any(|word| match value_of(word.load(Relaxed)) {
                Some(value) => value != seen,
                None => with_objects_locked(|loads| loads) != Some(seen),
            })
    }

    /// For a thread that has the loader's list locked, and has dealt with that many `loads`.
    pub(crate) fn note(&self, loads: u64) {
        let is_right = |word: &*mut AtomicU64| value_of(*word) == Some(loads);
        let mut words = self.words.each_ref().map(|word| word.load(Relaxed));
        if self.seen.load(Relaxed) == 0 {
            let found: Vec<_> = loaders_words().filter(is_right).collect();
            if let Some(first) = words.get_mut(..found.len()) {
                first.copy_from_slice(&found);
            }
        }
        let spare = words.into_iter().find(is_right).unwrap_or_default();
        for (place, word) in self.words.iter().zip(words) {
            place.store(Some(word).filter(is_right).unwrap_or(spare), Relaxed);
        }
        self.seen.store(loads, Release);
    }
}

#[inline]
fn value_of(word: *mut AtomicU64) -> Option<u64> {
    // SAFETY: it is null, or an aligned word of a variable of the loader, which is never unloaded.
    unsafe { word.as_ref() }.map(|word| word.load(Relaxed))
}

fn loaders_words() -> impl Iterator<Item = *mut AtomicU64> {
    let variable = find_in_loaded(|exports| exports.variable("_rtld_global")).pop();
    let (variable, size) = (variable.unwrap_or_default(), size_of::<u64>());
    (variable.start.div_ceil(size)..variable.end / size)
        .map(move |word| ptr::with_exposed_provenance_mut(word * size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_is_news_until_it_is_noted_and_no_lock_is_needed_to_tell() {
        let watch = LoadWatch::new();
        let note = || {
            with_objects_locked(|loads| {
                watch.note(loads);
                assert!(!watch.has_news());
            })
        };
        note();
        // SAFETY: it is a part of the C library, and nothing in it is called.
        assert!(!unsafe { libc::dlopen(c"libanl.so.1".as_ptr(), libc::RTLD_NOW) }.is_null());
        assert!(watch.has_news());
        note();
        assert!(watch.words.iter().all(|it| !it.load(Relaxed).is_null()));
    }
}
