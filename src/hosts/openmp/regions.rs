//! The `parallel` construct.

use std::cell::Cell;
use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::icvs::Icvs;
use super::places::{self, Seat};
use super::runtime::Runtime;
use super::schedule::Loop;
use super::task::Block;
use super::team::{Member, Team};
use crate::parallel::{Presence, Region};
use crate::sys::cancellation::{self, Deferral};
use crate::sys::thread_exit::call_without_exit;
use crate::trace::Span;

/// The bits of a region's flags that hold its `proc_bind` clause, or 0.
const BINDING: c_uint = 7;

/// A region as the compiler describes it.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub(super) block: Block,
    pub(super) data: *mut c_void,
    /// 0 if it has no `num_threads` clause.
    pub(super) threads: c_uint,
    pub(super) flags: c_uint,
    pub(super) first_loop: Option<Loop>,
}

/// Runs a region on Keel, or else has `on_libgomp` run it with the number of threads given.
///
/// # Safety
/// `request` is what the compiler passed, to an entry point of `runtime`.
#[inline]
pub(super) unsafe fn run(runtime: &Runtime, request: Request, on_libgomp: &dyn Fn(c_uint)) {
    if !runtime.takes_region() {
        return run_on_libgomp(runtime, request.threads, on_libgomp);
    }
    // SAFETY: it is used within this call.
    let outer = unsafe { Member::current(runtime.copy) };
    let _deferral = cancellation::defer();
    let team = new_team(runtime, outer, request);
    // SAFETY: the team stays here until `end` has waited for its members.
    unsafe {
        let _span = begin(&team);
        run_member(ptr::from_ref(&team).cast(), 0);
        end(&team);
    }
}

/// libgomp cannot know that a region is nested in one of Keel's, nor may Keel answer its calls.
pub(super) fn run_on_libgomp<R>(
    runtime: &Runtime,
    clause: c_uint,
    run: impl FnOnce(c_uint) -> R,
) -> R {
    // SAFETY: the outer member stays where it is throughout this call.
    unsafe {
        let outer = Member::make_current(runtime.copy, ptr::null());
        let nested = |outer: &Member<'_>| wanted(&outer.icvs(), Some(outer), clause) as c_uint;
        let result = run(outer.as_ref().map_or(clause, nested));
        Member::make_current(runtime.copy, outer);
        result
    }
}

/// A region in the form from before GCC 4.9, whose caller runs its own part between two calls.
struct Split<'a> {
    team: *mut Team<'a>,
    member: *mut Member<'a>,
    stay: Stay<'a>,
    _span: Span,
    outer: *mut Split<'static>,
    _deferral: Deferral,
}

thread_local! {
    static INNERMOST_SPLIT: Cell<*mut Split<'static>> = const { Cell::new(ptr::null_mut()) };
}

/// Begins such a region on Keel, and returns false if it has to run on libgomp.
///
/// # Safety
/// As for [`run`]. After true, the thread calls [`end_split`].
pub(super) unsafe fn begin_split(runtime: &Runtime, request: Request) -> bool {
    // SAFETY: the outer region outlasts this one.
    let outer = unsafe { Member::current(runtime.copy) };
    if outer.is_none() && !runtime.takes_region() {
        return false;
    }
    let _deferral = cancellation::defer();
    let team = Box::into_raw(Box::new(new_team(runtime, outer, request)));
    // SAFETY: both boxes stay until `end_split`.
    let split = unsafe {
        let member = Box::into_raw(Box::new(Member::new(&*team, 0)));
        Split {
            team,
            member,
            _span: begin(&*team),
            stay: enter(&*member),
            outer: INNERMOST_SPLIT.get(),
            _deferral,
        }
    };
    INNERMOST_SPLIT.set(Box::into_raw(Box::new(split)).cast());
    true
}

/// # Safety
/// The calling thread's innermost region was begun by [`begin_split`].
pub(super) unsafe fn end_split() {
    // SAFETY: the boxes are those from `begin_split`, and each is freed after its last use.
    unsafe {
        let split = *Box::from_raw(INNERMOST_SPLIT.get());
        INNERMOST_SPLIT.set(split.outer);
        leave(&*split.member, split.stay);
        drop(Box::from_raw(split.member));
        end(&*split.team);
        drop(Box::from_raw(split.team));
    }
}

/// How many members a region gets, if there are threads for them.
#[inline]
fn wanted(icvs: &Icvs, outer: Option<&Member<'_>>, clause: c_uint) -> usize {
    let usual = icvs.threads.max(1) as usize;
    let asked = if clause == 0 { usual } else { clause as usize };
    if !icvs.allows_team(outer.map_or(0, |outer| outer.team.active_level)) {
        1
    } else if icvs.is_dynamic {
        asked.min(usual).min(Region::threads_to_spare())
    } else {
        asked
    }
}

#[inline]
fn new_team<'a>(runtime: &'a Runtime, outer: Option<&Member<'a>>, request: Request) -> Team<'a> {
    let mut icvs = outer.map_or_else(|| runtime.initial_icvs(), Member::icvs);
    let outer_team = outer.map(|outer| outer.team);
    let region = find_threads(runtime, outer_team, wanted(&icvs, outer, request.threads));
    let placing = (icvs.binding != 0).then(|| {
        let policy = Some(request.flags & BINDING).filter(|&clause| clause != 0);
        let seat = outer.map_or_else(|| Seat::initial(runtime.places().len()), |it| it.seat);
        Some((policy.unwrap_or(icvs.binding), seat?))
    });
    if placing.is_some() {
        region.keep_from_launches();
    }
    let (level, active_level) = outer_team.map_or((1, 0), |it| (it.level + 1, it.active_level));
    let (environment, depth) = (&runtime.environment, level as usize);
    icvs.threads = *environment.threads.get(depth).unwrap_or(&icvs.threads);
    icvs.binding = *environment.bindings.get(depth).unwrap_or(&icvs.binding);
    Team {
        block: request.block,
        data: request.data,
        runtime,
        icvs,
        level,
        active_level: active_level + i32::from(region.members() > 1),
        outer: outer.map(|outer| (outer.team, outer.number)),
        placing: placing.flatten(),
        first_loop: request.first_loop,
        ends_with_barrier: runtime.may_have_tasks(),
        threads_in_use: AtomicUsize::new(region.members()),
        progress: CachePadded::default(),
        queue: CachePadded::default(),
        region,
    }
}

/// `OMP_THREAD_LIMIT` counts the threads of an outermost team together with all teams inside it.
#[inline]
fn find_threads(runtime: &Runtime, outer: Option<&Team<'_>>, wanted: usize) -> Region {
    let region = |members| Region::new(members, runtime.environment.region, "OpenMP region");
    let limit = runtime.thread_limit().unwrap_or(usize::MAX);
    let Some(in_use) = outer.filter(|_| wanted > 1) else {
        return region(wanted.min(limit));
    };
    let in_use = &in_use.outermost().threads_in_use;
    let more = |before: usize| (wanted - 1).min(limit.saturating_sub(before));
    let reserved = more(in_use.update(Relaxed, Relaxed, |before| before + more(before)));
    let region = region(reserved + 1);
    in_use.fetch_sub(reserved + 1 - region.members(), Relaxed);
    region
}

/// # Safety
/// The team stays where it is until [`end`].
#[inline]
unsafe fn begin(team: &Team<'_>) -> Span {
    // SAFETY: the caller's promise.
    unsafe { team.region.begin(run_member, ptr::from_ref(team).cast()) }
}

/// # Safety
/// For the thread that began the team's region.
#[inline]
unsafe fn end(team: &Team<'_>) {
    // SAFETY: the caller's promise.
    unsafe { team.region.end() };
    if team.outer.is_none() {
        team.runtime.warn_if_overtaken();
    }
    if team.outer.is_some() && team.size() > 1 {
        (team.outermost().threads_in_use).fetch_sub(team.size() - 1, Relaxed);
    }
}

/// # Safety
/// `team` is a team that outlives the call, and no other thread has this `number` in it.
unsafe fn run_member(team: *const (), number: usize) {
    // SAFETY: the caller's promise, and the compiler's that `data` is the block's.
    unsafe {
        let member = Member::new(&*team.cast::<Team<'_>>(), number);
        let stay = enter(&member);
        call_without_exit(member.team.block, member.team.data);
        leave(&member, stay);
    }
}

/// What a thread needs to go back to what it was doing before a region.
struct Stay<'a> {
    outer: *const Member<'a>,
    _presence: Presence,
}

/// # Safety
/// `member` stays where it is until [`leave`].
#[inline]
unsafe fn enter<'a>(member: &Member<'a>) -> Stay<'a> {
    let team = member.team;
    let presence = team.region.enter(member.number);
    if let Some(seat) = member.seat.filter(|_| member.number > 0) {
        places::bind(&team.runtime.places()[seat.place]);
    }
    member.implicit_task.group.set(&member.descendants);
    if let Some(first) = team.first_loop {
        member.enter_loop(first, 0);
    }
    Stay {
        // SAFETY: the caller's promise.
        outer: unsafe { Member::make_current(team.runtime.copy, member) },
        _presence: presence,
    }
}

#[inline]
fn leave<'a>(member: &Member<'a>, stay: Stay<'a>) {
    if member.team.ends_with_barrier {
        member.barrier();
    } else {
        member.finish_descendants();
    }
    // SAFETY: the outer region outlasts this one.
    unsafe { Member::make_current(member.team.runtime.copy, stay.outer) };
}
