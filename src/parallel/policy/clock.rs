//! Time that always moves on.

use super::constants::{HANDOFF, PAYBACK};
use crate::sys::clock::Nanos;

/// Turns readings of a clock that may be coarse, or may stand still, into a time that rises with
/// each one. So every spin ends.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    reading: Nanos,
    time: Nanos,
}

impl Clock {
    pub(crate) const fn new() -> Self {
        Self {
            reading: 0,
            time: 0,
        }
    }

    #[inline]
    pub(crate) fn observe(&mut self, reading: Nanos) -> Nanos {
        self.time += match reading.saturating_sub(self.reading) {
            // About as long as the reading itself takes.
            0 => HANDOFF / PAYBACK,
            elapsed => elapsed,
        };
        self.reading = reading;
        self.time
    }

    /// What [`observe`](Self::observe) gave last.
    #[inline]
    pub(crate) fn time(&self) -> Nanos {
        self.time
    }

    /// The latest reading. Unlike the time, it can be compared with another thread's.
    #[inline]
    pub(crate) fn reading(&self) -> Nanos {
        self.reading
    }
}
