//! Counting what a pool does.

use std::ffi::c_char;
use std::slice;

use super::pool::keel_pool;
use crate::error::Result;
use crate::ffi::convert::{output, owned_text, stated_size};
use crate::ffi::status::{guard, guard_allocating, keel_status};
use crate::parallel::{Counters, Pool};

/// Totals of what a pool has done in this process. To learn what happened during some period,
/// subtract a reading at its start from one at its end. A launch has been counted by the time that
/// it returns, and a job by the time that it starts.
#[repr(C)]
pub struct keel_counters {
    /// Set this to `sizeof(keel_counters)`.
    pub size: usize,
    /// Launches, including loops whose range was not empty.
    pub launches: u64,
    /// Tasks that ran on the thread that launched them.
    pub tasks_on_callers: u64,
    /// Tasks that ran on any other thread.
    pub tasks_on_workers: u64,
    /// Launches that a thread limit or `max_threads` kept from using all of the pool's threads.
    pub narrowed_by_limit: u64,
    /// Launches that used fewer threads than they were allowed, because they had too few tasks.
    pub narrowed_by_task_count: u64,
    /// Launches whose caller ran a task that was meant for a worker, because the caller reached it
    /// first. Either the tasks were too short to share, or the worker had lost its CPU.
    pub missed_worker_late: u64,
    /// Launches whose caller ran such a task because the worker had other work.
    pub missed_worker_busy: u64,
    /// Launches whose caller ran such a task because the worker had not woken yet.
    pub missed_worker_asleep: u64,
    /// Launches whose caller ran such a task because the worker was standing back. A worker stands
    /// back, which means that it stays out of launches, while other threads want its CPU so much
    /// that it would slow those launches down.
    pub missed_worker_stood_back: u64,
    /// Launches whose caller ran such a task because the worker had not started, or because the
    /// system had refused a thread or memory.
    pub missed_worker_absent: u64,
    /// Jobs that a free thread of the pool took.
    pub jobs_on_workers: u64,
    /// Jobs that a thread ran while it waited.
    pub jobs_on_waiters: u64,
    /// Jobs that were dropped because their group had failed or was cancelled.
    pub jobs_dropped: u64,
    /// How many times Keel woke a sleeping thread: an idle worker, or a thread that was waiting.
    pub wake_ups: u64,
    /// Nanoseconds that threads spent spinning, while they were idle or waiting.
    pub spin_ns: u64,
    /// Nanoseconds that workers spent standing back.
    pub stand_back_ns: u64,
    /// Nanoseconds for which the pool's threads lost their CPUs to other threads and processes. The
    /// true figure may be higher, since a thread checks only between tasks and during long waits.
    pub preempted_ns: u64,
    /// Spare threads that the pool started, for barriers and for jobs that no worker could take.
    pub spare_threads: u64,
    /// How many times the system refused to start a thread.
    pub refused_threads: u64,
    /// OpenMP regions. Each also counts as a launch, and each of its members as a task.
    pub regions: u64,
    /// Threads that were started for OpenMP regions.
    pub region_threads: u64,
}

/// Returns where the fields after `size` start, and how many of them the caller's header has.
///
/// # Safety
/// `counters` is null, or valid for the size that it states.
unsafe fn locate_fields(counters: *const keel_counters) -> Result<(*const u64, usize)> {
    // SAFETY: the caller's promise.
    unsafe {
        let size = stated_size(counters, "counters")?;
        Ok((counters.cast::<u64>().add(1), size / size_of::<u64>() - 1))
    }
}

/// Reads the pool's counters into `counters`. Set its `size` before the call. If your header is
/// newer than the library, the fields that the library lacks get 0. Other threads may go on using
/// the pool, but the counters are then not all from the same moment. A forked child counts from
/// zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_pool_counters(
    pool: *const keel_pool,
    counters: *mut keel_counters,
) -> keel_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let ((fields, count), read) = unsafe {
            (
                locate_fields(counters)?,
                keel_pool::with_or_current(pool, Pool::counters),
            )
        };
        let mut values = read.iter().map(|(_, value)| value);
        for at in 0..count {
            // SAFETY: as above.
            unsafe { fields.cast_mut().add(at).write(values.next().unwrap_or(0)) };
        }
        Ok(())
    })
}

/// Gives you the counters as text for people to read, with a line for each counter that is not 0.
/// Free `text` with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_counters_describe(
    counters: *const keel_counters,
    text: *mut *mut c_char,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the caller's promise.
        let (values, text) = unsafe {
            let (fields, count) = locate_fields(counters)?;
            (slice::from_raw_parts(fields, count), output(text, "text")?)
        };
        text.write(owned_text(
            &Counters::from_values(values.iter().copied()).to_string(),
        ));
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use crate::parallel::Counters;

    #[test]
    fn the_fields_are_those_of_the_rust_struct_in_its_order() {
        let fields = include_str!("counters.rs").lines();
        let names = fields.filter_map(|line| line.strip_prefix("    pub ")?.strip_suffix(": u64,"));
        assert!(names.eq(Counters::default().iter().map(|(name, _)| name)));
    }
}
