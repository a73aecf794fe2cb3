//! Picking one device
//!
//! A pick chooses the one device of a set that the work should run on, and prefers a GPU. It fails
//! if the set is empty or its names clash. Call `keel_device_set_pick` if such a failure is an
//! error that you will report, or `keel_device_set_maybe_pick` if your code will act on the reason.

use super::cache::keel_device_id;
use super::set::keel_device_set;
use crate::device::NoPick;
use crate::ffi::convert::{output, reference};
use crate::ffi::status::{guard_hot, keel_status};

/// Says whether a pick found a device, and if not, why: one of the `KEEL_DEVICE_PICK_` numbers. If
/// several reasons apply, you get the one with the lowest number.
pub type keel_device_pick_reason = i32;

/// A device was picked.
pub const KEEL_DEVICE_PICK_OK: keel_device_pick_reason = 0;
/// The set is empty.
pub const KEEL_DEVICE_PICK_EMPTY_SET: keel_device_pick_reason = 1;
/// The set has several CPU names, and none of them is at least as specific as all the others.
pub const KEEL_DEVICE_PICK_MULTIPLE_CPU: keel_device_pick_reason = 2;
/// The set has several GPU names, and none of them is at least as specific as all the others.
pub const KEEL_DEVICE_PICK_MULTIPLE_GPU: keel_device_pick_reason = 3;
/// The set has more than one name of unknown class, even if they all mean the same device.
pub const KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN: keel_device_pick_reason = 4;
/// The set has both a name of unknown class and a GPU.
pub const KEEL_DEVICE_PICK_UNKNOWN_AND_GPU: keel_device_pick_reason = 5;
/// The set has both a name of unknown class and a CPU, and `allow_mixing` is false.
pub const KEEL_DEVICE_PICK_UNKNOWN_AND_CPU: keel_device_pick_reason = 6;

/// Stands for no device. No cache ever gives this id.
pub const KEEL_DEVICE_NONE: keel_device_id = 0xFFFF_FFFF;

/// The outcome of `keel_device_set_maybe_pick`.
#[repr(C)]
pub struct keel_device_pick {
    /// `KEEL_DEVICE_PICK_OK` if a device was picked, and otherwise the reason why none was.
    pub reason: keel_device_pick_reason,
    /// The device that was picked, or `KEEL_DEVICE_NONE` if none was.
    pub device: keel_device_id,
    /// Two devices that clash. If only one of them is of unknown class, it comes first. Both are
    /// `KEEL_DEVICE_NONE` if a device was picked or the set is empty.
    pub clash: [keel_device_id; 2],
}

/// Picks one device from the set, and gives its id. It picks the GPU if the set has one, otherwise
/// the device of unknown class, and otherwise the CPU. The outcome depends only on the names, and
/// not on the order in which they were added.
///
/// Several GPU names count as one device if one of them is at least as specific as all the others,
/// and that name is the one picked. The same holds for CPU names. A device of unknown class clashes
/// with a GPU and with any other name of unknown class. It also clashes with a CPU, unless
/// `allow_mixing` is true.
///
/// The call fails with `KEEL_ERROR_NOT_FOUND` if the set is empty. It fails with
/// `KEEL_ERROR_CONFLICT` if devices clash, and the message names two that do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_pick(
    set: *const keel_device_set,
    allow_mixing: bool,
    out: *mut keel_device_id,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the pointers are null or valid.
        let (set, out) = unsafe { (reference(set, "set")?, output(out, "out")?) };
        out.write(set.0.pick(allow_mixing)?);
        Ok(())
    })
}

/// Picks a device as `keel_device_set_pick` does, but returns `KEEL_OK` even if the set is empty or
/// its devices clash. `out` gets either the device, or the reason why there is none and the ids of
/// two devices that clash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_device_set_maybe_pick(
    set: *const keel_device_set,
    allow_mixing: bool,
    out: *mut keel_device_pick,
) -> keel_status {
    guard_hot(|| {
        // SAFETY: the pointers are null or valid.
        let (set, out) = unsafe { (reference(set, "set")?, output(out, "out")?) };
        let outcome = set.0.maybe_pick(allow_mixing);
        let (reason, clash) = match outcome {
            Ok(_) => (KEEL_DEVICE_PICK_OK, [KEEL_DEVICE_NONE; 2]),
            Err(NoPick::EmptySet) => (KEEL_DEVICE_PICK_EMPTY_SET, [KEEL_DEVICE_NONE; 2]),
            Err(NoPick::MultipleCpu(a, b)) => (KEEL_DEVICE_PICK_MULTIPLE_CPU, [a, b]),
            Err(NoPick::MultipleGpu(a, b)) => (KEEL_DEVICE_PICK_MULTIPLE_GPU, [a, b]),
            Err(NoPick::MultipleUnknown(a, b)) => (KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN, [a, b]),
            Err(NoPick::UnknownAndGpu(a, b)) => (KEEL_DEVICE_PICK_UNKNOWN_AND_GPU, [a, b]),
            Err(NoPick::UnknownAndCpu(a, b)) => (KEEL_DEVICE_PICK_UNKNOWN_AND_CPU, [a, b]),
        };
        out.write(keel_device_pick {
            reason,
            device: outcome.unwrap_or(KEEL_DEVICE_NONE),
            clash,
        });
        Ok(())
    })
}
