//! Noticing that OpenBLAS's own threads keep spinning beside Keel's.
//!
//! LU factorisation bypasses the callback, and the threads that it wakes then spin for 2^28 cycles,
//! unless a variable said otherwise as OpenBLAS was loaded. No public function changes that time or
//! tells it, so Keel looks at the first of those threads, which takes part in every factorisation.

use std::ffi::c_ulong;
use std::mem;

use super::api::OpenBlas;
use crate::sys::clock::{self, Nanos};
use crate::sys::processes::{self, Status};
use crate::sys::{
    affinity::{self, CpuSet, ThreadId},
    memory,
};

/// One spin, at 2.7 GHz. The threads also spin once as they start.
const SPIN: Nanos = 100_000_000;
/// The time between looks. Each takes some tens of microseconds.
const LOOK_INTERVAL: Nanos = SPIN / 10;
/// The time between searches for the thread, which read about every thread of the process.
const SEARCH_INTERVAL: Nanos = 10 * SPIN;
/// Spinning for less than one part in this many of the time costs no more than a machine's noise.
const TOLERATED_SHARE: Nanos = 16;

#[derive(Default)]
pub(super) struct Watch {
    thread: Option<ThreadId>,
    next_look: Nanos,
    record: Record,
}

impl Watch {
    /// Makes a call on Keel, and says whether the threads spin so much that OpenBLAS is better off
    /// on them.
    pub(super) fn during<R>(&mut self, blas: &OpenBlas, call: impl FnOnce() -> R) -> (R, bool) {
        self.look_if_due(blas);
        let began = clock::now();
        let result = call();
        self.record.on_keel += clock::now() - began;
        self.look_if_due(blas);
        (result, self.record.is_too_much())
    }

    fn look_if_due(&mut self, blas: &OpenBlas) {
        let now = clock::now();
        if now < self.next_look || !memory::has_room_for(0) {
            return;
        }
        self.next_look = now + LOOK_INTERVAL;
        if let Some(status) = self.thread.and_then(processes::status_of) {
            // A thread that has not stirred needs only be looked at often enough to catch a spin.
            if !status.is_runnable && status.sleeps == self.record.last.sleeps {
                self.next_look = now + SPIN / 2;
            }
            return self.record.add(now, status);
        }
        // This is the first look, or a fork has made OpenBLAS start new threads.
        self.thread = first_own_thread(blas);
        self.record = Record::default();
        if self.thread.is_none() {
            self.next_look = now + SEARCH_INTERVAL;
        }
    }
}

/// How much the thread has spun of late.
#[derive(Default)]
struct Record {
    last_look: Nanos,
    last: Status,
    /// How much of the time since then has gone to calls on Keel.
    on_keel: Nanos,
    spun: Nanos,
}

impl Record {
    fn add(&mut self, now: Nanos, status: Status) {
        let on_keel = mem::take(&mut self.on_keel);
        let (elapsed, last) = (now - self.last_look, &self.last);
        let stayed_awake = last.is_runnable && status.is_runnable && last.sleeps == status.sleeps;
        if stayed_awake {
            // A long time with no call on Keel was spent factorising, and was in nobody's way.
            self.spun += elapsed.min(on_keel.clamp(SPIN / 2, SPIN));
        } else {
            // What it cannot have used between Keel's calls, it used during them.
            let used = status.cpu_time.saturating_sub(last.cpu_time);
            self.spun += used
                .saturating_sub(elapsed.saturating_sub(on_keel))
                .min(SPIN);
            self.spun = self.spun.saturating_sub(elapsed / TOLERATED_SHARE);
        }
        (self.last_look, self.last) = (now, status);
    }

    /// Whether it has spun more than starting, or one factorisation, accounts for.
    fn is_too_much(&self) -> bool {
        self.spun > SPIN + SPIN / 2
    }
}

/// OpenBLAS does not name its threads, but it can move them: this one is the thread whose CPUs
/// change when it is moved for a moment.
fn first_own_thread(blas: &OpenBlas) -> Option<ThreadId> {
    let mask = blas.first_threads_mask()?;
    let cpus = CpuSet::from_mask(&mask);
    let other = other_mask(&mask);
    let has = |thread, cpus: &CpuSet| affinity::mask_of(thread).as_ref() == Ok(cpus);
    let mut threads = processes::own_threads();
    threads.retain(|&thread| has(thread, &cpus));
    threads.first()?;
    blas.move_first_thread(&other);
    threads.retain(|&thread| has(thread, &CpuSet::from_mask(&other)));
    if threads.is_empty() {
        blas.move_first_thread(&mask);
    }
    // Not through OpenBLAS, whose first thread is the caller once another has set the count to one.
    for &thread in &threads {
        drop(affinity::set_mask_of(thread, &cpus));
    }
    match threads[..] {
        [thread] if thread != affinity::current_thread() => Some(thread),
        _ => None,
    }
}

/// `mask` less one CPU, or all the allowed CPUs if it has only one.
fn other_mask(mask: &[c_ulong]) -> Vec<c_ulong> {
    let mut other = mask.to_vec();
    if let Some(word) = other.iter_mut().find(|word| **word != 0) {
        *word &= *word - 1;
    }
    if other.iter().all(|&word| word == 0) {
        return crate::topology::allowed().cpus.as_mask().to_vec();
    }
    other
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first look, of one every `interval` milliseconds for a minute, that finds rivals.
    /// `state` gives whether the thread is awake at a time, and how often it has slept.
    fn first_alarm(interval: usize, state: impl Fn(u64) -> (bool, u64)) -> Option<u64> {
        let mut record = Record::default();
        (0..60_000).step_by(interval).find(|&time| {
            let (is_runnable, sleeps) = state(time);
            let status = Status {
                is_runnable,
                sleeps,
                cpu_time: 0,
            };
            record.add(time * 1_000_000, status);
            record.is_too_much()
        })
    }

    #[test]
    fn a_thread_that_spins_much_of_the_time_is_a_rival() {
        assert_eq!(first_alarm(10, |_| (true, 0)), Some(160));
        let every_half_second = |time| (time % 500 < 100, time / 500);
        assert!(first_alarm(10, every_half_second).is_some_and(|time| time < 2000));
    }

    #[test]
    fn rare_spins_and_short_ones_are_tolerated() {
        let every_five_seconds = |time| (time % 5000 < 130, time / 5000);
        assert_eq!(first_alarm(10, every_five_seconds), None);
        assert_eq!(first_alarm(10, |time| (true, time)), None);
    }

    #[test]
    fn spins_that_end_within_a_long_call_count_unless_they_are_short() {
        let is_rival = |spin: Nanos| {
            let mut record = Record::default();
            for round in 0..10 {
                let status = |ended| Status {
                    is_runnable: ended == 0,
                    sleeps: round + ended,
                    cpu_time: (round + ended) * spin,
                };
                record.add(round * 4 * SPIN, status(0));
                record.on_keel = 3 * SPIN;
                record.add((round * 4 + 3) * SPIN, status(1));
            }
            record.is_too_much()
        };
        assert_eq!([SPIN / 2, SPIN / 1000].map(is_rival), [true, false]);
    }

    #[test]
    fn one_long_factorisation_is_tolerated() {
        assert_eq!(first_alarm(5000, |time| (time <= 5000, 0)), None);
    }
}
