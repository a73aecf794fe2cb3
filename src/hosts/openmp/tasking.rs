//! Creating, running and waiting for tasks.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::depend::{Access, Node};
use super::schedule::Iterations;
use super::task::{Deferred, Group, Source, Task, Variables, newest_of};
use super::team::Member;
use crate::parallel::Waiter;
use crate::sys::thread_exit::call_without_exit;

/// The bits that the compiler passes with a task or a `taskloop`.
pub(super) mod flag {
    pub(crate) const FINAL: u32 = 1 << 1;
    pub(crate) const DEPEND: u32 = 1 << 3;
    pub(crate) const PRIORITY: u32 = 1 << 4;
    pub(crate) const RISING: u32 = 1 << 8;
    pub(crate) const GRAINSIZE: u32 = 1 << 9;
    pub(crate) const IF: u32 = 1 << 10;
    pub(crate) const NOGROUP: u32 = 1 << 11;
    pub(crate) const STRICT: u32 = 1 << 14;
}

/// With more tasks than this waiting for each member, new ones run at once, so memory stays flat.
/// libgomp does the same at the same number.
const BACKLOG_PER_MEMBER: usize = 64;

/// A task's clauses.
#[derive(Clone, Copy)]
pub(super) struct Clauses<'a> {
    pub(super) may_be_deferred: bool,
    pub(super) is_final: bool,
    pub(super) priority: c_int,
    pub(super) accesses: &'a [Access],
}

impl Member<'_> {
    /// A `task` construct. `bounds` is a `taskloop`'s part, which goes in the first two variables.
    ///
    /// # Safety
    /// `source` is what the compiler passed.
    pub(super) unsafe fn spawn(&self, source: &Source, clauses: Clauses, bounds: Option<[u64; 2]>) {
        let (parent, team) = (self.task(), self.team);
        // SAFETY: the caller's promise.
        let copy = || unsafe {
            let variables = Variables::copy_of(source);
            bounds.inspect(|&bounds| variables.data.cast::<[u64; 2]>().write(bounds));
            variables
        };
        if clauses.may_be_deferred
            && !parent.is_final
            && team.queue.backlog.load(Relaxed) < BACKLOG_PER_MEMBER * team.size()
            && !clauses.accesses.iter().any(Access::is_of_all_memory)
        {
            return self.defer(source, copy(), clauses);
        }
        let variables = (source.copy.is_some() || bounds.is_some()).then(copy);
        self.wait_for_conflicts(clauses.accesses);
        let is_final = clauses.is_final || parent.is_final;
        let task = Task::new(parent.icvs.get(), is_final, parent.group.get());
        let data = variables.as_ref().map_or(source.data, |own| own.data);
        // SAFETY: the caller's promise.
        self.run_as(&task, || unsafe { call_without_exit(source.block, data) });
    }

    /// A `taskloop` construct. `count` is its grain size or number of tasks, as `flags` say, or 0.
    ///
    /// # Safety
    /// The arguments are what the compiler passed.
    pub(super) unsafe fn spawn_loop(
        &self,
        source: &Source,
        flags: u32,
        count: u64,
        priority: c_int,
        all: Iterations,
    ) {
        let has = |bit| flags & bit != 0;
        let is_strict_grain = has(flag::GRAINSIZE) && has(flag::STRICT);
        let tasks = match count {
            0 => self.team.size() as u64,
            grain if is_strict_grain => all.count.div_ceil(grain),
            grain if has(flag::GRAINSIZE) => (all.count / grain).max(1),
            tasks => tasks,
        };
        let tasks = tasks.min(all.count);
        let part = |number: u64| -> Range<u64> {
            (is_strict_grain && count > 0)
                .then(|| all.run(number * count, count))
                .flatten()
                .unwrap_or_else(|| all.part(number, tasks))
        };
        let clauses = Clauses {
            may_be_deferred: has(flag::IF),
            is_final: has(flag::FINAL),
            priority,
            accesses: &[],
        };
        if !has(flag::NOGROUP) {
            self.open_group();
        }
        for number in 0..tasks {
            // SAFETY: the caller's promise.
            unsafe { self.spawn(source, clauses, Some(all.bounds(&part(number)))) };
        }
        if !has(flag::NOGROUP) {
            // SAFETY: it was opened above.
            unsafe { self.close_group() };
        }
    }

    /// A `taskwait` construct.
    pub(super) fn wait_for_children(&self) {
        if let Some(children) = self.task().children.get() {
            self.run_children_until(ptr::null(), &[], || children.load(Acquire) == 0);
        }
    }

    /// Waits for the children that a task with these `accesses` would depend on.
    pub(super) fn wait_for_conflicts(&self, accesses: &[Access]) {
        if accesses.iter().any(Access::is_of_all_memory) {
            return self.wait_for_children();
        }
        let conflicts = self.task().history.borrow().conflicts(accesses);
        for node in &conflicts {
            node.ask_for_notice();
            self.run_children_until(ptr::null(), &conflicts, || node.is_finished());
        }
    }

    pub(super) fn open_group(&self) {
        let current = &self.task().group;
        current.set(Box::into_raw(Box::new(Group {
            outer: current.get(),
            ..Group::default()
        })));
    }

    /// # Safety
    /// The task has opened a group that it has not closed.
    pub(super) unsafe fn close_group(&self) {
        let group = self.task().group.get();
        // SAFETY: it is the box from `open_group`, which no task touches once it has counted out.
        unsafe {
            self.run_children_until(group, &[], || (*group).unfinished.load(Acquire) == 0);
            (self.task().group).set(Box::from_raw(group.cast_mut()).outer);
        }
    }

    /// For the implicit task: runs any of the team's tasks until `is_done`.
    #[inline]
    pub(super) fn run_tasks_until(&self, waiter: Waiter, is_done: impl Fn() -> bool) {
        let (queue, region) = (&self.team.queue, &self.team.region);
        while !is_done() {
            // Asked again under the lock, so that no task from after a barrier runs inside it.
            match queue.take(|_| (!is_done()).then_some(0)) {
                Some(task) => self.run_chain(task, &is_done),
                None => region.wait_until(waiter, || is_done() || !queue.is_empty()),
            }
        }
    }

    /// For the implicit task: runs any tasks until all that descend from it have finished.
    #[inline]
    pub(super) fn finish_descendants(&self) {
        let is_idle = |group: *const Group| {
            // SAFETY: the task's open groups are alive.
            let groups =
                std::iter::successors(unsafe { group.as_ref() }, |it| unsafe { it.outer.as_ref() });
            groups.map(|it| it.unfinished.load(Acquire)).sum::<usize>() == 0
        };
        self.run_tasks_until(Waiter::Particular, || is_idle(self.task().group.get()));
    }

    /// A task that waits may hold a lock, so it runs only its children and the tasks of its `group`.
    /// Those that it has `awaited` by name go first.
    fn run_children_until(
        &self,
        group: *const Group,
        awaited: &[Arc<Node<Deferred>>],
        is_done: impl Fn() -> bool,
    ) {
        let children = self.task().children.get();
        let is_awaited = |task: &Deferred| {
            (task.node.as_ref()).is_some_and(|own| awaited.iter().any(|it| Arc::ptr_eq(it, own)))
        };
        let is_wanted = |task: &Deferred| {
            task.group == group || children.is_some_and(|own| Arc::ptr_eq(own, &task.siblings))
        };
        let (queue, region) = (&self.team.queue, &self.team.region);
        while !is_done() {
            let pushes = queue.pushes();
            match queue.take(|tasks| {
                let named = (!awaited.is_empty()).then(|| tasks.iter().position(is_awaited));
                named.flatten().or_else(|| newest_of(tasks, is_wanted))
            }) {
                // What follows an awaited task is not needed yet.
                Some(task) => self.run_chain(task, &|| !awaited.is_empty() || is_done()),
                None => {
                    region.wait_until(Waiter::Particular, || is_done() || queue.pushes() != pushes)
                }
            }
        }
    }

    fn defer(&self, source: &Source, variables: Variables, clauses: Clauses) {
        let (parent, team) = (self.task(), self.team);
        let node = (!clauses.accesses.is_empty()).then(|| {
            let mut history = parent.history.borrow_mut();
            let node = Node::after(&history.conflicts(clauses.accesses));
            history.add(clauses.accesses, &node);
            node
        });
        let task = Deferred {
            block: source.block,
            variables,
            icvs: parent.icvs.get(),
            is_final: clauses.is_final,
            priority: clauses.priority.clamp(0, team.runtime.max_task_priority()),
            group: parent.group.get(),
            siblings: Arc::clone(parent.children.get_or_init(Arc::default)),
            node: node.clone(),
        };
        task.siblings.fetch_add(1, Relaxed);
        // SAFETY: a group lasts while a task that is in it, or that opened it, is running.
        unsafe { &*task.group }.unfinished.fetch_add(1, Relaxed);
        team.queue.backlog.fetch_add(1, Relaxed);
        let ready = match node {
            Some(node) => node.hold(task),
            None => Some(task),
        };
        if let Some(task) = ready {
            self.offer(task);
        }
    }

    fn offer(&self, task: Deferred) {
        self.team.queue.push(task);
        self.team.region.offer_work();
    }

    /// Goes on to a task that has waited for the last, until `is_done`, so that a chain wakes nobody.
    #[inline(never)]
    fn run_chain(&self, first: Deferred, is_done: &dyn Fn() -> bool) {
        let mut next = Some(first);
        while let Some(task) = next {
            let mut released = self.run_deferred(task);
            next = released.pop_if(|_| !is_done());
            if next.is_some() {
                self.team.queue.backlog.fetch_sub(1, Relaxed);
            }
            released.into_iter().for_each(|other| self.offer(other));
        }
    }

    /// Returns the tasks that waited for nothing but this one.
    fn run_deferred(&self, deferred: Deferred) -> Vec<Deferred> {
        let task = Task::new(deferred.icvs, deferred.is_final, deferred.group);
        let (block, data) = (deferred.block, deferred.variables.data);
        // SAFETY: the variables are the block's own.
        self.run_as(&task, || unsafe { call_without_exit(block, data) });
        let (released, is_awaited) =
            (deferred.node).map_or_else(Default::default, |it| it.finish());
        let is_last_child = deferred.siblings.fetch_sub(1, AcqRel) == 1;
        // SAFETY: the group lasts until this task has counted out.
        let is_last_in_group = unsafe { &(*deferred.group).unfinished }.fetch_sub(1, AcqRel) == 1;
        if is_awaited || is_last_child || is_last_in_group {
            self.team.region.notify(Waiter::Particular);
        }
        released
    }

    fn run_as(&self, task: &Task, body: impl FnOnce()) {
        let outer = self.explicit_task.replace(task);
        body();
        self.explicit_task.set(outer);
    }
}
