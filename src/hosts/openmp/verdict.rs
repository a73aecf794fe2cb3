//! Which libraries use a copy of libgomp, and whether anything keeps them there.

use super::entries::Entry;
use super::independent::is_independent;
use super::survey::{Libgomp, Name, Survey, User};
use crate::sys::bindings::{Import, Target};
use crate::sys::symbols::find_in_loaded;

/// A copy of libgomp, and the set of entry points that it has been given, if any.
#[derive(Clone, Copy)]
pub(super) struct Provider<'a> {
    pub(super) libgomp: &'a Libgomp,
    pub(super) copy: Option<usize>,
}

impl Provider<'_> {
    fn has(&self, target: Target, entry: Option<Entry>) -> bool {
        let own = (entry.zip(self.copy)).map(|(entry, copy)| entry.address(copy));
        matches!(target, Target::At(it) if self.libgomp.extent.contains(&it) || own == Some(it))
    }

    /// It has one of the names that Keel lacks.
    fn defines(&self, name: &str) -> bool {
        find_in_loaded(|it| it.defines(name).then(|| it.start())).contains(&self.libgomp.name.start)
    }
}

pub(super) struct Judge<'a> {
    survey: &'a Survey,
    providers: Vec<Provider<'a>>,
}

impl<'a> Judge<'a> {
    /// # Safety
    /// The survey is up to date, and the loader's list stays locked for `'a`.
    pub(super) unsafe fn new(survey: &'a Survey, providers: Vec<Provider<'a>>) -> Self {
        Self { survey, providers }
    }

    /// The libraries that use `provider`, or may come to. One that the loader has not bound to any
    /// copy yet counts for all of them.
    pub(super) fn members(&self, provider: Provider<'a>) -> impl Iterator<Item = &'a User> {
        (self.survey.users.iter())
            .filter(move |user| self.is_bound(user, provider) || self.is_undecided(user))
    }

    /// The libraries that use some other OpenMP runtime.
    pub(super) fn outsiders(&self) -> impl Iterator<Item = &'a User> {
        let is_in_a_group = |user| {
            (self.providers.iter()).any(|&it| self.is_bound(user, it) || self.is_undecided(user))
        };
        let uses_a_runtime = |user: &User| {
            (user.imports.iter()).any(|(import, entry)| {
                (entry.is_some() || !(import.is_own || import.name.starts_with("omp_")))
                    && self.target(import) != Target::Nowhere
            })
        };
        let is_runtime = |user: &User| self.survey.rivals.contains(&user.name);
        (self.survey.users.iter())
            .filter(move |user| !is_in_a_group(user) && uses_a_runtime(user) && !is_runtime(user))
    }

    /// Why `provider`'s libraries cannot run on Keel, if they cannot.
    pub(super) fn objection(&self, provider: Provider<'a>) -> Option<String> {
        if let Some(Name { path, .. }) = self.survey.unreadable.first() {
            return Some(format!("Keel cannot read what {path:?} imports"));
        }
        self.members(provider).find_map(|user| {
            let mut imports = user.imports.iter();
            let fault = imports.find_map(|(import, entry)| self.fault(provider, import, *entry))?;
            Some(format!("{:?} {fault}", user.name.path))
        })
    }

    /// Whether it may have misjudged `provider` for a library that is only half loaded.
    pub(super) fn has_doubts(&self, provider: Provider<'a>) -> bool {
        self.survey.users.iter().any(|user| self.is_undecided(user))
            && self.objection(provider).is_some()
    }

    fn target(&self, import: &Import) -> Target {
        // SAFETY: the promise made to `new`.
        let read = |import: &Import| unsafe { import.target() };
        let target = read(import);
        // Only the program has stubs, and it is the first object.
        let mut programs = self.survey.users.iter().take(1).flat_map(|it| &it.imports);
        (programs.find(|(it, _)| it.stub.map(Target::At) == Some(target)))
            .map_or(target, |(it, _)| read(it))
    }

    fn is_bound(&self, user: &User, provider: Provider<'_>) -> bool {
        (user.imports.iter()).any(|(import, entry)| provider.has(self.target(import), *entry))
    }

    fn is_undecided(&self, user: &User) -> bool {
        let targets = || user.imports.iter().map(|(import, _)| self.target(import));
        targets().any(|target| target == Target::Unknown)
            || targets().any(|target| target == Target::Unbound)
                && !self.providers.iter().any(|&it| self.is_bound(user, it))
    }

    fn fault(
        &self,
        provider: Provider<'_>,
        import: &Import,
        entry: Option<Entry>,
    ) -> Option<String> {
        let (name, target) = (&import.name, self.target(import));
        let is_elsewhere = matches!(target, Target::At(_)) && !provider.has(target, entry);
        if name.starts_with("__kmpc_") {
            return Some(format!("imports {name}, which is LLVM's OpenMP"));
        }
        if !entry.map_or_else(|| is_independent(name), Entry::runs_on_keel) {
            // Any library may give a function of its own a name that starts so.
            let is_unrelated = (import.is_own || name.starts_with("omp_"))
                && (is_elsewhere || target == Target::Unbound && !provider.defines(name));
            return (!is_unrelated).then(|| format!("imports {name}, which Keel lacks"));
        }
        match (target, self.survey.rivals.first()) {
            _ if entry.is_none() => None,
            _ if is_elsewhere => Some(format!("gets {name} from another library")),
            (Target::Unknown, _) => {
                Some(format!("refers to {name} in a way that Keel cannot change"))
            }
            (Target::Unbound, Some(Name { path, .. })) => {
                Some(format!("may get {name} from {path:?}"))
            }
            _ => None,
        }
    }
}
