//! A worker's life: answer a draft, join a launch, run a job, or wait.

use super::Crew;
use super::lane::Ticket;
use super::member::{Member, State};
use super::pace::Pace;
use super::roster::Roster;
use super::slot::Slot;
use super::sync::now;
use super::watch::{Mood, Step, Watch};
use crate::sys::clock::Nanos;

/// The next launch most likely comes from where the last one did. For this long a worker reads no
/// other slot, which would cost that slot's owner a cache miss.
const FOCUS_TIME: Nanos = 2_000;

pub(super) struct Worker<'a> {
    crew: &'a Crew,
    me: &'a Member,
    /// From 1. It is also the number of the worker's home lane in every launch.
    number: usize,
    watches: Box<[Watch]>,
    focus: usize,
    focused_slot: Option<&'a Slot>,
    focus_until: Nanos,
    saw_launch: bool,
    pace: Pace,
    now: Nanos,
}

impl<'a> Worker<'a> {
    pub(super) fn new(crew: &'a Crew, number: usize) -> Self {
        let now = now();
        let watched = if number < crew.threads {
            crew.watched_slots()
        } else {
            0
        };
        Self {
            crew,
            me: &crew.workers[number - 1],
            number,
            watches: vec![Watch::default(); watched].into(),
            focus: 0,
            focused_slot: None,
            focus_until: 0,
            saw_launch: false,
            pace: Pace::new(crew.waits, number, now),
            now,
        }
    }

    pub(super) fn run(mut self) {
        self.me.change(State::Starting, State::Idle);
        let mut just_woke = true;
        loop {
            self.now = now();
            self.pace.audit(self.now);
            if just_woke {
                self.step_aside();
            }
            let mood = match self.pace.nap(self.now) {
                Some(nap) => Mood::Napping(nap),
                None if just_woke || !self.pace.spins() => Mood::Eager,
                None => Mood::Choosy,
            };
            just_woke = false;
            if self.answer_draft() || self.watch_slots(mood) || self.run_job() {
                continue;
            }
            if self.crew.is_closing() && self.me.change(State::Idle, State::Absent) {
                return;
            }
            just_woke = self.wait(mood);
        }
    }

    fn step_aside(&mut self) {
        let mut slots = self.crew.slots.iter().take(self.watches.len());
        if self.pace.nap(self.now).is_none()
            && let Some(cpu) = slots.find_map(Slot::cpu_shared_with_caller)
        {
            self.pace.woke_on_callers_cpu(cpu, self.now);
        }
    }

    fn answer_draft(&mut self) -> bool {
        let answered = self.crew.answer_draft(self.me, Some(self.number));
        if answered {
            self.worked();
        }
        answered
    }

    fn run_job(&mut self) -> bool {
        if !self.crew.jobs.has_queued() {
            return false;
        }
        if self.me.change(State::Idle, State::Claiming) {
            let job = self.crew.jobs.pop();
            self.me.set(if job.is_some() {
                State::Busy
            } else {
                State::Idle
            });
            if let Some(job) = job {
                self.pace.work_appeared(self.now);
                job();
                self.me.set(State::Idle);
                self.crew.jobs.finish();
                self.worked();
            }
        }
        true
    }

    /// Looks at each slot once, and returns whether it tried for a lane.
    fn watch_slots(&mut self, mood: Mood) -> bool {
        let is_focused = mood == Mood::Choosy && self.now < self.focus_until;
        let slots = self.crew.slots.iter().take(self.watches.len());
        let mut tried = false;
        for (index, slot) in slots.enumerate() {
            if !(is_focused && index != self.focus || self.watches[index].is_blind(self.now, mood))
            {
                tried |= self.watch_slot(index, slot, mood);
            }
        }
        // A stream of launches must not starve the jobs.
        tried && !self.crew.jobs.has_queued()
    }

    fn watch_slot(&mut self, index: usize, slot: &'a Slot, mood: Mood) -> bool {
        let ticket = slot.ticket();
        let watch = &mut self.watches[index];
        if watch.see(ticket, self.number, self.now, mood) && self.number < ticket.lanes() {
            self.pace.work_appeared(self.now);
            self.saw_launch = true;
        }
        let won = match watch.step(self.now, mood) {
            None => return false,
            Some(Step::Home) => {
                let won = self.serve_from(slot, ticket, self.number);
                self.watches[index].tried_home(won, self.number, self.now, mood);
                won
            }
            Some(Step::Steal) => match slot.find_open_lane(ticket, self.number) {
                Some(lane) => {
                    self.pace.work_appeared(self.now);
                    self.serve_from(slot, ticket, lane)
                }
                None => {
                    watch.drained();
                    false
                }
            },
        };
        if won {
            (self.focus, self.focused_slot) = (index, Some(slot));
            self.focus_until = self.now + FOCUS_TIME;
        }
        true
    }

    /// Runs lane `first` and those after it until one is taken; returns whether it ran any.
    #[inline]
    fn serve_from(&mut self, slot: &Slot, ticket: Ticket, first: usize) -> bool {
        let served = (first..ticket.lanes())
            .take_while(|&lane| self.serve(slot, ticket, lane))
            .count();
        if served > 0 {
            self.worked();
        }
        served > 0
    }

    #[inline]
    fn serve(&self, slot: &Slot, ticket: Ticket, number: usize) -> bool {
        let lane = &slot.lanes[number];
        if !self.me.change(State::Idle, State::Claiming) {
            return false;
        }
        if !lane.enter(ticket) {
            self.me.set(State::Idle);
            return false;
        }
        self.me.set(State::Busy);
        // SAFETY: the caller waits until this thread leaves the lane.
        unsafe { slot.launch(self.crew, ticket) }.run_lane(number);
        // Idle first, so that the caller's next barrier finds this thread free.
        self.me.set(State::Idle);
        lane.leave(ticket);
        true
    }

    fn worked(&mut self) {
        self.now = now();
        self.pace.work_ended(self.now);
    }

    /// Passes a little time, and returns whether it slept.
    fn wait(&mut self, mood: Mood) -> bool {
        let crew = self.crew;
        match mood {
            Mood::Napping(nap) => {
                let is_pending = self.watches.iter().any(Watch::is_pending);
                if std::mem::take(&mut self.saw_launch) || is_pending {
                    self.sleep(&crew.napping, Some(nap), || false);
                    return true;
                }
            }
            _ if self.pace.should_spin(self.now) => {
                self.spin();
                return false;
            }
            _ => {}
        }
        let (number, watched) = (self.number, self.watches.len());
        let has_open_lane = |slot: &Slot| slot.find_open_lane(slot.ticket(), number).is_some();
        self.sleep(&crew.asleep, None, || {
            number <= crew.demand() && crew.slots.iter().take(watched).any(has_open_lane)
        });
        true
    }

    /// Spins for a moment. If a launch is expected it polls that slot alone, and reads no clock.
    fn spin(&mut self) {
        const POLLS: u32 = 8;
        let Some(slot) = self.focused_slot else {
            return std::hint::spin_loop();
        };
        let Some(finished) = self.watches[self.focus].awaited() else {
            return std::hint::spin_loop();
        };
        for _ in 0..POLLS {
            slot.lanes[self.number].prefetch();
            if slot.ticket() != finished {
                self.watch_slot(self.focus, slot, Mood::Choosy);
                return;
            }
            std::hint::spin_loop();
        }
    }

    fn sleep(&mut self, roster: &Roster, timeout: Option<Nanos>, has_lane: impl FnOnce() -> bool) {
        let (crew, me, place) = (self.crew, self.me, self.number - 1);
        roster.insert(place);
        let is_wanted = || {
            !roster.contains(place)
                || me.state() != State::Idle
                || crew.jobs.has_queued()
                || crew.is_closing()
                || has_lane()
        };
        me.bell.sleep_unless(is_wanted, timeout);
        if !roster.remove(place) {
            crew.wake_workers_from(place + 1);
        }
        self.pace.slept(now() - self.now);
    }
}
