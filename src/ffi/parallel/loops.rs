//! Loops and reductions.
//!
//! A loop is a launch in which Keel divides a range of indices among the tasks. Every range
//! includes `begin` and excludes `end`. A loop returns when all calls of its body have ended, and
//! does not use `data` after that. Loops may nest, and any number of threads may run loops at once.
//!
//! If a call of the body fails, no further call starts, and the loop returns `KEEL_ERROR_CALLBACK`.
//! `keel_last_task_failure` then gives that call's slot as the task id.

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

/// A loop body that processes one chunk: the indices from `begin` up to `end`. `slot` is at least 0
/// and below the loop's thread count. No other call that is running in the same loop has that slot,
/// so you can use it to index scratch memory. Return 0 for success, or any other code to fail.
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

/// Cuts the indices from `begin` up to `end` into contiguous chunks, and calls `body` for the
/// chunks in parallel. Each index is in exactly one chunk. If `end` is not above `begin`, the loop
/// succeeds without calling `body`.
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

/// A loop body that processes one tile. In dimension d, the tile has the indices from `begin[d]` up
/// to `end[d]`. Both arrays are valid only during the call. `slot` and the result are as for
/// `keel_range_body`.
pub type keel_tile_body = Option<
    unsafe extern "C" fn(
        begin: *const i64,
        end: *const i64,
        slot: c_int,
        data: *mut c_void,
    ) -> c_int,
>;

/// Cuts a box of `rank` dimensions into tiles, and calls `body` once for each tile, in parallel.
/// `rank` is from 1 to 16, and `extents` and `tile` each have that many items.
///
/// In dimension d, the box has the indices from 0 up to `extents[d]`, and a tile has `tile[d]` of
/// them. The last tile in a dimension is smaller if the sizes do not divide. A tile size of 0 means
/// the whole extent, and a negative one is an error. If any extent is 0 or less, there are no
/// tiles.
///
/// The tiles are numbered with the last dimension changing fastest, and those numbers are scheduled
/// like the indices of `keel_parallel_for`. So the grain counts tiles.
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

/// A loop body that reduces one part of the range. `value` points to a copy of the identity.
/// Accumulate the indices from `begin` up to `end` into it. `slot` and the result are as for
/// `keel_range_body`.
pub type keel_reduce_body = Option<
    unsafe extern "C" fn(
        begin: i64,
        end: i64,
        slot: c_int,
        value: *mut c_void,
        data: *mut c_void,
    ) -> c_int,
>;

/// Joins the results of a reduction's parts. `value` is the result of the parts so far, and `next`
/// is that of the part which follows them. Store their combination in `value`. Return 0 for
/// success, or any other code to fail.
pub type keel_reduce_combiner = Option<
    unsafe extern "C" fn(value: *mut c_void, next: *const c_void, data: *mut c_void) -> c_int,
>;

/// Reduces the indices from `begin` up to `end` to one value, such as a sum. Put the identity, such
/// as 0, in `value` before the call. On success `value` holds the result, which is the identity if
/// the range is empty. Keel copies the value as `value_size` plain bytes, at most 64 KiB, and
/// aligns its copies to 16 bytes.
///
/// Keel cuts the range into at most 1,024 parts, and calls `body` for the parts in parallel. It
/// then calls `combine` on the calling thread to join their results from left to right. A failure
/// of `combine` is reported as a failure of task 0.
///
/// The parts depend only on the range and the grain, so the result is the same, bit for bit, with
/// every thread count and schedule. The default grain here is the square root of the range's
/// length.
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
            unsafe { (loop_options(options)?, ValueBytes::read(value, value_size)?) };
        let (data, lacked_memory) = (Pointer(data), AtomicBool::new(false));
        let fold = |part: std::ops::Range<i64>, slot: usize| {
            let mut value = identity.try_clone().ok_or_else(|| {
                lacked_memory.store(true, Relaxed);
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
        if lacked_memory.into_inner() {
            return Err(memory::shortage().into());
        }
        if let Some(mut total) = total? {
            // SAFETY: both have `value_size` bytes.
            unsafe { value.copy_from_nonoverlapping(total.bytes(), value_size) };
        }
        Ok(())
    })
}

/// The items are `MaybeUninit` because a C struct may have padding, and `u128` for the alignment.
struct ValueBytes(SmallVec<[std::mem::MaybeUninit<u128>; 1]>);

impl ValueBytes {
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

    /// Every part keeps its copy until the reduction ends, so a copy on the heap must fail rather
    /// than use up the memory that Keel sets aside.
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
