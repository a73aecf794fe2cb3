//! The functions that take the place of libgomp's.
//!
//! Outside Keel's regions an entry point calls libgomp's own function. So a library can be rebound
//! one name at a time, even while it runs, and nothing changes until its first region on Keel.

#![allow(
    non_snake_case,
    non_camel_case_types,
    reason = "the names are libgomp's"
)]
#![allow(clippy::too_many_arguments, reason = "so are the arguments")]

use std::ffi::c_void;
use std::mem::transmute_copy;
use std::ptr;

use super::depend::Access;
use super::entry_macros::{entry_points, function, functions};
use super::locks::Lock;
use super::regions::{Request, begin_split, end_split, run, run_on_libgomp};
use super::runtime::{MAX_COPIES, Runtime};
use super::schedule::Schedule::{self, Dynamic, Guided, Static};
use super::schedule::{Iterations, Loop};
use super::task::{Block, Source};
use super::tasking::{Clauses, flag};
use super::team::Member;
use crate::parallel;

impl Entry {
    pub(super) fn named(name: &str) -> Option<Self> {
        (Self::ALL.iter().find(|(own, _)| *own == name)).map(|&(_, entry)| entry)
    }

    /// Where the entry point is in the set of that `copy`.
    pub(super) fn address(self, copy: usize) -> usize {
        let sets: [fn(Self) -> usize; MAX_COPIES] = [
            Self::address_in::<0>,
            Self::address_in::<1>,
            Self::address_in::<2>,
            Self::address_in::<3>,
            Self::address_in::<4>,
            Self::address_in::<5>,
            Self::address_in::<6>,
            Self::address_in::<7>,
        ];
        sets[copy](self)
    }

    /// If not, it is there only for a library that is loaded inside one of Keel's regions.
    pub(super) fn runs_on_keel(self) -> bool {
        let (name, _) = Self::ALL[self as usize];
        !["reductions", "doacross", "cancel"]
            .iter()
            .any(|construct| name.contains(construct))
    }

    pub(super) fn creates_tasks(self) -> bool {
        matches!(
            self,
            Self::GOMP_task | Self::GOMP_taskloop | Self::GOMP_taskloop_ull
        )
    }

    /// # Safety
    /// `F` is the type of a pointer to the function, which this libgomp has.
    #[inline]
    unsafe fn original<F: Copy>(self, runtime: &Runtime) -> F {
        let address = runtime.originals[self as usize];
        // SAFETY: the caller's promise.
        unsafe { transmute_copy(&ptr::with_exposed_provenance::<()>(address)) }
    }
}

type Data = *mut c_void;
type Copier = Option<unsafe extern "C" fn(Data, Data)>;
/// A loop's bound, of either index type.
type Out = *mut u64;

#[rustfmt::skip]
entry_points! {
    anywhere (runtime, original) {
        GOMP_parallel (block: Block, data: Data, threads: u32, flags: u32) =>
            run(runtime, region(block, data, threads, flags, None),
                &|threads| original(block, data, threads, flags));
        GOMP_parallel_sections (block: Block, data: Data, threads: u32, count: u32, flags: u32) =>
            run(runtime, region(block, data, threads, flags, Some(Loop::sections(count))),
                &|threads| original(block, data, threads, count, flags));
        GOMP_parallel_loop_static
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, chunk: u64,
             flags: u32) =>
            run(runtime, region(block, data, threads, flags,
                Some(signed(start, end, step, Static(chunk)))),
                &|threads| original(block, data, threads, start, end, step, chunk, flags));
        GOMP_parallel_loop_dynamic | GOMP_parallel_loop_nonmonotonic_dynamic
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, chunk: u64,
             flags: u32) =>
            run(runtime, region(block, data, threads, flags,
                Some(signed(start, end, step, Dynamic(chunk)))),
                &|threads| original(block, data, threads, start, end, step, chunk, flags));
        GOMP_parallel_loop_guided | GOMP_parallel_loop_nonmonotonic_guided
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, chunk: u64,
             flags: u32) =>
            run(runtime, region(block, data, threads, flags,
                Some(signed(start, end, step, Guided(chunk)))),
                &|threads| original(block, data, threads, start, end, step, chunk, flags));
        GOMP_parallel_loop_runtime | GOMP_parallel_loop_nonmonotonic_runtime
            | GOMP_parallel_loop_maybe_nonmonotonic_runtime
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, flags: u32) =>
            run(runtime, region(block, data, threads, flags,
                Some(signed(start, end, step, Schedule::Runtime))),
                &|threads| original(block, data, threads, start, end, step, flags));

        GOMP_parallel_reductions (block: Block, data: Data, threads: u32, flags: u32) -> u32 =>
            run_on_libgomp(runtime, threads, |threads| original(block, data, threads, flags));

        // The forms from before GCC 4.9.
        GOMP_parallel_start (block: Block, data: Data, threads: u32) =>
            if !begin_split(runtime, region(block, data, threads, 0, None)) {
                original(block, data, threads)
            };
        GOMP_parallel_sections_start (block: Block, data: Data, threads: u32, count: u32) =>
            if !begin_split(runtime, region(block, data, threads, 0, Some(Loop::sections(count)))) {
                original(block, data, threads, count)
            };
        GOMP_parallel_loop_static_start
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, chunk: u64) =>
            if !begin_split(runtime,
                region(block, data, threads, 0, Some(signed(start, end, step, Static(chunk))))) {
                original(block, data, threads, start, end, step, chunk)
            };
        GOMP_parallel_loop_dynamic_start
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, chunk: u64) =>
            if !begin_split(runtime,
                region(block, data, threads, 0, Some(signed(start, end, step, Dynamic(chunk))))) {
                original(block, data, threads, start, end, step, chunk)
            };
        GOMP_parallel_loop_guided_start
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64, chunk: u64) =>
            if !begin_split(runtime,
                region(block, data, threads, 0, Some(signed(start, end, step, Guided(chunk))))) {
                original(block, data, threads, start, end, step, chunk)
            };
        GOMP_parallel_loop_runtime_start
            (block: Block, data: Data, threads: u32, start: i64, end: i64, step: i64) =>
            if !begin_split(runtime,
                region(block, data, threads, 0,
                    Some(signed(start, end, step, Schedule::Runtime)))) {
                original(block, data, threads, start, end, step)
            };

        omp_pause_resource (kind: i32, device: i32) -> i32 =>
            pause(runtime, || original(kind, device));
        omp_pause_resource_ (kind: &i32, device: &i32) -> i32 =>
            pause(runtime, || original(kind, device));
        omp_pause_resource_all (kind: i32) -> i32 => pause(runtime, || original(kind));
        omp_pause_resource_all_ (kind: &i32) -> i32 => pause(runtime, || original(kind));
    }

    in_region (member, original) {
        GOMP_parallel_end () => { _ = member; end_split() };
        GOMP_barrier | GOMP_sections_end () => member.barrier();
        GOMP_single_start () -> bool => member.wins_single();
        GOMP_single_copy_start () -> Data => member.receive_copy();
        GOMP_single_copy_end (data: Data) => member.hand_over_copy(data);
        GOMP_ordered_start () => member.wait_for_turn();
        GOMP_ordered_end | GOMP_sections_end_nowait | GOMP_taskyield () => _ = member;
        GOMP_sections_start (count: u32) -> u32 => {
            member.enter_loop(Loop::sections(count), 0);
            member.next_section()
        };
        GOMP_sections2_start (count: u32, reductions: Data, scratch: *mut Data) -> u32 => {
            enter_with_scratch(member, Loop::sections(count), scratch);
            member.next_section()
        };
        GOMP_sections_next () -> u32 => member.next_section();

        GOMP_loop_static_start
            (start: i64, end: i64, step: i64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Static(chunk)), from, to);
        GOMP_loop_dynamic_start | GOMP_loop_nonmonotonic_dynamic_start
            (start: i64, end: i64, step: i64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Dynamic(chunk)), from, to);
        GOMP_loop_guided_start | GOMP_loop_nonmonotonic_guided_start
            (start: i64, end: i64, step: i64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Guided(chunk)), from, to);
        GOMP_loop_runtime_start | GOMP_loop_nonmonotonic_runtime_start
            | GOMP_loop_maybe_nonmonotonic_runtime_start
            (start: i64, end: i64, step: i64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Schedule::Runtime), from, to);
        GOMP_loop_ordered_static_start
            (start: i64, end: i64, step: i64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Static(chunk)).ordered(), from, to);
        GOMP_loop_ordered_dynamic_start
            (start: i64, end: i64, step: i64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Dynamic(chunk)).ordered(), from, to);
        GOMP_loop_ordered_guided_start
            (start: i64, end: i64, step: i64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Guided(chunk)).ordered(), from, to);
        GOMP_loop_ordered_runtime_start
            (start: i64, end: i64, step: i64, from: Out, to: Out) -> bool =>
            first(member, signed(start, end, step, Schedule::Runtime).ordered(), from, to);
        GOMP_loop_start
            (start: i64, end: i64, step: i64, kind: i64, chunk: u64, from: Out, to: Out,
             reductions: Data, scratch: *mut Data) -> bool =>
            first_with_scratch(member,
                signed(start, end, step, Schedule::of_kind(kind as u32, chunk)), from, to, scratch);
        GOMP_loop_ordered_start
            (start: i64, end: i64, step: i64, kind: i64, chunk: u64, from: Out, to: Out,
             reductions: Data, scratch: *mut Data) -> bool =>
            first_with_scratch(member,
                signed(start, end, step, Schedule::of_kind(kind as u32, chunk)).ordered(), from, to,
                    scratch);

        GOMP_loop_ull_static_start
            (up: bool, start: u64, end: u64, step: u64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Static(chunk)), from, to);
        GOMP_loop_ull_dynamic_start | GOMP_loop_ull_nonmonotonic_dynamic_start
            (up: bool, start: u64, end: u64, step: u64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Dynamic(chunk)), from, to);
        GOMP_loop_ull_guided_start | GOMP_loop_ull_nonmonotonic_guided_start
            (up: bool, start: u64, end: u64, step: u64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Guided(chunk)), from, to);
        GOMP_loop_ull_runtime_start | GOMP_loop_ull_nonmonotonic_runtime_start
            | GOMP_loop_ull_maybe_nonmonotonic_runtime_start
            (up: bool, start: u64, end: u64, step: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Schedule::Runtime), from, to);
        GOMP_loop_ull_ordered_static_start
            (up: bool, start: u64, end: u64, step: u64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Static(chunk)).ordered(), from, to);
        GOMP_loop_ull_ordered_dynamic_start
            (up: bool, start: u64, end: u64, step: u64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Dynamic(chunk)).ordered(), from, to);
        GOMP_loop_ull_ordered_guided_start
            (up: bool, start: u64, end: u64, step: u64, chunk: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Guided(chunk)).ordered(), from, to);
        GOMP_loop_ull_ordered_runtime_start
            (up: bool, start: u64, end: u64, step: u64, from: Out, to: Out) -> bool =>
            first(member, unsigned(up, start, end, step, Schedule::Runtime).ordered(), from, to);
        GOMP_loop_ull_start
            (up: bool, start: u64, end: u64, step: u64, kind: i64, chunk: u64, from: Out, to: Out,
             reductions: Data, scratch: *mut Data) -> bool =>
            first_with_scratch(member,
                unsigned(up, start, end, step, Schedule::of_kind(kind as u32, chunk)), from, to,
                    scratch);
        GOMP_loop_ull_ordered_start
            (up: bool, start: u64, end: u64, step: u64, kind: i64, chunk: u64, from: Out, to: Out,
             reductions: Data, scratch: *mut Data) -> bool =>
            first_with_scratch(member,
                unsigned(up, start, end, step, Schedule::of_kind(kind as u32, chunk)).ordered(),
                    from, to, scratch);

        GOMP_loop_static_next | GOMP_loop_dynamic_next | GOMP_loop_guided_next
            | GOMP_loop_runtime_next
            | GOMP_loop_nonmonotonic_dynamic_next | GOMP_loop_nonmonotonic_guided_next
            | GOMP_loop_nonmonotonic_runtime_next | GOMP_loop_maybe_nonmonotonic_runtime_next
            | GOMP_loop_ordered_static_next | GOMP_loop_ordered_dynamic_next
            | GOMP_loop_ordered_guided_next | GOMP_loop_ordered_runtime_next
            | GOMP_loop_ull_static_next | GOMP_loop_ull_dynamic_next | GOMP_loop_ull_guided_next
            | GOMP_loop_ull_runtime_next
            | GOMP_loop_ull_nonmonotonic_dynamic_next | GOMP_loop_ull_nonmonotonic_guided_next
            | GOMP_loop_ull_nonmonotonic_runtime_next
            | GOMP_loop_ull_maybe_nonmonotonic_runtime_next
            | GOMP_loop_ull_ordered_static_next | GOMP_loop_ull_ordered_dynamic_next
            | GOMP_loop_ull_ordered_guided_next | GOMP_loop_ull_ordered_runtime_next
            (from: Out, to: Out) -> bool => next(member, from, to);
        GOMP_loop_end_nowait () => end_loop(member);
        GOMP_loop_end () => { end_loop(member); member.barrier() };

        // Stopgaps, for a library that is loaded inside a region: see `runs_on_keel`. One member runs
        // the whole of an `ordered(n)` loop, whose waits libgomp then finds to be over.
        GOMP_loop_doacross_static_start | GOMP_loop_doacross_dynamic_start
            | GOMP_loop_doacross_guided_start | GOMP_loop_ull_doacross_static_start
            | GOMP_loop_ull_doacross_dynamic_start | GOMP_loop_ull_doacross_guided_start
            (depth: u32, counts: *const u64, chunk: u64, from: Out, to: Out) -> bool => {
            begin_stand_in(member);
            original(depth, counts, chunk, from, to);
            first(member, Loop::undivided(*counts), from, to)
        };
        GOMP_loop_doacross_runtime_start | GOMP_loop_ull_doacross_runtime_start
            (depth: u32, counts: *const u64, from: Out, to: Out) -> bool => {
            begin_stand_in(member);
            original(depth, counts, from, to);
            first(member, Loop::undivided(*counts), from, to)
        };
        GOMP_loop_doacross_start | GOMP_loop_ull_doacross_start
            (depth: u32, counts: *const u64, kind: i64, chunk: u64, from: Out, to: Out,
             reductions: Data, scratch: *mut Data) -> bool => {
            begin_stand_in(member);
            original(depth, counts, kind, chunk, from, to, reductions, ptr::null_mut());
            first_with_scratch(member, Loop::undivided(*counts), from, to, scratch)
        };
        // Nothing is cancelled, which is also OpenMP's default.
        GOMP_cancel (kind: i32, is_wanted: bool) -> bool => { _ = member; false };
        GOMP_cancellation_point (kind: i32) -> bool => { _ = member; false };
        GOMP_barrier_cancel | GOMP_loop_end_cancel | GOMP_sections_end_cancel () -> bool => {
            member.barrier();
            false
        };

        // The locks themselves stay libgomp's, since threads of both runtimes may want one.
        GOMP_critical_start () => {
            member.enter_gate(key(member, Entry::GOMP_critical_start));
            original()
        };
        GOMP_critical_end () => {
            original();
            member.leave_gate(key(member, Entry::GOMP_critical_start))
        };
        GOMP_atomic_start () => {
            member.enter_gate(key(member, Entry::GOMP_atomic_start));
            original()
        };
        GOMP_atomic_end () => {
            original();
            member.leave_gate(key(member, Entry::GOMP_atomic_start))
        };
        GOMP_critical_name_start (name: Lock) => { member.enter_gate(name.addr()); original(name) };
        GOMP_critical_name_end (name: Lock) => { original(name); member.leave_gate(name.addr()) };
        omp_test_lock | omp_test_lock_ (lock: Lock) -> i32 => { _ = member; original(lock) };
        omp_set_lock (lock: Lock) =>
            member.take_lock(|| original(lock), || on_lock(member, Entry::omp_test_lock, lock));
        omp_set_lock_ (lock: Lock) =>
            member.take_lock(|| original(lock), || on_lock(member, Entry::omp_test_lock_, lock));
        omp_set_nest_lock (lock: Lock) => {
            member.take_lock(|| original(lock),
                || on_lock(member, Entry::omp_test_nest_lock, lock));
            member.task().note_locked(lock)
        };
        omp_set_nest_lock_ (lock: Lock) => {
            member.take_lock(|| original(lock),
                || on_lock(member, Entry::omp_test_nest_lock_, lock));
            member.task().note_locked(lock)
        };
        omp_unset_nest_lock | omp_unset_nest_lock_ (lock: Lock) => {
            member.task().note_unlocked(lock);
            original(lock)
        };
        omp_test_nest_lock (lock: Lock) -> i32 =>
            member.check_owner(lock, original(lock),
                || on_lock(member, Entry::omp_unset_nest_lock, lock));
        omp_test_nest_lock_ (lock: Lock) -> i32 =>
            member.check_owner(lock, original(lock),
                || on_lock(member, Entry::omp_unset_nest_lock_, lock));

        // Older compilers pass fewer arguments, and set no flag for those that they lack.
        GOMP_task
            (block: Block, data: Data, copy: Copier, size: i64, alignment: i64,
             may_be_deferred: bool,
             flags: u32, depend: *const usize, priority: i32, detach: Data) => {
            let accesses = if flags & flag::DEPEND != 0 { Access::list(depend) } else { vec![] };
            let priority = if flags & flag::PRIORITY != 0 { priority } else { 0 };
            let clauses = Clauses { may_be_deferred, is_final: flags & flag::FINAL != 0, priority,
                accesses: &accesses };
            member.spawn(&Source { block, data, copy, size, alignment }, clauses, None)
        };
        GOMP_taskloop
            (block: Block, data: Data, copy: Copier, size: i64, alignment: i64, flags: u32,
             count: u64, priority: i32, start: i64, end: i64, step: i64) =>
            member.spawn_loop(&Source { block, data, copy, size, alignment }, flags, count,
                priority,
                Iterations::signed(start, end, step));
        GOMP_taskloop_ull
            (block: Block, data: Data, copy: Copier, size: i64, alignment: i64, flags: u32,
             count: u64, priority: i32, start: u64, end: u64, step: u64) =>
            member.spawn_loop(&Source { block, data, copy, size, alignment }, flags, count,
                priority,
                Iterations::unsigned(flags & flag::RISING != 0, start, end, step));
        GOMP_taskwait () => member.wait_for_children();
        GOMP_taskwait_depend (depend: *const usize) =>
            member.wait_for_conflicts(&Access::list(depend));
        GOMP_taskgroup_start () => member.open_group();
        GOMP_taskgroup_end () => member.close_group();

        // A name that ends in an underscore is Fortran's, and one that ends in `_8_` has 64-bit
        // integers.
        omp_get_thread_num | omp_get_thread_num_ () -> i32 => member.number as i32;
        omp_get_num_threads | omp_get_num_threads_ () -> i32 => member.team.size() as i32;
        omp_in_parallel | omp_in_parallel_ () -> i32 => (member.team.active_level > 0).into();
        omp_in_final | omp_in_final_ () -> i32 => member.task().is_final.into();
        omp_in_explicit_task | omp_in_explicit_task_ () -> i32 =>
            (!member.explicit_task.get().is_null()).into();
        omp_get_level | omp_get_level_ () -> i32 => member.team.level;
        omp_get_active_level | omp_get_active_level_ () -> i32 => member.team.active_level;
        omp_get_ancestor_thread_num (level: i32) -> i32 => member.ancestor_number(level);
        omp_get_ancestor_thread_num_ (level: &i32) -> i32 => member.ancestor_number(*level);
        omp_get_ancestor_thread_num_8_ (level: &i64) -> i32 =>
            member.ancestor_number(narrow(level));
        omp_get_team_size (level: i32) -> i32 => member.ancestors_team_size(level);
        omp_get_team_size_ (level: &i32) -> i32 => member.ancestors_team_size(*level);
        omp_get_team_size_8_ (level: &i64) -> i32 => member.ancestors_team_size(narrow(level));

        omp_get_max_threads | omp_get_max_threads_ () -> i32 => member.icvs().threads;
        omp_set_num_threads (count: i32) => member.set_num_threads(count);
        omp_set_num_threads_ (count: &i32) => member.set_num_threads(*count);
        omp_set_num_threads_8_ (count: &i64) => member.set_num_threads(narrow(count));
        omp_get_dynamic | omp_get_dynamic_ () -> i32 => member.icvs().is_dynamic.into();
        omp_set_dynamic (is_on: i32) => member.set_dynamic(is_on);
        omp_set_dynamic_ (is_on: &i32) => member.set_dynamic(*is_on);
        omp_set_dynamic_8_ (is_on: &i64) => member.set_dynamic(narrow(is_on));
        omp_get_nested | omp_get_nested_ () -> i32 => member.is_nested().into();
        omp_set_nested (is_on: i32) => member.set_nested(is_on);
        omp_set_nested_ (is_on: &i32) => member.set_nested(*is_on);
        omp_set_nested_8_ (is_on: &i64) => member.set_nested(narrow(is_on));
        omp_get_max_active_levels | omp_get_max_active_levels_ () -> i32 =>
            member.icvs().max_active_levels;
        omp_set_max_active_levels (levels: i32) => member.set_max_active_levels(levels);
        omp_set_max_active_levels_ (levels: &i32) => member.set_max_active_levels(*levels);
        omp_set_max_active_levels_8_ (levels: &i64) => member.set_max_active_levels(narrow(levels));
        omp_get_schedule (kind: *mut u32, chunk: *mut i32) =>
            (*kind, *chunk) = member.icvs().schedule;
        omp_get_schedule_ (kind: *mut u32, chunk: *mut i32) =>
            (*kind, *chunk) = member.fortran_schedule();
        omp_get_schedule_8_ (kind: *mut u32, chunk: *mut i64) =>
            (*kind, *chunk) = member.fortran_schedule();
        omp_set_schedule (kind: u32, chunk: i32) => member.set_schedule(kind, chunk);
        omp_set_schedule_ (kind: &u32, chunk: &i32) => member.set_schedule(*kind, *chunk);
        omp_set_schedule_8_ (kind: &u32, chunk: &i64) => member.set_schedule(*kind, narrow(chunk));

        omp_get_proc_bind | omp_get_proc_bind_ () -> u32 => member.icvs().binding;
        omp_get_place_num | omp_get_place_num_ () -> i32 =>
            member.seat.map_or(-1, |seat| seat.place as i32);
        omp_get_partition_num_places | omp_get_partition_num_places_ () -> i32 =>
            member.partition().len() as i32;
        omp_get_partition_place_nums | omp_get_partition_place_nums_ (places: *mut i32) =>
            member.partition().enumerate().for_each(|(at, place)| *places.add(at) = place as i32);
        omp_get_partition_place_nums_8_ (places: *mut i64) =>
            member.partition().enumerate().for_each(|(at, place)| *places.add(at) = place as i64);
    }
}

#[inline]
fn region(block: Block, data: Data, threads: u32, flags: u32, first: Option<Loop>) -> Request {
    Request {
        block,
        data,
        threads,
        flags,
        first_loop: first,
    }
}

fn signed(start: i64, end: i64, step: i64, schedule: Schedule) -> Loop {
    Loop::new(Iterations::signed(start, end, step), schedule)
}

fn unsigned(is_rising: bool, start: u64, end: u64, step: u64, schedule: Schedule) -> Loop {
    Loop::new(Iterations::unsigned(is_rising, start, end, step), schedule)
}

fn narrow(value: &i64) -> i32 {
    (*value).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// # Safety
/// As for [`next`].
unsafe fn first(member: &Member<'_>, own: Loop, from: Out, to: Out) -> bool {
    member.enter_loop(own, 0);
    // SAFETY: the caller's promise.
    unsafe { next(member, from, to) }
}

/// With no `from`, the compiler divides the loop itself and wants only the memory.
///
/// # Safety
/// As for [`enter_with_scratch`], and for [`next`] unless `from` is null.
unsafe fn first_with_scratch(
    member: &Member<'_>,
    own: Loop,
    from: Out,
    to: Out,
    scratch: *mut Data,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        enter_with_scratch(member, own, scratch);
        from.is_null() || next(member, from, to)
    }
}

/// # Safety
/// `scratch` is null, or holds a size and has room for the address that replaces it.
unsafe fn enter_with_scratch(member: &Member<'_>, own: Loop, scratch: *mut Data) {
    // SAFETY: the caller's promise.
    match unsafe { scratch.as_mut() } {
        Some(scratch) => *scratch = member.enter_loop(own, scratch.addr()),
        None => _ = member.enter_loop(own, 0),
    }
}

/// # Safety
/// Both pointers are valid to write.
#[inline(never)]
unsafe fn next(member: &Member<'_>, from: Out, to: Out) -> bool {
    // SAFETY: the caller's promise.
    (member
        .next_chunk()
        .map(|bounds| unsafe { [*from, *to] = bounds }))
    .is_some()
}

/// Frees the threads of both runtimes, which is refused inside a region.
fn pause(runtime: &Runtime, on_libgomp: impl FnOnce() -> i32) -> i32 {
    // SAFETY: it is not used.
    if unsafe { Member::current(runtime.copy) }.is_some() {
        return -1;
    }
    parallel::dismiss_crews();
    on_libgomp()
}

/// An address that stands for one of libgomp's own locks: that of the function which takes it.
#[inline]
fn key(member: &Member<'_>, start: Entry) -> usize {
    member.team.runtime.originals[start as usize]
}

/// # Safety
/// `routine` takes a lock of this kind, and returns an `R`.
unsafe fn on_lock<R>(member: &Member<'_>, routine: Entry, lock: Lock) -> R {
    // SAFETY: the caller's promise.
    unsafe { routine.original::<unsafe extern "C" fn(Lock) -> R>(member.team.runtime)(lock) }
}

/// Has libgomp begin a region of one member on this thread, to hold its view of an `ordered(n)` loop.
///
/// # Safety
/// [`end_loop`] follows.
unsafe fn begin_stand_in(member: &Member<'_>) {
    unsafe extern "C-unwind" fn nothing(_: Data) {}
    type Start = unsafe extern "C" fn(Block, Data, u32);
    member.position.has_stand_in.set(true);
    // SAFETY: that is the function's type.
    unsafe {
        Entry::GOMP_parallel_start.original::<Start>(member.team.runtime)(
            nothing,
            ptr::null_mut(),
            1,
        )
    };
}

fn end_loop(member: &Member<'_>) {
    member.pass_turn();
    if member.position.has_stand_in.take() {
        // SAFETY: that is the function's type, and libgomp's innermost region is the stand-in.
        unsafe {
            Entry::GOMP_parallel_end.original::<unsafe extern "C" fn()>(member.team.runtime)()
        };
    }
}
