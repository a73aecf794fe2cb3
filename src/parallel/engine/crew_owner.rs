//! What a thread does to get a crew and to run regions on it.

use std::sync::Arc;

use super::crew::{Crew, Part, Waiter};
use super::crew_thread;
use super::local::Local;
use super::scheduler::{Role, Scheduler};
use super::spin::{Rest, asleep, spin_under};
use super::sync::{Relaxed, now};
use crate::parallel::policy::{Awaited, Rules, THREAD_TURNOVER, WaitPolicy};
use crate::trace::{self, Kind, Label};

impl Scheduler {
    /// A crew with no thread yet, which the calling thread owns. `None` if there is no memory.
    pub(crate) fn new_crew(&self, policy: Option<WaitPolicy>, stack: usize) -> Option<Arc<Crew>> {
        let descriptor = self.table.acquire_for_crew(self.rules.threads)?;
        let rules = Rules {
            policy: policy.unwrap_or(self.rules.policy),
            ..self.rules
        };
        // SAFETY: only this scheduler's methods and threads use the descriptor.
        Some(Arc::new(unsafe {
            Crew::new(self.id, descriptor, rules, stack)
        }))
    }

    /// A forked child has the memory of its parent's crews, but none of their threads.
    #[inline]
    pub(crate) fn has_crew(&self, crew: &Crew) -> bool {
        crew.scheduler_id == self.id
    }

    /// For the owner, between regions. Returns how many of `members` a region can have.
    #[inline]
    pub(crate) fn grow_crew(&self, crew: &Arc<Crew>, members: usize) -> usize {
        if crew.size() < members {
            self.start_crew_threads(crew, members);
        }
        members.min(crew.size())
    }

    #[cold]
    fn start_crew_threads(&self, crew: &Arc<Crew>, members: usize) {
        if now() < crew.ledger.retry_at.load(Relaxed) {
            return;
        }
        let role = Role::Crew {
            stack_size: crew.stack_size,
        };
        for number in crew.size()..members {
            let (shared, seen) = (Arc::clone(crew), crew.ticket());
            let life = move |scheduler: &Self| crew_thread::run(scheduler, &shared, number, seen);
            if crew.beds.get_or_grow(number).is_none()
                || !self.spawn_with(role, Some(Box::new(life)))
            {
                return (crew.ledger.retry_at).store(now() + THREAD_TURNOVER, Relaxed);
            }
            crew.ledger.started.store(number, Relaxed);
            self.crew_threads.fetch_add(1, Relaxed);
        }
    }

    /// For the owner, which does not use the crew again.
    pub(crate) fn dismiss_crew(&self, local: &Local, crew: &Crew) {
        local.set_crew(self.id, None);
        crew.dismiss();
        self.crew_threads.fetch_sub(crew.size() - 1, Relaxed);
        self.table.release_from_crew(crew.descriptor());
    }

    pub(crate) fn cpus(&self) -> usize {
        self.rules.cpus
    }

    /// Whether the crews' threads and one owner outnumber the CPUs.
    #[inline]
    pub(crate) fn are_crews_crowded(&self) -> bool {
        self.crew_threads.load(Relaxed) >= self.rules.cpus
    }

    #[inline]
    pub(crate) fn count_region(&self, local: &Local, members: usize) {
        let counts = self.counts(local);
        counts.regions.add(1);
        counts.launches.add(1);
        counts.tasks_on_callers.add(1);
        counts.tasks_on_workers.add(members as u64 - 1);
    }

    /// Has the crew's threads run `part` as members 1 and up. The caller is member 0.
    ///
    /// # Safety
    /// For the owner of a crew that is not in use and has grown to `members`. It calls
    /// [`end_region`](Self::end_region), until when several threads can call `part` at once.
    #[inline]
    pub(crate) unsafe fn begin_region(local: &Local, crew: &Crew, part: Part, members: usize) {
        // SAFETY: the caller's promise.
        unsafe { crew.publish(part, members, local.check_in()) };
    }

    /// Waits for the other members.
    ///
    /// # Safety
    /// The owner keeps `crew` alive until it has dismissed it.
    #[inline]
    pub(crate) unsafe fn end_region(&self, local: &Local, crew: &Crew, members: usize) {
        self.wait_in_region(local, crew, members, Waiter::Particular, || {
            crew.has_region_ended()
        });
        crew.finish_region();
        local.set_crew(self.id, Some(crew));
    }

    /// For one of a region's `members`. Whoever makes `ready` true notifies the crew.
    #[inline]
    pub(crate) fn wait_in_region(
        &self,
        local: &Local,
        crew: &Crew,
        members: usize,
        waiter: Waiter,
        mut ready: impl FnMut() -> bool,
    ) {
        if ready() {
            return;
        }
        let kind = match waiter {
            Waiter::Particular => Kind::Wait,
            Waiter::Idle => Kind::Barrier,
        };
        let (_span, awaited) = (trace::span(kind, Label::NONE), Awaited::Members { members });
        if !spin_under(&crew.rules, local, self, awaited, &mut ready) {
            asleep(local, self, Rest::Sleep, || {
                crew.signal_for(waiter).sleep_until(ready)
            });
        }
    }
}
