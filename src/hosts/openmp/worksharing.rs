//! The constructs that all members of a team meet: barriers, loops, `sections` and `single`.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::schedule::Loop;
use super::team::Member;
use super::workshare::Workshare;
use crate::parallel::Waiter;

impl Member<'_> {
    /// A member arrives only once its own tasks have finished, so one count serves for both.
    pub(super) fn barrier(&self) {
        let (team, arrivals) = (self.team, &self.team.progress.arrivals);
        self.finish_descendants();
        self.barriers.update(|count| count + 1);
        let target = self.barriers.get() * team.size() as u64;
        if arrivals.fetch_add(1, AcqRel) + 1 == target {
            team.region.notify(Waiter::Idle);
        } else {
            self.run_tasks_until(Waiter::Idle, || arrivals.load(Acquire) >= target);
        }
    }

    /// Returns `scratch_bytes` of zeroed memory that the members share during the loop.
    pub(super) fn enter_loop(&self, own: Loop, scratch_bytes: usize) -> *mut c_void {
        let (position, team) = (&self.position, self.team);
        let (current, own) = (position.workshare.get(), own.under(self.icvs().schedule));
        // SAFETY: `current` is what the last call gave.
        let next = unsafe {
            (team.progress.workshares).enter_next(current, team.size(), own, scratch_bytes)
        };
        position.workshare.set(next);
        position.chunks_taken.set(0);
        self.workshare().map_or(ptr::null_mut(), |workshare| {
            position.shared_loop.set(workshare.shared_loop);
            workshare.scratch()
        })
    }

    /// The bounds of the member's next chunk of its latest loop.
    #[inline(always)]
    pub(super) fn next_chunk(&self) -> Option<[u64; 2]> {
        let shared = self.position.shared_loop.get();
        // Programs ask for such chunks one iteration at a time.
        match shared.plain_chunk().filter(|_| !shared.is_ordered) {
            Some(chunk) => {
                let run = shared.iterations.claim(&self.workshare()?.claimed, chunk)?;
                Some(shared.iterations.bounds(&run))
            }
            None => self.next_chunk_of_any_kind(),
        }
    }

    #[inline(never)]
    fn next_chunk_of_any_kind(&self) -> Option<[u64; 2]> {
        let (position, workshare) = (&self.position, self.workshare()?);
        let shared = position.shared_loop.get();
        if shared.is_ordered {
            self.pass_turn();
        }
        let taken = position.chunks_taken.get();
        let (number, size) = (self.number as u64, self.team.size() as u64);
        let run = shared.next(&workshare.claimed, number, size, taken)?;
        position.chunks_taken.set(taken + 1);
        if shared.is_ordered {
            position.chunk.set(Some((run.start, run.end)));
        }
        Some(shared.iterations.bounds(&run))
    }

    /// Waits until all chunks before the member's own have ended.
    pub(super) fn wait_for_turn(&self) {
        if let Some((workshare, (first, _))) = self.workshare().zip(self.position.chunk.get()) {
            (self.team.region)
                .wait_until(Waiter::Particular, || workshare.turn.load(Acquire) == first);
        }
    }

    /// Ends the member's chunk of an ordered loop, if it has one.
    pub(super) fn pass_turn(&self) {
        self.wait_for_turn();
        if let Some((workshare, (_, end))) = self.workshare().zip(self.position.chunk.take()) {
            workshare.turn.store(end, Release);
            self.team.region.notify(Waiter::Particular);
        }
    }

    /// The number of the next section to run, or 0.
    pub(super) fn next_section(&self) -> u32 {
        self.next_chunk().map_or(0, |[number, _]| number as u32)
    }

    /// Whether this member is the one to run a `single` construct.
    pub(super) fn wins_single(&self) -> bool {
        let (met, found) = (self.singles.get(), &self.team.progress.singles);
        self.singles.set(met + 1);
        (found.compare_exchange(met, met + 1, Relaxed, Relaxed)).is_ok()
    }

    /// For `copyprivate`: null for the winner, and for the others what it hands over.
    pub(super) fn receive_copy(&self) -> *mut c_void {
        if self.wins_single() {
            return ptr::null_mut();
        }
        self.barrier();
        self.team.progress.copied.load(Relaxed)
    }

    /// The compiler adds a barrier after this, so the next hand-over cannot come too early.
    pub(super) fn hand_over_copy(&self, data: *mut c_void) {
        self.team.progress.copied.store(data, Relaxed);
        self.barrier();
    }

    #[inline]
    fn workshare(&self) -> Option<&Workshare> {
        // SAFETY: it lasts until this member enters the next.
        unsafe { self.position.workshare.get().as_ref() }
    }
}
