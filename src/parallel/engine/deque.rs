//! The group jobs of one priority that one thread has queued. Any thread may take from it.
//!
//! It has a lock, unlike the usual work-stealing deque, because a waiter must pick its own group's
//! jobs from among strangers'. The lock shares a word with the length, so an operation costs one
//! locked instruction all the same.

use super::buckets::{Buckets, End, Keyed};
use super::group::Group;
use super::group_job::{GroupJob, GroupRef, QueuedJob};
use super::sync::{
    Acquire, AtomicU64, POLLS_PER_CLOCK_READ, Relaxed, Release, SeqCst, UnsafeCell, fence,
    fence_after_rmw, give_way, spin_loop,
};
use crate::sys::cache::prefetch_for_write;

impl Keyed for QueuedJob {
    type Key = GroupRef;

    #[inline]
    fn key(&self) -> GroupRef {
        self.group
    }
}

/// The whole word while the lock is held. It reads as one job, since the holder may be pushing one.
const LOCKED: u64 = JOB | 1;
/// The deque is on its listing.
const LISTED: u64 = 1 << 1;
/// Its only job has been pushed, and nothing else has happened since.
const FRESH: u64 = 1 << 2;
/// The next bits count pushes, so that one fresh job can be told from the next. They wrap.
const PUSH: u64 = 1 << 3;
/// The rest is the length.
const JOB: u64 = 1 << 16;
const PUSHES: u64 = JOB - PUSH;

/// What a deque shows to threads that do not hold its lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Offer(u64);

impl Offer {
    #[inline]
    pub(super) fn len(self) -> usize {
        (self.0 / JOB) as usize
    }

    /// It changes with each push.
    #[inline]
    pub(super) fn pushes(self) -> u64 {
        self.0 & PUSHES
    }

    /// The only job has just been pushed, and its submitter may be about to take it back.
    #[inline]
    pub(super) fn is_fresh(self) -> bool {
        self.0 & FRESH != 0
    }
}

/// What most operations touch is in the first cache line.
#[derive(Default)]
#[repr(C)]
pub(super) struct Deque {
    word: AtomicU64,
    jobs: UnsafeCell<Buckets<QueuedJob>>,
}

// SAFETY: the jobs are `Send`, and are touched only under the lock.
unsafe impl Sync for Deque {}

impl Deque {
    #[inline]
    pub(super) fn offer(&self) -> Offer {
        Offer(self.word.load(Relaxed))
    }

    /// For a thread that is about to read the offer and then change it, which would be two misses.
    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch_for_write(&self.word);
    }

    /// Takes the job and returns the new length, unless there is no memory for it. It calls `list`
    /// unless the deque is listed. A SeqCst fence follows both that and the change in the offer.
    ///
    /// # Safety
    /// As for [`QueuedJob::new`].
    #[inline(always)]
    pub(super) unsafe fn push<J: GroupJob>(
        &self,
        group: &Group,
        weight: u64,
        job: &mut Option<J>,
        list: impl FnOnce(),
    ) -> Option<usize> {
        // The job is on offer from here. Whoever comes for it waits for the lock.
        let before = self.lock();
        fence_after_rmw();
        if before & LISTED == 0 {
            list();
            fence(SeqCst);
        }
        let length = self.jobs.with_mut(|jobs| {
            // SAFETY: this thread holds the lock.
            let jobs = unsafe { &mut *jobs };
            let job = job.take_if(|_| jobs.make_room())?;
            // SAFETY: the caller's promise.
            jobs.push(unsafe { QueuedJob::new(group, weight, job) });
            Some(jobs.len())
        });
        let fresh = if before < JOB { FRESH } else { 0 };
        let pushed = |length: usize| (length as u64 * JOB) | (before + PUSH) & PUSHES | fresh;
        self.unlock(length.map_or(before, pushed) | LISTED);
        length
    }

    pub(super) fn unlist_if_empty(&self, unlist: impl FnOnce()) {
        let word = self.lock();
        if word & LISTED != 0 && word < JOB {
            unlist();
            // SAFETY: this thread holds the lock.
            self.jobs.with_mut(|jobs| unsafe { &mut *jobs }.shrink());
            return self.unlock(word & !LISTED);
        }
        self.unlock(word);
    }

    pub(super) fn take(&self, end: End) -> Option<QueuedJob> {
        let mut job = None;
        if self.offer().len() > 0 {
            self.take_with(&mut job, |jobs, into| *into = jobs.take(end));
        }
        job.inspect(|job| job.group.get().prefetch())
    }

    /// Moves a job of `group`, the newest if it can, `into` an empty place. It is for the owner, who
    /// usually has one, and so does not look before it locks.
    #[inline(always)]
    pub(super) fn take_of(&self, group: &Group, into: &mut Option<QueuedJob>) {
        let key = GroupRef::new(group);
        self.take_with(into, |jobs, into| {
            if !jobs.take_newest_if(key, into) {
                *into = jobs.find(Some(key), |_| false, End::Newest);
            }
        });
    }

    /// A job of `group`, if there is any, or one near an end whose group `is_wanted`. That is asked
    /// only about groups that have a job here, and so cannot be closed meanwhile.
    pub(super) fn find(
        &self,
        group: Option<&Group>,
        is_wanted: impl Fn(&Group) -> bool,
        end: End,
    ) -> Option<QueuedJob> {
        let (key, mut job) = (group.map(GroupRef::new), None);
        if self.offer().len() > 0 {
            self.take_with(&mut job, |jobs, into| {
                *into = jobs.find(key, |it| is_wanted(it.get()), end)
            });
        }
        job
    }

    #[inline(always)]
    fn take_with(
        &self,
        into: &mut Option<QueuedJob>,
        take: impl FnOnce(&mut Buckets<QueuedJob>, &mut Option<QueuedJob>),
    ) {
        let word = self.lock();
        // SAFETY: this thread holds the lock.
        self.jobs.with_mut(|jobs| take(unsafe { &mut *jobs }, into));
        self.unlock(if into.is_some() {
            (word - JOB) & !FRESH
        } else {
            word
        });
    }

    /// Returns the word from before.
    #[inline(always)]
    fn lock(&self) -> u64 {
        loop {
            match self.word.swap(LOCKED, Acquire) {
                LOCKED => self.wait_for_unlock(),
                word => return word,
            }
        }
    }

    /// The holder runs no user's code, so it takes long only if it has been preempted.
    #[cold]
    fn wait_for_unlock(&self) {
        let spins = u64::from(POLLS_PER_CLOCK_READ).pow(2);
        for attempt in (0..).take_while(|_| self.word.load(Relaxed) == LOCKED) {
            match u64::checked_sub(attempt, spins) {
                None => spin_loop(),
                Some(attempts) => give_way(attempts),
            }
        }
    }

    #[inline(always)]
    fn unlock(&self, word: u64) {
        if cfg!(keel_loom) {
            // Loom can order a contender's swap after a store that the swap did not read.
            self.word.swap(word, Release);
        } else {
            self.word.store(word, Release);
        }
    }
}
