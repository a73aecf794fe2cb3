//! Overrides that end by themselves, and overrides that travel between threads.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::cell::Config;
use super::overrides::{install, with_overrides};
use super::snapshot::Snapshot;
use super::value::Value;
use crate::ambient::Ambient;
use crate::error::Result;

/// All of a thread's overrides at one moment, to be applied on any thread.
#[derive(Clone, Default)]
pub struct Overrides(Option<Arc<Snapshot>>);

impl Overrides {
    /// The calling thread's overrides. Its later changes do not show in them.
    pub fn capture() -> Self {
        Self(with_overrides(Ambient::get))
    }

    /// Makes these the calling thread's only overrides, until the scope is dropped.
    pub fn apply(&self) -> Scope {
        Scope::new(Undo::All(install(self.0.clone())))
    }
}

/// Puts back what it replaced when it is dropped. On any thread but its own it puts back nothing.
#[must_use = "the scope ends when it is dropped"]
pub struct Scope {
    thread: u64,
    undo: Undo,
}

enum Undo {
    One(Config, Option<Value>),
    All(Option<Arc<Snapshot>>),
}

impl Config {
    /// [`swap_local`](Self::swap_local) until the scope is dropped. The validator does not see the
    /// previous override again, so that cannot fail.
    pub fn scope(&self, value: Option<Value>) -> Result<Scope> {
        let previous = self.swap_local(value)?;
        Ok(Scope::new(Undo::One(self.clone(), previous)))
    }
}

impl Scope {
    fn new(undo: Undo) -> Self {
        let thread = thread_serial();
        Self { thread, undo }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if self.thread == thread_serial() {
            match &mut self.undo {
                Undo::One(config, previous) => config.store_local(previous.take()),
                Undo::All(previous) => drop(install(previous.take())),
            }
        }
    }
}

/// A number that no other thread has had. `pthread_self` is reused, and `std::thread::current`
/// allocates a handle that the main thread never frees.
fn thread_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local! {
        static SERIAL: Cell<u64> = const { Cell::new(0) };
    }
    if SERIAL.get() == 0 {
        SERIAL.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    SERIAL.get()
}
