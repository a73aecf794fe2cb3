//! Pools.
//!
//! Make a pool if some work needs threads of its own, or needs them on certain CPUs. A pool of size
//! N starts N - 1 workers, because a launch's caller runs tasks too. Its first job starts one more.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use crate::error::{Result, error};
use crate::ffi::convert::{array, count, optional_text, output, owned_text, sized_options};
use crate::ffi::foreign::Foreign;
use crate::ffi::handles::into_handle;
use crate::ffi::library::keel_release;
use crate::ffi::status::{guard, guard_allocating, guard_or, keel_status};
use crate::parallel::{Pool, PoolOptions, ThreadCallback, WaitPolicy};
use crate::sys::memory;
use crate::text::MAX_NAME_BYTES;
use crate::topology::Placement;

/// A reference to a pool. One pool can have several. Wherever a call takes a pool, NULL means the
/// calling thread's current pool, unless the call's comment says otherwise. A forked child can go
/// on using a pool, which starts new threads there when it needs them.
pub struct keel_pool {
    pool: Pool,
    is_from_pool_new: bool,
}

impl keel_pool {
    /// # Safety
    /// `handle` is null or outlives `'a`.
    pub(super) unsafe fn borrow<'a>(handle: *const Self) -> Option<&'a Pool> {
        // SAFETY: the caller's promise.
        unsafe { handle.as_ref() }.map(|handle| &handle.pool)
    }

    /// # Safety
    /// `handle` is null or valid.
    pub(super) unsafe fn with_or_current<R>(
        handle: *const Self,
        use_it: impl FnOnce(&Pool) -> R,
    ) -> R {
        // SAFETY: the caller's promise.
        match unsafe { Self::borrow(handle) } {
            Some(pool) => use_it(pool),
            None => use_it(&Pool::current()),
        }
    }
}

/// The most threads that one pool can have, counting the spare threads that it adds for barriers.
pub const KEEL_MAX_THREADS: c_int = 4096;

const _: () = assert!(KEEL_MAX_THREADS as usize == crate::topology::MAX_THREADS);

/// A list of CPUs is never longer than this.
const MAX_LISTED_CPUS: usize = 1 << 16;

/// Which CPUs a pool's threads run on. It is one of the `KEEL_PLACEMENT_` numbers, which are the
/// same as TVM's. A placement binds threads and not tasks, so a task id may run on a different CPU
/// in each launch. Threads that outnumber their CPUs share them instead of being pinned.
pub type keel_placement = i32;

/// The threads may run on any of the allowed CPUs, which `keel_topology_cpus` lists. This is the
/// default.
pub const KEEL_PLACEMENT_UNBOUND: keel_placement = 0;
/// Each worker is pinned to one CPU, starting with the fastest cores.
pub const KEEL_PLACEMENT_BIG: keel_placement = 1;
/// Each worker is pinned to one CPU, starting with the slowest cores. If all cores are alike, this
/// is the same as `KEEL_PLACEMENT_BIG`.
pub const KEEL_PLACEMENT_LITTLE: keel_placement = -1;
/// Each worker is pinned to one CPU from a list that you give, in which no CPU may appear twice.
/// The first worker gets item 1, the second item 2, and so on. Item 0 is left for a launch's
/// caller, and for the extra worker that the first job starts.
pub const KEEL_PLACEMENT_ONE_PER_THREAD: keel_placement = -2;
/// Every thread may run on any CPU of a list that you give.
pub const KEEL_PLACEMENT_SHARED: keel_placement = -3;

/// # Safety
/// `cpus` is null or has `cpu_count` items.
pub(super) unsafe fn placement(
    mode: keel_placement,
    cpus: *const u32,
    cpu_count: usize,
) -> Result<Placement> {
    // SAFETY: the caller's promise.
    let cpus = unsafe { array(cpus, cpu_count, "cpus", MAX_LISTED_CPUS) }?;
    let without_list = match mode {
        KEEL_PLACEMENT_ONE_PER_THREAD => return Ok(Placement::OnePerThread(cpus.to_vec())),
        KEEL_PLACEMENT_SHARED => return Ok(Placement::Shared(cpus.to_vec())),
        KEEL_PLACEMENT_UNBOUND => Placement::Unbound,
        KEEL_PLACEMENT_BIG => Placement::Big,
        KEEL_PLACEMENT_LITTLE => Placement::Little,
        _ => return Err(unknown_mode(mode)),
    };
    if !cpus.is_empty() {
        return Err(error!(
            Argument,
            "mode {mode} takes no list of CPUs; modes -2 and -3 do"
        ));
    }
    Ok(without_list)
}

fn unknown_mode(mode: keel_placement) -> crate::Error {
    error!(
        Argument,
        "unknown mode {mode}; use 0 (anywhere), 1 (big cores), -1 (little cores), -2 (one listed \
         CPU for each thread) or -3 (share the listed CPUs)"
    )
}

/// What a pool's threads do while they have nothing to run. It is one of the `KEEL_WAIT_` numbers.
pub type keel_wait_policy = i32;

/// The environment chooses, through `KEEL_WAIT_POLICY` or `TVM_THREAD_POOL_SPIN_COUNT`. If it does
/// not, the policy is adaptive.
pub const KEEL_WAIT_DEFAULT: keel_wait_policy = 0;
/// Idle workers spin for a few times as long as the recent gaps between launches, up to 1.4 ms, and
/// then sleep. If the gaps are longer than that, they hardly spin at all.
pub const KEEL_WAIT_ADAPTIVE: keel_wait_policy = 1;
/// Threads spin for 200 ms before they sleep. A launch after a pause starts soonest this way, at a
/// cost in CPU time.
pub const KEEL_WAIT_ACTIVE: keel_wait_policy = 2;
/// Threads sleep at once.
pub const KEEL_WAIT_PASSIVE: keel_wait_policy = 3;

/// A function that each of a pool's threads calls as it starts or exits. Several threads may be in
/// it at once. `worker_index` is the thread's `keel_pool_worker_index`, so it is -1 on a thread
/// that is not a worker.
///
/// The function must not use that pool. It also must not wait for anything that a launch's caller
/// may hold, because that launch's barrier may be waiting for this thread. That rules out a
/// threaded call of an OpenBLAS that runs on Keel, since such calls wait for each other.
pub type keel_thread_callback =
    Option<unsafe extern "C" fn(worker_index: c_int, data: *mut c_void)>;

/// The options of `keel_pool_new`. The struct, `cpus` and `name` have to stay valid only during
/// that call.
#[repr(C)]
pub struct keel_pool_options {
    /// Set this to `sizeof(keel_pool_options)`.
    pub size: usize,
    /// The pool's size, which is how many threads a launch can use, counting its caller. With 0, a
    /// placement that has a list gets a thread for each listed CPU, and any other gets the default
    /// thread count for its cores.
    pub num_threads: c_int,
    /// Which CPUs the workers run on. It does not move a launch's caller.
    pub placement: keel_placement,
    /// What the threads do while they are idle.
    pub wait_policy: keel_wait_policy,
    /// The kernel's numbers of the CPUs for `KEEL_PLACEMENT_ONE_PER_THREAD` or
    /// `KEEL_PLACEMENT_SHARED`. The other placements take no list.
    pub cpus: *const u32,
    /// How many items `cpus` has.
    pub cpu_count: usize,
    /// The size of each worker's stack in bytes, from 128 KiB to 1 GiB. The default is 8 MiB.
    pub stack_size: usize,
    /// The workers are named `NAME-1`, `NAME-2` and so on, with this name shortened if the whole
    /// would not fit in a thread's name. The default is "keel".
    pub name: *const c_char,
    /// Each thread calls this before it runs any task or job. It may be NULL.
    pub on_thread_start: keel_thread_callback,
    /// Each thread calls this as it exits. It may be NULL.
    pub on_thread_exit: keel_thread_callback,
    /// Keel passes this to both callbacks.
    pub callback_data: *mut c_void,
    /// Keel calls this with `callback_data` once neither callback can run again. It may be NULL.
    pub callback_release: keel_release,
}

impl keel_pool_options {
    unsafe fn to_options(&self, data: &Arc<Foreign>) -> Result<PoolOptions> {
        let wrap = |callback: keel_thread_callback| {
            let (callback, data) = (callback?, Arc::clone(data));
            // SAFETY: C promised a function that takes these.
            let call = move |index| unsafe { callback(c_worker_index(index), data.get()) };
            Some(Arc::new(call) as ThreadCallback)
        };
        // SAFETY: C promised that the pointers are valid.
        let (placement, name) = unsafe {
            (
                placement(self.placement, self.cpus, self.cpu_count)?,
                optional_text(self.name, "options.name", MAX_NAME_BYTES)?,
            )
        };
        Ok(PoolOptions {
            threads: count(self.num_threads, "options.num_threads")?,
            placement,
            wait_policy: wait_policy(self.wait_policy)?,
            stack_size: self.stack_size,
            name: name.unwrap_or_default().to_owned(),
            on_thread_start: wrap(self.on_thread_start),
            on_thread_exit: wrap(self.on_thread_exit),
        })
    }
}

fn wait_policy(number: keel_wait_policy) -> Result<Option<WaitPolicy>> {
    match number {
        KEEL_WAIT_DEFAULT => Ok(None),
        KEEL_WAIT_ADAPTIVE => Ok(Some(WaitPolicy::Adaptive)),
        KEEL_WAIT_ACTIVE => Ok(Some(WaitPolicy::Active)),
        KEEL_WAIT_PASSIVE => Ok(Some(WaitPolicy::Passive)),
        _ => Err(error!(
            Argument,
            "unknown wait policy {number}; use 0 (default), 1 (adaptive), 2 (active) or 3 (passive)"
        )),
    }
}

fn c_worker_index(index: Option<usize>) -> c_int {
    index.map_or(-1, |index| index as c_int)
}

/// Makes a pool and starts its workers. `pool` gets the first reference to it, for you to pass to
/// `keel_pool_free`. The call succeeds even if the system refuses to start a worker. Launches then
/// run on the threads that there are, and `keel_pool_describe` reports the refusal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_new(
    options: *const keel_pool_options,
    pool: *mut *mut keel_pool,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the caller's promise; the struct is valid for any bytes.
        let (given, handle) =
            unsafe { (sized_options(options, "options")?, output(pool, "pool")?) };
        let data = Arc::new(Foreign::offered(
            given.callback_data,
            given.callback_release,
        ));
        // SAFETY: as above.
        let pool = Pool::new(unsafe { given.to_options(&data) }?)?;
        data.adopt();
        handle.write(into_handle(keel_pool {
            pool,
            is_from_pool_new: true,
        }));
        Ok(())
    })
}

/// Frees one reference to a pool. NULL is ignored.
///
/// If this is the reference that `keel_pool_new` gave, or the last one, the call first waits for
/// all of the pool's jobs, including those that are still queued. It cannot do that from one of the
/// pool's own tasks, jobs or threads. There it returns `KEEL_ERROR_STATE`, and the handle stays
/// valid.
///
/// The workers are stopped and joined when the last reference goes. Besides your handles, a
/// reference is held by each of the pool's groups and unfinished jobs, and by each thread whose
/// current pool it is. A forked child cannot free the references of the threads and jobs that the
/// fork left behind, so the workers of such a pool stay until the child exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_free(pool: *mut keel_pool) -> keel_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let Some(handle) = (unsafe { pool.as_ref() }) else {
            return Ok(());
        };
        if handle.is_from_pool_new || handle.pool.is_last_reference() {
            handle.pool.drain()?;
        }
        // SAFETY: it came from `into_handle`, and C has given it up.
        drop(unsafe { Box::from_raw(pool) });
        Ok(())
    })
}

/// Makes `pool` the calling thread's current pool, so that the thread's launches, loops, jobs and
/// TVM kernels run there. Here NULL means the default pool. The thread takes a reference of its
/// own, so you may free yours.
///
/// Unless `previous` is NULL, it gets the pool that was current before, so that you can restore it.
/// That is NULL for the default pool, and otherwise a new reference that you must free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_set_current(
    pool: *const keel_pool,
    previous: *mut *mut keel_pool,
) -> keel_status {
    guard(|| {
        if !previous.is_null() {
            memory::check()?;
        }
        // SAFETY: the caller's promise.
        let replaced = Pool::set_current(unsafe { keel_pool::borrow(pool) }.cloned());
        if !previous.is_null() {
            let handle = replaced.map(|pool| {
                into_handle(keel_pool {
                    pool,
                    is_from_pool_new: false,
                })
            });
            // SAFETY: it is valid to write.
            unsafe { previous.write(handle.unwrap_or(ptr::null_mut())) };
        }
        Ok(())
    })
}

/// Gives you a new reference to the calling thread's current pool, even if that is the default
/// pool. Free it with `keel_pool_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_get_current(pool: *mut *mut keel_pool) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe { new_reference(ptr::null(), pool, "pool") }
}

/// Gives you a new reference to `pool`, which keeps the pool's workers alive until you pass it to
/// `keel_pool_free`. You may free a pool's references in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_share(
    pool: *const keel_pool,
    shared: *mut *mut keel_pool,
) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe { new_reference(pool, shared, "shared") }
}

unsafe fn new_reference(
    pool: *const keel_pool,
    shared: *mut *mut keel_pool,
    what: &str,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the caller's promise.
        let (handle, pool) = unsafe {
            (
                output(shared, what)?,
                keel_pool::with_or_current(pool, Pool::clone),
            )
        };
        handle.write(into_handle(keel_pool {
            pool,
            is_from_pool_new: false,
        }));
        Ok(())
    })
}

/// Returns the pool's size. A launch can use that many threads, counting its caller, and at least
/// that many jobs can run at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_num_threads(pool: *const keel_pool) -> c_int {
    guard_or(1, || {
        // SAFETY: the caller's promise.
        Ok(unsafe { keel_pool::with_or_current(pool, Pool::threads) } as c_int)
    })
}

/// Returns the calling thread's index among the pool's workers, which is at least 0 and below the
/// pool's size. Any worker may run any kind of work, so a table of per-worker data needs an entry
/// for every index.
///
/// It returns -1 on any other thread, and several such threads can be running the pool's work at
/// once. They are your own threads as they launch or wait for a job, spare threads, and the threads
/// of OpenMP regions, which run some launches too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_worker_index(pool: *const keel_pool) -> c_int {
    guard_or(-1, || {
        // SAFETY: the caller's promise.
        Ok(c_worker_index(unsafe {
            keel_pool::with_or_current(pool, Pool::worker_index)
        }))
    })
}

/// Gives you one line of text for people to read. It says how many threads the pool has, why it has
/// that many, and where they run. Free `text` with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_describe(
    pool: *const keel_pool,
    text: *mut *mut c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the caller's promise.
        let (text, line) = unsafe {
            (
                output(text, "text")?,
                keel_pool::with_or_current(pool, Pool::to_string),
            )
        };
        text.write(owned_text(&line));
        Ok(())
    })
}
