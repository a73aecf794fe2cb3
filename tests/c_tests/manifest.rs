//! The format of `suite.toml`, in which a suite states what it needs beyond the default.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use serde::Deserialize;

pub const FILE: &str = "suite.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// Further sources and flags for the GoogleTest program.
    pub gtest: String,
    /// All of the sources and flags of each library, and of each program that needs its own.
    pub build: BTreeMap<String, String>,
    pub tests: BTreeMap<String, Test>,
    /// Patterns for the tests to leave out.
    pub skip: BTreeMap<Condition, Vec<String>>,
    /// Patterns for the GoogleTest cases to leave out.
    pub skip_cases: BTreeMap<Condition, Vec<String>>,
    /// Patterns for the files that the suite's Rust code or a makefile uses.
    pub used_elsewhere: Vec<String>,
    /// The folder is not meant to give the runner a test.
    pub no_tests: bool,
}

/// How to run a program.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Test {
    /// The default is the program that has the test's name.
    pub program: Option<String>,
    /// The program runs once with each count.
    pub threads: Vec<u32>,
    /// The variable that takes the count, if that is not `KEEL_NUM_THREADS`.
    pub threads_variable: Option<String>,
    pub env: BTreeMap<String, String>,
    pub args: Vec<String>,
    /// A GoogleTest filter.
    pub filter: Option<String>,
    /// A variable with the seconds that the program is meant to run, which extend its time-out.
    pub seconds_variable: Option<String>,
}

/// A way of building or running the tests.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Check,
    Valgrind,
    Tsan,
    Qemu,
    Hwloc,
    NoHwloc,
    NoCapi,
}

impl Manifest {
    pub fn read(folder: &Path) -> Self {
        let file = folder.join(FILE);
        if !file.exists() {
            return Self::default();
        }
        let text = fs::read_to_string(&file).unwrap();
        toml::from_str(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    }
}

impl Condition {
    fn holds(&self) -> bool {
        match self {
            Self::Hwloc => cfg!(feature = "hwloc"),
            Self::NoHwloc => !cfg!(feature = "hwloc"),
            Self::NoCapi => !cfg!(feature = "capi"),
            mode => Self::from_make().as_ref() == Some(mode),
        }
    }

    fn from_make() -> Option<Self> {
        let mode = toml::Value::String(env::var("KEEL_TEST_MODE").ok()?);
        Some(mode.try_into().expect("KEEL_TEST_MODE names a condition"))
    }
}

/// The patterns whose conditions hold in this run.
pub fn in_force(patterns: &BTreeMap<Condition, Vec<String>>) -> Vec<&str> {
    let holding = patterns.iter().filter(|(condition, _)| condition.holds());
    holding
        .flat_map(|(_, list)| list)
        .map(String::as_str)
        .collect()
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn fits(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(name)
}
