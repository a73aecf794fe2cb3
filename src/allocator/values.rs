//! The settings as plain data.

use super::keys::{Backend, BoolKey, FloatKey, IntegerKey};
use super::numbers::{MIB, Reserve};
use super::rounding::SLOTS;

pub(super) const INTEGERS: usize = IntegerKey::PinnedNumRegisterThreads as usize + 1;
pub(super) const BOOLEANS: usize = BoolKey::ThrowOnMallocOom as usize + 1;
pub(super) const FLOATS: usize = FloatKey::PerProcessMemoryFraction as usize + 1;

/// The first three arrays are indexed by [`IntegerKey`], [`BoolKey`] and [`FloatKey`].
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Values {
    pub(super) integers: [u64; INTEGERS],
    pub(super) booleans: [bool; BOOLEANS],
    pub(super) floats: [f64; FLOATS],
    pub(super) divisions: [u64; SLOTS],
    pub(super) backend: Backend,
    pub(super) reserve: Option<Reserve>,
    /// `name:reserve` items in canonical spelling, sorted by name and joined by commas.
    pub(super) class_reserves: String,
    pub(super) last_applied: String,
}

impl Default for Values {
    fn default() -> Self {
        let mut values = Self {
            integers: [0; _],
            booleans: [false; _],
            floats: [0.0; _],
            divisions: [0; _],
            backend: Backend::Native,
            reserve: None,
            class_reserves: String::new(),
            last_applied: String::new(),
        };
        values.integers[IntegerKey::LargeSegmentSize as usize] = 20 * MIB;
        values.integers[IntegerKey::PinnedMaxRoundThreshold as usize] = u64::MAX;
        values.integers[IntegerKey::PinnedMaxCachedSize as usize] = u64::MAX;
        values.integers[IntegerKey::PinnedNumRegisterThreads as usize] = 1;
        values.floats[FloatKey::PerProcessMemoryFraction as usize] = 1.0;
        values.reset_per_string_keys();
        values
    }
}

impl Values {
    /// Resets the four settings that return to their defaults when a string omits them.
    pub(super) fn reset_per_string_keys(&mut self) {
        self.integers[IntegerKey::MaxSplitSize as usize] = u64::MAX;
        self.integers[IntegerKey::MaxNonSplitRoundingSize as usize] =
            self.integers[IntegerKey::LargeSegmentSize as usize];
        self.floats[FloatKey::GarbageCollectionThreshold as usize] = 0.0;
        self.divisions.fill(0);
    }

    /// The reserve of `class`, or else the general one.
    pub(super) fn reserve_of(&self, class: Option<&str>) -> Option<Reserve> {
        let mut items = self.class_reserves.split(',');
        let own = items.find_map(|item| item.strip_prefix(class?)?.strip_prefix(':'));
        own.map_or(self.reserve, Reserve::read)
    }
}
