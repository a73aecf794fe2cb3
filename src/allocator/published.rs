//! Values that any thread can read while one writes, with no lock and in bounded memory.
//!
//! There are two copies. A writer fills the one that is not current, then bumps `version`, whose
//! low bit names the current copy. A reader starts again if `version` moved while it read, since a
//! second writer may by then be filling its copy. So readers write nothing and never wait for a
//! writer, and a child forked in the middle of a write still has a whole current copy.

use std::array;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use once_cell::race::OnceBox;

use super::values::{Values, Word};

#[derive(Default)]
pub(super) struct Published {
    version: AtomicU64,
    copies: [Buffer; 2],
}

struct Buffer {
    words: [AtomicU64; Word::COUNT],
    class_reserves: Text,
    last_applied: Text,
}

impl Default for Buffer {
    fn default() -> Self {
        Self {
            words: array::from_fn(|_| AtomicU64::new(0)),
            class_reserves: Text::default(),
            last_applied: Text::default(),
        }
    }
}

impl Published {
    /// Writers must take turns.
    pub(super) fn store(&self, values: &Values, last_applied: &str) {
        let next = self.version.load(Relaxed) + 1;
        // Pairs with the fence in `read`: whoever sees a store below sees the last bump too.
        fence(Release);
        let copy = self.copy(next);
        for (word, &value) in copy.words.iter().zip(&values.words) {
            word.store(value, Relaxed);
        }
        copy.class_reserves.store(&values.class_reserves);
        copy.last_applied.store(last_applied);
        self.version.store(next, Release);
    }

    #[inline]
    pub(super) fn word(&self, word: Word) -> u64 {
        self.read(|copy| Some(copy.words[word.0].load(Relaxed)))
    }

    #[inline(always)]
    pub(super) fn values(&self) -> Values {
        let mut words = [0; Word::COUNT];
        let class_reserves = self.read(|copy| copy.load_values(&mut words));
        Values {
            words,
            class_reserves,
        }
    }

    pub(super) fn values_and_last_applied(&self) -> (Values, String) {
        let mut words = [0; Word::COUNT];
        let (class_reserves, last_applied) =
            self.read(|copy| Some((copy.load_values(&mut words)?, copy.last_applied.load()?)));
        let values = Values {
            words,
            class_reserves,
        };
        (values, last_applied)
    }

    /// `load` may see a half-written copy, and gives `None` if it can make nothing of that.
    #[inline]
    fn read<T>(&self, mut load: impl FnMut(&Buffer) -> Option<T>) -> T {
        loop {
            let version = self.version.load(Acquire);
            let loaded = load(self.copy(version));
            fence(Acquire);
            if let Some(value) = loaded
                && self.version.load(Relaxed) == version
            {
                return value;
            }
        }
    }

    #[inline]
    fn copy(&self, version: u64) -> &Buffer {
        &self.copies[(version % 2) as usize]
    }
}

impl Buffer {
    /// Fills `words`, and gives the class reserves.
    #[inline]
    fn load_values(&self, words: &mut [u64; Word::COUNT]) -> Option<String> {
        for (value, word) in words.iter_mut().zip(&self.words) {
            *value = word.load(Relaxed);
        }
        self.class_reserves.load()
    }
}

/// Text in atomic words. A reader may be in any block, so none is freed or resized; there is one
/// for each power of two, made when a text first needs it.
#[derive(Default)]
struct Text {
    length: AtomicUsize,
    blocks: [OnceBox<Vec<AtomicU64>>; Text::BLOCKS],
}

impl Text {
    const SMALLEST_BLOCK_BYTES: usize = 256;
    /// Up to 1 MiB, since canonical spelling can be several times as long as what was typed.
    const BLOCKS: usize = 13;

    fn block_for(length: usize) -> usize {
        let smallest_blocks = length.div_ceil(Self::SMALLEST_BLOCK_BYTES);
        smallest_blocks.next_power_of_two().ilog2() as usize
    }

    fn store(&self, text: &str) {
        self.length.store(text.len(), Relaxed);
        if text.is_empty() {
            return;
        }
        let index = Self::block_for(text.len());
        let block = self.blocks[index].get_or_init(|| {
            let words = (Self::SMALLEST_BLOCK_BYTES << index) / size_of::<u64>();
            Box::new((0..words).map(|_| AtomicU64::new(0)).collect())
        });
        let (whole, rest) = text.as_bytes().as_chunks();
        for (word, bytes) in block.iter().zip(whole) {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
        if let Some(word) = block.get(whole.len()) {
            let last = rest
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte));
            word.store(last, Relaxed);
        }
    }

    fn load(&self) -> Option<String> {
        let length = self.length.load(Relaxed);
        if length == 0 {
            return Some(String::new());
        }
        let block = self.blocks[Self::block_for(length)].get()?;
        let bytes = block
            .iter()
            .flat_map(|word| word.load(Relaxed).to_le_bytes());
        String::from_utf8(bytes.take(length).collect()).ok()
    }
}
