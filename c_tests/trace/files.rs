//! When a trace is written, and to which file.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::process::Command;

use super::folder::{FILE, Folder};
use crate::registry::{apply, register};
use crate::support::run;

#[apply(register)]
fn nothing_is_written_without_the_variable_or_before_first_use() {
    let folder = Folder::new();
    for (scenario, variable) in [("odd-labels", ""), ("explicit", " "), ("unused", FILE)] {
        assert_eq!(folder.run(scenario, variable).1, "");
    }
    assert!(folder.files().is_empty());
}

#[apply(register)]
fn a_task_may_exit_while_another_thread_records() {
    let folder = Folder::new();
    folder.run("exit-in-task", FILE);
    assert!(folder.trace(FILE).names("launch").contains(&"busy"));
    assert_eq!(folder.files(), [FILE]);
}

#[apply(register)]
fn the_trace_outlasts_exit_handlers_and_a_change_of_directory() {
    let trace = Folder::after("late").trace(FILE);
    assert_eq!(trace.names("launch"), ["main", "atexit"]);
}

#[apply(register)]
fn a_sudden_end_leaves_what_was_last_written_by_that_run() {
    let folder = Folder::after("explicit");
    assert_eq!(folder.trace(FILE).names("launch"), ["written"]);
    folder.run("abrupt", FILE);
    assert!(folder.trace(FILE).events().is_empty());
    assert_eq!(folder.files(), [FILE]);
}

#[apply(register)]
fn a_forked_child_writes_its_own_events_to_its_own_file() {
    let folder = Folder::after("forks");
    assert_eq!(folder.trace(FILE).names("launch"), ["parent"]);
    assert_eq!(folder.others(), ["child", "early child", "written"]);
}

#[apply(register)]
fn a_second_program_leaves_the_file_of_a_live_one_alone() {
    let folder = Folder::new();
    folder.during("server", || {
        folder.run("idle", FILE);
        folder.run("late", FILE);
        assert_eq!(folder.trace(FILE).names("launch"), ["server"]);
    });
    assert_eq!(folder.others(), ["main, atexit"]);
}

#[apply(register)]
fn a_program_leaves_a_trace_alone_that_was_written_since_it_started() {
    let folder = Folder::new();
    folder.during("slow-starter", || {
        folder.run("explicit", FILE);
        // The kernel's stamp can be a tick behind.
        let file = fs::File::open(folder.path(FILE)).unwrap();
        file.set_modified(std::time::SystemTime::now()).unwrap();
    });
    assert_eq!(folder.trace(FILE).names("launch"), ["written"]);
    assert_eq!(folder.others(), ["slow"]);
}

#[apply(register)]
fn a_link_is_followed_and_stays() {
    let folder = Folder::new();
    symlink("target.json", folder.path(FILE)).unwrap();
    folder.run("explicit", FILE);
    assert_eq!(folder.trace("target.json").names("launch"), ["written"]);
    assert!(folder.path(FILE).is_symlink());
}

#[apply(register)]
fn a_file_that_cannot_be_written_gets_one_line_and_an_error() {
    let folder = Folder::new();
    run(Command::new("mkfifo").arg(folder.path("fifo")));
    fs::create_dir(folder.path("folder")).unwrap();
    for (scenario, path, cause) in [
        ("unwritable", "missing/trace.json", "No such file"),
        ("unwritable", "fifo", "not a regular file"),
        ("unwritable", "folder", "not a regular file"),
        ("unwritable", "/dev/fd/99", "not a regular file"),
        ("file-limit", FILE, "too large"),
    ] {
        let (error, stderr) = folder.run(scenario, path);
        assert!(error.contains(path) && error.contains(cause), "{error}");
        assert_eq!(stderr, format!("keel: {error}"));
    }
    assert!(folder.run("broken-stderr", "fifo").0.contains("fifo"));
    assert!(
        folder
            .path("fifo")
            .metadata()
            .unwrap()
            .file_type()
            .is_fifo()
    );
    assert!(folder.trace(FILE).events().is_empty());
    assert_eq!(folder.files().len(), 3);
}
