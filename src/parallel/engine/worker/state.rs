//! What a worker remembers, and the steps that all kinds of work share.

use std::mem;

use crate::parallel::engine::activity::Caller;
use crate::parallel::engine::descriptor::Descriptor;
use crate::parallel::engine::group::Priority;
use crate::parallel::engine::lane::Ticket;
use crate::parallel::engine::local::Local;
use crate::parallel::engine::member::{Member, Source, State};
use crate::parallel::engine::scheduler::Scheduler;
use crate::parallel::engine::sync::{Relaxed, leave_cpu};
use crate::parallel::policy::{Handoff, Pace, Theft};
use crate::sys::clock::Nanos;

pub(super) struct Worker<'a> {
    pub(super) scheduler: &'a Scheduler,
    pub(super) me: &'a Member,
    pub(super) local: &'a Local,
    pub(super) index: usize,
    /// The source that counts this worker among its followers.
    pub(super) following: Option<Source<'a>>,
    /// The latest ticket that it has seen there, and what it has still to do about that launch.
    pub(super) seen: Ticket,
    pub(super) next: Option<Attempt>,
    /// Its home in launches that have no lane of its own number.
    pub(super) adopted_lane: Option<usize>,
    /// It looks at no launch before this time.
    pub(super) blind_until: Nanos,
    /// Nor at any group's job before this.
    pub(super) blind_to_jobs_until: Nanos,
    /// For each priority, what the deques' counts of pushes came to when it last found no job.
    pub(super) pushes_seen: [Option<u64>; 3],
    /// That of its latest work.
    pub(super) last_priority: Priority,
    /// The thread whose deque had its turn last.
    pub(super) last_victim: usize,
    /// For the last worker: the latest caller of groups, and until when a CPU is known to be free.
    pub(super) caller: Option<Caller>,
    pub(super) has_room_until: Nanos,
    /// It has run a group's job since it last napped for callers.
    pub(super) has_stood_in: bool,
    /// It has been spinning since the clock was last read.
    pub(super) is_spinning: bool,
    /// The index of the descriptor that a search found last. Each has its turn.
    pub(super) last_found: u32,
    /// It has just woken or ended a job, so any launch that is still open is long enough to join.
    pub(super) is_eager: bool,
    pub(super) handoff: Handoff,
    pub(super) theft: Theft,
    pub(super) pace: Pace,
    pub(super) now: Nanos,
}

/// A claim that the worker plans to try.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// `None` means any lane that is open.
    pub(super) lane: Option<usize>,
    pub(super) due: Nanos,
    /// The launch that it was planned for.
    pub(super) ticket: Ticket,
}

impl<'a> Worker<'a> {
    pub(super) fn new(scheduler: &'a Scheduler, index: usize, local: &'a Local) -> Self {
        let now = local.now();
        Self {
            scheduler,
            me: &scheduler.workers[index],
            local,
            index,
            following: None,
            seen: Ticket::default(),
            next: None,
            adopted_lane: None,
            blind_until: 0,
            blind_to_jobs_until: 0,
            pushes_seen: [None; 3],
            last_priority: Priority::Low,
            last_victim: 0,
            caller: None,
            has_room_until: 0,
            has_stood_in: false,
            is_spinning: false,
            last_found: 0,
            is_eager: true,
            handoff: Handoff::default(),
            theft: Theft::default(),
            pace: Pace::new(scheduler.rules, index, now),
            now,
        }
    }

    #[inline]
    pub(super) fn read_clock(&mut self) {
        let before = mem::replace(&mut self.now, self.local.now());
        if mem::take(&mut self.is_spinning) {
            (self.scheduler.counts(self.local).spin_ns).add(self.now - before);
        }
    }

    #[inline]
    pub(super) fn is_crowded(&self) -> bool {
        self.scheduler.is_crowded(self.local.reading())
    }

    /// The descriptor that it follows, if any.
    #[inline]
    pub(super) fn followed(&self) -> Option<&'a Descriptor> {
        match self.following {
            Some(Source::Launches(descriptor)) => Some(descriptor),
            _ => None,
        }
    }

    pub(super) fn follow(&mut self, source: Source<'a>) {
        if self.following != Some(source) {
            self.scheduler.followers(source).fetch_add(1, Relaxed);
            if let Some(old) = self.set_following(Some(source)) {
                self.scheduler.unfollow(old);
            }
        }
    }

    pub(super) fn follow_nothing(&mut self) {
        if let Some(old) = self.set_following(None) {
            self.scheduler.unfollow(old);
        }
    }

    /// Returns the old source, which still counts this worker.
    fn set_following(&mut self, source: Option<Source<'a>>) -> Option<Source<'a>> {
        (self.seen, self.next, self.adopted_lane) = (Ticket::default(), None, None);
        mem::replace(&mut self.following, source)
    }

    #[inline]
    pub(super) fn may_join_launches(&self) -> bool {
        self.me.state() != State::OnCall || self.scheduler.jobs.can_spare_a_worker()
    }

    #[inline]
    pub(super) fn is_last(&self) -> bool {
        self.index + 1 == self.scheduler.workers.len()
    }

    /// Whether it has the place of the groups' waiters.
    #[inline]
    pub(super) fn stands_in(&self) -> bool {
        self.is_last() && self.scheduler.rules.has_stand_in()
    }

    /// For the last worker. With it on call, any other that has run a job is free for launches.
    pub(super) fn return_to_call(&self) {
        if self.me.state() == State::Idle && self.me.change(State::Idle, State::Claiming) {
            self.scheduler.jobs.go_on_call();
            self.me.set(State::OnCall);
            self.scheduler.recruit_for_all_launches();
        }
    }

    /// Keeps barriers from drafting this worker, unless one has. Returns the state that it left.
    #[inline]
    pub(super) fn begin_claim(&self) -> Option<State> {
        let before = self.me.state();
        let is_idle = matches!(before, State::Idle | State::OnCall);
        (is_idle && self.me.change(before, State::Claiming)).then_some(before)
    }

    /// The kernel often wakes a thread on its waker's CPU, where the two can only take turns. This
    /// moves away if the policy agrees, and returns whether the worker is still there.
    #[inline]
    pub(super) fn step_aside(&mut self, callers_cpu: u32) -> bool {
        let Some(cpu) = self.local.check_in().filter(|&cpu| cpu == callers_cpu) else {
            return false;
        };
        if self.is_crowded() || !(self.pace.courtesy.may_move(self.now) && leave_cpu(cpu)) {
            return true;
        }
        self.read_clock();
        self.local.check_in();
        self.local.is_in_the_way.set(false);
        self.local.shares_cpu.set(false);
        false
    }

    /// Runs work that no other thread could have done in this one's place.
    pub(super) fn do_needed_work(&mut self, has_barrier: bool, work: impl FnOnce()) {
        self.local.check_in();
        self.pace.work_appeared(self.now);
        work();
        self.note_work_ended(has_barrier);
        self.note_company(true, false);
    }

    /// For work that began when the clock was last read.
    #[inline]
    pub(super) fn note_work_ended(&mut self, had_barrier: bool) {
        let began = self.now;
        self.read_clock();
        self.pace.work_ended(began, self.now, had_barrier);
        self.last_priority = Priority::Normal;
    }

    /// Tells the policy whether the worker has had a teammate's CPU.
    #[inline]
    pub(super) fn note_company(&mut self, was_needed: bool, is_on_callers_cpu: bool) {
        self.local.check_in();
        if !(self.local.is_in_the_way.take() || is_on_callers_cpu) {
            self.pace.courtesy.had_cpu(self.now);
        } else if self.pace.courtesy.took_turns(was_needed) {
            self.scheduler.end_naps();
        }
    }
}
