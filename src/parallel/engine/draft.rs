//! Finding a thread for every task of a launch that has reached its barrier: idle workers first,
//! then spare threads, which retire when they have been idle for a while.

use super::member::{Member, State};
use super::slot::Launch;
use super::{Crew, Role};
use crate::sys::clock::Nanos;
use crate::topology::MAX_THREADS;

const SPARE_IDLE_TIME: Nanos = 500_000_000;

impl Launch<'_> {
    /// Returns false if there are too few threads to be had.
    pub(super) fn draft_threads(&self) -> bool {
        if self.tasks > MAX_THREADS {
            return false;
        }
        self.slot.widen(self.tasks);
        let wanted = self.tasks_without_a_worker();
        let mut drafted = 0;
        for member in &self.crew.workers[..self.crew.threads - 1] {
            if drafted == wanted {
                break;
            }
            drafted += usize::from(self.draft_if_idle(member));
        }
        // A worker that was busy may be busy with this launch, and then needs no stand-in.
        let wanted = self.tasks_without_a_worker();
        let mut spares = (self.crew.spares.iter_growing(|_| Member::default()))
            .take(MAX_THREADS - self.crew.threads)
            .enumerate();
        while drafted < wanted && self.is_gathering() {
            let Some((index, spare)) = spares.next() else {
                break;
            };
            if self.draft_if_idle(spare) {
                drafted += 1;
            } else if spare.change(State::Absent, State::Drafted(self.slot)) {
                if !self.start_spare(index, spare) {
                    break;
                }
                drafted += 1;
            }
        }
        // A drafted worker may be the one that a queued job was counting on.
        self.crew.wake_workers();
        drafted >= wanted.min(self.tasks_without_a_worker())
    }

    /// The caller has task 0, and each worker that came by itself occupies a lane.
    fn tasks_without_a_worker(&self) -> usize {
        let lanes = &self.slot.lanes[1..self.ticket.lanes()];
        self.tasks
            - 1
            - lanes
                .iter()
                .filter(|lane| lane.is_occupied(self.ticket))
                .count()
    }

    fn draft_if_idle(&self, member: &Member) -> bool {
        while member.steady_state() == State::Idle {
            self.slot.hold_for_drafted();
            if member.change(State::Idle, State::Drafted(self.slot)) {
                member.bell.notify();
                return true;
            }
            self.slot.release_drafted();
        }
        false
    }

    fn start_spare(&self, index: usize, spare: &Member) -> bool {
        self.slot.hold_for_drafted();
        let address = std::ptr::from_ref(spare).expose_provenance();
        let started = self.crew.spawn(Role::Spare(index), move |crew| {
            // SAFETY: members live as long as the crew.
            crew.run_spare(unsafe { &*std::ptr::with_exposed_provenance(address) });
        });
        if !started {
            spare.set(State::Absent);
            self.slot.release_drafted();
        }
        started
    }
}

impl Crew {
    /// Runs the task that `member`, the calling thread, was drafted for, if it was.
    #[inline]
    pub(super) fn answer_draft(&self, member: &Member, home: Option<usize>) -> bool {
        let State::Drafted(slot) = member.state() else {
            return false;
        };
        // SAFETY: slots live as long as the crew.
        let slot = unsafe { &*slot };
        // SAFETY: the steward made the launch wait for `release_drafted`.
        unsafe { slot.launch(self, slot.ticket()) }.run_one(home);
        // Idle first, so that the caller's next barrier finds this thread free.
        member.set(State::Idle);
        slot.release_drafted();
        true
    }

    /// The whole life of a spare thread.
    fn run_spare(&self, me: &Member) {
        loop {
            self.answer_draft(me, None);
            let is_wanted = || me.state() != State::Idle || self.is_closing();
            me.bell.sleep_unless(is_wanted, Some(SPARE_IDLE_TIME));
            if me.change(State::Idle, State::Absent) {
                return;
            }
        }
    }
}
