//! Waiting for a launch, a group or a job, and helping with what is nested in it meanwhile.

use std::{mem, ptr};

use super::buckets::End;
use super::descriptor::Descriptor;
use super::directory::Victim;
use super::group::{Group, Priority};
use super::group_job::QueuedJob;
use super::lane::Ticket;
use super::launch::Launch;
use super::local::Local;
use super::runner::{Taker, run_jobs};
use super::scheduler::Scheduler;
use super::scope::Scope;
use super::spin::{Rest, asleep, delay, spin_until};
use crate::parallel::policy::{Awaited, Handoff, Theft};
use crate::trace::{self, Kind, Label};

pub(super) struct Helper<'a> {
    scheduler: &'a Scheduler,
    local: &'a Local,
    /// What the thread waits for.
    scope: &'a Scope,
    /// The group whose scope that is, if any.
    group: Option<&'a Group>,
}

impl<'a> Helper<'a> {
    #[inline]
    pub(super) fn new(scheduler: &'a Scheduler, local: &'a Local, scope: &'a Scope) -> Self {
        Self {
            scheduler,
            local,
            scope,
            group: None,
        }
    }

    #[inline]
    pub(super) fn of_group(scheduler: &'a Scheduler, local: &'a Local, group: &'a Group) -> Self {
        Self {
            group: Some(group),
            ..Self::new(scheduler, local, &group.scope)
        }
    }

    /// Returns once `is_done`. Whoever makes that true then notifies the scope's signal, which
    /// `before_sleep` is the place to ask for.
    #[inline]
    pub(super) fn wait(&self, is_done: impl Fn() -> bool, before_sleep: impl Fn()) {
        let (local, scheduler) = (self.local, self.scheduler);
        let mut handoff = Handoff::default();
        let is_ready = || is_done() || self.scope.has_news();
        while !is_done() {
            let span = trace::span(Kind::Wait, Label::NONE);
            if !spin_until(local, scheduler, Awaited::Work, is_ready) {
                before_sleep();
                let sleep = || self.scope.signal.sleep_until(is_ready);
                asleep(local, scheduler, Rest::Sleep, sleep);
            }
            drop(span);
            if !is_done() {
                self.help(&mut handoff, &is_done);
            }
        }
    }

    /// Runs tasks and jobs until there is none that it may take, or the wait is over.
    #[inline(never)]
    fn help(&self, handoff: &mut Handoff, is_done: &dyn Fn() -> bool) {
        let rules = &self.scheduler.rules;
        self.scope.clear_news();
        let mut has_helped = false;
        while let Some(has_won) =
            (self.try_job(is_done)).or_else(|| self.try_launch(handoff, is_done))
        {
            if is_done() {
                // The news may have been meant for the scope's next wait.
                return self.scope.tell();
            }
            if has_won {
                handoff.won();
                has_helped = true;
            } else {
                delay(handoff.missed(rules), is_done);
            }
        }
        if is_done() {
            self.scope.tell();
        } else if !has_helped {
            delay(handoff.missed(rules), is_done);
        }
    }

    /// Looks for work once, whatever the scope's news, and returns whether there was any.
    pub(super) fn help_once(&self, is_done: &dyn Fn() -> bool) -> bool {
        self.try_job(is_done) == Some(true)
            || self.try_launch(&Handoff::default(), is_done).is_some()
    }

    /// Whether it ran a job, or `None` if it saw none that it may take.
    fn try_job(&self, is_done: &dyn Fn() -> bool) -> Option<bool> {
        let (scheduler, own) = (self.scheduler, self.local.number());
        let (mut wait, mut has_missed) = (Theft::default().delay(&scheduler.rules, true), false);
        for priority in Priority::MOST_URGENT_FIRST {
            for victim in scheduler.directory.victims(priority, own.unwrap_or(0)) {
                let is_own = Some(victim.thread) == own;
                if !is_own && victim.offer.is_fresh() {
                    delay(mem::take(&mut wait), is_done);
                    if victim.is_gone() {
                        has_missed = true;
                        continue;
                    }
                }
                if let Some(job) = self.take_job(victim, is_own, is_done) {
                    let taker = match self.group {
                        Some(group) if ptr::eq(group, job.group.get()) => Taker::ItsWaiter,
                        _ => Taker::Helper,
                    };
                    run_jobs(scheduler, self.local, &mut Some(job), taker, || true);
                    return Some(true);
                }
            }
        }
        has_missed.then_some(false)
    }

    fn take_job(
        &self,
        victim: Victim<'_>,
        is_own: bool,
        is_done: &dyn Fn() -> bool,
    ) -> Option<QueuedJob> {
        let scheduler = self.scheduler;
        // After the links were read: a worker's scope passes to its next job, a stranger.
        let is_nested =
            |group: &Group| group.scope.is_below(self.scope, scheduler.scopes()) && !is_done();
        let end = if is_own { End::Newest } else { End::Oldest };
        victim.deque.find(self.group, is_nested, end)
    }

    /// Whether it ran a task, or `None` if no nested launch had an open lane.
    fn try_launch(&self, handoff: &Handoff, is_done: &dyn Fn() -> bool) -> Option<bool> {
        let (descriptor, ticket) = self.find_nested_launch()?;
        delay(handoff.delay(&self.scheduler.rules), is_done);
        // After the ticket was read, for the same reason as in `take_job`.
        Some(!is_done() && self.run_open_lane(descriptor, ticket))
    }

    /// If a lane of the result can still be claimed, the launch was open throughout, and so the
    /// links that were followed here were its own.
    fn find_nested_launch(&self) -> Option<(&'a Descriptor, Ticket)> {
        self.scheduler.table.listed().find_map(|descriptor| {
            let ticket = descriptor.ticket();
            let is_nested = (descriptor.join.scope).is_below(self.scope, self.scheduler.scopes());
            (is_nested && descriptor.find_open_lane(ticket, 1).is_some())
                .then_some((descriptor, ticket))
        })
    }

    fn run_open_lane(&self, descriptor: &Descriptor, ticket: Ticket) -> bool {
        let Some(lane) = (descriptor.find_open_lane(ticket, 1))
            .filter(|&lane| descriptor.lanes[lane].enter(ticket))
        else {
            return false;
        };
        // SAFETY: the launch's caller waits until this thread leaves the lane.
        unsafe { Launch::new(self.scheduler, descriptor, ticket, self.local) }.run_as_guest(lane);
        descriptor.leave(ticket, lane);
        true
    }
}
