//! What other threads can see of a worker or a spare: whether it is free, and how to wake it.

use std::ptr;

use super::signal::Signal;
use super::slot::Slot;
use super::sync::{AcqRel, Acquire, AtomicPtr, Release, give_way};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has no thread.
    Absent,
    /// Its thread is being created, which may fail.
    Starting,
    /// Spinning, napping or asleep; it can be drafted.
    Idle,
    /// About to try for a lane, after which it is busy or idle again.
    Claiming,
    Busy,
    /// A barrier has reserved it for a task of this slot's launch.
    Drafted(*const Slot),
}

const PLAIN_STATES: [State; 5] = [
    State::Absent,
    State::Starting,
    State::Idle,
    State::Claiming,
    State::Busy,
];

impl State {
    #[inline]
    fn encode(self) -> *mut Slot {
        match self {
            Self::Absent => ptr::without_provenance_mut(0),
            Self::Starting => ptr::without_provenance_mut(1),
            Self::Idle => ptr::without_provenance_mut(2),
            Self::Claiming => ptr::without_provenance_mut(3),
            Self::Busy => ptr::without_provenance_mut(4),
            Self::Drafted(slot) => slot.cast_mut(),
        }
    }

    #[inline]
    fn decode(word: *mut Slot) -> Self {
        PLAIN_STATES
            .get(word.addr())
            .copied()
            .unwrap_or(Self::Drafted(word))
    }
}

#[derive(Default)]
pub(super) struct Member {
    state: AtomicPtr<Slot>,
    pub(super) bell: Signal,
}

impl Member {
    #[inline]
    pub(super) fn state(&self) -> State {
        State::decode(self.state.load(Acquire))
    }

    /// The state, once it is not one that is about to change by itself.
    pub(super) fn steady_state(&self) -> State {
        let mut attempts = 0;
        loop {
            match self.state() {
                State::Starting | State::Claiming => give_way(attempts),
                state => return state,
            }
            attempts += 1;
        }
    }

    /// For a state that no other thread changes.
    #[inline]
    pub(super) fn set(&self, state: State) {
        self.state.store(state.encode(), Release);
    }

    #[inline]
    pub(super) fn change(&self, from: State, to: State) -> bool {
        self.state
            .compare_exchange(from.encode(), to.encode(), AcqRel, Acquire)
            .is_ok()
    }
}
