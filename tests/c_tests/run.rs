//! Runs one program of a suite as its manifest says.

use std::env;
use std::process::Command;

use crate::build::{build, output_dir};
use crate::files::GTEST;
use crate::manifest::in_force;
use crate::suite::{Run, Suite, is_library};
use crate::support::{self, build_dir, command_within, source};

/// Builds and runs the program, fails the test if it fails, and returns its standard output.
pub fn execute(suite: &Suite, run: &Run) -> String {
    for (library, recipe) in suite.recipes.iter().filter(|(name, _)| is_library(name)) {
        build(&suite.name, library, &format!("{recipe} -shared"));
    }
    let mut command = command(suite, run);
    if run.program != GTEST {
        return support::run(&mut command);
    }
    let report = support::run(command.arg(gtest_filter(suite, run)));
    let passed = report
        .lines()
        .rfind(|line| line.starts_with("[  PASSED  ]"));
    assert!(
        passed.is_some_and(|line| !line.contains("] 0 tests")),
        "no test ran:\n{report}"
    );
    report
}

fn command(suite: &Suite, run: &Run) -> Command {
    let test = &run.test;
    let program = build(&suite.name, &run.program, &suite.recipes[&run.program]);
    let mut command = command_within(planned_seconds(run), program);
    command.args(test.args.iter().map(|it| with_paths(suite, it)));
    command.envs(
        test.env
            .iter()
            .map(|(name, it)| (name, with_paths(suite, it))),
    );
    if let Some(count) = run.threads {
        let variable = test.threads_variable.as_deref();
        command.env(variable.unwrap_or("KEEL_NUM_THREADS"), count.to_string());
    }
    command
}

fn planned_seconds(run: &Run) -> u64 {
    let Some(variable) = &run.test.seconds_variable else {
        return 0;
    };
    env::var(variable).map_or(0, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{variable} is not a whole number"))
    })
}

fn with_paths(suite: &Suite, text: &str) -> String {
    text.replace("{built}", output_dir(&suite.name).to_str().unwrap())
        .replace(
            "{libkeel}",
            build_dir().join("libkeel.so.0").to_str().unwrap(),
        )
        .replace("{tests}", source("tests").to_str().unwrap())
}

/// In a filter, the patterns after the first `-` are the cases to leave out.
fn gtest_filter(suite: &Suite, run: &Run) -> String {
    let mut filter = run.test.filter.as_deref().unwrap_or("*").to_owned();
    for pattern in in_force(&suite.manifest.skip_cases) {
        filter.push(if filter.contains('-') { ':' } else { '-' });
        filter.push_str(pattern);
    }
    format!("--gtest_filter={filter}")
}
