//! The options that launches, loops and jobs share.

use std::ffi::{c_char, c_int, c_void};
use std::mem::{MaybeUninit, offset_of};

use super::launch::{keel_parallel_lambda, launch};
use super::pool::keel_pool;
use crate::error::Result;
use crate::ffi::convert::{count, sized_options};
use crate::ffi::status::keel_status;
use crate::ffi::trace::label;
use crate::parallel::Options;

/// How a loop's items reach its threads.
pub type keel_schedule = i32;

/// Each slot starts on an equal share, and takes over from others when it runs out.
pub const KEEL_SCHEDULE_DYNAMIC: keel_schedule = 0;
/// Each slot gets one chunk, in order.
pub const KEEL_SCHEDULE_STATIC: keel_schedule = 1;

/// Where a launch, a loop or a job runs.
#[repr(C)]
pub struct keel_parallel_options {
    /// `sizeof(keel_parallel_options)`.
    pub size: usize,
    /// NULL means the calling thread's current pool. It is the tasks' current pool either way.
    pub pool: *const keel_pool,
    /// The most threads to use, counting the caller; 0 leaves it to the thread limits.
    pub max_threads: c_int,
    /// For loops: how items reach threads.
    pub schedule: keel_schedule,
    /// For loops: every chunk but the last is a multiple of this many items; 0 leaves it to Keel.
    pub grain: i64,
    /// The work's name in the trace. Any bytes are accepted, and they need last only for the call.
    /// With NULL or "", the work takes the label of the task or job that it is nested in.
    pub label: *const c_char,
}

impl keel_parallel_options {
    /// [`sized_options`], which is as quick for a program that was built before there were labels.
    ///
    /// # Safety
    /// `options` is null, or valid for the size that it states.
    #[inline]
    pub(super) unsafe fn read(options: *const Self) -> Result<Self> {
        const FIRST_SIZE: usize = offset_of!(keel_parallel_options, label);
        // SAFETY: the caller's promise; the struct is valid for any bytes.
        unsafe {
            if options.is_null() || options.cast::<usize>().read() != FIRST_SIZE {
                return sized_options(options, "options");
            }
            let mut read = MaybeUninit::<Self>::zeroed();
            (options.cast::<u8>()).copy_to_nonoverlapping(read.as_mut_ptr().cast(), FIRST_SIZE);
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

/// `keel_parallel_launch` with options; that one has none so that its type is TVM's.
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
