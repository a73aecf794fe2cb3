//! Users' names for their work. Each text is kept once, and events carry its number.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::fast::FixedState;
use once_cell::race::OnceBox;

use crate::sys::memory;

/// The trace shows at most this many bytes of a label.
pub const MAX_LABEL_BYTES: usize = 256;

const MAX_LABELS: usize = 1 << 15;

/// A hash table that only grows, so it needs no lock and a forked child can go on using it. It is
/// never much over half full, so a search soon ends.
static TEXTS: [OnceBox<String>; 2 * MAX_LABELS] = [const { OnceBox::new() }; _];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// A place in `TEXTS` plus one. It fills a word, so that what tasks inherit has no padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Label(pub(super) usize);

impl Label {
    pub(crate) const NONE: Self = Self(0);
    const NOT_KEPT: Self = Self(2 * MAX_LABELS + 1);

    /// This label, or that of `outer` if there is none.
    #[inline]
    pub(crate) fn or_else(self, outer: impl FnOnce() -> Self) -> Self {
        if self == Self::NONE { outer() } else { self }
    }

    /// The text as the trace shows it.
    pub(crate) fn text(self) -> Option<&'static str> {
        let kept = TEXTS.get(self.0.checked_sub(1)?).and_then(OnceBox::get);
        Some(kept.map_or("(no room for the label)", String::as_str))
    }

    pub(super) fn intern(bytes: &[u8]) -> Self {
        // With one byte more, a character that is split here is past the cut below.
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_LABEL_BYTES + 1)]);
        let text = &text[..text.floor_char_boundary(MAX_LABEL_BYTES)];
        let mut place = FixedState::default().hash_one(text) as usize % TEXTS.len();
        loop {
            match TEXTS[place].get() {
                Some(kept) if kept == text => return Self(place + 1),
                Some(_) => place = (place + 1) % TEXTS.len(),
                None => {
                    let Some(copy) = copy_if_there_is_room(text) else {
                        return Self::NOT_KEPT;
                    };
                    // If another thread got there first, its text is compared next.
                    if TEXTS[place].set(copy).is_ok() {
                        COUNT.fetch_add(1, Relaxed);
                    }
                }
            }
        }
    }
}

#[cold]
#[expect(clippy::box_collection, reason = "`OnceBox` needs a thin pointer")]
fn copy_if_there_is_room(text: &str) -> Option<Box<String>> {
    if COUNT.load(Relaxed) >= MAX_LABELS {
        return None;
    }
    memory::try_box(memory::to_string(text).ok()?)
}
