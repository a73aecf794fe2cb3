//! Runs the programs, and the scripts of steps that they take.

use std::env;
use std::process::Command;

use super::recipes::built;
use crate::build::output_dir;
use crate::support::{command, source};

pub struct Output {
    pub out: String,
    pub err: String,
}

pub fn output(command: &mut Command) -> Output {
    let done = command.output().unwrap();
    let folder = format!("{}/", output_dir("openmp").display());
    let text = |bytes| String::from_utf8_lossy(bytes).replace(&folder, "");
    let (out, err) = (text(&done.stdout), text(&done.stderr));
    let arguments: Vec<_> = command.get_args().collect();
    let status = done.status;
    assert!(status.success(), "{arguments:?}: {status}\n{out}\n{err}");
    Output { out, err }
}

/// `NAME+keel` is the program with libkeel_openmp.so preloaded. A runner has its own use for
/// `LD_PRELOAD`, so under one it is linked with that library instead.
pub fn program(name: &str) -> Command {
    let library = name
        .strip_suffix("+keel")
        .map(|it| (it, built("libkeel_openmp.so")));
    let preloaded = library.filter(|_| env::var_os("KEEL_TEST_RUNNER").is_none());
    let mut command = command(built(preloaded.as_ref().map_or(name, |it| it.0)));
    command.envs(preloaded.map(|(_, library)| ("LD_PRELOAD", library)));
    let known_leaks = source("c_tests/openmp/valgrind.supp");
    let options = format!(
        "--keep-debuginfo=yes --suppressions={}",
        known_leaks.display()
    );
    command.env("VALGRIND_OPTS", options);
    for name in ["GOMP_SPINCOUNT", "GOMP_STACKSIZE", "GOMP_CPU_AFFINITY"] {
        command.env_remove(name);
    }
    command
}

pub fn script(name: &str, steps: &str) -> Command {
    for library in steps.split([' ', '\n', '=', ',']) {
        if library.ends_with(".so") {
            built(library);
        }
    }
    let mut command = program(name);
    command.args(steps.split_whitespace());
    // libgomp's spinning would only slow the test down.
    command.envs([("KEEL_NUM_THREADS", "3"), ("GOMP_SPINCOUNT", "100")]);
    // Each copy of libgomp takes some of that room.
    command.env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=16384");
    command
}

/// Runs a script that must leave stderr empty, and returns its output.
pub fn quietly(command: &mut Command) -> String {
    let Output { out, err } = output(command);
    assert_eq!(err, "", "{:?}", command.get_args());
    out
}

pub fn load(steps: &str) -> String {
    quietly(&mut script("loader", steps))
}

pub fn teams(steps: &str) -> String {
    quietly(&mut script("teams", &format!("install {steps}")))
}

/// Runs a script after which one group stays, and checks that each way of telling has the reason.
pub fn stays_because(reason: &str, steps: &str) -> Output {
    let output = output(&mut script("loader", &format!("{steps} report libraries")));
    let Output { out, err } = &output;
    let tells = |start: &str, line: &str| line.starts_with(start) && line.contains(reason);
    // A region that the library was loaded in gets a warning too.
    let warnings = usize::from(steps.contains("_inside="));
    assert_eq!(err.matches("was loaded during a region").count(), warnings);
    assert_eq!(err.lines().count(), 1 + warnings, "{steps}\n{err}");
    assert!(tells("keel: OpenMP stays on", err), "{steps}\n{err}");
    assert!(out.lines().any(|it| tells("OpenMP stays on", it)), "{out}");
    assert!(tells("", out.lines().last().unwrap()), "{steps}\n{out}");
    output
}
