//! The loop over the chunks of a mutable slice.

use std::slice;

use super::range::{LoopOptions, for_range_in_steps};
use crate::error::error;
use crate::parallel::launch::LaunchError;

/// Calls `body(index, chunk)` once for each chunk of `chunk_size` items, as Rayon's
/// `par_chunks_mut(chunk_size).enumerate()` does. The last chunk may be shorter, an empty slice has
/// none, and a size of 0 is refused.
///
/// Chunks are scheduled as the items of [`for_range`](super::for_range), so the grain counts
/// chunks. After a failure no further chunk starts, and what was written stays; the error's task id
/// is the slot, not the chunk's index.
///
/// ```
/// use keel::parallel::{LoopOptions, for_chunks_mut};
///
/// let mut items = [0; 7];
/// for_chunks_mut(LoopOptions::default(), &mut items, 3, |index, chunk| -> keel::Result<()> {
///     chunk.fill(index);
///     Ok(())
/// })
/// .unwrap();
/// assert_eq!(items, [0, 0, 0, 1, 1, 1, 2]);
/// ```
///
/// Other threads get the items, so they must be [`Send`]:
///
/// ```compile_fail,E0277
/// use keel::parallel::{LoopOptions, for_chunks_mut};
///
/// let mut items = [std::rc::Rc::new(0)];
/// for_chunks_mut(LoopOptions::default(), &mut items, 3, |_, _| keel::Result::Ok(())).unwrap();
/// ```
pub fn for_chunks_mut<T: Send, E: Send + 'static>(
    options: LoopOptions<'_>,
    items: &mut [T],
    chunk_size: usize,
    body: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
) -> Result<(), LaunchError<E>> {
    if chunk_size == 0 {
        return Err(error!(Argument, "chunk_size is 0; give a positive size").into());
    }
    let (length, first) = (items.len(), First(items.as_mut_ptr()));
    // Zero-sized items can make more than `i64::MAX` chunks, so they count from `i64::MIN`.
    let end = i64::MIN.wrapping_add_unsigned(length.div_ceil(chunk_size) as u64);
    for_range_in_steps(options, i64::MIN..end, |chunks, _, stop| {
        for chunk in chunks.take_while(|_| !stop.is_set()) {
            let index = chunk.abs_diff(i64::MIN) as usize;
            let start = index * chunk_size;
            let size = chunk_size.min(length - start);
            // SAFETY: the chunk lies inside `items`, which is borrowed until the loop has ended.
            // Each index comes up once, so no two chunks overlap.
            let chunk = unsafe { slice::from_raw_parts_mut(first.get().add(start), size) };
            body(index, chunk)?;
        }
        Ok(())
    })
}

/// The first item of a slice that threads share out.
struct First<T>(*mut T);

// SAFETY: each item reaches one thread only, which amounts to sending it there.
unsafe impl<T: Send> Sync for First<T> {}

impl<T> First<T> {
    /// A closure that named the field would capture the bare pointer, which is not `Sync`.
    fn get(&self) -> *mut T {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Barrier;

    use parking_lot::Mutex;

    use super::*;
    use crate::ErrorKind;
    use crate::parallel::{Pool, PoolOptions, Schedule};

    fn pool_of(threads: usize) -> Pool {
        Pool::new(PoolOptions {
            threads,
            ..PoolOptions::default()
        })
        .unwrap()
    }

    fn on(pool: &Pool) -> LoopOptions<'_> {
        let mut options = LoopOptions::default();
        options.launch.pool = Some(pool);
        options
    }

    /// The index and the length of each chunk.
    fn chunks_of<T: Send>(
        options: LoopOptions<'_>,
        items: &mut [T],
        size: usize,
    ) -> Vec<(usize, usize)> {
        let seen = Mutex::new(Vec::new());
        for_chunks_mut(options, items, size, |index, chunk| {
            seen.lock().push((index, chunk.len()));
            Ok::<_, ()>(())
        })
        .unwrap();
        let mut seen = seen.into_inner();
        seen.sort_unstable();
        seen
    }

    #[test]
    fn chunks_are_those_of_chunks_mut() {
        let pool = pool_of(3);
        for (schedule, grain) in [
            (Schedule::Dynamic, 0),
            (Schedule::Dynamic, 5),
            (Schedule::Static, 0),
            (Schedule::Static, u64::MAX),
        ] {
            let mut options = on(&pool);
            (options.schedule, options.grain) = (schedule, grain);
            for length in [0, 1, 7, 64, 1000] {
                for size in [1, 3, 64, 1001, usize::MAX] {
                    let mut items = vec![0; length];
                    let expected: Vec<_> = items.chunks(size).map(<[_]>::len).enumerate().collect();
                    assert_eq!(chunks_of(options, &mut items, size), expected);
                    for_chunks_mut(options, &mut items, size, |index, chunk| {
                        chunk.iter_mut().for_each(|item| *item += index + 1);
                        Ok::<_, ()>(())
                    })
                    .unwrap();
                    assert!(items.into_iter().eq((0..length).map(|at| at / size + 1)));
                }
            }
        }
    }

    #[test]
    fn chunks_run_together_and_items_need_not_be_sync() {
        let (pool, both) = (pool_of(2), Barrier::new(2));
        let mut items = [Cell::new(None), Cell::new(None)];
        for_chunks_mut(on(&pool), &mut items, 1, |_, chunk| {
            both.wait();
            chunk[0].set(Some(std::thread::current().id()));
            Ok::<_, ()>(())
        })
        .unwrap();
        assert_ne!(items[0].get().unwrap(), items[1].get().unwrap());
    }

    #[test]
    fn a_size_of_zero_is_refused_even_with_no_items() {
        for items in [&mut [1][..], &mut []] {
            let outcome = for_chunks_mut(LoopOptions::default(), items, 0, |_, _| Err(()));
            let Err(LaunchError::Refused(error)) = outcome else {
                panic!("{outcome:?}");
            };
            assert_eq!(error.kind(), ErrorKind::Argument);
            assert!(error.message().contains("chunk_size is 0"));
        }
    }

    #[test]
    fn the_longest_slice_does_not_overflow() {
        let (pool, half) = (pool_of(2), usize::MAX / 2 + 1);
        let items = &mut [(); usize::MAX];
        let halves = chunks_of(on(&pool), items, half);
        assert_eq!(halves, [(0, half), (1, half - 1)]);
        let outcome = for_chunks_mut(on(&pool), items, 1, |_, chunk| Err(chunk.len()));
        assert!(matches!(outcome, Err(LaunchError::Task { error: 1, .. })));
    }

    #[test]
    fn a_failure_stops_the_other_threads_between_chunks() {
        let (pool, both) = (pool_of(2), Barrier::new(2));
        let mut options = on(&pool);
        options.schedule = Schedule::Static;
        let half = usize::MAX / 4 + 1;
        // The second thread's share would take centuries.
        let outcome = for_chunks_mut(options, &mut vec![(); 2 * half], 1, |index, _| {
            if index % half == 0 {
                both.wait();
            }
            if index == 0 { Err("no") } else { Ok(()) }
        });
        let is_reported = matches!(outcome, Err(LaunchError::Task { error: "no", .. }));
        assert!(is_reported, "{outcome:?}");
    }

    #[test]
    fn a_panic_reaches_the_caller_and_what_was_written_stays() {
        let (pool, mut items) = (pool_of(1), [0; 6]);
        let panic = catch_unwind(AssertUnwindSafe(|| {
            for_chunks_mut(on(&pool), &mut items, 2, |index, chunk| {
                chunk.fill(1);
                assert!(index == 0, "no");
                Ok::<_, ()>(())
            })
        }));
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"no"));
        assert_eq!(items, [1, 1, 1, 1, 0, 0]);
    }
}
