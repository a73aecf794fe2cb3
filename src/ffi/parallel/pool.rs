//! Pool handles.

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

/// A reference to a pool of threads. Wherever a call takes one, NULL means the calling thread's
/// current pool, unless its comment says otherwise. In a forked child a pool restarts on demand.
pub struct keel_pool {
    pool: Pool,
    /// It came from `keel_pool_new`.
    is_owner: bool,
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

/// The most threads that one pool can have, counting those that barriers add.
pub const KEEL_MAX_THREADS: c_int = 4096;

const _: () = assert!(KEEL_MAX_THREADS as usize == crate::topology::MAX_THREADS);

/// A list of CPUs is never longer than this.
const MAX_LISTED_CPUS: usize = 1 << 16;

/// Where a pool's threads run. The numbers are TVM's. Placement binds threads, not task ids.
pub type keel_placement = i32;

/// Anywhere on the allowed CPUs. It is the default for a pool.
pub const KEEL_PLACEMENT_UNBOUND: keel_placement = 0;
/// Pinned to the faster cores.
pub const KEEL_PLACEMENT_BIG: keel_placement = 1;
/// Pinned to the slowest cores, or to any if all are alike.
pub const KEEL_PLACEMENT_LITTLE: keel_placement = -1;
/// Worker N is pinned to item N of the list; item 0 is left for the caller.
pub const KEEL_PLACEMENT_ONE_PER_THREAD: keel_placement = -2;
/// Every thread may run on any CPU of the list.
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
    let listless = match mode {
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
    Ok(listless)
}

fn unknown_mode(mode: keel_placement) -> crate::Error {
    error!(
        Argument,
        "unknown mode {mode}; use 0 (anywhere), 1 (big cores), -1 (little cores), -2 (one listed \
         CPU for each thread) or -3 (share the listed CPUs)"
    )
}

/// What a pool's threads do while they have nothing to run.
pub type keel_wait_policy = i32;

/// As the environment says; adaptive if it says nothing.
pub const KEEL_WAIT_DEFAULT: keel_wait_policy = 0;
/// Spin only about as long as recent gaps between launches have been, if those were short.
pub const KEEL_WAIT_ADAPTIVE: keel_wait_policy = 1;
/// Spin for 200 ms: the quickest start after a pause, paid for in CPU time.
pub const KEEL_WAIT_ACTIVE: keel_wait_policy = 2;
/// Sleep at once.
pub const KEEL_WAIT_PASSIVE: keel_wait_policy = 3;

/// Runs on one of a pool's threads, with its `keel_pool_worker_index`. It must not use that pool.
/// A barrier may be waiting for the thread, so it must not wait for anything that a launch's caller
/// holds; a threaded call of an OpenBLAS that runs on Keel does.
pub type keel_thread_callback =
    Option<unsafe extern "C" fn(worker_index: c_int, data: *mut c_void)>;

/// How to make a pool.
#[repr(C)]
pub struct keel_pool_options {
    /// `sizeof(keel_pool_options)`.
    pub size: usize,
    /// How many threads a launch has, counting its caller; 0 means what suits the placement.
    pub num_threads: c_int,
    /// Where the workers run. A caller stays where it is.
    pub placement: keel_placement,
    /// What idle threads do.
    pub wait_policy: keel_wait_policy,
    /// The list for a placement that takes one.
    pub cpus: *const u32,
    /// How many items `cpus` has.
    pub cpu_count: usize,
    /// In bytes, from 128 KiB to 1 GiB; 0 means 8 MiB.
    pub stack_size: usize,
    /// Workers are named `NAME-N`, with the name cut to fit; NULL means "keel".
    pub name: *const c_char,
    /// Runs on each thread before any task does.
    pub on_thread_start: keel_thread_callback,
    /// Runs on each thread as it exits.
    pub on_thread_exit: keel_thread_callback,
    /// For both callbacks.
    pub callback_data: *mut c_void,
    /// Gets `callback_data` once neither callback can run again. It may be NULL.
    pub callback_release: keel_release,
}

impl keel_pool_options {
    unsafe fn to_options(&self, data: &Arc<Foreign>) -> Result<PoolOptions> {
        let wrap = |callback: keel_thread_callback| {
            let (callback, data) = (callback?, Arc::clone(data));
            // SAFETY: C promised a function that takes these.
            let call = move |index| unsafe { callback(c_index(index), data.get()) };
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

fn c_index(index: Option<usize>) -> c_int {
    index.map_or(-1, |index| index as c_int)
}

/// Makes a pool and starts its workers.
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
            is_owner: true,
        }));
        Ok(())
    })
}

/// Gives up a reference; NULL is ignored. For the one that `keel_pool_new` gave, it first waits
/// for the pool's jobs, queued ones included; inside the pool's own tasks, jobs or threads that is
/// an error, and the handle stays valid. The workers are joined when the last reference goes, and
/// being a thread's current pool counts as one. A forked child cannot give up the references of the
/// threads and jobs that it lost, so there the workers of such a pool stay until it exits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_free(pool: *mut keel_pool) -> keel_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let Some(handle) = (unsafe { pool.as_ref() }) else {
            return Ok(());
        };
        if handle.is_owner || handle.pool.is_last_reference() {
            handle.pool.drain()?;
        }
        // SAFETY: it came from `into_handle`, and C has given it up.
        drop(unsafe { Box::from_raw(pool) });
        Ok(())
    })
}

/// Makes `pool` the calling thread's current pool, which its launches and TVM's kernels use; NULL
/// means the default pool. `previous`, unless it is NULL, gets the pool to restore: NULL for the
/// default pool, and otherwise a new reference for you to free.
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
                    is_owner: false,
                })
            });
            // SAFETY: it is valid to write.
            unsafe { previous.write(handle.unwrap_or(ptr::null_mut())) };
        }
        Ok(())
    })
}

/// Gives a new reference to the calling thread's current pool, the default one included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_get_current(pool: *mut *mut keel_pool) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe { share(ptr::null(), pool, "pool") }
}

/// Gives a new reference to `pool`, which keeps its workers until you pass it to `keel_pool_free`.
/// References may be freed in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_share(
    pool: *const keel_pool,
    shared: *mut *mut keel_pool,
) -> keel_status {
    // SAFETY: the caller's promise.
    unsafe { share(pool, shared, "shared") }
}

unsafe fn share(pool: *const keel_pool, shared: *mut *mut keel_pool, what: &str) -> keel_status {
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
            is_owner: false,
        }));
        Ok(())
    })
}

/// The pool's size: how many threads a launch can use, counting its caller, and how many jobs
/// are sure to be able to run at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_num_threads(pool: *const keel_pool) -> c_int {
    guard_or(1, || {
        // SAFETY: the caller's promise.
        Ok(unsafe { keel_pool::with_or_current(pool, Pool::threads) } as c_int)
    })
}

/// Which of the pool's workers the calling thread is, below the pool's size. It is -1 for every
/// other thread: a launch's caller, a job's waiter, a spare thread, and a thread of OpenMP regions,
/// which runs some launches too. Several of those can run tasks at once. Any worker may run any
/// kind of work, so a table of per-thread data needs an entry for each index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_worker_index(pool: *const keel_pool) -> c_int {
    guard_or(-1, || {
        // SAFETY: the caller's promise.
        Ok(c_index(unsafe {
            keel_pool::with_or_current(pool, Pool::worker_index)
        }))
    })
}

/// One line for people: how many threads the pool has, why, and where they run.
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
