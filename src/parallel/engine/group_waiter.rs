//! Waiting for a group, and refusing a wait that could never end.

use std::iter;

use super::group::{Group, Priority, Stop};
use super::help::Helper;
use super::local::{Local, with_local};
use super::runner::{Taker, run_jobs};
use super::scheduler::Scheduler;
use super::scope::{LaterWait, Nesting, Scope};
use super::spin::{Rest, asleep};
use super::sync::{Relaxed, SeqCst, fence, lock, thread_id};
use crate::parallel::policy::SLICE;

/// The wait would never end, because what it is for waits for the work that the thread is in.
#[derive(Debug)]
pub(crate) struct WaitsForItself;

impl Scheduler {
    /// Runs the group's jobs and what is nested in them until none is left, and then readies the
    /// group for more.
    #[inline(always)]
    pub(crate) fn wait_for_group(
        &self,
        local: &Local,
        group: &Group,
    ) -> Result<Option<Stop>, WaitsForItself> {
        let (here, stops) = (local.nesting(self.id), group.stops());
        if local.is_caller(self.id) {
            self.activity.note_wait(thread_id);
        }
        // A group that is nested here already can usually be finished without more ado.
        if group.scope.nesting().parent == here.parent {
            self.run_own_jobs(local, group);
        }
        if !group.is_idle() {
            self.help_group(local, group)?;
        }
        Ok(group.take_stop_since(stops))
    }

    /// Waits until no job is queued or running.
    pub(crate) fn wait_for_jobs(&self) {
        // Groups take jobs even if the system has refused every worker.
        let next = || {
            (Priority::MOST_URGENT_FIRST.into_iter()).find_map(|it| self.directory.take_oldest(it))
        };
        while !self.has_worker()
            && let Some(job) = next()
        {
            with_local(|local| run_jobs(self, local, &mut Some(job), Taker::Helper, || true));
        }
        self.sleep_until_idle();
    }

    /// For a thread in `here` that has just made it the parent of `awaited`.
    pub(super) fn adopt(&self, here: Nesting, awaited: &Scope) -> Result<(), WaitsForItself> {
        // Of the threads that close a circle together, at least one sees all of its links.
        fence(SeqCst);
        let has_later_waits = || self.later_wait_count.load(Relaxed) > 0;
        if here.is_within(awaited, self.scopes())
            || has_later_waits()
                && self.is_in_a_circle(LaterWait::new(here, awaited), &lock(&self.later_waits))
        {
            return Err(WaitsForItself);
        }
        // What it has open is now nested in all that this thread works for.
        awaited.tell_ancestors(|| self.scopes());
        Ok(())
    }

    #[inline(always)]
    fn run_own_jobs(&self, local: &Local, group: &Group) {
        let mut job = None;
        if let Some(data) = self.thread_data(local) {
            data.deque(group.priority()).take_of(group, &mut job);
        }
        run_jobs(self, local, &mut job, Taker::ItsWaiter, || true);
    }

    #[inline(never)]
    fn help_group(&self, local: &Local, group: &Group) -> Result<(), WaitsForItself> {
        let here = local.nesting(self.id);
        let has_link = || group.scope.nesting().parent == here.parent;
        let is_free = || has_link() || group.scope.nesting().parent.is_null();
        // Plain misuse goes this way too, so that it disturbs no link.
        let is_inside = !has_link() && here.is_within(&*group.scope, self.scopes());
        if is_inside || !(is_free() && group.become_first_waiter()) {
            return self.wait_beside_another(local, here, group);
        }
        let before = group.scope.nesting();
        // SAFETY: both are places in this scheduler.
        let move_to = |nesting| unsafe { group.scope.set_nesting(nesting) };
        let mut outcome = Ok(());
        if !has_link() {
            move_to(here);
            outcome = self.adopt(here, &group.scope);
        }
        if outcome.is_ok() {
            Helper::of_group(self, local, group).wait(|| group.is_idle(), || {});
        }
        move_to(before);
        group.end_first_wait();
        outcome
    }

    /// A scope has links and news for one waiter, or for the work that it is nested in. Any other
    /// waiter looks for jobs by its own timer.
    #[cold]
    fn wait_beside_another(
        &self,
        local: &Local,
        here: Nesting,
        group: &Group,
    ) -> Result<(), WaitsForItself> {
        let (wait, is_done) = (LaterWait::new(here, &group.scope), || group.is_idle());
        let mut waits = lock(&self.later_waits);
        waits.push(wait);
        self.later_wait_count.store(waits.len(), Relaxed);
        // Pairs with the fence in `adopt`.
        fence(SeqCst);
        let is_refused = self.is_in_a_circle(wait, &waits);
        // The lock is held for the last look, so a wait that is on the list has not ended.
        while !is_refused && !is_done() {
            drop(waits);
            if !Helper::of_group(self, local, group).help_once(&is_done) {
                let sleep = || group.scope.signal.sleep_unless(is_done, Some(SLICE));
                asleep(local, self, Rest::Pause, sleep);
            }
            waits = lock(&self.later_waits);
        }
        let at = waits.iter().position(|each| *each == wait);
        waits.swap_remove(at.expect("it was pushed above"));
        self.later_wait_count.store(waits.len(), Relaxed);
        if is_refused {
            Err(WaitsForItself)
        } else {
            Ok(())
        }
    }

    /// Follows the scopes' links and the `later` waits outwards from `wait`.
    #[cold]
    fn is_in_a_circle(&self, wait: LaterWait, later: &[LaterWait]) -> bool {
        let (mut unreached, mut reached) = (later.to_vec(), vec![wait]);
        iter::from_fn(|| {
            let inner = reached.pop()?;
            reached.extend(unreached.extract_if(.., |outer| inner.holds_up(*outer, self.scopes())));
            Some(inner)
        })
        .any(|inner| inner.holds_up(wait, self.scopes()))
    }
}
