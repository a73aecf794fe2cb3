//! How a worker finds a launch and joins it.

use std::ptr;

use super::state::{Attempt, Worker};
use crate::parallel::engine::descriptor::Descriptor;
use crate::parallel::engine::lane::Ticket;
use crate::parallel::engine::launch::{Launch, answer_draft, drafted_for};
use crate::parallel::engine::member::{Source, State};
use crate::parallel::engine::sync::{POLLS_PER_CLOCK_READ, Relaxed, spin_loop, usage};

impl Worker<'_> {
    /// Runs the task that a barrier has drafted it for, and returns whether there was one.
    #[inline]
    pub(super) fn answer_draft(&mut self) -> bool {
        let Some(descriptor) = drafted_for(self.me) else {
            return false;
        };
        self.scheduler.leave_queue();
        self.follow(Source::Launches(descriptor));
        (self.seen, self.next) = (Ticket::default(), None);
        self.step_aside(descriptor.callers_cpu());
        let (scheduler, me, local, lane) = (self.scheduler, self.me, self.local, self.own_lane());
        self.do_needed_work(true, || answer_draft(scheduler, me, local, Some(lane)));
        true
    }

    /// Takes one step towards joining a launch, and returns whether to look again at once.
    #[inline]
    pub(super) fn join_launch(&mut self) -> bool {
        if !self.may_join_launches() || self.is_last() && self.gives_way() {
            if self.followed().is_some() {
                self.follow(Source::Jobs);
            }
            return false;
        }
        if self.next.is_none() && self.now >= self.blind_until {
            // The launch that it was woken for comes first.
            if self.is_eager {
                self.watch();
            }
            if self.next.is_none() && (self.followed().is_none() || self.pace.searches(self.now)) {
                self.search();
            }
            self.watch();
        } else if self.next.is_some_and(|next| next.lane.is_none()) {
            self.watch();
        }
        self.attempt()
    }

    /// The last worker has the caller's seat, so it watches launches only while a job keeps another
    /// thread from them. It still takes a lane that it was woken for, or that keeps it from sleep.
    fn gives_way(&self) -> bool {
        let gives_way = !self.is_eager && !self.scheduler.jobs.has_running();
        if gives_way {
            self.return_to_call();
        }
        gives_way
    }

    /// Spins for a moment. If it would join the next launch at once, it polls for that alone, and
    /// reads no clock.
    #[inline]
    pub(super) fn spin(&mut self) {
        let is_prompt = self.next.is_none() && self.handoff.delay(&self.scheduler.rules) == 0;
        self.is_spinning = true;
        let Some(descriptor) = self.followed().filter(|_| is_prompt) else {
            return spin_loop();
        };
        let home = (descriptor.lanes).get(self.adopted_lane.unwrap_or(self.own_lane()));
        for _ in 0..POLLS_PER_CLOCK_READ {
            if let Some(home) = home {
                home.prefetch();
            }
            if descriptor.ticket() != self.seen {
                self.is_spinning = false;
                self.watch();
                self.attempt();
                return;
            }
            spin_loop();
        }
    }

    /// Going back to the same lane finds the same task's data in its cache.
    #[inline]
    fn own_lane(&self) -> usize {
        self.index + 1
    }

    /// Follows another descriptor, if one has an open lane.
    fn search(&mut self) {
        let followed = self.followed().map_or(ptr::null(), ptr::from_ref);
        let open = |is_later: bool| {
            (self.scheduler.table.listed())
                .filter(|each| (each.index > self.last_found) == is_later)
                .filter(|&each| !ptr::eq(each, followed))
                .find(|each| (each.find_open_lane(each.ticket(), self.own_lane())).is_some())
        };
        if let Some(found) = open(true).or_else(|| open(false)) {
            self.last_found = found.index;
            self.follow(Source::Launches(found));
        }
    }

    /// Plans an attempt if the descriptor that it follows has a new launch.
    #[inline]
    fn watch(&mut self) {
        let Some(descriptor) = self.followed() else {
            return;
        };
        let ticket = descriptor.ticket();
        if ticket == self.seen {
            return;
        }
        self.seen = ticket;
        let lanes = ticket.lanes();
        let homes = [Some(self.own_lane()), self.adopted_lane];
        let home = homes.into_iter().flatten().find(|&lane| lane < lanes);
        // Launches that have followers enough do not keep this one awake.
        if home.is_some() || descriptor.followers.load(Relaxed) < lanes {
            self.pace.work_appeared(self.now);
        }
        let delay = match home {
            _ if self.is_eager => 0,
            Some(_) => self.handoff.delay(&self.scheduler.rules),
            None => self.pace.steal_delay(),
        };
        // The worker stays awake for a planned theft, so a stream of launches must let it lapse.
        let planned = self.next.filter(|next| home.or(next.lane).is_none());
        self.next = (lanes > 1).then_some(planned.unwrap_or(Attempt {
            lane: home,
            due: self.now + delay,
            ticket,
        }));
    }

    /// Makes the attempt that is due, if any, and returns whether to look again at once.
    #[inline]
    fn attempt(&mut self) -> bool {
        let (Some(descriptor), Some(next)) = (self.followed(), self.next) else {
            return false;
        };
        if self.now < next.due {
            return false;
        }
        self.next = None;
        let ticket = next.ticket;
        if ticket != self.seen {
            // A newer launch has its own delay, which begins when the worker next looks.
            self.seen = Ticket::default();
            return false;
        }
        let any_lane = || descriptor.find_open_lane(ticket, self.own_lane());
        let Some(first) = next.lane.or_else(any_lane) else {
            return false;
        };
        let is_on_callers_cpu = self.step_aside(descriptor.callers_cpu());
        if self.let_strangers_run() && descriptor.ticket() != ticket {
            return true;
        }
        let has_served = self.serve_from(descriptor, ticket, first, is_on_callers_cpu);
        if next.lane.is_some() {
            self.note_handoff(has_served);
        }
        self.adopted_lane = has_served.then_some(first);
        self.is_eager = false;
        // Here as well, because a nap that is due would make it eager again.
        if self.is_last() && self.gives_way() {
            self.follow(Source::Jobs);
            return has_served;
        }
        let may_be_open = ticket.lanes() > 2 && descriptor.ticket() == ticket
            || !has_served && descriptor.lanes[first].is_open(ticket);
        self.next = may_be_open.then(|| Attempt {
            lane: None,
            due: self.now + self.pace.steal_delay(),
            ticket,
        });
        has_served
    }

    /// Yields for as long as the policy asks, and returns whether that ended in a nap.
    #[inline]
    fn let_strangers_run(&mut self) -> bool {
        while self.pace.courtesy.yields_first(self.now) {
            self.offer_cpu();
            if self.nap_if_due() {
                return true;
            }
        }
        false
    }

    #[inline]
    fn note_handoff(&mut self, has_won: bool) {
        if !has_won {
            self.blind_until = self.now + self.handoff.missed(&self.scheduler.rules);
        } else if !self.is_eager {
            self.handoff.won();
        }
    }

    /// Serves lane `first`, and those after it for as long as they are open. Returns whether it
    /// served any.
    #[inline]
    fn serve_from(
        &mut self,
        descriptor: &Descriptor,
        ticket: Ticket,
        first: usize,
        is_on_callers_cpu: bool,
    ) -> bool {
        if !(is_on_callers_cpu || self.local.is_in_the_way.get()) {
            let lanes = first..ticket.lanes();
            let has_served = lanes
                .take_while(|&lane| self.serve(descriptor, ticket, lane))
                .count()
                > 0;
            if has_served {
                self.note_company(true, false);
            }
            return has_served;
        }
        // On a teammate's CPU it is of use only if tasks block, and one lane is enough to tell.
        let sleeps = usage().sleeps;
        let has_served = self.serve(descriptor, ticket, first);
        self.note_company(has_served && usage().sleeps > sleeps, is_on_callers_cpu);
        has_served
    }

    #[inline]
    fn serve(&mut self, descriptor: &Descriptor, ticket: Ticket, lane: usize) -> bool {
        let Some(before) = self.begin_claim() else {
            return false;
        };
        if before == State::OnCall && !self.scheduler.jobs.go_off_call() {
            self.me.set(before);
            return false;
        }
        if !descriptor.lanes[lane].enter(ticket) {
            self.me.set(State::Idle);
            return false;
        }
        self.me.set(State::Busy);
        self.scheduler.leave_queue();
        if ticket.lanes() > 2 {
            (self.scheduler).recruit(Source::Launches(descriptor), || ticket.lanes() - 1);
        }
        // SAFETY: the launch's caller waits until this thread leaves the lane.
        let launch = unsafe { Launch::new(self.scheduler, descriptor, ticket, self.local) };
        let had_barrier = launch.run_as_guest(lane);
        // Idle first, so that the caller's next barrier finds this thread free.
        self.me.set(State::Idle);
        descriptor.leave(ticket, lane);
        self.note_work_ended(had_barrier);
        true
    }
}
