//! Which CPUs a thread may run on.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use super::cpu_set::CpuSet;
use super::given_masks::{
    GIVEN, GIVEN_TO_MAIN, NO_STAMP, NOT_CONFINED, STAMP, STAMP_OF_MAIN, UNUSED,
};
use super::writer_lock::WriterLock;
use crate::error::{Result, error};

/// A thread's number. A process's is that of its main thread.
pub(crate) type ThreadId = libc::pid_t;

const CALLING_THREAD: ThreadId = 0;

/// Room for 65,536 CPUs or more: the kernel refuses a mask that is shorter than its own, and can be
/// built for 8,192.
const MASK_WORDS: usize = 2048;

/// Who gave the main thread its mask.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Chooser {
    /// The user, or another library.
    Other,
    /// The stamp is the one given to [`confine_current`]. A thread that became the main one by
    /// forking has none, since the process may have been bound anew without that thread.
    Keel { stamp: Option<usize> },
    /// The main thread's mask cannot be read.
    Unknown,
}

/// Makes the main thread's mask and its digest change together.
static TURN: WriterLock = WriterLock::new();

/// Room for the 8,192 CPUs that Linux can be built for.
static AT_LOAD: [AtomicUsize; 8192 / usize::BITS as usize] = [const { AtomicUsize::new(0) }; _];

#[used]
#[unsafe(link_section = ".init_array")]
static READ_ON_LOAD: extern "C" fn() = read_on_load;

/// The calling thread's mask.
pub(crate) fn current() -> Result<CpuSet> {
    mask_of(CALLING_THREAD)
}

/// The main thread's mask, and who chose it.
pub(crate) fn of_main_thread() -> (CpuSet, Chooser) {
    let _turn = TURN.lock();
    let Ok(mask) = mask_of(std::process::id() as ThreadId) else {
        // A sandbox may refuse to tell about another thread, or about any.
        let mask = current().unwrap_or_else(|_| (0..online_count() as u32).collect());
        return (mask, Chooser::Unknown);
    };
    if digest(&mask) != GIVEN_TO_MAIN.load(Relaxed) {
        return (mask, Chooser::Other);
    }
    let stamp = Some(STAMP_OF_MAIN.load(Relaxed)).filter(|&stamp| stamp != NO_STAMP);
    (mask, Chooser::Keel { stamp })
}

/// The main thread's mask when Keel was loaded.
pub(crate) fn at_load() -> Option<CpuSet> {
    let mask = AT_LOAD
        .each_ref()
        .map(|word| word.load(Relaxed) as libc::c_ulong);
    Some(CpuSet::from_mask(&mask)).filter(|cpus| !cpus.is_empty())
}

extern "C" fn read_on_load() {
    let (main, size) = (std::process::id() as ThreadId, size_of_val(&AT_LOAD));
    // SAFETY: the atomics are valid to write for the size given, and nothing reads them yet.
    unsafe { libc::sched_getaffinity(main, size, AT_LOAD.as_ptr().cast_mut().cast()) };
}

/// Confines the calling thread to `cpus`. For the main thread, `stamp` is kept with the mask.
pub(crate) fn confine_current(cpus: &CpuSet, stamp: usize) -> Result<()> {
    let _turn = TURN.lock();
    set_mask_of(CALLING_THREAD, cpus)?;
    mark_confined();
    if is_main_thread() {
        STAMP.set(stamp);
        STAMP_OF_MAIN.store(stamp, Relaxed);
    }
    Ok(())
}

/// Gives the calling thread back the mask `cpus`, unless the user has moved it since Keel did.
/// `was_keels` says that Keel chose that mask too.
pub(crate) fn release_current(cpus: &CpuSet, was_keels: bool) -> Result<()> {
    let _turn = TURN.lock();
    if is_confined() {
        set_mask_of(CALLING_THREAD, cpus)?;
    }
    note_given(if was_keels {
        digest(cpus)
    } else {
        NOT_CONFINED
    });
    Ok(())
}

/// Whether the calling thread has a mask that Keel chose.
pub(crate) fn is_confined() -> bool {
    current().is_ok_and(|mask| digest(&mask) == GIVEN.get())
}

/// Records that Keel chose the calling thread's mask, as it does for a pinned worker.
pub(crate) fn mark_confined() {
    note_given(current().map_or(NOT_CONFINED, |mask| digest(&mask)));
}

fn note_given(digest: u64) {
    GIVEN.set(digest);
    if is_main_thread() {
        GIVEN_TO_MAIN.store(digest, Relaxed);
    } else {
        let _ = GIVEN_TO_MAIN.compare_exchange(UNUSED, NOT_CONFINED, Relaxed, Relaxed);
    }
}

/// It is odd, unlike the two numbers that stand in for one.
fn digest(mask: &CpuSet) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(mask) | 1
}

pub(crate) fn is_main_thread() -> bool {
    current_thread() == std::process::id() as ThreadId
}

pub(crate) fn current_thread() -> ThreadId {
    // SAFETY: it has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

/// How many CPUs the machine has.
pub(crate) fn online_count() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

/// The CPU that the calling thread was on a moment ago. It makes no system call.
#[inline]
#[cfg_attr(keel_loom, expect(dead_code, reason = "loom has no CPUs"))]
pub(crate) fn current_cpu() -> Option<u32> {
    // SAFETY: it has no preconditions.
    u32::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// Moves the calling thread off `cpu` and leaves its mask as it was; false if it has no other CPU.
/// It allocates nothing, since a worker may do it during a launch.
#[cfg_attr(keel_loom, expect(dead_code, reason = "loom has no CPUs"))]
pub(crate) fn leave_cpu(cpu: u32) -> bool {
    let mut mask = [0 as libc::c_ulong; MASK_WORDS];
    let size = size_of_val(&mask);
    let (word, bit) = (
        (cpu / libc::c_ulong::BITS) as usize,
        1 << (cpu % libc::c_ulong::BITS),
    );
    // SAFETY: the buffer is valid for the size given.
    let is_read =
        unsafe { libc::sched_getaffinity(CALLING_THREAD, size, mask.as_mut_ptr().cast()) } == 0;
    if !is_read || mask.get(word).is_none_or(|word| word & bit == 0) {
        return false;
    }
    let mut flip = || {
        mask[word] ^= bit;
        // SAFETY: as above. The kernel refuses an empty mask.
        unsafe { libc::sched_setaffinity(CALLING_THREAD, size, mask.as_ptr().cast()) == 0 }
    };
    flip() && flip()
}

pub(crate) fn mask_of(thread: ThreadId) -> Result<CpuSet> {
    let mut mask = vec![0; MASK_WORDS];
    // SAFETY: the buffer is valid for the size given.
    if unsafe { libc::sched_getaffinity(thread, size_of_val(&*mask), mask.as_mut_ptr().cast()) }
        != 0
    {
        let cause = io::Error::last_os_error();
        return Err(error!(System, "cannot read the thread's CPU mask: {cause}"));
    }
    Ok(CpuSet::from_mask(&mask))
}

pub(crate) fn set_mask_of(thread: ThreadId, cpus: &CpuSet) -> Result<()> {
    let mask = cpus.as_mask();
    // SAFETY: the buffer is valid for the size given.
    if unsafe { libc::sched_setaffinity(thread, size_of_val(mask), mask.as_ptr().cast()) } != 0 {
        let cause = io::Error::last_os_error();
        return Err(error!(
            System,
            "cannot move the thread to CPUs {cpus}: {cause}"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::fork::holds_in_a_child;

    #[test]
    fn a_child_knows_whether_keel_chose_its_mask() {
        let all = current().unwrap();
        let one: CpuSet = all.iter().take(1).collect();
        confine_current(&one, 7).unwrap();
        // A test does not run on the main thread.
        let is_keels = || of_main_thread() == (one.clone(), Chooser::Keel { stamp: None });
        assert!(holds_in_a_child(is_keels));
        assert!(holds_in_a_child(|| holds_in_a_child(is_keels)));

        release_current(&all, false).unwrap();
        assert!(holds_in_a_child(
            || of_main_thread() == (all, Chooser::Other)
        ));
    }

    #[test]
    fn a_refused_mask_changes_nothing() {
        let before = current().unwrap();
        let refusal = confine_current(&CpuSet::from_iter([60_000]), 0).unwrap_err();
        assert!(refusal.message().contains("CPUs 60000"), "{refusal}");
        assert_eq!((current().unwrap(), is_confined()), (before, false));
    }
}
