//! The order that `depend` clauses put sibling tasks in.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{mem, slice};

/// The kind that a dependence object has for `in`.
const IN: usize = 1;

/// One item of a `depend` clause. All kinds but `in` count as writes, which only orders more.
#[derive(Clone, Copy)]
pub(super) struct Access {
    /// 0 is `omp_all_memory`.
    address: usize,
    is_write: bool,
}

impl Access {
    /// Reads GCC's list. Its short form is a total, a count of writes, and the addresses. Its long
    /// form is a 0, a total, counts of `out`, `mutexinoutset` and `in`, their addresses, and then
    /// dependence objects, each of which is an address and a kind.
    ///
    /// # Safety
    /// `list` is one of the two.
    pub(super) unsafe fn list(list: *const usize) -> Vec<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let word = |at| *list.add(at);
            let (first, total, writes, plain) = match (word(0), word(1)) {
                (0, 0) => return Vec::new(),
                (0, total) => (5, total, word(2) + word(3), word(2) + word(3) + word(4)),
                (total, writes) => (2, total, writes, total),
            };
            let access = |(at, &item): (usize, &usize)| {
                let (address, is_write) = if at < plain {
                    (item, at < writes)
                } else {
                    let [address, kind] = *std::ptr::with_exposed_provenance(item);
                    (address, kind != IN)
                };
                Self { address, is_write }
            };
            let items = slice::from_raw_parts(list.add(first), total);
            items.iter().enumerate().map(access).collect()
        }
    }

    pub(super) fn is_of_all_memory(&self) -> bool {
        self.address == 0 && self.is_write
    }
}

/// A task with a `depend` clause, which is a `T` while it waits.
pub(super) struct Node<T> {
    is_finished: AtomicBool,
    links: Mutex<Links<T>>,
}

struct Links<T> {
    /// Its unfinished predecessors, and one more until it has been linked to them all.
    blockers: usize,
    task: Option<T>,
    is_awaited: bool,
    successors: Vec<Arc<Node<T>>>,
}

impl<T> Node<T> {
    pub(super) fn after(predecessors: &[Arc<Self>]) -> Arc<Self> {
        let node = Arc::new(Self {
            is_finished: AtomicBool::new(false),
            links: Mutex::new(Links {
                blockers: predecessors.len() + 1,
                task: None,
                is_awaited: false,
                successors: Vec::new(),
            }),
        });
        for predecessor in predecessors {
            let mut links = predecessor.links();
            if predecessor.is_finished() {
                node.unblock();
            } else {
                links.successors.push(Arc::clone(&node));
            }
        }
        node
    }

    /// Keeps `task` until its predecessors have finished, or gives it back if they have.
    pub(super) fn hold(&self, task: T) -> Option<T> {
        self.links().task = Some(task);
        self.unblock()
    }

    /// For a thread that is about to wait for this very task.
    pub(super) fn ask_for_notice(&self) {
        self.links().is_awaited = true;
    }

    /// Returns the tasks that waited for nothing else, and whether a thread has asked for notice.
    pub(super) fn finish(&self) -> (Vec<T>, bool) {
        let mut links = self.links();
        self.is_finished.store(true, Release);
        let (successors, is_awaited) = (mem::take(&mut links.successors), links.is_awaited);
        drop(links);
        (
            successors.iter().filter_map(|it| it.unblock()).collect(),
            is_awaited,
        )
    }

    pub(super) fn is_finished(&self) -> bool {
        self.is_finished.load(Acquire)
    }

    fn unblock(&self) -> Option<T> {
        let mut links = self.links();
        links.blockers -= 1;
        (links.blockers == 0).then(|| links.task.take())?
    }

    fn links(&self) -> MutexGuard<'_, Links<T>> {
        self.links.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For each address, the latest child of one task to write it, and those that have read it since.
pub(super) struct History<T>(HashMap<usize, Users<T>, BuildHasherDefault<DefaultHasher>>);

struct Users<T> {
    writer: Option<Arc<Node<T>>>,
    readers: Vec<Arc<Node<T>>>,
}

impl<T> History<T> {
    pub(super) fn new() -> Self {
        Self(HashMap::default())
    }

    /// The unfinished tasks that one with these `accesses` must wait for.
    pub(super) fn conflicts(&self, accesses: &[Access]) -> Vec<Arc<Node<T>>> {
        let with = |access: &Access| {
            let users = self.0.get(&access.address)?;
            let readers = if access.is_write {
                &*users.readers
            } else {
                &[]
            };
            Some(users.writer.iter().chain(readers))
        };
        let all = accesses.iter().filter_map(with).flatten();
        all.filter(|node| !node.is_finished()).cloned().collect()
    }

    /// Finished tasks are forgotten whenever a table would otherwise grow.
    pub(super) fn add(&mut self, accesses: &[Access], node: &Arc<Node<T>>) {
        let is_live = |node: &Arc<Node<T>>| !node.is_finished();
        for access in accesses {
            if self.0.len() == self.0.capacity() {
                (self.0).retain(|_, it| it.writer.iter().chain(&it.readers).any(is_live));
                self.0.reserve(self.0.len());
            }
            let users = self.0.entry(access.address).or_insert(Users {
                writer: None,
                readers: Vec::new(),
            });
            if access.is_write {
                (users.writer, users.readers) = (Some(Arc::clone(node)), Vec::new());
                continue;
            }
            if users.readers.len() == users.readers.capacity() {
                users.readers.retain(is_live);
                users.readers.reserve(users.readers.len());
            }
            users.readers.push(Arc::clone(node));
        }
    }
}
