//! Wall time, and what the scheduler has given the calling thread.

use std::mem::MaybeUninit;

/// A time or a duration in nanoseconds. Spin loops do too much arithmetic for `Instant`.
pub(crate) type Nanos = u64;

/// The monotonic clock. It makes no system call.
#[inline]
pub(crate) fn now() -> Nanos {
    read(libc::CLOCK_MONOTONIC)
}

/// What the kernel has given one thread since it started.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// How long it has run on a CPU.
    pub(crate) cpu_time: Nanos,
    /// How often it has lost its CPU to another thread.
    pub(crate) preemptions: u64,
    /// How often it has given up its CPU to sleep or block.
    pub(crate) sleeps: u64,
}

/// The calling thread's usage. It makes two system calls.
#[cfg_attr(keel_loom, expect(dead_code, reason = "loom has its own clock"))]
pub(crate) fn usage() -> Usage {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is valid to write, and stays zero if the call fails.
    let usage = unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init()
    };
    Usage {
        cpu_time: read(libc::CLOCK_THREAD_CPUTIME_ID),
        preemptions: usage.ru_nivcsw as u64,
        sleeps: usage.ru_nvcsw as u64,
    }
}

/// How long one of this process's threads has run on a CPU, or 0 if it has gone.
pub(crate) fn cpu_time_of(thread: libc::pid_t) -> Nanos {
    // The kernel's name for that thread's clock, as `pthread_getcpuclockid` spells it.
    read(!thread << 3 | 6)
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
