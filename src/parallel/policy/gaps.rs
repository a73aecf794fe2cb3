//! How long an idle thread spins, which it learns from the gaps in its work.

use super::constants::{HANDOFF, REGION_SPIN, SLICE, WAKE_UP};
use crate::sys::clock::Nanos;

pub(crate) struct Gaps {
    spin: Nanos,
    /// The longest gap that is worth spinning through.
    longest: Nanos,
}

impl Gaps {
    /// Sleeping through a gap costs two wake-ups, the worker's and then its waiting caller's, and it
    /// takes about a slice to pay those back.
    pub(super) fn between_launches() -> Self {
        Self {
            spin: WAKE_UP,
            longest: SLICE,
        }
    }

    pub(crate) fn between_regions() -> Self {
        Self {
            spin: WAKE_UP,
            longest: REGION_SPIN,
        }
    }

    #[inline]
    pub(crate) fn spin(&self) -> Nanos {
        self.spin
    }

    /// It spins for a few times the short gaps, and ever less while the gaps are long.
    #[inline]
    pub(crate) fn learn(&mut self, gap: Nanos) {
        self.spin = if gap <= self.longest {
            (4 * gap).clamp(WAKE_UP, self.longest).max(self.spin)
        } else {
            (self.spin / 2).max(2 * HANDOFF)
        };
    }

    /// More work is likely soon.
    #[inline]
    pub(super) fn expect_work(&mut self) {
        self.spin = self.spin.max(WAKE_UP);
    }
}
