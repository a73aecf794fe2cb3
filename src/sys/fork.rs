//! Telling a forked child from its parent.
//!
//! A child has only the thread that forked, and may have copied any lock while it was held. So
//! nothing process-wide uses `OnceLock`, `Mutex` or `parking_lot`: state is stamped with the
//! [`generation`] that made it, and a child builds its own.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use super::fork_gate::{self, before_fork, in_parent};

static GENERATION: AtomicU32 = AtomicU32::new(0);
static WATCHING: AtomicBool = AtomicBool::new(false);

// glibc skips a handler that was registered while a fork was under way, so first use is too late.
#[used]
#[unsafe(link_section = ".init_array")]
static WATCH_ON_LOAD: extern "C" fn() = watch;

/// A number that differs between a process and each of its ancestors.
#[inline]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// The [`generation`] to stamp new state with. In a static link another constructor can get here
/// before Keel's has run.
pub(crate) fn watched_generation() -> u32 {
    watch();
    generation()
}

extern "C" fn watch() {
    // Threads that race register twice, which does no harm; waiting for a winner could hang a child.
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handlers are async-signal-safe.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        WATCHING.store(true, Ordering::Release);
    }
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    fork_gate::in_child();
    super::given_masks::after_fork();
    super::signals::after_fork();
}

/// A value that is made on first use, and again in each forked child. Nobody waits for it: threads
/// that race each make one, and all but one are dropped. An ancestor's value is never dropped,
/// since it may be in the middle of a change.
pub(crate) struct PerProcess<T: Send + Sync>(AtomicPtr<Stamped<T>>);

struct Stamped<T> {
    generation: u32,
    value: T,
    /// Keeps the parent's value reachable, for leak checkers.
    _inherited: *mut Stamped<T>,
}

impl<T: Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    /// This process's value, if it has made one.
    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        self.own_value(self.0.load(Ordering::Acquire))
    }

    /// This process's value, from `make` if there is none yet.
    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.init(make))
    }

    /// The newest value, even if an ancestor made it.
    pub(crate) fn latest(&self) -> Option<&T> {
        // SAFETY: a published value is freed only with `self`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }.map(|stamped| &stamped.value)
    }

    #[inline]
    fn own_value(&self, stamped: *mut Stamped<T>) -> Option<&T> {
        // SAFETY: a published value is freed only with `self`.
        let stamped = unsafe { stamped.as_ref() }?;
        (stamped.generation == generation()).then_some(&stamped.value)
    }

    #[cold]
    fn init(&self, make: impl FnOnce() -> T) -> &T {
        let seen = self.0.load(Ordering::Acquire);
        if let Some(value) = self.own_value(seen) {
            return value;
        }
        // A first use reads files, even in a call that otherwise makes no system call.
        let _deferral = super::cancellation::defer();
        let made = Box::into_raw(Box::new(Stamped {
            generation: watched_generation(),
            value: make(),
            _inherited: seen,
        }));
        let winner = match self
            .0
            .compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire)
        {
            Ok(_) => made,
            Err(winner) => {
                // SAFETY: `made` was never published.
                drop(unsafe { Box::from_raw(made) });
                winner
            }
        };
        // SAFETY: a published value is freed only with `self`.
        unsafe { &(*winner).value }
    }
}

impl<T: Send + Sync> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: it came from `Box::into_raw`, and no borrow of it outlives `self`.
            drop(unsafe { Box::from_raw(*self.0.get_mut()) });
        }
    }
}

/// Whether `check` returns true in a forked child.
#[cfg(test)]
pub(crate) fn holds_in_a_child(check: impl FnOnce() -> bool) -> bool {
    let mut status = -1;
    // SAFETY: the child takes no lock but the allocator's, which glibc resets.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(i32::from(!check()));
        }
        libc::waitpid(child, &mut status, 0);
    }
    status == 0
}
