//! Every constant of the policy. Each stands for a cost of the machine or the kernel, and only its
//! order of magnitude matters. All other limits are worked out from these where they are used.

use crate::sys::clock::Nanos;

/// Giving a task to a spinning thread and hearing that it is done: four cache misses between cores.
/// A shorter task is done sooner by its caller.
pub(super) const HANDOFF: Nanos = 500;

/// From a futex call until a thread runs on a core that was idle. It is also Linux's default timer
/// slack, so no sleep is shorter.
pub(super) const WAKE_UP: Nanos = 50_000;

/// How long Linux lets a thread run before a rival may have the CPU. It is 0.7 ms on one CPU, and
/// rises to 2.8 ms on eight or more.
pub(crate) const SLICE: Nanos = 1_400_000;

/// The timer interrupt of a 250 Hz kernel. A slice that has run out ends only at the next one, so a
/// preempted thread is away for about this long.
pub(super) const TICK: Nanos = 4_000_000;

/// The longest spin of a region's thread. No other thread can do its part, and the kernel often
/// wakes it on its waker's CPU, where it waits for up to a slice. Half a slice is the usual loss,
/// and at about this length that becomes a small share of the time.
pub(super) const REGION_SPIN: Nanos = 2 * TICK;

/// The active policy's spin. It is LLVM OpenMP's default, so that users who ask for it get the
/// behaviour that they know.
pub(super) const ACTIVE_SPIN: Nanos = 200_000_000;

/// How long an idle spare stays, and how long a refused thread is not asked for again. Starting a
/// thread costs about a wake-up, which is nothing beside this.
pub(crate) const THREAD_TURNOVER: Nanos = 10_000 * WAKE_UP;

/// How many sleepers one thread wakes. Each costs it a system call, and two is the fewest with
/// which the time to wake them all is logarithmic.
pub(crate) const FAN_OUT: usize = 2;

/// The exchange rate for every guess: a cost is paid at most once in this many times its own
/// length. A wrong guess then loses about 6%, which is the usual noise of a shared machine.
pub(super) const PAYBACK: u64 = 16;

/// How many of a caller's launches run on the threads of its last region. Going over to the workers
/// costs a wake-up each way, which is then paid at most once in this many launches.
pub(crate) const LAUNCHES_AFTER_A_REGION: u64 = PAYBACK;
