//! The signal masks of Keel's threads, and of the programs that they start.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A thread that blocks one of these and then causes it kills the process, past any handler.
const FAULTS: [libc::c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGABRT,
];

/// A sampling profiler counts its time against the thread that takes one of these.
const PROFILERS: [libc::c_int; 2] = [libc::SIGPROF, libc::SIGVTALRM];

/// A write that fails can raise one of these, which would end the process.
const FROM_WRITES: [libc::c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

thread_local! {
    /// On one of Keel's threads, the mask of the thread that made its pool.
    static HOSTS_MASK: Cell<Option<SignalMask>> = const { Cell::new(None) };
}

static HAS_THREADS: AtomicBool = AtomicBool::new(false);

/// The signals that a thread blocks.
#[derive(Clone, Copy)]
pub(crate) struct SignalMask(libc::sigset_t);

impl SignalMask {
    /// The calling thread's mask or, if Keel started the thread, the one that it stands in for.
    pub(crate) fn of_host() -> Self {
        HOSTS_MASK.get().unwrap_or_else(|| change(ptr::null()))
    }

    /// Every signal that a thread does not cause itself. A new thread begins with these blocked, and
    /// so leaves them to the host's threads.
    pub(super) fn asynchronous() -> Self {
        // SAFETY: `sigfillset` initialises the set.
        let all = unsafe {
            let mut all = MaybeUninit::zeroed();
            libc::sigfillset(all.as_mut_ptr());
            Self(all.assume_init())
        };
        FAULTS.into_iter().fold(all, Self::without)
    }

    /// Gives the calling thread this mask, and returns the previous one.
    pub(crate) fn install(self) -> Self {
        change(&self.0)
    }

    /// For a new thread that works for one with this mask. It takes a profiler's signals if that
    /// one does, and a child that it forks gets this mask.
    pub(super) fn begin_working_for(self) {
        HAS_THREADS.store(true, Relaxed);
        HOSTS_MASK.set(Some(self));
        let sampled = PROFILERS.into_iter().filter(|&signal| !self.blocks(signal));
        sampled.fold(Self::asynchronous(), Self::without).install();
    }

    fn blocks(&self, signal: libc::c_int) -> bool {
        // SAFETY: the set is valid.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    fn without(mut self, signal: libc::c_int) -> Self {
        // SAFETY: the set is valid.
        unsafe { libc::sigdelset(&mut self.0, signal) };
        self
    }
}

/// While it lives no handler runs on its thread, and the signals of failed writes are discarded.
pub(crate) struct Shield {
    previous: SignalMask,
    already_pending: SignalMask,
}

pub(crate) fn shield() -> Shield {
    let previous = SignalMask::asynchronous().install();
    let mut already_pending = previous;
    // SAFETY: the set is valid to write.
    unsafe { libc::sigpending(&mut already_pending.0) };
    Shield {
        previous,
        already_pending,
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        for signal in FROM_WRITES {
            if !self.already_pending.blocks(signal) {
                let _deferral = super::cancellation::defer();
                // SAFETY: zero bytes are an empty set, and a time-out of zero.
                unsafe {
                    let (mut only, at_once) = std::mem::zeroed();
                    libc::sigaddset(&mut only, signal);
                    libc::sigtimedwait(&only, ptr::null_mut(), &at_once);
                }
            }
        }
        self.previous.install();
    }
}

/// Runs in a forked child, on the thread that forked.
pub(super) fn after_fork() {
    // The first test keeps a process that never used Keel from allocating thread-local storage here.
    if HAS_THREADS.load(Relaxed)
        && let Some(mask) = HOSTS_MASK.take()
    {
        mask.install();
    }
}

/// Null changes nothing.
fn change(mask: *const libc::sigset_t) -> SignalMask {
    // The kernel fills in only the start of a set.
    let mut previous = MaybeUninit::zeroed();
    // SAFETY: `mask` is null or valid, and a set is valid for any bytes.
    unsafe {
        libc::pthread_sigmask(libc::SIG_SETMASK, mask, previous.as_mut_ptr());
        SignalMask(previous.assume_init())
    }
}
