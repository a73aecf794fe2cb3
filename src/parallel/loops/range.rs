//! The loop over a range, which the others are built on.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::blocks::Blocks;
use super::shares::Shares;
use crate::parallel::engine::Task;
use crate::parallel::launch::{LaunchError, Options, launch};

/// How a loop's items reach its threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Each slot starts on an equal share, and takes over from others when it runs out.
    #[default]
    Dynamic,
    /// Each slot gets one chunk, in order.
    Static,
}

/// How a loop runs.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct LoopOptions<'a> {
    /// Where it runs. Slots are numbered below its [threads](Options::threads).
    pub launch: Options<'a>,
    /// How its items reach its threads.
    pub schedule: Schedule,
    /// Every chunk but the last is a multiple of this many items; 0 leaves it to Keel.
    pub grain: u64,
}

/// Calls `body(chunk, slot)` for contiguous chunks that cover `range` once. No two concurrent calls
/// share a slot, so it can index scratch memory. After a failure no further chunk starts; the
/// error's task id is the slot.
pub fn for_range<E: Send + 'static>(
    options: LoopOptions<'_>,
    range: Range<i64>,
    body: impl Fn(Range<i64>, usize) -> Result<(), E> + Sync,
) -> Result<(), LaunchError<E>> {
    for_range_in_steps(options, range, move |chunk, slot, _| body(chunk, slot))
}

/// Set once a body has failed.
#[derive(Default)]
pub(super) struct Stop(AtomicBool);

impl Stop {
    pub(super) fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Runs `body` unless the loop has stopped, and stops it if `body` fails or panics.
    #[inline]
    fn guard<E>(&self, body: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        struct SetOnDrop<'a>(&'a Stop);
        impl Drop for SetOnDrop<'_> {
            fn drop(&mut self) {
                self.0.0.store(true, Relaxed);
            }
        }
        if !self.is_set() {
            let unless_forgotten = SetOnDrop(self);
            body()?;
            std::mem::forget(unless_forgotten);
        }
        Ok(())
    }
}

/// All that the tasks read, side by side, so that a worker fetches it in one or two misses.
#[repr(align(64))]
struct Loop<F> {
    blocks: Blocks,
    body: F,
    stop: Stop,
}

/// [`for_range`], for a body that works through its chunk in steps and can stop between them.
pub(super) fn for_range_in_steps<E: Send + 'static>(
    options: LoopOptions<'_>,
    range: Range<i64>,
    body: impl Fn(Range<i64>, usize, &Stop) -> Result<(), E> + Sync,
) -> Result<(), LaunchError<E>> {
    let blocks = Blocks::new(range, options.grain, u32::MAX);
    let slots = options
        .launch
        .threads_to_be_had()
        .min(blocks.count() as usize);
    if slots == 0 {
        return Ok(());
    }
    let shared = &Loop {
        blocks,
        body,
        stop: Stop::default(),
    };
    let run = move |chunk, slot| {
        shared
            .stop
            .guard(|| (shared.body)(shared.blocks.items(chunk), slot, &shared.stop))
    };
    let is_dynamic = options.schedule == Schedule::Dynamic && slots > 1;
    // Without memory for the shares, equal ones will do.
    let Some(shares) = &is_dynamic
        .then(|| Shares::new(&shared.blocks, slots))
        .flatten()
    else {
        return launch(options.launch, slots, move |task: &Task<'_>| {
            run(shared.blocks.share(task.id(), task.count()), task.id())
        });
    };
    launch(options.launch, slots, move |task: &Task<'_>| {
        (shares
            .chunks(task.id())
            .take_while(|_| !shared.stop.is_set()))
        .try_for_each(|chunk| run(chunk, task.id()))
    })
}
