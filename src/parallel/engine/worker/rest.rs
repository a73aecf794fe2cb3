//! The ways in which a worker gives up its CPU.

use super::state::Worker;
use crate::parallel::engine::descriptor::Descriptor;
use crate::parallel::engine::launch::drafted_for;
use crate::parallel::engine::member::Source;
use crate::parallel::engine::spin::{Rest, asleep};
use crate::parallel::engine::sync::{Relaxed, yield_now};
use crate::sys::clock::Nanos;

impl Worker<'_> {
    pub(super) fn offer_cpu(&mut self) {
        let before = self.now;
        yield_now();
        self.read_clock();
        self.pace.courtesy.yielded(before, self.now);
        self.local.with_load(|load| load.yielded(before, self.now));
    }

    /// Returns whether it napped.
    #[inline]
    pub(super) fn nap_if_due(&mut self) -> bool {
        let time = self.pace.courtesy.take_nap();
        time.inspect(|&time| self.nap(time)).is_some()
    }

    /// Sleeps for `time`. It goes on following launches, so that they wake nobody in its place.
    fn nap(&mut self, time: Nanos) {
        let (scheduler, me, index) = (self.scheduler, self.me, self.index);
        if self.followed().is_none() {
            self.follow_nothing();
        }
        scheduler.napping.insert(index);
        me.is_present.store(false, Relaxed);
        let is_wanted = || !scheduler.napping.contains(index) || self.is_called_away();
        asleep(self.local, scheduler, Rest::StandBack, || {
            me.signal.sleep_unless(is_wanted, Some(time))
        });
        me.is_present.store(true, Relaxed);
        scheduler.napping.remove(index);
        self.woke();
        self.pace.napped(self.now);
        // A launch that has outlasted a nap may have tasks that block, and then needs every thread.
        let has_lasted = |each: &Descriptor| each.ticket() == self.seen && each.has_open_lane();
        if self.followed().is_some_and(has_lasted) {
            scheduler.end_naps();
        }
    }

    /// Sleeps until it is woken, and follows what it was woken for.
    pub(super) fn sleep(&mut self) {
        let (scheduler, me, index) = (self.scheduler, self.me, self.index);
        self.follow_nothing();
        if self.is_last() {
            self.return_to_call();
        }
        me.open_mailbox();
        scheduler.asleep.insert(index);
        let has_open_launch = || scheduler.table.listed().any(Descriptor::has_open_lane);
        let is_wanted = || {
            me.has_mail() || self.is_called_away() || self.may_join_launches() && has_open_launch()
        };
        asleep(self.local, scheduler, Rest::Sleep, || {
            me.signal.sleep_unless(is_wanted, None)
        });
        self.following = me.close_mailbox();
        scheduler.asleep.remove(index);
        self.woke();
        if self.following == Some(Source::Jobs) && !scheduler.jobs.has_queued() {
            self.pace.expect_jobs(self.now);
        }
    }

    fn is_called_away(&self) -> bool {
        let scheduler = self.scheduler;
        drafted_for(self.me).is_some() || scheduler.has_queued_job() || scheduler.is_closing()
    }

    pub(super) fn woke(&mut self) {
        self.read_clock();
        (self.is_eager, self.blind_until, self.blind_to_jobs_until) = (true, 0, 0);
    }
}
