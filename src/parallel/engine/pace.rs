//! A worker's own judgement of how long to spin and when to stand back. It affects speed only.

use super::waits::{ACTIVE_SPIN, WaitPolicy, Waits};
use crate::sys::affinity;
use crate::sys::clock::{self, Nanos};

const SHORTEST_SPIN: Nanos = 1_000;
const USUAL_SPIN: Nanos = 50_000;
/// Past a gap this long, a wake-up costs the launch little and spinning costs the machine much.
const LONGEST_SPIN: Nanos = 500_000;

const NAP: Nanos = 1_000_000;
/// A worker beyond the CPUs helps only if other tasks block, and otherwise preempts one that runs.
const SURPLUS_NAP: Nanos = 8 * NAP;
const LONGEST_NAP: Nanos = 24 * NAP;

/// How often an awake worker checks whether it has had its CPU to itself.
const AUDIT_PERIOD: Nanos = 2_000_000;
const SHORTEST_BACK_OFF: Nanos = 2_000_000;
const LONGEST_BACK_OFF: Nanos = 128_000_000;
/// Losing the CPU again this soon after a back-off means that the rival is still there.
const RELAPSE_TIME: Nanos = 30_000_000;

/// A worker that is back on its caller's CPU this soon has nowhere better to be.
const COLLISION_MEMORY: Nanos = 2_000_000;
/// A worker that cannot move stays in the way this often, so that the kernel moves the caller.
const PINNED_COLLISIONS: u32 = 16;

pub(super) struct Pace {
    policy: WaitPolicy,
    /// How far this worker's number is past the pool's CPUs.
    surplus: u64,
    spin: Nanos,
    idle_since: Nanos,
    audit: Audit,
    back_off: Nanos,
    backed_off_until: Nanos,
    collisions_to_bear: u32,
    last_collision: Nanos,
}

#[derive(Default)]
struct Audit {
    began: Nanos,
    cpu_time: Nanos,
    preemptions: u64,
}

impl Pace {
    pub(super) fn new(waits: Waits, worker: usize, now: Nanos) -> Self {
        Self {
            policy: waits.policy,
            surplus: (worker + 1).saturating_sub(waits.cpus) as u64,
            spin: USUAL_SPIN,
            idle_since: now,
            audit: Audit {
                began: now,
                ..Audit::default()
            },
            back_off: 0,
            backed_off_until: 0,
            collisions_to_bear: 0,
            last_collision: 0,
        }
    }

    /// A worker without a CPU of its own would be preempted in mid-task and hold up the launch for
    /// a whole time slice. So it naps for this long, and joins only launches that outlast a nap.
    #[inline]
    pub(super) fn nap(&self, now: Nanos) -> Option<Nanos> {
        if self.surplus > 0 {
            Some((SURPLUS_NAP + self.surplus * NAP).min(LONGEST_NAP))
        } else {
            (now < self.backed_off_until).then_some(NAP)
        }
    }

    #[inline]
    pub(super) fn spins(&self) -> bool {
        self.policy != WaitPolicy::Passive
    }

    #[inline]
    pub(super) fn should_spin(&self, now: Nanos) -> bool {
        let spin = match self.policy {
            WaitPolicy::Adaptive => self.spin,
            WaitPolicy::Active => ACTIVE_SPIN,
            WaitPolicy::Passive => 0,
        };
        now - self.idle_since < spin
    }

    /// Learns from the gap that has just ended how long spinning is worth it.
    #[inline]
    pub(super) fn work_appeared(&mut self, now: Nanos) {
        let gap = now - self.idle_since;
        self.spin = if gap <= LONGEST_SPIN {
            (4 * gap).clamp(USUAL_SPIN, LONGEST_SPIN).max(self.spin)
        } else {
            (self.spin / 2).max(SHORTEST_SPIN)
        };
        self.idle_since = now;
    }

    #[inline]
    pub(super) fn work_ended(&mut self, now: Nanos) {
        self.idle_since = now;
    }

    /// Backs off if other threads have had more than a quarter of this one's CPU.
    #[inline]
    pub(super) fn audit(&mut self, now: Nanos) {
        let elapsed = now - self.audit.began;
        if elapsed < AUDIT_PERIOD {
            return;
        }
        let (cpu_time, preemptions) = (clock::cpu_time(), clock::preemptions());
        let lost = elapsed.saturating_sub(cpu_time - self.audit.cpu_time);
        // Time is also lost to a hypervisor and to tasks that block, where standing back is no use.
        if lost > elapsed / 4 && preemptions > self.audit.preemptions {
            self.stand_back(self.audit.began, now);
        }
        self.audit = Audit {
            began: now,
            cpu_time,
            preemptions,
        };
    }

    /// The kernel has woken this worker on the CPU of the caller that it should help, where the two
    /// can only take turns. It moves away, and backs off if that does not last.
    #[cold]
    pub(super) fn woke_on_callers_cpu(&mut self, cpu: u32, now: Nanos) {
        if now - self.last_collision > COLLISION_MEMORY {
            self.collisions_to_bear = if affinity::leave_cpu(cpu) {
                0
            } else {
                PINNED_COLLISIONS
            };
        } else if self.collisions_to_bear > 0 {
            self.collisions_to_bear -= 1;
        } else {
            self.stand_back(now, now);
        }
        self.last_collision = now;
    }

    fn stand_back(&mut self, trouble_began: Nanos, now: Nanos) {
        let is_relapse = trouble_began < self.backed_off_until + RELAPSE_TIME;
        let longer = if is_relapse { self.back_off * 4 } else { 0 };
        self.back_off = longer.clamp(SHORTEST_BACK_OFF, LONGEST_BACK_OFF);
        self.backed_off_until = now + self.back_off;
    }

    /// Time asleep is not time lost.
    pub(super) fn slept(&mut self, time: Nanos) {
        self.audit.began += time;
    }
}
