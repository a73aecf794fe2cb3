//! Finds the suites, and works out which tests each one has.

use std::collections::BTreeMap;

use crate::files::{self, GTEST};
use crate::manifest::{Manifest, Test, fits, in_force};
use crate::registry;
use crate::support::source;

/// A folder of `c_tests/`.
pub struct Suite {
    pub name: String,
    pub manifest: Manifest,
    /// The sources and flags of each program and library.
    pub recipes: BTreeMap<String, String>,
    pub runs: Vec<Run>,
    pub rust_tests: BTreeMap<String, fn()>,
}

/// One run of a program, which is one test to cargo.
#[derive(Clone)]
pub struct Run {
    pub name: String,
    pub program: String,
    pub threads: Option<u32>,
    pub test: Test,
}

impl Suite {
    pub fn find_all() -> Vec<Self> {
        let root = source("c_tests");
        let names = files::names_in(&root);
        for name in &names {
            assert!(
                root.join(name).is_dir(),
                "c_tests/{name} is in no suite's folder"
            );
        }
        names.into_iter().map(Self::read).collect()
    }

    fn read(name: String) -> Self {
        let folder = source("c_tests").join(&name);
        let manifest = Manifest::read(&folder);
        let recipes = files::recipes(&folder, &manifest);

        // Each program is a test, whether or not the manifest says how to run it.
        let mut tests = manifest.tests.clone();
        for program in recipes.keys().filter(|it| !is_library(it)) {
            tests.entry(program.clone()).or_default();
        }
        let suite = Self {
            runs: tests
                .iter()
                .flat_map(|(name, test)| runs_of(name, test))
                .collect(),
            rust_tests: registry::tests_of(&name),
            name,
            manifest,
            recipes,
        };
        suite.check();
        suite
    }

    /// Refuses a suite without tests, and a manifest that names what is not there.
    fn check(&self) {
        let suite = format!("c_tests/{}", self.name);
        let runs = self.runs.iter().map(|run| &run.name);
        let tests: Vec<_> = runs.chain(self.rust_tests.keys()).collect();
        assert!(
            !tests.is_empty() || self.manifest.no_tests,
            "{suite} has no test"
        );
        for Run { program, test, .. } in &self.runs {
            assert!(
                self.recipes.contains_key(program),
                "{suite} has no program named {program}"
            );
            assert!(
                test.filter.is_none() || program == GTEST,
                "{suite}: {program} takes no filter"
            );
        }
        for pattern in self.manifest.skip.values().flatten() {
            let is_used = tests.iter().any(|name| fits(pattern, name));
            assert!(is_used, "{suite} skips {pattern}, but has no such test");
        }
    }

    pub fn skips(&self, test: &str) -> bool {
        let patterns = in_force(&self.manifest.skip);
        patterns.iter().any(|pattern| fits(pattern, test))
    }
}

pub fn is_library(name: &str) -> bool {
    name.ends_with(".so")
}

fn runs_of(name: &str, test: &Test) -> Vec<Run> {
    let run = |threads: Option<u32>| Run {
        name: match threads {
            None => name.to_owned(),
            Some(1) => format!("{name}_on_1_thread"),
            Some(count) => format!("{name}_on_{count}_threads"),
        },
        program: test.program.as_deref().unwrap_or(name).to_owned(),
        threads,
        test: test.clone(),
    };
    if test.threads.is_empty() {
        return vec![run(None)];
    }
    test.threads.iter().map(|&count| run(Some(count))).collect()
}
