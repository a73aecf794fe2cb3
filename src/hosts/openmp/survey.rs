//! Which loaded objects are copies of libgomp, and which call an OpenMP runtime.

use std::ops::Range;

use super::entries::Entry;
use super::runtime::Queries;
use crate::sys::bindings::{self, Definition, Import};
use crate::sys::libgomp::is_libgomp;
use crate::sys::objects::{Object, for_each_object};
use crate::sys::symbols::Exports;

const PREFIXES: [&str; 4] = ["GOMP_", "GOACC_", "__kmpc_", "omp_"];

/// It describes the objects for as long as none is unloaded, so it is used under the loader's lock.
pub(super) struct Survey {
    /// How many objects the process had loaded when it was made.
    pub(super) loads: u64,
    pub(super) copies: Vec<Libgomp>,
    pub(super) users: Vec<User>,
    /// Objects that are not libgomp, but define a name that Keel would take over.
    pub(super) rivals: Vec<Name>,
    /// Objects that may be users, for all that Keel can tell.
    pub(super) unreadable: Vec<Name>,
}

/// No two objects that are loaded together have the same `start`.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Name {
    pub(super) start: usize,
    pub(super) path: String,
}

pub(super) struct Libgomp {
    pub(super) name: Name,
    /// The survey's count of loads when it was read. Another count may mean another copy in its place.
    pub(super) read_at: u64,
    pub(super) extent: Range<usize>,
    /// For each entry point.
    pub(super) definitions: Vec<Option<Definition>>,
    pub(super) queries: Option<Queries>,
}

pub(super) struct User {
    pub(super) name: Name,
    /// Each with the entry point of its name, if there is one.
    pub(super) imports: Vec<(Import, Option<Entry>)>,
}

impl Survey {
    pub(super) const fn new() -> Self {
        Self {
            loads: 0,
            copies: Vec::new(),
            users: Vec::new(),
            rivals: Vec::new(),
            unreadable: Vec::new(),
        }
    }

    /// Reads each object that may be new, now that the process has loaded that many. New ones are at
    /// the end of the loader's list.
    pub(super) fn update(&mut self, loads: u64) {
        let mut old = Vec::new();
        for_each_object(|object| old.push(object.extent().start));
        let new = loads - std::mem::replace(&mut self.loads, loads);
        old.truncate(old.len().saturating_sub(new as usize));
        let is_old = |name: &Name| old.contains(&name.start);
        self.copies.retain(|copy| is_old(&copy.name));
        self.users.retain(|user| is_old(&user.name));
        self.rivals.retain(is_old);
        self.unreadable.retain(is_old);
        let mut place = 0;
        for_each_object(|object| {
            place += 1;
            if place > old.len() {
                self.add(object);
            }
        });
    }

    fn add(&mut self, object: Object<'_>) {
        let name = || Name {
            start: object.extent().start,
            path: object.path(),
        };
        let exports = Exports::of(object);
        let defines = |name: &str| exports.as_ref().is_some_and(|it| it.defines(name));
        if let Some(exports) = exports.as_ref().filter(|it| is_libgomp(it)) {
            let definition = |&(name, _): &(&str, _)| Definition::of(exports, name);
            return self.copies.push(Libgomp {
                name: name(),
                read_at: self.loads,
                extent: object.extent(),
                definitions: Entry::ALL.iter().map(definition).collect(),
                queries: Queries::of(exports),
            });
        }
        if Entry::ALL.iter().any(|(name, _)| defines(name)) {
            self.rivals.push(name());
        }
        let Some(imports) = bindings::imports(object, &PREFIXES) else {
            return self.unreadable.push(name());
        };
        let imports: Vec<_> = (imports.into_iter())
            // LLVM's runtime refers to its own functions.
            .filter(|import| !(import.is_own && import.name.starts_with("__kmpc_")))
            .map(|import| (Entry::named(&import.name), import))
            .map(|(entry, import)| (import, entry))
            .collect();
        if !imports.is_empty() {
            self.users.push(User {
                name: name(),
                imports,
            });
        }
    }
}
