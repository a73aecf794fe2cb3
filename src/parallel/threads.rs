//! What a pool's threads are like: their names, stacks, CPUs and callbacks.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::Relaxed};
use std::{fmt, io, ptr};

use super::engine::{Life, Role};
use super::environment;
use super::policy::WaitPolicy;
use super::unwind::contain;
use crate::error::{Result, error};
use crate::sys::affinity::{self, CpuSet};
use crate::sys::signals::SignalMask;
use crate::sys::thread::{MAX_THREAD_NAME_BYTES, ThreadGroup};
use crate::sys::{self, cancellation, fork, memory};
use crate::text::{MAX_NAME_BYTES, check_length};
use crate::topology::{Allowed, Placement, Plan, allowed};

pub(crate) const DEFAULT_STACK_SIZE: usize = 8 << 20;
/// glibc takes a thread's thread-locals out of its stack, and its own minimum on AArch64 is this.
const MIN_STACK_SIZE: usize = 128 << 10;
const MAX_STACK_SIZE: usize = 1 << 30;

/// Runs on a pool's thread, with its [index](super::Pool::worker_index), or `None` on a spare
/// thread. It must not use that pool.
pub type ThreadCallback = Arc<dyn Fn(Option<usize>) + Send + Sync>;

/// How to make a [`Pool`](super::Pool).
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct PoolOptions {
    /// How many threads a launch has, counting its caller; 0 means what suits the placement.
    pub threads: usize,
    /// Where the workers run. A caller stays where it is.
    pub placement: Placement,
    /// `None` means the environment's policy.
    pub wait_policy: Option<WaitPolicy>,
    /// In bytes, from 128 KiB to 1 GiB; 0 means 8 MiB.
    pub stack_size: usize,
    /// Workers are named `NAME-N`, with the name cut to fit. Empty means `keel`.
    pub name: String,
    /// Runs on each thread before any task does.
    pub on_thread_start: Option<ThreadCallback>,
    /// Runs on each thread as it exits.
    pub on_thread_exit: Option<ThreadCallback>,
}

/// Where one of Keel's own threads comes from.
#[derive(Clone, Copy)]
struct Origin {
    pool_id: u64,
    /// `None` for a spare.
    worker_index: Option<usize>,
    /// The fork generation in which it was started. In a child, a new worker has its index.
    generation: u32,
}

thread_local! {
    static ORIGIN: Cell<Option<Origin>> = const { Cell::new(None) };
}

/// Whether any pool started the calling thread.
pub(super) fn is_pool_thread() -> bool {
    ORIGIN.get().is_some()
}

/// Checked options.
pub(super) struct ThreadSpec {
    pool_id: u64,
    pub(super) name: String,
    pub(super) plan: Plan,
    /// If not, a thread gets whatever CPUs are allowed when it starts.
    pub(super) is_placed: bool,
    /// That of the thread that made the pool.
    signals: SignalMask,
    /// The error number with which the latest thread was refused, or 0 if it started.
    refusal: AtomicI32,
    /// The allowed CPUs that the latest thread saw. It is only compared.
    last_allowed: AtomicPtr<Allowed>,
    stack_size: usize,
    on_start: Option<ThreadCallback>,
    on_exit: Option<ThreadCallback>,
}

impl Drop for ThreadSpec {
    fn drop(&mut self) {
        // Releasing a callback runs the user's code, and a quick call can hold the last reference.
        let _deferral = cancellation::defer();
        (self.on_start, self.on_exit) = (None, None);
    }
}

impl PoolOptions {
    pub(super) fn check(&self) -> Result<()> {
        let size = self.stack_size;
        if size != 0 && !(MIN_STACK_SIZE..=MAX_STACK_SIZE).contains(&size) {
            return Err(error!(
                Argument,
                "a stack of {size} bytes is out of range; give {MIN_STACK_SIZE} to \
                 {MAX_STACK_SIZE}, or 0 for the default"
            ));
        }
        check_length(self.name.as_bytes(), "the pool's name", MAX_NAME_BYTES)
    }
}

impl ThreadSpec {
    pub(super) fn new(pool_id: u64, options: PoolOptions, plan: Plan) -> Self {
        Self {
            pool_id,
            name: if options.name.is_empty() {
                "keel".to_owned()
            } else {
                options.name
            },
            plan,
            is_placed: options.placement != Placement::Unbound,
            signals: SignalMask::of_host(),
            refusal: AtomicI32::new(0),
            last_allowed: AtomicPtr::new(ptr::from_ref(allowed()).cast_mut()),
            stack_size: if options.stack_size == 0 {
                DEFAULT_STACK_SIZE
            } else {
                options.stack_size
            },
            on_start: options.on_thread_start,
            on_exit: options.on_thread_exit,
        }
    }

    /// Where a new thread may run. The user's binding outranks the plan.
    pub(super) fn cpus(&self) -> CpuSet {
        let allowed = &allowed().cpus;
        Some(self.plan.cpus.intersection(allowed))
            .filter(|planned| self.is_placed && !planned.is_empty())
            .unwrap_or_else(|| allowed.clone())
    }

    /// Why the latest thread did not start, if it did not.
    pub(super) fn refusal(&self) -> Option<String> {
        let cause =
            io::Error::from_raw_os_error(Some(self.refusal.load(Relaxed)).filter(|&it| it != 0)?);
        Some(format!("the system refused to start a thread: {cause}"))
    }

    pub(super) fn started_this_thread(&self) -> bool {
        ORIGIN
            .get()
            .is_some_and(|origin| origin.pool_id == self.pool_id)
    }

    /// Which of the pool's workers the calling thread is.
    #[inline]
    pub(super) fn worker_index(&self) -> Option<usize> {
        let origin = ORIGIN.get()?;
        (origin.worker_index)
            .filter(|_| origin.pool_id == self.pool_id && origin.generation == fork::generation())
    }

    /// Starts a thread in `group`; false if the system refuses.
    pub(super) fn spawn(self: &Arc<Self>, group: &Arc<ThreadGroup>, life: Life) -> bool {
        let refusal = if memory::has_room_for(0) {
            let started = self.try_spawn(group, life);
            started
                .err()
                .map_or(0, |cause| cause.raw_os_error().unwrap_or(libc::EAGAIN))
        } else {
            libc::ENOMEM
        };
        if self.refusal.swap(refusal, Relaxed) != refusal {
            self.report(self.refusal());
        }
        refusal == 0
    }

    /// Tells of a change since the pool was described.
    fn report(&self, change: Option<String>) {
        if let Some(change) = change.filter(|_| environment::is_verbose()) {
            sys::log(format_args!("pool {:?}: {change}", self.name));
        }
    }

    fn try_spawn(self: &Arc<Self>, group: &Arc<ThreadGroup>, life: Life) -> io::Result<()> {
        let allowed = allowed();
        if !ptr::eq(
            self.last_allowed
                .swap(ptr::from_ref(allowed).cast_mut(), Relaxed),
            allowed,
        ) {
            self.report(allowed.note.clone());
        }
        let threads = self.plan.threads;
        let (number, index) = match life.role {
            Role::Worker(index) => (index + 1, Some(index)),
            Role::Spare(index) => (threads + 1 + index, None),
            Role::Reserve(_) | Role::Crew { .. } => (0, None),
        };
        // The last worker is one more than a launch needs, and takes the caller's seat.
        let seat = index.and_then(|_| self.plan.seats.get(number % threads));
        let cpus = (seat.filter(|&&cpu| allowed.cpus.contains(cpu)))
            .map_or_else(|| self.cpus(), |&cpu| CpuSet::from_iter([cpu]));
        let is_crew = matches!(life.role, Role::Crew { .. });
        let (name, stack_size, cpus, signals) = match life.role {
            Role::Crew { stack_size } => (
                thread_name(&self.name, "region"),
                stack_size.max(MIN_STACK_SIZE),
                own_binding(&cpus).unwrap_or(cpus),
                SignalMask::of_host(),
            ),
            _ => (
                thread_name(&self.name, number),
                self.stack_size,
                cpus,
                self.signals,
            ),
        };
        let spec = Arc::clone(self);
        group.spawn(&name, stack_size, &cpus, signals, move || {
            // An OpenMP program expects its own mask on every member, and in what they start.
            if is_crew {
                signals.install();
            }
            if spec.is_placed {
                affinity::mark_confined();
            }
            ORIGIN.set(Some(Origin {
                pool_id: spec.pool_id,
                worker_index: index,
                generation: fork::generation(),
            }));
            let call = |callback: &Option<ThreadCallback>| {
                contain(|| callback.iter().for_each(|callback| callback(index)));
            };
            call(&spec.on_start);
            life.run();
            call(&spec.on_exit);
        })
    }
}

/// The part of `cpus` that the user has bound the calling thread to, which its crews keep to as well.
/// The main thread's binding is in `cpus` already, unless a library made it.
pub(super) fn own_binding(cpus: &CpuSet) -> Option<CpuSet> {
    let is_users = !affinity::is_main_thread() && !affinity::is_confined();
    (affinity::current().ok().filter(|_| is_users))
        .map(|own| own.intersection(cpus))
        .filter(|both| !both.is_empty() && both != cpus)
}

fn thread_name(pool: &str, tag: impl fmt::Display) -> String {
    let suffix = format!("-{tag}");
    let kept = pool.floor_char_boundary(MAX_THREAD_NAME_BYTES - suffix.len());
    format!("{}{suffix}", &pool[..kept])
}

#[cfg(test)]
mod tests {
    use super::thread_name;

    #[test]
    #[cfg(not(keel_loom))]
    fn releasing_a_pools_callbacks_is_no_cancellation_point() {
        use std::{sync::Arc, thread, time::Duration};

        use crate::parallel::{Pool, PoolOptions};
        use crate::sys::cancellation;

        struct Sleeper;
        impl Drop for Sleeper {
            fn drop(&mut self) {
                thread::sleep(Duration::from_micros(1));
            }
        }
        assert!(cancellation::is_kept_out_of(|| {
            let (deferral, sleeper) = (cancellation::defer(), Sleeper);
            let pool = Pool::new(PoolOptions {
                on_thread_start: Some(Arc::new(move |_| _ = size_of_val(&sleeper))),
                ..PoolOptions::default()
            });
            drop(deferral);
            drop(pool.unwrap());
        }));
    }

    #[test]
    fn a_long_name_is_cut_and_keeps_its_number() {
        assert_eq!(thread_name("keel", 3), "keel-3");
        assert_eq!(thread_name("inference-server", 128), "inference-s-128");
        assert_eq!(thread_name("推論サーバー", 1), "推論サー-1");
    }
}
