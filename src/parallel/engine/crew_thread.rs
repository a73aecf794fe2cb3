//! The life of a crew's thread: its part of each region, and its lane of its owner's launches.

use super::crew::Crew;
use super::lane::Ticket;
use super::launch::Launch;
use super::local::{Local, with_local};
use super::scheduler::Scheduler;
use super::spin::{Rest, asleep, spin_under};
use super::sync::leave_cpu;
use crate::parallel::policy::{Awaited, Gaps};

/// `seen` is the ticket of the last region before the thread was started.
pub(super) fn run(scheduler: &Scheduler, crew: &Crew, number: usize, seen: Ticket) {
    with_local(|local| {
        local.rank.set(number as u16);
        let mut thread = CrewThread {
            scheduler,
            crew,
            local,
            number,
            region: seen,
            launch: Ticket::default(),
            gaps: Gaps::between_regions(),
        };
        while thread.wait_for_work() {
            thread.work();
        }
    });
}

struct CrewThread<'a> {
    scheduler: &'a Scheduler,
    crew: &'a Crew,
    local: &'a Local,
    number: usize,
    /// The latest of each that it has had a place in.
    region: Ticket,
    launch: Ticket,
    gaps: Gaps,
}

impl CrewThread<'_> {
    #[inline]
    fn new_region(&self) -> Option<Ticket> {
        Some(self.crew.ticket()).filter(|&it| it != self.region && self.number < it.lanes())
    }

    #[inline]
    fn new_launch(&self) -> Option<Ticket> {
        let ticket = self.crew.descriptor().ticket();
        Some(ticket).filter(|&it| it != self.launch && self.number < it.lanes())
    }

    /// Returns false once the crew has been dismissed.
    #[inline]
    fn wait_for_work(&mut self) -> bool {
        let (scheduler, crew, local) = (self.scheduler, self.crew, self.local);
        let is_wanted =
            || self.new_region().is_some() || self.new_launch().is_some() || crew.is_dismissed();
        let awaited = Awaited::Region {
            members: self.region.lanes(),
            spin: self.gaps.spin(),
        };
        let began = local.now();
        let ended = if spin_under(&crew.rules, local, scheduler, awaited, is_wanted) {
            // Close enough, and a new reading would delay the work.
            local.latest_time()
        } else {
            let bed = crew.beds.get(self.number).expect("the owner made it");
            asleep(local, scheduler, Rest::Sleep, || bed.sleep_until(is_wanted));
            local.now()
        };
        self.gaps.learn(ended - began);
        !crew.is_dismissed()
    }

    #[inline]
    fn work(&mut self) {
        let (crew, number) = (self.crew, self.number);
        if let Some(ticket) = self.new_region() {
            self.region = ticket;
            crew.wake_below(number, ticket.lanes());
            self.step_aside(crew.owners_cpu(), ticket);
            // SAFETY: this is the member's thread, and the ticket is new to it.
            unsafe { crew.run_part(number) };
        } else if let Some(ticket) = self.new_launch() {
            self.launch = ticket;
            crew.wake_below(number, ticket.lanes());
            let descriptor = crew.descriptor();
            self.step_aside(descriptor.callers_cpu(), ticket);
            if descriptor.lanes[number].enter(ticket) {
                // SAFETY: the launch's caller waits until this thread leaves the lane.
                unsafe { Launch::new(self.scheduler, descriptor, ticket, self.local) }
                    .run_as_guest(number);
                descriptor.leave(ticket, number);
            }
        }
    }

    /// The kernel often wakes a thread on its waker's CPU, where the two can only take turns.
    #[inline]
    fn step_aside(&self, owners_cpu: u32, work: Ticket) {
        let local = self.local;
        if local.check_in() == Some(owners_cpu)
            && work.lanes() <= self.crew.rules.cpus
            && local.load.get().has_cpus_to_spare()
            && leave_cpu(owners_cpu)
        {
            local.check_in();
            local.shares_cpu.set(false);
        }
    }
}
