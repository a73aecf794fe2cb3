//! Builds C and C++ programs against the real shared library, and runs them under a time-out.

#![allow(dead_code, reason = "each test binary uses a part of this")]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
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

/// Compiles `sources` and links them into `name` in [`build_dir`]. Pass `-lkeel` in `link_flags`
/// to link the library.
pub fn build(name: &str, sources: &[PathBuf], link_flags: &[&str]) -> PathBuf {
    // Tests share object files, and a program cannot be replaced while it is written.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let program = build_dir().join(name);
    let fresh = build_dir().join(format!("{name}.new"));
    let objects: Vec<_> = sources.iter().map(|source| compile(source)).collect();
    run(compiler(sources.iter().any(|source| is_cpp(source)))
        .args(objects)
        .arg("-L")
        .arg(build_dir())
        .arg("-Wl,-rpath,$ORIGIN")
        .args(link_flags)
        .arg("-o")
        .arg(&fresh));
    fs::rename(fresh, &program).unwrap();
    program
}

/// Builds the GoogleTest program made of every `.cc` file in `c_tests/<suite>`.
pub fn gtest_suite(suite: &str, link_flags: &[&str]) -> PathBuf {
    let mut sources: Vec<_> = fs::read_dir(source("c_tests").join(suite))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| is_cpp(path))
        .collect();
    sources.sort();
    let flags = [link_flags, &["-lkeel", "-lgtest_main", "-lgtest", "-ldl"]].concat();
    build(suite, &sources, &flags)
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

/// Runs a GoogleTest program, and fails unless some tests ran and all of them passed.
/// `KEEL_TEST_SKIP` has a pattern, between spaces, for each test that the runner cannot run.
pub fn run_gtest(command: &mut Command) {
    if let Ok(skipped) = env::var("KEEL_TEST_SKIP") {
        let mut arguments = command.get_args().filter_map(OsStr::to_str);
        let filter = arguments
            .find_map(|word| word.strip_prefix("--gtest_filter="))
            .unwrap_or("*");
        let separator = if filter.contains('-') { ':' } else { '-' };
        let skipped = skipped.split_whitespace().collect::<Vec<_>>().join(":");
        command.arg(format!("--gtest_filter={filter}{separator}{skipped}"));
    }
    let report = run(command);
    let passed = report
        .lines()
        .rfind(|line| line.starts_with("[  PASSED  ]"));
    assert!(
        passed.is_some_and(|line| !line.contains("] 0 tests")),
        "no test ran:\n{report}"
    );
    println!("{}", passed.unwrap());
}

fn is_cpp(source: &Path) -> bool {
    source
        .extension()
        .is_some_and(|extension| extension == "cc")
}

fn compile(file: &Path) -> PathBuf {
    let relative = file.strip_prefix(source("")).unwrap();
    let object = build_dir().join(relative.to_str().unwrap().replace('/', "-") + ".o");
    if !is_up_to_date(&object) {
        run(compiler(is_cpp(file))
            .args(["-MMD", "-c", relative.to_str().unwrap(), "-o"])
            .arg(&object)
            .current_dir(source("")));
    }
    object
}

/// Whether `object` is newer than every file that the compiler listed as its inputs.
fn is_up_to_date(object: &Path) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (Some(built), Ok(rule)) = (
        modified(object),
        fs::read_to_string(object.with_extension("d")),
    ) else {
        return false;
    };
    let mut inputs = rule.split_whitespace().skip(1).filter(|word| *word != "\\");
    inputs.all(|input| modified(&source(input)).is_some_and(|changed| changed < built))
}
