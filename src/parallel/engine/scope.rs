//! The tree of what is nested in what, which tells a waiting thread what it may help with.

use std::{iter, ptr};

use super::signal::Signal;
use super::sync::{Acquire, AtomicBool, AtomicPtr, Relaxed, Release, SeqCst, fence};

/// Something that one thread waits for: a launch, a group, or a single job that a worker is running.
/// Scopes live as long as their scheduler and link only to each other, so following a stale link is safe.
#[derive(Default)]
pub(super) struct Scope {
    parent: AtomicPtr<Scope>,
    audience: AtomicPtr<Scope>,
    /// Work has appeared in or below this scope since its waiter last looked.
    has_news: AtomicBool,
    /// The waiter sleeps on this.
    pub(super) signal: Signal,
}

/// A place in the tree. Each pointer is null or a scope of one scheduler.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Nesting {
    /// The innermost scope.
    pub(super) parent: *const Scope,
    /// The innermost one whose waiter may want to help. That leaves out a group whose job this is
    /// if its waiter is running the job, so a deep recursion has few scopes to tell of its work.
    pub(super) audience: *const Scope,
}

impl Nesting {
    pub(super) const NONE: Self = Self {
        parent: ptr::null(),
        audience: ptr::null(),
    };

    /// Whether `root` cannot end before the work in this place does.
    pub(super) fn is_within(self, root: *const Scope, scopes: usize) -> bool {
        // SAFETY: scopes live as long as their scheduler, in whose calls this is used.
        unsafe { self.parent.as_ref() }.is_some_and(|parent| {
            let ancestors = parent.ancestors(|scope| &scope.parent, || scopes);
            (iter::once(parent).chain(ancestors)).any(|scope| ptr::eq(scope, root))
        })
    }
}

/// A wait that has no link in the tree, since another thread's wait has taken that.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LaterWait {
    here: Nesting,
    awaited: *const Scope,
}

// SAFETY: it stands for shared references to scopes.
unsafe impl Send for LaterWait {}

impl LaterWait {
    pub(super) fn new(here: Nesting, awaited: &Scope) -> Self {
        Self { here, awaited }
    }

    /// Whether `other` cannot end before this wait does.
    pub(super) fn holds_up(self, other: Self, scopes: usize) -> bool {
        self.here.is_within(other.awaited, scopes)
    }
}

impl Scope {
    #[inline]
    pub(super) fn nesting(&self) -> Nesting {
        Nesting {
            parent: self.parent.load(Relaxed),
            audience: self.audience.load(Relaxed),
        }
    }

    /// It writes only a change, so that the line stays in the caches of those who read it.
    ///
    /// # Safety
    /// `nesting` is within this scope's scheduler.
    #[inline]
    pub(super) unsafe fn set_nesting(&self, nesting: Nesting) {
        for (link, scope) in [
            (&self.parent, nesting.parent),
            (&self.audience, nesting.audience),
        ] {
            if link.load(Relaxed).cast_const() != scope {
                link.store(scope.cast_mut(), Release);
            }
        }
    }

    /// Stale links, and jobs that wait for each other, can form a circle; hence `scopes`, the most
    /// that there can be.
    #[inline]
    fn ancestors(
        &self,
        link: impl Fn(&Scope) -> &AtomicPtr<Scope>,
        scopes: impl FnOnce() -> usize,
    ) -> impl Iterator<Item = &Scope> {
        // SAFETY: see `set_nesting`.
        let next = move |scope: &Scope| unsafe { link(scope).load(Acquire).as_ref() };
        let first = next(self);
        let most = first.map_or(0, |_| scopes());
        iter::successors(first, move |scope| next(scope)).take(most)
    }

    /// Whether the waiter of `root` may help here. The answer is true to the facts for as long as
    /// this scope's work is unfinished.
    pub(super) fn is_below(&self, root: &Scope, scopes: usize) -> bool {
        (self.ancestors(|scope| &scope.audience, || scopes)).any(|scope| ptr::eq(scope, root))
    }

    /// Tells the waiters of all enclosing scopes of work that was published before a SeqCst fence.
    #[inline]
    pub(super) fn tell_ancestors(&self, scopes: impl FnOnce() -> usize) {
        (self.ancestors(|scope| &scope.audience, scopes)).for_each(Self::tell);
    }

    #[inline]
    pub(super) fn tell(&self) {
        if !self.has_news() {
            self.has_news.store(true, Relaxed);
            self.signal.notify();
        }
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news.load(Relaxed)
    }

    /// The waiter calls this before it looks for work.
    pub(super) fn clear_news(&self) {
        self.has_news.swap(false, Relaxed);
        // Pairs with the publisher's fence: it sees the cleared flag, or the waiter sees its work.
        fence(SeqCst);
    }
}
