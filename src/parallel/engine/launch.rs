//! Running the tasks of a launch that is under way, on whichever thread has claimed them.

use super::barrier::{Arrival, Barrier, Breakage};
use super::counters::{Count, Counts};
use super::descriptor::Descriptor;
use super::draft::Draft;
use super::failure::Failure;
use super::lane::Ticket;
use super::local::Local;
use super::member::{Member, State};
use super::scheduler::Scheduler;
use super::spin::{Rest, asleep, spin_until};
use super::sync::{Relaxed, spin_loop};
use super::task::{Body, Setting, Task, Team};
use crate::parallel::policy::Awaited;
use crate::trace::{self, Kind, Label};

/// One thread's view of a launch.
pub(super) struct Launch<'a> {
    scheduler: &'a Scheduler,
    descriptor: &'a Descriptor,
    local: &'a Local,
    setting: &'a Setting,
    body: Body,
    pub(super) barrier: Barrier<'a>,
}

impl<'a> Launch<'a> {
    /// # Safety
    /// The launch that `ticket` names cannot end while the result is in use.
    #[inline]
    pub(super) unsafe fn new(
        scheduler: &'a Scheduler,
        descriptor: &'a Descriptor,
        ticket: Ticket,
        local: &'a Local,
    ) -> Self {
        // SAFETY: the caller's promise.
        let (body, tasks, setting) = unsafe { descriptor.work() };
        Self {
            scheduler,
            descriptor,
            local,
            setting,
            body,
            barrier: descriptor.barrier(ticket, tasks),
        }
    }

    /// The caller's part: task 0, and then every task that nobody has claimed.
    #[inline]
    pub(super) fn run_as_caller(&self, counts: &Counts) {
        let Barrier {
            lanes,
            ticket,
            tasks,
            ..
        } = self.barrier;
        let in_own_lane = self.run_lane(0);
        let mut own_tasks = in_own_lane;
        // From the top down, since workers go up.
        for lane in (1..ticket.lanes()).rev() {
            if lanes[lane].take(ticket) {
                if own_tasks == in_own_lane {
                    self.cause_of_absence(lane - 1, counts).add(1);
                }
                own_tasks += 1;
                self.run(lane);
            }
        }
        counts.tasks_on_callers.add(own_tasks as u64);
        counts.tasks_on_workers.add((tasks - own_tasks) as u64);
    }

    /// Why the worker with that index has not come for its lane.
    #[inline]
    fn cause_of_absence<'c>(&self, index: usize, counts: &'c Counts) -> &'c Count {
        let worker = &self.scheduler.workers[index];
        if self.descriptor.is_for_crews {
            &counts.missed_worker_late
        } else if !worker.is_free() {
            match worker.state() {
                State::Absent | State::Starting => &counts.missed_worker_absent,
                _ => &counts.missed_worker_busy,
            }
        } else if worker.is_asleep() {
            &counts.missed_worker_asleep
        } else if worker.is_present.load(Relaxed) {
            &counts.missed_worker_late
        } else if worker.thread_id() == 0 {
            &counts.missed_worker_absent
        } else {
            &counts.missed_worker_stood_back
        }
    }

    /// The part of another thread, which has entered `lane`. Returns whether there was a barrier.
    #[inline]
    pub(super) fn run_as_guest(&self, lane: usize) -> bool {
        self.in_scope(|| _ = self.run_lane(lane));
        self.local.check_in();
        self.barrier.is_in_use()
    }

    /// Runs a lane's own task, and then tasks that have no lane for as long as there are any.
    /// Returns how many it ran.
    #[inline]
    fn run_lane(&self, lane: usize) -> usize {
        self.run(lane);
        self.barrier.note_task_ended(lane);
        let (lanes, mut victim, mut tasks) = (self.barrier.ticket.lanes(), lane, 1);
        if self.barrier.tasks > lanes {
            while let Some(id) = self.descriptor.next_task(lanes, lane, &mut victim) {
                self.run(id);
                tasks += 1;
            }
        }
        tasks
    }

    /// Runs one unclaimed task for a barrier that waits for it, from lane `home` if that is open.
    /// The caller runs whatever a broken barrier leaves over.
    fn run_one(&self, home: Option<usize>) {
        let Barrier {
            lanes,
            ticket,
            tasks,
            ..
        } = self.barrier;
        let numbers = 1..ticket.lanes();
        let take = |&lane: &usize| lanes[lane].take(ticket);
        let shares = if tasks > ticket.lanes() {
            ticket.lanes()
        } else {
            0
        };
        let without_lane =
            || (lanes[..shares].iter()).find_map(|lane| lane.notes.share.take_front(|_| 1));
        let claimed = (home.filter(|home| numbers.contains(home)).filter(take))
            .or_else(|| Some(without_lane()?.start as usize))
            .or_else(|| numbers.rev().find(take));
        if let Some(id) = claimed {
            self.in_scope(|| self.run(id));
            self.barrier.note_task_ended(0);
        }
    }

    #[inline]
    fn in_scope(&self, body: impl FnOnce()) {
        (self.local).in_scope(self.scheduler.id, &self.descriptor.join.scope, body);
    }

    #[inline]
    fn run(&self, id: usize) {
        // SAFETY: the launch's caller vouched for the body.
        unsafe { Task::run(&self.body, self, self.setting, id) };
    }

    #[inline]
    fn wait_at_barrier(&self, arrival: &mut Arrival<'_>, is_first_round: bool) {
        let (local, scheduler) = (self.local, self.scheduler);
        let (tasks, _span) = (self.barrier.tasks, trace::span(Kind::Barrier, Label::NONE));
        // Only a worker that follows the descriptor is likely to come soon.
        let lanes =
            || (self.barrier.ticket.lanes()).min(1 + self.descriptor.followers.load(Relaxed));
        let mut spin_for = |awaited| spin_until(local, scheduler, awaited, || arrival.poll());
        if is_first_round
            && !spin_for(Awaited::Volunteers {
                tasks,
                lanes: lanes(),
            })
        {
            self.staff();
        }
        if !spin_for(Awaited::Round { tasks }) {
            asleep(local, scheduler, Rest::Sleep, || {
                arrival.sleep_until_decided()
            });
        }
    }

    /// The first task to tire of waiting for the first round sees to it that the round is decided.
    #[cold]
    fn staff(&self) {
        let draft = Draft {
            scheduler: self.scheduler,
            descriptor: self.descriptor,
            barrier: self.barrier,
        };
        // A crew has a thread for each task, which has nothing else to do.
        if self.barrier.begin_staffing() && !self.descriptor.is_for_crews && !draft.find_threads() {
            self.barrier.close(Breakage::ShortOfThreads);
        }
    }
}

impl Team for Launch<'_> {
    fn meet(&self, id: usize, round: u64) -> Result<(), Breakage> {
        let mut arrival = self.barrier.arrive(id, round);
        self.local.check_in();
        if !arrival.is_decided() {
            // The add has just read the counter. A poll now would only delay the next task's add.
            spin_loop();
            self.wait_at_barrier(&mut arrival, round == 0);
        }
        arrival.outcome()
    }

    fn is_broken(&self) -> bool {
        self.barrier.breakage().is_some()
    }

    fn record(&self, failure: Failure) {
        self.descriptor.failures.record(failure);
    }
}

/// The descriptor for whose launch `member` has been drafted, if any.
#[inline]
pub(super) fn drafted_for(member: &Member) -> Option<&Descriptor> {
    match member.state() {
        // SAFETY: descriptors live as long as the scheduler, and so as long as its members.
        State::Drafted(descriptor) => Some(unsafe { &*descriptor }),
        _ => None,
    }
}

/// Runs the task that `member`, the calling thread, was drafted for, if it was.
pub(super) fn answer_draft(
    scheduler: &Scheduler,
    member: &Member,
    local: &Local,
    home: Option<usize>,
) {
    if let Some(descriptor) = drafted_for(member) {
        // SAFETY: the draft made the launch wait for `release_drafted`.
        unsafe { Launch::new(scheduler, descriptor, descriptor.ticket(), local) }.run_one(home);
        // Idle first, so that the caller's next barrier finds this thread free.
        member.set(State::Idle);
        descriptor.release_drafted();
    }
}
