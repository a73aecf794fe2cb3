//! When to spin, wake, sleep or stand back. These values are told what a thread has observed, and
//! answer what it should do. They read no clock and make no system call, so the tests drive them
//! with made-up histories. An answer affects speed only: the engine is safe under any of them.

mod backlog;
mod clock;
mod constants;
mod courtesy;
mod crowding;
mod gaps;
mod handoff;
mod load;
mod pace;
mod rules;
mod stand_in;
#[cfg(all(test, not(keel_loom)))]
mod tests;
mod theft;
mod wait;

pub(super) use self::backlog::Backlog;
pub(super) use self::clock::Clock;
pub(super) use self::constants::{FAN_OUT, LAUNCHES_AFTER_A_REGION, SLICE, THREAD_TURNOVER};
pub(super) use self::crowding::crowded_until;
pub(super) use self::gaps::Gaps;
pub(super) use self::handoff::Handoff;
pub(super) use self::load::Load;
pub(super) use self::pace::Pace;
pub(super) use self::rules::Rules;
pub use self::rules::WaitPolicy;
pub(super) use self::stand_in::{Census, StandIn};
pub(super) use self::theft::Theft;
pub(super) use self::wait::{Awaited, Pause, Wait, retry_pause};
