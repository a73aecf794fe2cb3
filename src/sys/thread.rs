//! Starting and joining threads.
//!
//! `std::thread` registers a thread-local destructor as each thread starts, which takes the dynamic
//! loader's lock, and can set neither a CPU mask nor a signal mask before the thread runs.

use std::borrow::Cow;
use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::{io, ptr};

use super::affinity::{self, CpuSet, ThreadId};
use super::exit_hook::ExitHook;
use super::signals::SignalMask;
use super::{cancellation, futex};

/// The kernel keeps this much of a thread's name.
pub(crate) const MAX_THREAD_NAME_BYTES: usize = 15;

/// A thread's name as the kernel keeps it, padded with NULs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ThreadName(pub(crate) [u8; MAX_THREAD_NAME_BYTES + 1]);

impl ThreadName {
    pub(crate) fn current() -> Self {
        let mut name = Self::default();
        // SAFETY: the kernel writes no more than these bytes.
        unsafe { libc::prctl(libc::PR_GET_NAME, name.0.as_mut_ptr()) };
        name
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.0.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

type Start = Box<dyn FnOnce() + Send>;

/// A bit for each thread number that Linux can give. Only the pages in use take memory.
static IS_KEELS: [AtomicU64; (1 << 22) / 64] = [const { AtomicU64::new(0) }; _];

static UNMARK: ExitHook = ExitHook::new(|| {
    let (word, bit) = flag_of(affinity::current_thread());
    word.fetch_and(!bit, Ordering::Relaxed);
});

/// Whether Keel started or has confined `thread`, which is then no other library's worker.
pub(crate) fn is_keels(thread: ThreadId) -> bool {
    let (word, bit) = flag_of(thread);
    word.load(Ordering::Relaxed) & bit != 0
}

fn flag_of(thread: ThreadId) -> (&'static AtomicU64, u64) {
    let number = thread as usize;
    (&IS_KEELS[number / 64 % IS_KEELS.len()], 1 << (number % 64))
}

/// Makes [`is_keels`] true of the calling thread until it exits.
pub(crate) fn mark_as_keels() {
    let (word, bit) = flag_of(affinity::current_thread());
    word.fetch_or(bit, Ordering::Relaxed);
    UNMARK.arm();
}

/// Threads that come and go. If they are joinable, each one that exits joins the one that exited
/// before it, so at most one stack is ever waiting to be freed.
pub(crate) struct ThreadGroup {
    is_joinable: bool,
    running: AtomicU32,
    /// The `pthread_t` that nobody has joined yet, or 0.
    last_exited: AtomicUsize,
}

impl ThreadGroup {
    pub(crate) fn new(is_joinable: bool) -> Self {
        Self {
            is_joinable,
            running: AtomicU32::new(0),
            last_exited: AtomicUsize::new(0),
        }
    }

    /// Runs `body` on a new thread, which works for one whose mask is `signals`.
    pub(crate) fn spawn(
        self: &Arc<Self>,
        name: &str,
        stack_size: usize,
        cpus: &CpuSet,
        signals: SignalMask,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let (group, name) = (Arc::clone(self), CString::new(name).unwrap_or_default());
        let start: Start = Box::new(move || {
            // SAFETY: the name is a C string.
            unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
            signals.begin_working_for();
            mark_as_keels();
            body();
            // SAFETY: it has no preconditions.
            let me = unsafe { libc::pthread_self() } as usize;
            let previous = if group.is_joinable {
                group.last_exited.swap(me, Ordering::AcqRel)
            } else {
                // SAFETY: nobody else knows of this thread.
                unsafe { libc::pthread_detach(me as libc::pthread_t) };
                0
            };
            group.count_out();
            join(previous);
        });
        let start = Box::into_raw(Box::new(start));
        self.running.fetch_add(1, Ordering::Relaxed);
        // A cpuset can shrink, and a sandbox can forbid masks; a thread anywhere is better than none.
        let status = match create(stack_size, Some(cpus), start) {
            status @ (0 | libc::EAGAIN) => status,
            _ => create(stack_size, None, start),
        };
        if status != 0 {
            // SAFETY: no thread took it.
            drop(unsafe { Box::from_raw(start) });
            self.count_out();
            return Err(io::Error::from_raw_os_error(status));
        }
        Ok(())
    }

    /// Waits until every thread has exited. They are joinable, and the caller is not one of them.
    pub(crate) fn join_all(&self) {
        while let running @ 1.. = self.running.load(Ordering::Acquire) {
            futex::wait(&self.running, running, None);
        }
        join(self.last_exited.swap(0, Ordering::AcqRel));
    }

    fn count_out(&self) {
        if self.running.fetch_sub(1, Ordering::AcqRel) == 1 {
            futex::wake_all(&self.running);
        }
    }
}

impl Drop for ThreadGroup {
    fn drop(&mut self) {
        if let thread @ 1.. = *self.last_exited.get_mut() {
            // SAFETY: nobody has joined it, and now nobody can.
            unsafe { libc::pthread_detach(thread as libc::pthread_t) };
        }
    }
}

/// The size of stack that a thread gets if its creator names none.
pub(crate) fn default_stack_size() -> usize {
    let (mut attributes, mut size) = (MaybeUninit::uninit(), 0);
    // SAFETY: the first call initialises the attributes.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    size
}

fn join(thread: usize) {
    if thread != 0 {
        let _deferral = cancellation::defer();
        // SAFETY: whoever takes a thread out of `last_exited` is the only one to have it.
        unsafe { libc::pthread_join(thread as libc::pthread_t, ptr::null_mut()) };
    }
}

fn create(stack_size: usize, cpus: Option<&CpuSet>, start: *mut Start) -> libc::c_int {
    let mut attributes = MaybeUninit::uninit();
    let mut thread = MaybeUninit::uninit();
    // SAFETY: each object is initialised by the first call that is given it, and the mask is valid
    // for the size stated.
    unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack_size);
        if let Some(mask) = cpus.map(CpuSet::as_mask) {
            let (size, mask) = (size_of_val(mask), mask.as_ptr().cast());
            libc::pthread_attr_setaffinity_np(attributes.as_mut_ptr(), size, mask);
        }
        // The thread inherits this mask, so there is no moment at which it can take a signal.
        let callers = SignalMask::asynchronous().install();
        let status =
            libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), run, start.cast());
        callers.install();
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        status
    }
}

extern "C" fn run(start: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` gave this thread the box.
    (unsafe { Box::from_raw(start.cast::<Start>()) })();
    ptr::null_mut()
}
