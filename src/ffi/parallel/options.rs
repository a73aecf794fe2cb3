//! Options for launches, loops and jobs.

use std::ffi::{c_char, c_int, c_void};
use std::mem::{MaybeUninit, offset_of};

use super::launch::{keel_parallel_lambda, launch};
use super::pool::keel_pool;
use crate::error::Result;
use crate::ffi::convert::{count, sized_options};
use crate::ffi::status::keel_status;
use crate::ffi::trace::label;
use crate::parallel::Options;

/// How a loop divides its range among its slots. It is one of the `KEEL_SCHEDULE_` numbers.
pub type keel_schedule = i32;

/// Each slot starts on an equal share of the range. A slot that finishes its share takes over part
/// of another's. This is the default.
pub const KEEL_SCHEDULE_DYNAMIC: keel_schedule = 0;
/// Each slot gets one contiguous chunk of the range: slot 0 gets the first, slot 1 the second, and
/// so on.
pub const KEEL_SCHEDULE_STATIC: keel_schedule = 1;

/// Says where and how a launch, a loop or a job runs. Keel reads it only during the call that it is
/// passed to.
#[repr(C)]
pub struct keel_parallel_options {
    /// Set this to `sizeof(keel_parallel_options)`.
    pub size: usize,
    /// The pool to run on, or NULL for the calling thread's current pool.
    pub pool: *const keel_pool,
    /// The most threads to use, counting the caller, or 0 for no limit of this kind. The pool's
    /// size and the thread limits apply as well.
    pub max_threads: c_int,
    /// How a loop divides its range. Launches and jobs ignore it.
    pub schedule: keel_schedule,
    /// Every chunk of a loop except the last has a multiple of this many indices. With 0, Keel
    /// chooses. Launches and jobs ignore it.
    pub grain: i64,
    /// The name that the work has in the trace. It need not be UTF-8, and it has to stay valid only
    /// during the call. If it is NULL or "", the work takes the label of the task or job that it is
    /// nested in.
    pub label: *const c_char,
}

impl keel_parallel_options {
    /// Reads the options as [`sized_options`] does. It has a fast path for programs that were built
    /// before the struct had `label`, so that their launches are no slower.
    ///
    /// # Safety
    /// `options` is null, or valid for the size that it states.
    #[inline]
    pub(super) unsafe fn read(options: *const Self) -> Result<Self> {
        const SIZE_WITHOUT_LABEL: usize = offset_of!(keel_parallel_options, label);
        // SAFETY: the caller's promise; the struct is valid for any bytes.
        unsafe {
            if options.is_null() || options.cast::<usize>().read() != SIZE_WITHOUT_LABEL {
                return sized_options(options, "options");
            }
            let mut read = MaybeUninit::<Self>::zeroed();
            (options.cast::<u8>())
                .copy_to_nonoverlapping(read.as_mut_ptr().cast(), SIZE_WITHOUT_LABEL);
            Ok(read.assume_init())
        }
    }

    /// # Safety
    /// `pool` is null or a handle that outlives `'a`, and `label` is null or a C string.
    #[inline]
    pub(super) unsafe fn to_options<'a>(&self) -> Result<Options<'a>> {
        Ok(Options {
            // SAFETY: the caller's promise.
            pool: unsafe { keel_pool::borrow(self.pool) },
            max_threads: count(self.max_threads, "options.max_threads")?,
            // SAFETY: as above.
            label: unsafe { label(self.label) },
        })
    }
}

/// Does what `keel_parallel_launch` does, with options. It is a separate function because
/// `keel_parallel_launch` must have the same type as TVM's launch function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_parallel_launch_with(
    options: *const keel_parallel_options,
    lambda: keel_parallel_lambda,
    cdata: *mut c_void,
    num_task: c_int,
) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe {
        launch(
            || keel_parallel_options::read(options)?.to_options(),
            lambda,
            cdata,
            num_task,
        )
    }
}
