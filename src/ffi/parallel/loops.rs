//! Loops over a range, over tiles, and reductions.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smallvec::{SmallVec, smallvec};

use super::options::{KEEL_SCHEDULE_DYNAMIC, KEEL_SCHEDULE_STATIC, keel_parallel_options};
use crate::error::{Result, error};
use crate::ffi::convert::{array, count, null_error, required};
use crate::ffi::foreign::Pointer;
use crate::ffi::status::{CallbackFailure, call_back, guard_tasks, keel_status};
use crate::parallel::{self, LoopOptions, MAX_RANK, Schedule};
use crate::sys::memory;

const MAX_VALUE_BYTES: usize = 64 << 10;

/// Runs the items from `begin` up to `end`. `slot` is below the thread count, and no concurrent
/// body of the same loop has it, so it can index scratch memory.
pub type keel_range_body =
    Option<unsafe extern "C" fn(begin: i64, end: i64, slot: c_int, data: *mut c_void) -> c_int>;

unsafe fn loop_options<'a>(options: *const keel_parallel_options) -> Result<LoopOptions<'a>> {
    // SAFETY: the caller's promise.
    let options = unsafe { keel_parallel_options::read(options) }?;
    let schedule = match options.schedule {
        KEEL_SCHEDULE_DYNAMIC => Schedule::Dynamic,
        KEEL_SCHEDULE_STATIC => Schedule::Static,
        other => {
            return Err(error!(
                Argument,
                "unknown schedule {other}; use 0 (dynamic) or 1 (static)"
            ));
        }
    };
    let grain = count(options.grain, "options.grain")? as u64;
    Ok(LoopOptions {
        // SAFETY: the caller's promise.
        launch: unsafe { options.to_options() }?,
        schedule,
        grain,
    })
}

/// Calls `body` for contiguous chunks that cover the indices from `begin` up to `end` once; an
/// empty or reversed range has none. Bodies run as a launch's tasks do. After one fails no further
/// chunk starts, and the task that `keel_last_task_failure` names is its slot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_for(
    options: *const keel_parallel_options,
    begin: i64,
    end: i64,
    body: keel_range_body,
    data: *mut c_void,
) -> keel_status {
    guard_tasks(|| {
        let (body, data) = (required(body, "body")?, Pointer(data));
        // SAFETY: the caller's promise.
        let options = unsafe { loop_options(options) }?;
        parallel::for_range(options, begin..end, move |chunk, slot| {
            // SAFETY: C promised a function that takes these.
            call_back(|| unsafe { body(chunk.start, chunk.end, slot as c_int, data.get()) })
        })
    })
}

/// Runs one tile. The two corners have an item for each dimension, and are valid for the call.
pub type keel_tile_body = Option<
    unsafe extern "C" fn(
        begin: *const i64,
        end: *const i64,
        slot: c_int,
        data: *mut c_void,
    ) -> c_int,
>;

/// Calls `body` once for each tile of the box from the origin to `extents`, in 1 to 16 dimensions.
/// Tiles at the far edges are cut short, a tile size of 0 means the whole extent, and an extent of
/// 0 or less means no tiles. Tiles are scheduled as the items of `keel_parallel_for`, with the last
/// dimension changing fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_for_tiles(
    options: *const keel_parallel_options,
    extents: *const i64,
    tile: *const i64,
    rank: usize,
    body: keel_tile_body,
    data: *mut c_void,
) -> keel_status {
    guard_tasks(|| {
        let (body, data) = (required(body, "body")?, Pointer(data));
        // SAFETY: the caller's promise.
        let (options, extents, tile) = unsafe {
            let per_axis = |items, what| array(items, rank, what, MAX_RANK);
            (
                loop_options(options)?,
                per_axis(extents, "extents")?,
                per_axis(tile, "tile")?,
            )
        };
        parallel::for_tiles(options, extents, tile, move |begin, end, slot| {
            // SAFETY: C promised a function that takes these.
            call_back(|| unsafe { body(begin.as_ptr(), end.as_ptr(), slot as c_int, data.get()) })
        })
    })
}

/// Folds the items from `begin` up to `end` into `value`, which starts as the identity.
pub type keel_reduce_body = Option<
    unsafe extern "C" fn(
        begin: i64,
        end: i64,
        slot: c_int,
        value: *mut c_void,
        data: *mut c_void,
    ) -> c_int,
>;

/// Folds `next`, the value of the following part, into `value`.
pub type keel_reduce_combiner = Option<
    unsafe extern "C" fn(value: *mut c_void, next: *const c_void, data: *mut c_void) -> c_int,
>;

/// Reduces the indices from `begin` up to `end`. `value` holds the identity on entry and the result
/// on success. It is `value_size` plain bytes, at most 64 KiB; Keel's copies are aligned to 16.
///
/// The range is cut into at most 1,024 parts, `body` folds each, and the caller combines them from
/// left to right. The parts depend only on the range and the grain, whose default here is the
/// square root of the length, so the result is bit-identical for every thread count and schedule.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_reduce(
    options: *const keel_parallel_options,
    begin: i64,
    end: i64,
    body: keel_reduce_body,
    combine: keel_reduce_combiner,
    data: *mut c_void,
    value: *mut c_void,
    value_size: usize,
) -> keel_status {
    guard_tasks(|| {
        let (body, combine) = (required(body, "body")?, required(combine, "combine")?);
        // SAFETY: the caller's promise.
        let (options, identity) =
            unsafe { (loop_options(options)?, Value::read(value, value_size)?) };
        let (data, is_starved) = (Pointer(data), AtomicBool::new(false));
        let fold = |part: std::ops::Range<i64>, slot: usize| {
            let mut value = identity.try_clone().ok_or_else(|| {
                is_starved.store(true, Relaxed);
                CallbackFailure::default()
            })?;
            // SAFETY: C promised a function that takes these.
            call_back(|| unsafe {
                body(
                    part.start,
                    part.end,
                    slot as c_int,
                    value.bytes(),
                    data.get(),
                )
            })?;
            Ok(value)
        };
        let total = parallel::reduce(options, begin..end, fold, |mut value, mut next| {
            // SAFETY: as above.
            call_back(|| unsafe { combine(value.bytes(), next.bytes(), data.get()) })?;
            Ok(value)
        });
        if is_starved.into_inner() {
            return Err(memory::shortage().into());
        }
        if let Some(mut total) = total? {
            // SAFETY: both have `value_size` bytes.
            unsafe { value.copy_from_nonoverlapping(total.bytes(), value_size) };
        }
        Ok(())
    })
}

/// A C value, which may have padding.
struct Value(SmallVec<[std::mem::MaybeUninit<u128>; 1]>);

impl Value {
    unsafe fn read(source: *const c_void, size: usize) -> Result<Self> {
        if source.is_null() {
            return Err(null_error("value"));
        }
        if size > MAX_VALUE_BYTES {
            return Err(error!(
                Limit,
                "value_size is {size}; the limit is {MAX_VALUE_BYTES}"
            ));
        }
        let mut value =
            Self(smallvec![std::mem::MaybeUninit::uninit(); size.div_ceil(size_of::<u128>())]);
        // SAFETY: C promised `size` bytes, and `value` has room for them.
        unsafe { value.bytes().copy_from_nonoverlapping(source, size) };
        Ok(value)
    }

    /// Every part has a copy until the end, so large ones must not use up the headroom.
    fn try_clone(&self) -> Option<Self> {
        let mut copy = SmallVec::new();
        if self.0.spilled() {
            memory::reserved(copy.try_reserve_exact(self.0.len())).ok()?;
        }
        copy.extend_from_slice(&self.0);
        Some(Self(copy))
    }

    fn bytes(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }
}
