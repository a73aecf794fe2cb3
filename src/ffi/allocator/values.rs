//! Reading allocator settings
//!
//! Each type of setting has a getter and a list of constants that name its keys, as in
//! `keel_allocator_get_uint64(settings, KEEL_ALLOCATOR_MAX_SPLIT_SIZE)`. The string gives sizes in
//! MiB, but the getters return bytes. Any thread may call them at any time, and they never wait for
//! an apply.

use std::ffi::c_char;

use super::settings::{keel_allocator, settings};
use crate::allocator::{Backend, BoolKey, FloatKey, IntegerKey};
use crate::error::{Error, error};
use crate::ffi::convert::{optional_text, output};
use crate::ffi::status::{guard_hot, guard_or, keel_status};
use crate::text::MAX_NAME_BYTES;

/// Names an integer setting, for `keel_allocator_get_uint64`.
pub type keel_allocator_uint64_key = i32;

/// `large_segment_size_mb`, in bytes.
pub const KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE: keel_allocator_uint64_key = 1;
/// `max_split_size_mb`, in bytes; `UINT64_MAX` if there is no limit.
pub const KEEL_ALLOCATOR_MAX_SPLIT_SIZE: keel_allocator_uint64_key = 2;
/// `max_non_split_rounding_mb`, in bytes.
pub const KEEL_ALLOCATOR_MAX_NON_SPLIT_ROUNDING_SIZE: keel_allocator_uint64_key = 3;
/// `pinned_max_round_threshold_mb`, in bytes; `UINT64_MAX` if there is no limit.
pub const KEEL_ALLOCATOR_PINNED_MAX_ROUND_THRESHOLD: keel_allocator_uint64_key = 4;
/// `pinned_max_cached_size_mb`, in bytes; `UINT64_MAX` if there is no limit.
pub const KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE: keel_allocator_uint64_key = 5;
/// `pinned_reserve_segment_size_mb`, in bytes.
pub const KEEL_ALLOCATOR_PINNED_RESERVE_SEGMENT_SIZE: keel_allocator_uint64_key = 6;
/// `pinned_num_register_threads`.
pub const KEEL_ALLOCATOR_PINNED_NUM_REGISTER_THREADS: keel_allocator_uint64_key = 7;

/// Names a boolean setting, for `keel_allocator_get_bool`.
pub type keel_allocator_bool_key = i32;

/// `expandable_segments`.
pub const KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS: keel_allocator_bool_key = 101;
/// `pinned_use_background_threads`.
pub const KEEL_ALLOCATOR_PINNED_USE_BACKGROUND_THREADS: keel_allocator_bool_key = 102;
/// `release_lock_on_cudamalloc` or `release_lock_on_hipmalloc`.
pub const KEEL_ALLOCATOR_RELEASE_LOCK_ON_MALLOC: keel_allocator_bool_key = 103;
/// `pinned_use_cuda_host_register` or `pinned_use_hip_host_register`.
pub const KEEL_ALLOCATOR_PINNED_USE_HOST_REGISTER: keel_allocator_bool_key = 104;
/// `graph_capture_record_stream_reuse`.
pub const KEEL_ALLOCATOR_GRAPH_CAPTURE_RECORD_STREAM_REUSE: keel_allocator_bool_key = 105;
/// `pinned_free_catch_all`.
pub const KEEL_ALLOCATOR_PINNED_FREE_CATCH_ALL: keel_allocator_bool_key = 106;
/// `throw_on_cudamalloc_oom`.
pub const KEEL_ALLOCATOR_THROW_ON_MALLOC_OOM: keel_allocator_bool_key = 107;

/// Names a floating-point setting, for `keel_allocator_get_double`.
pub type keel_allocator_double_key = i32;

/// `garbage_collection_threshold`; 0 if it is off.
pub const KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD: keel_allocator_double_key = 201;
/// `per_process_memory_fraction`.
pub const KEEL_ALLOCATOR_PER_PROCESS_MEMORY_FRACTION: keel_allocator_double_key = 202;

/// The value of the `backend` key: one of the `KEEL_ALLOCATOR_BACKEND_` numbers. Later versions may
/// add numbers.
pub type keel_allocator_backend = i32;

/// `native`.
pub const KEEL_ALLOCATOR_BACKEND_NATIVE: keel_allocator_backend = 0;
/// `cudaMallocAsync` or `hipMallocAsync`.
pub const KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC: keel_allocator_backend = 1;

/// Returns the value of an integer setting. If `key` does not name one, it returns 0 and
/// `keel_last_error` says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_get_uint64(
    allocator: *const keel_allocator,
    key: keel_allocator_uint64_key,
) -> u64 {
    guard_or(0, || {
        let key = match key {
            KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE => IntegerKey::LargeSegmentSize,
            KEEL_ALLOCATOR_MAX_SPLIT_SIZE => IntegerKey::MaxSplitSize,
            KEEL_ALLOCATOR_MAX_NON_SPLIT_ROUNDING_SIZE => IntegerKey::MaxNonSplitRoundingSize,
            KEEL_ALLOCATOR_PINNED_MAX_ROUND_THRESHOLD => IntegerKey::PinnedMaxRoundThreshold,
            KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE => IntegerKey::PinnedMaxCachedSize,
            KEEL_ALLOCATOR_PINNED_RESERVE_SEGMENT_SIZE => IntegerKey::PinnedReserveSegmentSize,
            KEEL_ALLOCATOR_PINNED_NUM_REGISTER_THREADS => IntegerKey::PinnedNumRegisterThreads,
            _ => return Err(wrong_key(key, "uint64")),
        };
        // SAFETY: the C API's rules.
        Ok(unsafe { settings(allocator) }?.integer(key))
    })
}

/// Returns the value of a boolean setting. If `key` does not name one, it returns false and
/// `keel_last_error` says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_get_bool(
    allocator: *const keel_allocator,
    key: keel_allocator_bool_key,
) -> bool {
    guard_or(false, || {
        let key = match key {
            KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS => BoolKey::ExpandableSegments,
            KEEL_ALLOCATOR_PINNED_USE_BACKGROUND_THREADS => BoolKey::PinnedUseBackgroundThreads,
            KEEL_ALLOCATOR_RELEASE_LOCK_ON_MALLOC => BoolKey::ReleaseLockOnMalloc,
            KEEL_ALLOCATOR_PINNED_USE_HOST_REGISTER => BoolKey::PinnedUseHostRegister,
            KEEL_ALLOCATOR_GRAPH_CAPTURE_RECORD_STREAM_REUSE => {
                BoolKey::GraphCaptureRecordStreamReuse
            }
            KEEL_ALLOCATOR_PINNED_FREE_CATCH_ALL => BoolKey::PinnedFreeCatchAll,
            KEEL_ALLOCATOR_THROW_ON_MALLOC_OOM => BoolKey::ThrowOnMallocOom,
            _ => return Err(wrong_key(key, "bool")),
        };
        // SAFETY: the C API's rules.
        Ok(unsafe { settings(allocator) }?.boolean(key))
    })
}

/// Returns the value of a floating-point setting. If `key` does not name one, it returns 0 and
/// `keel_last_error` says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_get_double(
    allocator: *const keel_allocator,
    key: keel_allocator_double_key,
) -> f64 {
    guard_or(0.0, || {
        let key = match key {
            KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD => FloatKey::GarbageCollectionThreshold,
            KEEL_ALLOCATOR_PER_PROCESS_MEMORY_FRACTION => FloatKey::PerProcessMemoryFraction,
            _ => return Err(wrong_key(key, "double")),
        };
        // SAFETY: the C API's rules.
        Ok(unsafe { settings(allocator) }?.float(key))
    })
}

#[cold]
fn wrong_key(key: i32, kind: &str) -> Error {
    error!(Argument, "key {key} is not a keel_allocator_{kind}_key")
}

/// Returns which CUDA or HIP allocator the `backend` key asks for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_get_backend(
    allocator: *const keel_allocator,
) -> keel_allocator_backend {
    guard_or(KEEL_ALLOCATOR_BACKEND_NATIVE, || {
        // SAFETY: the C API's rules.
        Ok(match unsafe { settings(allocator) }?.backend() {
            Backend::Native => KEEL_ALLOCATOR_BACKEND_NATIVE,
            Backend::MallocAsync => KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC,
        })
    })
}

/// Returns the number of divisions that `roundup_power2_divisions` sets for a request of `size`
/// bytes, or 0 if it sets none.
///
/// That setting is a table of 16 numbers. Number k, counting from 0, is for sizes from 2^k MiB up
/// to but not including 2^(k+1) MiB. Smaller sizes use the first number, and larger sizes use the
/// last. As in PyTorch, a size of 0 also uses the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_get_divisions(
    allocator: *const keel_allocator,
    size: u64,
) -> u64 {
    // SAFETY: the C API's rules.
    guard_or(0, || Ok(unsafe { settings(allocator) }?.divisions(size)))
}

/// Gives how many bytes of address space an expandable segment should reserve on a device that has
/// `device_bytes` of memory.
///
/// The answer comes from the entry for `class_name` in `expandable_segments_reserve_by_class`. If
/// `class_name` is NULL or has no entry there, it comes from `expandable_segments_reserve`. If that
/// is not set either, the answer is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_get_reserve(
    allocator: *const keel_allocator,
    class_name: *const c_char,
    device_bytes: u64,
    bytes: *mut u64,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the C API's rules.
        let (settings, class, bytes) = unsafe {
            (
                settings(allocator)?,
                optional_text(class_name, "class_name", MAX_NAME_BYTES)?,
                output(bytes, "bytes")?,
            )
        };
        bytes.write(settings.reserve(class, device_bytes).unwrap_or(0));
        Ok(())
    })
}

/// Returns the size to which PyTorch's native CUDA allocator would round up a request of `size`
/// bytes under these settings. The result is at least 512. If it does not fit in 64 bits, the call
/// returns 0 and `keel_last_error` says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_round_size(
    allocator: *const keel_allocator,
    size: u64,
) -> u64 {
    guard_or(0, || {
        // SAFETY: the C API's rules.
        let rounded = unsafe { settings(allocator) }?.round_size(size);
        rounded.ok_or_else(|| error!(Limit, "{size} bytes round up past 2^64 - 1"))
    })
}
