//! Having another thread take a lock that the caller might wait for for ever.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::signals::SignalMask;
use super::thread::ThreadGroup;
use super::{affinity, futex};

const STACK_BYTES: usize = 1 << 20;

pub(crate) struct Errand(Arc<AtomicU32>);

impl Errand {
    /// Runs `body` on a new thread, and waits for a while. If the system refuses the thread, the
    /// caller runs it, since the odds are overwhelmingly that the lock is free.
    pub(crate) fn run(body: fn()) -> Self {
        let is_done = Arc::new(AtomicU32::new(0));
        let flag = Arc::clone(&is_done);
        let errand = move || {
            body();
            flag.store(1, SeqCst);
            futex::wake_all(&flag);
        };
        let (cpus, signals) = (
            affinity::current().unwrap_or_default(),
            SignalMask::of_host(),
        );
        let threads = Arc::new(ThreadGroup::new(false));
        if (threads.spawn("keel-errand", STACK_BYTES, &cpus, signals, errand.clone())).is_err() {
            errand();
        }
        futex::wait_a_while_for(&is_done, 1);
        Self(is_done)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0.load(SeqCst) == 1
    }
}
