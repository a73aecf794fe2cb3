//! Wall time, and what the scheduler has given the calling thread.

use std::mem::MaybeUninit;

/// A time or a duration in nanoseconds. Spin loops do too much arithmetic for `Instant`.
pub(crate) type Nanos = u64;

/// The monotonic clock. It makes no system call.
#[inline]
#[cfg_attr(keel_loom, expect(dead_code, reason = "loom has its own clock"))]
pub(crate) fn now() -> Nanos {
    read(libc::CLOCK_MONOTONIC)
}

/// How long the calling thread has run on a CPU.
pub(crate) fn cpu_time() -> Nanos {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// How often the calling thread has lost its CPU to another thread.
pub(crate) fn preemptions() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is valid to write, and stays zero if the call fails.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_nivcsw as u64
    }
}

#[inline]
fn read(clock: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos
}
