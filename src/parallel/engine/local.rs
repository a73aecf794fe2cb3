//! What the engine keeps for each thread, of whichever pool.

use std::cell::Cell;
use std::ptr;

use super::crew::Crew;
use super::descriptor::Descriptor;
use super::group::Group;
use super::scope::{Nesting, Scope};
use super::sync::{
    const_thread_local, current_cpu, give_back_number, now, occupy_cpu, run_at_exit, take_number,
};
use super::thread_data::ThreadData;
use crate::parallel::policy::{Clock, Load};
use crate::sys::ExitHook;
use crate::sys::clock::Nanos;

/// Each depth of nesting below this one remembers a descriptor of its own.
const HINTS: usize = 4;

/// A pointer into a scheduler. It is followed only by that scheduler, which is then alive.
struct Tagged<T>(u64, *const T);

impl<T> Tagged<T> {
    const NONE: Self = Self(0, ptr::null());

    #[inline]
    fn within(self, scheduler: u64) -> *const T {
        if self.0 == scheduler {
            self.1
        } else {
            ptr::null()
        }
    }
}

impl<T> Clone for Tagged<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Tagged<T> {}

/// The weight of the group's job that a thread is running, and of those that it ran just before.
#[derive(Clone, Copy)]
pub(super) struct Held {
    /// It is only compared.
    pub(super) group: *const Group,
    pub(super) weight: u64,
}

pub(crate) struct Local {
    /// Its place in each scheduler's tables of threads.
    number: Cell<Option<usize>>,
    /// Its data in the scheduler that it used last.
    data: Cell<Tagged<ThreadData>>,
    pub(super) held: Cell<Held>,
    /// The descriptors that the thread used last. Going back to one keeps it in the thread's cache,
    /// and keeps its followers.
    hints: [Cell<Tagged<Descriptor>>; HINTS],
    /// The crew of its latest region.
    crew: Cell<Tagged<Crew>>,
    /// How many of its own launches the thread is inside.
    pub(super) depth: Cell<usize>,
    /// The scheduler that the thread works for, and where. The thread's own launches need no place
    /// here: while it is inside a task, it is not waiting for them.
    pub(super) nesting: Cell<(u64, Nesting)>,
    /// One for all of the thread's waits, because they share the times in `load`.
    clock: Cell<Clock>,
    pub(super) load: Cell<Load>,
    /// 0, or a worker's index plus one. Of two threads on one CPU, the higher rank gives way.
    pub(super) rank: Cell<u16>,
    /// Where it last checked in.
    cpu: Cell<u32>,
    /// Another of Keel's threads has been on this one's CPU. Whoever acts on this flag, or on one
    /// of the next two, clears it.
    pub(super) shares_cpu: Cell<bool>,
    /// That thread had a lower rank.
    pub(super) is_in_the_way: Cell<bool>,
    /// Neither of the two is a worker.
    pub(super) met_caller: Cell<bool>,
}

const_thread_local! {
    static LOCAL: Local = Local {
        number: Cell::new(None),
        data: Cell::new(Tagged::NONE),
        held: Cell::new(Held { group: ptr::null(), weight: 0 }),
        hints: [const { Cell::new(Tagged::NONE) }; HINTS],
        crew: Cell::new(Tagged::NONE),
        depth: Cell::new(0),
        nesting: Cell::new((0, Nesting::NONE)),
        clock: Cell::new(Clock::new()),
        load: Cell::new(Load::new()),
        rank: Cell::new(0),
        cpu: Cell::new(u32::MAX),
        is_in_the_way: Cell::new(false),
        met_caller: Cell::new(false),
        shares_cpu: Cell::new(false),
    };
}

#[inline]
pub(crate) fn with_local<R>(use_it: impl FnOnce(&Local) -> R) -> R {
    LOCAL.with(use_it)
}

static GIVE_BACK_NUMBER: ExitHook = ExitHook::new(|| {
    with_local(|local| {
        local.data.set(Tagged::NONE);
        local.number.take().into_iter().for_each(give_back_number);
    });
});

impl Local {
    /// A small number that no other live thread has, unless the process has run out of them.
    #[inline]
    pub(super) fn number(&self) -> Option<usize> {
        if self.number.get().is_none() {
            take_number()
                .into_iter()
                .for_each(|number| self.adopt(number));
        }
        self.number.get()
    }

    /// Makes a number that has been taken this thread's own, unless it has one.
    #[cold]
    pub(super) fn adopt(&self, number: usize) {
        if self.number.get().is_some() {
            return give_back_number(number);
        }
        run_at_exit(&GIVE_BACK_NUMBER);
        self.number.set(Some(number));
    }

    /// Null, or the thread's data in `scheduler`.
    #[inline]
    pub(super) fn data(&self, scheduler: u64) -> *const ThreadData {
        self.data.get().within(scheduler)
    }

    pub(super) fn set_data(&self, scheduler: u64, data: &ThreadData) {
        self.data.set(Tagged(scheduler, data));
    }

    /// Weight for a new job of `group`, if the thread is in one of its jobs and has any to spare.
    #[inline]
    pub(super) fn share_weight(&self, group: &Group) -> Option<u64> {
        let mut held = self.held.get();
        let share = Some(held.weight / 2).filter(|&it| it > 0 && ptr::eq(held.group, group))?;
        held.weight -= share;
        self.held.set(held);
        Some(share)
    }

    /// Null, or one of `scheduler`'s descriptors.
    #[inline]
    pub(super) fn hint(&self, scheduler: u64) -> *const Descriptor {
        (self.hints.get(self.depth.get())).map_or(ptr::null(), |hint| hint.get().within(scheduler))
    }

    pub(super) fn set_hint(&self, scheduler: u64, descriptor: &Descriptor) {
        if let Some(hint) = self.hints.get(self.depth.get()) {
            hint.set(Tagged(scheduler, descriptor));
        }
    }

    /// Null, or a crew of `scheduler`'s that the thread owns.
    #[inline]
    pub(super) fn crew(&self, scheduler: u64) -> *const Crew {
        self.crew.get().within(scheduler)
    }

    #[inline]
    pub(super) fn set_crew(&self, scheduler: u64, crew: Option<&Crew>) {
        (self.crew).set(crew.map_or(Tagged::NONE, |crew| Tagged(scheduler, crew)));
    }

    /// What work that is begun here is nested in, within `scheduler`.
    #[inline]
    pub(super) fn nesting(&self, scheduler: u64) -> Nesting {
        match self.nesting.get() {
            (id, nesting) if id == scheduler => nesting,
            _ => Nesting::NONE,
        }
    }

    /// Whether the thread is outside all work that `scheduler` has given it.
    #[inline]
    pub(super) fn is_caller(&self, scheduler: u64) -> bool {
        self.nesting(scheduler).parent.is_null()
    }

    /// Runs `body`, which must not unwind, in one of `scheduler`'s scopes.
    #[inline]
    pub(super) fn in_scope(&self, scheduler: u64, scope: &Scope, body: impl FnOnce()) {
        let nesting = Nesting {
            parent: scope,
            audience: scope,
        };
        let outer = self.nesting.replace((scheduler, nesting));
        body();
        self.nesting.set(outer);
    }

    /// The thread's CPU. It leaves its mark there, and notes whether it found another's.
    #[inline]
    pub(super) fn check_in(&self) -> Option<u32> {
        let cpu = current_cpu()?;
        let me = (ptr::from_ref(self).addr() as u64) << u16::BITS | u64::from(self.rank.get());
        let has_stayed = self.cpu.replace(cpu) == cpu;
        if let Some(other) = occupy_cpu(cpu, me) {
            self.shares_cpu.set(true);
            // After a move, the other's mark may be from long ago.
            match (other as u16, self.rank.get()) {
                (0, 0) if has_stayed => self.met_caller.set(true),
                (theirs, mine) if has_stayed && theirs < mine => self.is_in_the_way.set(true),
                _ => {}
            }
        }
        Some(cpu)
    }

    /// The thread's own time, which rises with each call.
    #[inline]
    pub(super) fn now(&self) -> Nanos {
        let mut clock = self.clock.get();
        let time = clock.observe(now());
        self.clock.set(clock);
        time
    }

    /// What [`now`](Self::now) gave last.
    #[inline]
    pub(super) fn latest_time(&self) -> Nanos {
        self.clock.get().time()
    }

    /// What the clock read at the latest [`now`](Self::now), for times that threads share.
    #[inline]
    pub(super) fn reading(&self) -> Nanos {
        self.clock.get().reading()
    }

    pub(super) fn with_load<R>(&self, use_it: impl FnOnce(&mut Load) -> R) -> R {
        let mut load = self.load.get();
        let result = use_it(&mut load);
        self.load.set(load);
        result
    }
}
