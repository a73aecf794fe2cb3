//! A loop's iterations, and how they are cut into chunks.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::icvs::MONOTONIC;
use crate::topology::MAX_THREADS;

/// The values that a loop's variable takes. They are kept as bits, which serves both index types.
#[derive(Clone, Copy, Default)]
pub(super) struct Iterations {
    start: u64,
    end: u64,
    step: u64,
    pub(super) count: u64,
}

impl Iterations {
    pub(super) fn signed(start: i64, end: i64, step: i64) -> Self {
        let has_any = if step > 0 { start < end } else { start > end };
        let distance = if has_any { start.abs_diff(end) } else { 0 };
        Self {
            start: start as u64,
            end: end as u64,
            step: step as u64,
            count: distance.div_ceil(step.unsigned_abs().max(1)),
        }
    }

    /// A step downwards is given in two's complement.
    pub(super) fn unsigned(is_rising: bool, start: u64, end: u64, step: u64) -> Self {
        let (distance, stride) = if is_rising {
            (end.saturating_sub(start), step)
        } else {
            (start.saturating_sub(end), step.wrapping_neg())
        };
        Self {
            start,
            end,
            step,
            count: distance.div_ceil(stride.max(1)),
        }
    }

    /// The variable's first value in a run of iterations, and the value that it stops before.
    #[inline]
    pub(super) fn bounds(&self, run: &Range<u64>) -> [u64; 2] {
        let value = |number: u64| self.start.wrapping_add(number.wrapping_mul(self.step));
        // One step past the last iteration could overflow.
        let end = if run.end == self.count {
            self.end
        } else {
            value(run.end)
        };
        [value(run.start), end]
    }

    /// Part `number` of `parts` that differ by at most one, the longer ones first.
    pub(super) fn part(&self, number: u64, parts: u64) -> Range<u64> {
        let edge = |part: u64| part * (self.count / parts) + part.min(self.count % parts);
        edge(number)..edge(number + 1)
    }

    #[inline]
    pub(super) fn claim(&self, claimed: &AtomicU64, chunk: u64) -> Option<Range<u64>> {
        self.run(claimed.fetch_add(chunk, Relaxed), chunk)
    }

    /// At most `length` iterations from `first`, if there are any.
    #[inline]
    pub(super) fn run(&self, first: u64, length: u64) -> Option<Range<u64>> {
        (first < self.count).then(|| first..first + length.min(self.count - first))
    }
}

/// Each has a chunk size, where 0 means the kind's default.
#[derive(Clone, Copy)]
pub(super) enum Schedule {
    Static(u64),
    Dynamic(u64),
    Guided(u64),
    /// That of the task's settings.
    Runtime,
}

impl Default for Schedule {
    fn default() -> Self {
        Self::Static(0)
    }
}

impl Schedule {
    /// For a kind as the compiler passes it.
    pub(super) fn of_kind(kind: u32, chunk: u64) -> Self {
        match kind & !MONOTONIC {
            1 => Self::Static(chunk),
            2 => Self::Dynamic(chunk),
            3 => Self::Guided(chunk),
            _ => Self::Runtime,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Loop {
    pub(super) iterations: Iterations,
    schedule: Schedule,
    pub(super) is_ordered: bool,
}

impl Loop {
    pub(super) fn new(iterations: Iterations, schedule: Schedule) -> Self {
        Self {
            iterations,
            schedule,
            is_ordered: false,
        }
    }

    /// Sections are numbered from 1.
    pub(super) fn sections(count: u32) -> Self {
        let numbers = Iterations::signed(1, i64::from(count) + 1, 1);
        Self::new(numbers, Schedule::Dynamic(1))
    }

    /// `count` iterations that all go to one member.
    pub(super) fn undivided(count: u64) -> Self {
        Self::new(
            Iterations::unsigned(true, 0, count, 1),
            Schedule::Static(count),
        )
    }

    pub(super) fn ordered(self) -> Self {
        Self {
            is_ordered: true,
            ..self
        }
    }

    /// Puts a task's `omp_sched_t` and chunk size in place of [`Schedule::Runtime`].
    pub(super) fn under(mut self, (kind, chunk): (u32, c_int)) -> Self {
        if let Schedule::Runtime = self.schedule {
            self.schedule = Schedule::of_kind(kind, chunk.max(0) as u64);
        }
        self
    }

    /// The next chunk of a member that has had `taken`. `claimed` is the team's count of iterations.
    #[inline]
    pub(super) fn next(
        &self,
        claimed: &AtomicU64,
        number: u64,
        size: u64,
        taken: u64,
    ) -> Option<Range<u64>> {
        let (all, count) = (&self.iterations, self.iterations.count);
        let claim = |length: &dyn Fn(u64) -> u64| {
            let end = |first| Some(all.run(first, length(first))?.end);
            let first = claimed.fetch_update(Relaxed, Relaxed, end).ok()?;
            all.run(first, length(first))
        };
        match self.schedule {
            Schedule::Dynamic(chunk) => match self.plain_chunk() {
                Some(chunk) => all.claim(claimed, chunk),
                None => claim(&|_| chunk.max(1)),
            },
            Schedule::Guided(chunk) => claim(&|first| (count - first).div_ceil(size).max(chunk)),
            // What is left as `Runtime` is `auto`.
            Schedule::Static(0) | Schedule::Runtime => {
                Some(all.part(number, size)).filter(|part| taken == 0 && !part.is_empty())
            }
            Schedule::Static(chunk) => all.run((taken * size + number).checked_mul(chunk)?, chunk),
        }
    }

    /// The size of each chunk, if one addition claims it. Each member overshoots the end once in
    /// that way, which must not wrap round.
    #[inline]
    pub(super) fn plain_chunk(&self) -> Option<u64> {
        let Schedule::Dynamic(chunk) = self.schedule else {
            return None;
        };
        (self.iterations.count.max(chunk) < u64::MAX / (2 * MAX_THREADS as u64))
            .then_some(chunk.max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chunks that three members get if they take turns.
    fn chunks(iterations: Iterations, schedule: Schedule) -> Vec<[u64; 2]> {
        let (whole, claimed) = (Loop::new(iterations, schedule), AtomicU64::new(0));
        let runs = (0..99).filter_map(|turn| whole.next(&claimed, turn % 3, 3, turn / 3));
        runs.map(|run| iterations.bounds(&run)).collect()
    }

    #[test]
    fn each_schedule_cuts_as_libgomp_does() {
        let ten = Iterations::signed(0, 10, 1);
        assert_eq!(chunks(ten, Schedule::Static(0)), [[0, 4], [4, 7], [7, 10]]);
        for schedule in [Schedule::Static(4), Schedule::Dynamic(4)] {
            assert_eq!(chunks(ten, schedule), [[0, 4], [4, 8], [8, 10]]);
        }
        let guided = [[0, 4], [4, 6], [6, 8], [8, 10]];
        assert_eq!(chunks(ten, Schedule::Guided(2)), guided);
    }

    #[test]
    fn loops_at_the_ends_of_their_types_do_not_wrap() {
        let half = 1 << 63;
        let all = Iterations::unsigned(true, 0, u64::MAX, 1);
        for schedule in [Schedule::Static(half), Schedule::Dynamic(half)] {
            assert_eq!(chunks(all, schedule), [[0, half], [half, u64::MAX]]);
        }
        let falling = Iterations::signed(i64::MAX, i64::MIN, i64::MIN);
        let expected = [[half - 1, u64::MAX], [u64::MAX, half]];
        assert_eq!(chunks(falling, Schedule::Guided(0)), expected);
        assert_eq!(Iterations::unsigned(false, 9, 2, -3_i64 as u64).count, 3);
        assert_eq!(Iterations::signed(5, 5, -1).count, 0);
    }
}
