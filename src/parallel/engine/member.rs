//! What other threads can see of a worker or a spare: whether it is free, and how to wake it.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicI32};

use super::descriptor::Descriptor;
use super::signal::Signal;
use super::sync::{AcqRel, Acquire, AtomicPtr, Relaxed, Release, give_way, thread_id};
use crate::sys::affinity::ThreadId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has no thread.
    Absent,
    /// Its thread is being created, which may fail.
    Starting,
    /// Spinning, napping or asleep; it can be drafted.
    Idle,
    /// Idle, and counted among the workers that are kept for jobs.
    OnCall,
    /// About to try for a lane or a job, after which it is busy, idle or on call.
    Claiming,
    Busy,
    /// A barrier has reserved it for a task of this descriptor's launch.
    Drafted(*const Descriptor),
}

impl State {
    #[inline]
    fn encode(self) -> *mut Descriptor {
        match self {
            Self::Absent => ptr::without_provenance_mut(0),
            Self::Starting => ptr::without_provenance_mut(1),
            Self::Idle => ptr::without_provenance_mut(2),
            Self::OnCall => ptr::without_provenance_mut(3),
            Self::Claiming => ptr::without_provenance_mut(4),
            Self::Busy => ptr::without_provenance_mut(5),
            Self::Drafted(descriptor) => descriptor.cast_mut(),
        }
    }

    #[inline]
    fn decode(word: *mut Descriptor) -> Self {
        match word.addr() {
            0 => Self::Absent,
            1 => Self::Starting,
            2 => Self::Idle,
            3 => Self::OnCall,
            4 => Self::Claiming,
            5 => Self::Busy,
            _ => Self::Drafted(word),
        }
    }
}

/// Where work comes from.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Launches(&'a Descriptor),
    Jobs,
}

impl PartialEq for Source<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Launches(one), Self::Launches(other)) => ptr::eq(*one, *other),
            _ => matches!((self, other), (Self::Jobs, Self::Jobs)),
        }
    }
}

// What a mailbox holds, other than the descriptor that its worker was woken for.
const AWAKE: usize = 0;
const ASLEEP: usize = 1;
const WOKEN_FOR_JOBS: usize = 2;

#[derive(Default)]
pub(super) struct Member {
    state: AtomicPtr<Descriptor>,
    mailbox: AtomicPtr<Descriptor>,
    /// The thread sleeps on this.
    pub(super) signal: Signal,
    /// Its thread has started, and is not standing back. This is for the counters.
    pub(super) is_present: AtomicBool,
    thread_id: AtomicI32,
}

impl Member {
    /// A worker calls this as it starts.
    pub(super) fn note_start(&self) {
        self.is_present.store(true, Relaxed);
        self.thread_id.store(thread_id(), Relaxed);
    }

    /// 0 until its thread has started.
    pub(super) fn thread_id(&self) -> ThreadId {
        self.thread_id.load(Relaxed)
    }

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
        (self.state)
            .compare_exchange(from.encode(), to.encode(), AcqRel, Acquire)
            .is_ok()
    }

    /// The worker calls this before it sleeps.
    pub(super) fn open_mailbox(&self) {
        (self.mailbox).store(ptr::without_provenance_mut(ASLEEP), Relaxed);
    }

    /// Wakes the worker to follow `source`, unless it has woken already.
    pub(super) fn wake_for(&self, source: Source<'_>) -> bool {
        let mail = match source {
            Source::Launches(descriptor) => ptr::from_ref(descriptor).cast_mut(),
            Source::Jobs => ptr::without_provenance_mut(WOKEN_FOR_JOBS),
        };
        let asleep = ptr::without_provenance_mut(ASLEEP);
        let is_sent = (self
            .mailbox
            .compare_exchange(asleep, mail, Release, Relaxed))
        .is_ok();
        if is_sent {
            self.signal.notify();
        }
        is_sent
    }

    /// Whether it is Idle, OnCall or Claiming.
    #[inline]
    pub(super) fn is_free(&self) -> bool {
        (State::Idle.encode().addr()..=State::Claiming.encode().addr())
            .contains(&self.state.load(Relaxed).addr())
    }

    /// Whether it sleeps, or has been woken and has not run since.
    #[inline]
    pub(super) fn is_asleep(&self) -> bool {
        self.mailbox.load(Relaxed).addr() != AWAKE
    }

    pub(super) fn has_mail(&self) -> bool {
        self.mailbox.load(Relaxed).addr() != ASLEEP
    }

    /// The worker calls this as it wakes, and learns what it was woken for.
    pub(super) fn close_mailbox(&self) -> Option<Source<'_>> {
        let mail = (self.mailbox).swap(ptr::without_provenance_mut(AWAKE), Acquire);
        match mail.addr() {
            ASLEEP => None,
            WOKEN_FOR_JOBS => Some(Source::Jobs),
            // SAFETY: descriptors live as long as the scheduler, and so as long as `self`.
            _ => Some(Source::Launches(unsafe { &*mail })),
        }
    }
}
