//! Every thread's data in one scheduler, and which of their deques are worth a look.

use std::iter;

use crossbeam_utils::CachePadded;

use super::boxes::Boxes;
use super::buckets::End;
use super::counters::Counters;
use super::deque::{Deque, Offer};
use super::group::Priority;
use super::group_job::QueuedJob;
use super::listing::Listing;
use super::sync::{AtomicU64, Relaxed};
use super::thread_data::ThreadData;

#[derive(Default)]
pub(super) struct Directory {
    /// By thread number.
    threads: Boxes<ThreadData>,
    /// For each priority. A deque is listed while it has a job, and for a while after, so that a
    /// thread which pushes and takes in turn writes nothing here.
    listings: [Listing; 3],
    /// The size of each listing, in one word. A pool that uses no groups reads only this.
    listed: CachePadded<AtomicU64>,
}

/// Room for two million threads, which is more than a process can have mappings for.
const SIZE_BITS: u32 = 21;

/// What one deque of that priority adds to `listed`.
const fn unit(priority: Priority) -> u64 {
    1 << (SIZE_BITS * priority as u32)
}

/// A deque that had a job a moment ago.
#[derive(Clone, Copy)]
pub(super) struct Victim<'a> {
    /// Its owner's number.
    pub(super) thread: usize,
    pub(super) owner: &'a ThreadData,
    pub(super) deque: &'a Deque,
    pub(super) offer: Offer,
}

impl Victim<'_> {
    /// Whether the job has been taken, though a fresh one may be in its place.
    #[inline]
    pub(super) fn is_gone(&self) -> bool {
        let offer = self.deque.offer();
        offer.len() == 0 || offer.is_fresh() && offer != self.offer
    }
}

impl Directory {
    pub(super) fn get(&self, thread: usize) -> Option<&ThreadData> {
        self.threads.get(thread)
    }

    /// For the holder of the number `thread`. `None` if there is no memory.
    pub(super) fn get_or_add(&self, thread: usize) -> Option<&ThreadData> {
        self.get(thread).or_else(|| {
            (self.listings.iter()).try_for_each(|listing| listing.make_room(thread))?;
            self.threads.insert(thread, ThreadData::new(thread))
        })
    }

    pub(super) fn add_counts_to(&self, total: &mut Counters) {
        (self.threads.iter()).for_each(|thread| thread.counts.add_to(total));
    }

    /// For the holder of that deque's lock.
    #[cold]
    pub(super) fn list(&self, priority: Priority, thread: usize) {
        self.listings[priority as usize].insert(thread);
        self.listed.fetch_add(unit(priority), Relaxed);
    }

    /// Unlists the deques that are empty.
    pub(super) fn sweep(&self) {
        if !self.may_have_job() {
            return;
        }
        for priority in Priority::MOST_URGENT_FIRST {
            for idle in self.listed(priority, 0).filter(|it| it.offer.len() == 0) {
                idle.deque.unlist_if_empty(|| {
                    self.listings[priority as usize].remove(idle.thread);
                    self.listed.fetch_sub(unit(priority), Relaxed);
                });
            }
        }
    }

    /// The deques that have a job, from that of thread `start` round to the one before it.
    #[inline]
    pub(super) fn victims(
        &self,
        priority: Priority,
        start: usize,
    ) -> impl Iterator<Item = Victim<'_>> {
        self.listed(priority, start).filter(|it| it.offer.len() > 0)
    }

    /// The oldest job of the first deque that has one.
    pub(super) fn take_oldest(&self, priority: Priority) -> Option<QueuedJob> {
        (self.victims(priority, 0)).find_map(|victim| victim.deque.take(End::Oldest))
    }

    #[inline]
    fn listed(&self, priority: Priority, start: usize) -> impl Iterator<Item = Victim<'_>> {
        let is_any = self.may_have_job_of(priority);
        let mut threads = self.listings[priority as usize].iter_from(start);
        iter::from_fn(move || is_any.then(|| threads.next())?).filter_map(move |thread| {
            let owner = self.get(thread)?;
            let deque = owner.deque(priority);
            let offer = deque.offer();
            Some(Victim {
                thread,
                owner,
                deque,
                offer,
            })
        })
    }

    /// A number that changes when a job of that priority is pushed.
    #[inline]
    pub(super) fn pushes(&self, priority: Priority) -> u64 {
        self.listed(priority, 0).map(|it| it.offer.pushes()).sum()
    }

    /// It reads one line that is seldom written.
    #[inline]
    pub(super) fn may_have_job_of(&self, priority: Priority) -> bool {
        self.listed.load(Relaxed) & (((1 << SIZE_BITS) - 1) * unit(priority)) != 0
    }

    #[inline]
    pub(super) fn may_have_job(&self) -> bool {
        self.listed.load(Relaxed) > 0
    }

    #[inline]
    pub(super) fn has_job_of(&self, priority: Priority) -> bool {
        self.may_have_job_of(priority) && self.count_of(priority, 1) > 0
    }

    #[inline]
    pub(super) fn has_job(&self) -> bool {
        self.may_have_job()
            && (Priority::MOST_URGENT_FIRST.into_iter()).any(|priority| self.has_job_of(priority))
    }

    /// How many jobs are queued. It may stop counting at `enough`.
    pub(super) fn count_jobs(&self, enough: usize) -> usize {
        let priorities = Priority::MOST_URGENT_FIRST.into_iter();
        priorities
            .map(|priority| self.count_of(priority, enough))
            .sum()
    }

    #[inline(never)]
    fn count_of(&self, priority: Priority, enough: usize) -> usize {
        let mut count = 0;
        for victim in self.victims(priority, 0) {
            count += victim.offer.len();
            if count >= enough {
                break;
            }
        }
        count
    }
}
