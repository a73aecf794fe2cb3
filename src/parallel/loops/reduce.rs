//! A reduction whose result does not depend on the threads.

use std::ops::Range;

use parking_lot::Mutex;

use super::blocks::{Blocks, length};
use super::range::{LoopOptions, for_range_in_steps};
use crate::parallel::launch::LaunchError;

/// Enough to balance 256 threads, and few enough to combine on one.
const MOST_PARTS: u32 = 1024;

/// Cuts `range` into at most 1,024 parts, calls `fold(part, slot)` on each, and combines the values
/// from left to right on the caller. An empty range gives `None`.
///
/// The parts depend only on the range and the grain, whose default here is the square root of the
/// length. So the result is bit-identical for every thread count and schedule.
pub fn reduce<T: Send, E: Send + 'static>(
    options: LoopOptions<'_>,
    range: Range<i64>,
    fold: impl Fn(Range<i64>, usize) -> Result<T, E> + Sync,
    mut combine: impl FnMut(T, T) -> Result<T, E>,
) -> Result<Option<T>, LaunchError<E>> {
    let grain = if options.grain == 0 {
        length(&range).isqrt()
    } else {
        options.grain
    };
    let parts = Blocks::new(range, grain, MOST_PARTS);
    // Each lock has one user at a time, so none is ever waited for.
    let values: Vec<_> = (0..parts.count()).map(|_| Mutex::new(None)).collect();
    let by_part = LoopOptions {
        grain: 1,
        ..options
    };
    for_range_in_steps(by_part, 0..parts.count().into(), |chunk, slot, stop| {
        for part in (chunk.start as u32..chunk.end as u32).take_while(|_| !stop.is_set()) {
            let value = fold(parts.items(part..part + 1), slot)?;
            *values[part as usize].lock() = Some(value);
        }
        Ok(())
    })?;
    let mut values = values.into_iter().filter_map(Mutex::into_inner);
    let total = values
        .next()
        .map(|first| values.try_fold(first, &mut combine));
    total
        .transpose()
        .map_err(|error| LaunchError::Task { id: 0, error })
}
