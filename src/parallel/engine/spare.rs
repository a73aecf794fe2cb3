//! The life of a spare thread: it runs the tasks that barriers draft it for, and retires when idle.

use super::launch::answer_draft;
use super::local::Local;
use super::member::State;
use super::scheduler::Scheduler;
use super::spin::{Rest, asleep, spin_until};
use crate::parallel::policy::{Awaited, THREAD_TURNOVER};

pub(super) fn run(scheduler: &Scheduler, index: usize, local: &Local) {
    let me = scheduler.spares.get(index).expect("it was drafted");
    loop {
        scheduler.note_spare(index);
        answer_draft(scheduler, me, local, None);
        let is_wanted = || me.state() != State::Idle || scheduler.is_closing();
        if !spin_until(local, scheduler, Awaited::Draft { index }, is_wanted) {
            asleep(local, scheduler, Rest::Sleep, || {
                me.signal.sleep_unless(is_wanted, Some(THREAD_TURNOVER))
            });
        }
        if me.change(State::Idle, State::Absent) {
            return;
        }
    }
}
