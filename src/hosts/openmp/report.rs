//! Which OpenMP libraries run on Keel, which do not, and why.

use std::fmt;

/// The OpenMP libraries of the process, by their runtimes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// In the order of loading.
    pub groups: Vec<Group>,
}

/// Libraries that share a runtime, and so move together or not at all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// The path of their copy of libgomp, or `None` if they use another runtime.
    pub runtime: Option<String>,
    /// Their paths. The program itself can be one of them.
    pub libraries: Vec<String>,
    /// Why they stay on their own runtime, or `None` if they run on Keel.
    pub reason: Option<String>,
}

impl Group {
    /// Whether their regions run on Keel.
    pub fn runs_on_keel(&self) -> bool {
        self.reason.is_none()
    }
}

/// One line.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.runtime, &self.reason) {
            (Some(runtime), None) => write!(f, "OpenMP moved from {runtime:?} to Keel")?,
            (Some(runtime), _) => write!(f, "OpenMP stays on {runtime:?}")?,
            (None, _) => write!(f, "OpenMP stays on its own runtime")?,
        }
        for (at, library) in self.libraries.iter().enumerate() {
            write!(f, "{} {library:?}", if at == 0 { " for" } else { "," })?;
        }
        (self.reason.iter()).try_for_each(|reason| write!(f, ", because {reason}"))
    }
}

/// A line for each group.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.groups.iter().try_for_each(|it| writeln!(f, "{it}"))
    }
}

/// The reason for a copy of libgomp that nobody has asked Keel to move.
pub(super) const NOT_INSTALLED: &str = "Keel has not been installed since it was loaded";

/// The groups as they were when stderr last heard of them.
pub(super) struct Told(Vec<Group>);

impl Told {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    /// What stderr should hear now: once of each group that stays, and if verbose of each library.
    pub(super) fn news(&mut self, report: &Report, is_verbose: bool) -> Vec<Group> {
        let is_settled = |group: &&Group| {
            group.reason.as_deref() != Some(NOT_INSTALLED) && !group.libraries.is_empty()
        };
        let untold = |group: &Group| {
            let is_alike = |it: &&Group| it.runtime == group.runtime && it.reason == group.reason;
            let told = || self.0.iter().filter(is_alike);
            let mut news = group.clone();
            (news.libraries).retain(|path| told().all(|it| !it.libraries.contains(path)));
            let is_wanted = is_verbose || !group.runs_on_keel() && told().next().is_none();
            (is_wanted && !news.libraries.is_empty()).then_some(news)
        };
        let settled = || report.groups.iter().filter(is_settled);
        let news = settled().filter_map(untold).collect();
        self.0 = settled().cloned().collect();
        news
    }
}
