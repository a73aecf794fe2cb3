//! Commands that compile against the real shared library, and that run programs under a time-out.

#![allow(dead_code, reason = "each test binary uses a part of this")]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

/// A program that runs for longer than this has hung.
const TIME_OUT_SECONDS: u64 = 300;

/// Valgrind and qemu are slower, and translate the code again in each forked child.
const TIME_OUT_SECONDS_UNDER_A_RUNNER: u64 = 1800;

/// A path in the source tree.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A library that cargo built for this test run: `libkeel.so` or `libkeel.a`.
pub fn built_library(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

/// Where programs are built. It holds `libkeel.so.0`, and each program looks for that beside itself.
pub fn build_dir() -> &'static Path {
    static DIR: OnceLock<PathBuf> = OnceLock::new();
    DIR.get_or_init(|| {
        let library = built_library("libkeel.so");
        let dir = library.ancestors().nth(2).unwrap().join("c_tests");
        fs::create_dir_all(&dir).unwrap();
        for name in ["libkeel.so", "libkeel.so.0"] {
            if !dir.join(name).exists() {
                std::os::unix::fs::symlink("../deps/libkeel.so", dir.join(name)).unwrap();
            }
        }
        dir
    })
}

/// The C or C++ compiler, with the project's warnings and include paths.
pub fn compiler(cpp: bool) -> Command {
    let mut command = cc::Build::new()
        .cpp(cpp)
        .target(env!("KEEL_BUILD_TARGET"))
        .host(env!("KEEL_BUILD_HOST"))
        .opt_level(1)
        .debug(false)
        .cargo_metadata(false)
        .std(if cpp { "c++17" } else { "gnu11" })
        .includes([source("include"), source("c_tests")])
        .get_compiler()
        .to_command();
    command.args(["-Wall", "-Wextra", "-Werror", "-pthread", "-g1"]);
    command
}

/// A command for `program` that is killed if it hangs, and sees none of the variables that Keel
/// reads. `KEEL_TEST_RUNNER` names a program to run it under, such as valgrind.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    command_within(0, program)
}

/// [`command`] for a program that is meant to run for `seconds`.
pub fn command_within(seconds: u64, program: impl AsRef<OsStr>) -> Command {
    let runner = env::var("KEEL_TEST_RUNNER").unwrap_or_default();
    let margin = if runner.is_empty() {
        TIME_OUT_SECONDS
    } else {
        TIME_OUT_SECONDS_UNDER_A_RUNNER
    };
    let mut command = Command::new("timeout");
    command.args([
        "--verbose",
        "--signal=KILL",
        &(seconds + margin).to_string(),
    ]);
    command.args(runner.split_whitespace());
    command.arg(program);
    // Cargo's path would outrank the program's own, and can hold a stale libkeel.so.0.
    command.env_remove("LD_LIBRARY_PATH");
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        let is_read = ["KEEL_", "TVM_", "OMP_", "PYTORCH_"]
            .iter()
            .any(|p| text.starts_with(p));
        if is_read && !text.starts_with("KEEL_TEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Runs `command`, fails the test if it fails, and returns its standard output.
pub fn run(command: &mut Command) -> String {
    // `Debug` would print the whole environment that `cc` sets, secrets included.
    let is_keels = |name: &OsStr| name.as_encoded_bytes().starts_with(b"KEEL_");
    let variables: Vec<_> = command
        .get_envs()
        .filter(|(name, _)| is_keels(name))
        .collect();
    let arguments: Vec<_> = command.get_args().collect();
    let shown = format!("{variables:?} {:?} {arguments:?}", command.get_program());
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{shown}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{shown}: {}\n{stdout}\n{stderr}",
        output.status
    );
    stdout
}
