//! Finds the suites in `c_tests/`, and runs their tests. `docs/testing.md` says how to add one.

#[path = "../support/mod.rs"]
mod support;

mod build;
mod files;
mod manifest;
mod registry;
mod run;
mod suite;

// Rust cannot find modules by itself, so each suite that has a `mod.rs` is named here.
#[path = "../../c_tests/openmp/mod.rs"]
mod openmp;
#[path = "../../c_tests/placement/mod.rs"]
mod placement;
#[path = "../../c_tests/trace/mod.rs"]
mod trace;

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use libtest_mimic::{Arguments, Trial};

use crate::suite::Suite;

/// libtest-mimic takes one filter, but `cargo test` allows several.
#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    arguments: Arguments,
    /// Further filters. A test runs if it matches any filter
    more_filters: Vec<String>,
}

impl CommandLine {
    fn selects(&self, trial: &Trial) -> bool {
        let with_filter = |filter: &String| Arguments {
            filter: Some(filter.clone()),
            ..self.arguments.clone()
        };
        let mut others = self.more_filters.iter().map(with_filter);
        !self.arguments.is_filtered_out(trial) || others.any(|it| !it.is_filtered_out(trial))
    }
}

fn trial(suite: &Suite, name: &str, body: impl FnOnce() + Send + 'static) -> Trial {
    let trial = Trial::test(format!("{}::{name}", suite.name), || {
        body();
        Ok(())
    });
    trial.with_ignored_flag(suite.skips(name))
}

fn main() -> ExitCode {
    let command_line = CommandLine::parse();
    let shows_output = command_line.arguments.nocapture || command_line.arguments.show_output;

    let mut trials = Vec::new();
    for suite in Suite::find_all().into_iter().map(Arc::new) {
        for run in suite.runs.clone() {
            let (name, owner) = (run.name.clone(), Arc::clone(&suite));
            trials.push(trial(&suite, &name, move || {
                let output = run::execute(&owner, &run);
                if shows_output {
                    print!("{output}");
                }
            }));
        }
        for (name, body) in &suite.rust_tests {
            trials.push(trial(&suite, name, *body));
        }
    }
    trials.retain(|trial| command_line.selects(trial));

    let arguments = Arguments {
        filter: None,
        ..command_line.arguments
    };
    libtest_mimic::run(&arguments, trials).exit_code()
}
