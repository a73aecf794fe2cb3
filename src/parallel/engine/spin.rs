//! Waiting for other threads: spinning for as long as the policy says, and then sleeping.

use super::local::Local;
use super::scheduler::Scheduler;
use super::sync::{POLLS_PER_CLOCK_READ, now, spin_loop, usage, yield_now};
use crate::parallel::policy::{Awaited, Clock, Pause, Rules, Wait};
use crate::sys::clock::Nanos;
use crate::trace::{self, Kind, Label};

/// Returns whether `ready` came true before it was time to sleep.
#[inline(always)]
pub(super) fn spin_until(
    local: &Local,
    scheduler: &Scheduler,
    awaited: Awaited,
    ready: impl FnMut() -> bool,
) -> bool {
    spin_under(&scheduler.rules, local, scheduler, awaited, ready)
}

/// [`spin_until`] for a crew, which can have a wait policy of its own.
#[inline(always)]
pub(super) fn spin_under(
    rules: &Rules,
    local: &Local,
    scheduler: &Scheduler,
    awaited: Awaited,
    mut ready: impl FnMut() -> bool,
) -> bool {
    // Most waits are over before the policy could be asked.
    let is_ready = ready()
        || rules.spins()
            && (!local.shares_cpu.get() && poll(&mut ready)
                || keep_spinning(rules, local, scheduler, awaited, &mut ready));
    if is_ready {
        local.shares_cpu.set(false);
    }
    is_ready
}

#[inline(never)]
fn keep_spinning(
    rules: &Rules,
    local: &Local,
    scheduler: &Scheduler,
    awaited: Awaited,
    ready: &mut impl FnMut() -> bool,
) -> bool {
    let began = local.now();
    let (counts, mut time) = (scheduler.counts(local), began);
    let is_ready = loop {
        local.check_in();
        let wait = Wait {
            awaited,
            began,
            shares_cpu: local.shares_cpu.get(),
            is_crowded: scheduler.is_crowded(local.reading()),
        };
        if wait.is_long(time) && local.load.get().is_audit_due(time) {
            audit(local, scheduler, time);
        }
        let is_ready = match wait.pause(rules, &local.load.get(), time) {
            Pause::Spin => poll(&mut *ready),
            Pause::Yield => {
                yield_now();
                local.with_load(|load| load.yielded(time, local.now()));
                ready()
            }
            Pause::Sleep => break ready(),
        };
        if is_ready {
            break true;
        }
        time = local.now();
    };
    counts.spin_ns.add(time - began);
    is_ready
}

/// Returns how long other threads have had this one's CPU since the last audit.
pub(super) fn audit(local: &Local, scheduler: &Scheduler, now: Nanos) -> Nanos {
    let lost = local.with_load(|load| load.audit(now, usage()));
    scheduler.counts(local).preempted_ns.add(lost);
    lost
}

/// Why a thread gives up its CPU.
#[derive(Clone, Copy)]
pub(super) enum Rest {
    /// It has nothing to do until it is woken.
    Sleep,
    /// It leaves launches to their callers for a time.
    StandBack,
    /// Other threads are doing its work for a time.
    Pause,
}

/// Runs `sleep`, which returns whether it slept, and keeps the time that it takes from counting as
/// lost to other threads.
pub(super) fn asleep(
    local: &Local,
    scheduler: &Scheduler,
    rest: Rest,
    sleep: impl FnOnce() -> bool,
) {
    let kind = match rest {
        Rest::Sleep | Rest::Pause => Kind::Sleep,
        Rest::StandBack => Kind::StandBack,
    };
    let (_span, before) = (trace::span(kind, Label::NONE), now());
    let has_slept = sleep();
    let time = now().saturating_sub(before);
    local.with_load(|load| load.slept(time));
    match rest {
        Rest::Sleep => scheduler.counts(local).wake_ups.add(has_slept.into()),
        Rest::StandBack => scheduler.counts(local).stand_back_ns.add(time),
        Rest::Pause => {}
    }
    local.shares_cpu.set(false);
    local.check_in();
}

/// Spins for `time`, or until `ready`.
pub(super) fn delay(time: Nanos, mut ready: impl FnMut() -> bool) {
    if time > 0 {
        let mut clock = Clock::new();
        let end = clock.observe(now()) + time;
        while !ready() && clock.observe(now()) < end {
            spin_loop();
        }
    }
}

#[inline]
fn poll(mut ready: impl FnMut() -> bool) -> bool {
    (0..POLLS_PER_CLOCK_READ).any(|_| {
        spin_loop();
        ready()
    })
}
