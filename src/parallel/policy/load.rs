//! How much other threads want the CPU that a thread is on.

use super::constants::{PAYBACK, SLICE, TICK, WAKE_UP};
use crate::sys::clock::{Nanos, Usage};

#[derive(Clone, Copy)]
pub(crate) struct Load {
    /// When the latest audit was, or 0.
    audited_at: Nanos,
    /// The usage then, with the sleeps that Keel has made since added.
    usage: Usage,
    slept: Nanos,
    /// The recent share of its waking time that the thread has lost, in parts of `u16::MAX`. It is
    /// no float, because the host's floating-point flags and traps are not Keel's to touch.
    lost_share: u64,
    /// When the thread will have had as much CPU as its yields have given to strangers.
    even_at: Nanos,
    no_yield_until: Nanos,
}

impl Load {
    pub(crate) const fn new() -> Self {
        Self {
            audited_at: 0,
            usage: Usage {
                cpu_time: 0,
                preemptions: 0,
                sleeps: 0,
            },
            slept: 0,
            lost_share: 0,
            even_at: 0,
            no_yield_until: 0,
        }
    }

    /// The kernel changes its mind about once in a slice.
    #[inline]
    pub(crate) fn is_audit_due(&self, now: Nanos) -> bool {
        now.saturating_sub(self.audited_at) >= SLICE
    }

    /// Returns how long other threads have had this one's CPU since the last audit.
    pub(crate) fn audit(&mut self, now: Nanos, usage: Usage) -> Nanos {
        let elapsed = now.saturating_sub(self.audited_at);
        let awake = elapsed.saturating_sub(self.slept).max(1);
        // Time also goes to a hypervisor, and to tasks that block. No rival is to blame for those.
        let was_preempted = self.audited_at > 0
            && usage.preemptions > self.usage.preemptions
            && usage.sleeps <= self.usage.sleeps;
        let ran = usage.cpu_time.saturating_sub(self.usage.cpu_time);
        let lost = if was_preempted {
            awake.saturating_sub(ran)
        } else {
            0
        };
        self.learn(lost, awake, elapsed);
        (self.audited_at, self.usage, self.slept) = (now, usage, 0);
        lost
    }

    pub(crate) fn slept(&mut self, time: Nanos) {
        self.slept += time;
        self.usage.sleeps += 1;
    }

    /// A yield that was meant for a teammate has returned. If a stranger got the CPU, it kept it
    /// for a slice. Once that has cost more than the stranger's fair half of the time, sleeping is
    /// the cheaper way to wait.
    pub(crate) fn yielded(&mut self, before: Nanos, now: Nanos) {
        let away = now - before;
        if away > SLICE / 2 {
            self.even_at = self.even_at.max(before) + 2 * away.min(PAYBACK * SLICE);
            let excess = self.even_at.saturating_sub(now);
            if excess > 2 * TICK {
                self.no_yield_until = now + PAYBACK * excess;
            }
        }
    }

    pub(super) fn may_yield(&self, now: Nanos) -> bool {
        now >= self.no_yield_until
    }

    /// Whether a region's thread should leave its owner's CPU. While other threads want the CPUs, two
    /// members do best to take turns on one, since apart each would wait whenever the other has lost its.
    #[inline]
    pub(crate) fn has_cpus_to_spare(&self) -> bool {
        self.lost_share < u64::from(u16::MAX) / PAYBACK
    }

    /// The longest that spinning pays. It spends the thread's fair share of a CPU that others want,
    /// and the kernel takes that back in the middle of a task. The limit falls smoothly with the
    /// share that is lost, down to one wake-up beside a rival that never rests.
    #[inline]
    pub(super) fn spin_limit(&self) -> Nanos {
        (WAKE_UP * u64::from(u16::MAX) / (2 * self.lost_share).max(1)).max(WAKE_UP)
    }

    /// A thread that spins less is preempted less, though its rival is still there. So the share
    /// falls more slowly than it rises.
    fn learn(&mut self, lost: Nanos, awake: Nanos, elapsed: Nanos) {
        let share = (u128::from(lost) * u128::from(u16::MAX) / u128::from(awake)) as u64;
        let rise = PAYBACK * SLICE;
        let memory = if share < self.lost_share {
            rise * PAYBACK / 2
        } else {
            rise
        };
        let weight = elapsed.min(rise);
        self.lost_share = (self.lost_share * (memory - weight) + share * weight) / memory;
    }
}
