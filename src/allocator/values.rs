//! The settings as plain data.

use std::ops::{Index, IndexMut};

use super::keys::{Backend, BoolKey, FloatKey, IntegerKey};
use super::numbers::{MIB, Reserve};
use super::rounding::SLOTS;

/// The place of a setting that fits in 64 bits, which a getter can load atomically.
#[derive(Clone, Copy)]
pub(super) struct Word(pub(super) usize);

impl Word {
    const FIRST_BOOL: usize = IntegerKey::PinnedNumRegisterThreads as usize + 1;
    const FIRST_FLOAT: usize = Self::FIRST_BOOL + BoolKey::ThrowOnMallocOom as usize + 1;
    pub(super) const BACKEND: Self =
        Self(Self::FIRST_FLOAT + FloatKey::PerProcessMemoryFraction as usize + 1);
    const FIRST_DIVISIONS: usize = Self::BACKEND.0 + 1;
    pub(super) const COUNT: usize = Self::FIRST_DIVISIONS + SLOTS;

    pub(super) fn divisions(slot: usize) -> Self {
        Self(Self::FIRST_DIVISIONS + slot)
    }
}

impl From<IntegerKey> for Word {
    fn from(key: IntegerKey) -> Self {
        Self(key as usize)
    }
}

impl From<BoolKey> for Word {
    fn from(key: BoolKey) -> Self {
        Self(Self::FIRST_BOOL + key as usize)
    }
}

impl From<FloatKey> for Word {
    fn from(key: FloatKey) -> Self {
        Self(Self::FIRST_FLOAT + key as usize)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Values {
    pub(super) words: [u64; Word::COUNT],
    pub(super) reserve: Option<Reserve>,
    /// `name:reserve` items in canonical spelling, sorted by name and joined by commas.
    pub(super) class_reserves: String,
    pub(super) last_applied: String,
}

impl Default for Values {
    fn default() -> Self {
        let mut values = Self {
            words: [0; Word::COUNT],
            reserve: None,
            class_reserves: String::new(),
            last_applied: String::new(),
        };
        values[IntegerKey::LargeSegmentSize] = 20 * MIB;
        values[IntegerKey::PinnedMaxRoundThreshold] = u64::MAX;
        values[IntegerKey::PinnedMaxCachedSize] = u64::MAX;
        values[IntegerKey::PinnedNumRegisterThreads] = 1;
        values[FloatKey::PerProcessMemoryFraction] = 1f64.to_bits();
        values.reset_unkept();
        values
    }
}

impl Values {
    /// Resets the four settings that do not outlast a string that omits them.
    pub(super) fn reset_unkept(&mut self) {
        self[IntegerKey::MaxSplitSize] = u64::MAX;
        self[IntegerKey::MaxNonSplitRoundingSize] = self[IntegerKey::LargeSegmentSize];
        self[FloatKey::GarbageCollectionThreshold] = 0f64.to_bits();
        self.divisions_mut().fill(0);
    }

    pub(super) fn backend(&self) -> Backend {
        Backend::from_word(self[Word::BACKEND])
    }

    pub(super) fn divisions(&self) -> &[u64] {
        &self.words[Word::FIRST_DIVISIONS..]
    }

    pub(super) fn divisions_mut(&mut self) -> &mut [u64] {
        &mut self.words[Word::FIRST_DIVISIONS..]
    }

    /// The reserve of `class`, or else the general one.
    pub(super) fn reserve_of(&self, class: Option<&str>) -> Option<Reserve> {
        let own = self
            .class_reserves
            .split(',')
            .filter_map(|item| item.split_once(':'))
            .find(|(name, _)| Some(*name) == class);
        own.map_or(self.reserve, |(_, reserve)| Reserve::read(reserve))
    }
}

impl<W: Into<Word>> Index<W> for Values {
    type Output = u64;

    fn index(&self, word: W) -> &u64 {
        &self.words[word.into().0]
    }
}

impl<W: Into<Word>> IndexMut<W> for Values {
    fn index_mut(&mut self, word: W) -> &mut u64 {
        &mut self.words[word.into().0]
    }
}
