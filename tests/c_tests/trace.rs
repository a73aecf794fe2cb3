use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{build, command, run, source};

static SCENARIOS: LazyLock<PathBuf> = LazyLock::new(|| {
    build(
        "trace",
        &[source("c_tests/trace/scenarios.cc")],
        &["-lkeel"],
    )
});

const FILE: &str = "trace.json";

/// A folder to run scenarios in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One in which `scenario` has run, and has printed nothing.
    fn after(scenario: &str) -> Self {
        let folder = Self::new();
        assert_eq!(folder.run(scenario, FILE).1, "");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, scenario: &str, variable: &str) -> Command {
        let mut command = command(&*SCENARIOS);
        command.arg(scenario).current_dir(&self.0);
        command.envs([("KEEL_NUM_THREADS", "3"), ("KEEL_TRACE", variable)]);
        command
    }

    /// Returns its standard output and error.
    fn run(&self, scenario: &str, variable: &str) -> (String, String) {
        let output = self.command(scenario, variable).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (text(output.stdout), text(output.stderr))
    }

    /// Runs `scenario` up to its pause, then `meanwhile`, and then the rest.
    fn during(&self, scenario: &str, meanwhile: impl FnOnce()) {
        let mut command = self.command(scenario, FILE);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child: Child = piped.spawn().unwrap();
        let stdout = child.stdout.as_mut().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        meanwhile();
        assert!(child.wait().unwrap().success());
    }

    fn files(&self) -> Vec<String> {
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        fs::read_dir(&self.0).unwrap().flatten().map(name).collect()
    }

    fn trace(&self, name: &str) -> Trace {
        Trace(serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap())
    }

    /// The launches in each of the other files, whose names must hold their processes' ids.
    fn others(&self) -> Vec<String> {
        let launches = |name: String| {
            let trace = self.trace(&name);
            assert_eq!(name, format!("trace.{}.json", trace.events()[0]["pid"]));
            trace.names("launch").join(", ")
        };
        let others = self.files().into_iter().filter(|name| name != FILE);
        let mut all: Vec<_> = others.map(launches).collect();
        all.sort();
        all
    }
}

struct Trace(Value);

impl Trace {
    fn events(&self) -> &[Value] {
        self.0["traceEvents"].as_array().unwrap()
    }

    /// In the order in which they began.
    fn of(&self, category: &str) -> Vec<&Value> {
        let all = self.events().iter();
        let mut found: Vec<_> = all.filter(|event| event["cat"] == category).collect();
        found.sort_by(|a, b| number(a, "ts").total_cmp(&number(b, "ts")));
        found
    }

    fn names(&self, category: &str) -> Vec<&str> {
        let found = self.of(category).into_iter();
        found.map(|event| event["name"].as_str().unwrap()).collect()
    }

    fn thread_of(&self, event: &Value) -> &str {
        let is_it = |it: &&Value| it["name"] == "thread_name" && it["tid"] == event["tid"];
        let named = self.events().iter().find(is_it).unwrap();
        named["args"]["name"].as_str().unwrap()
    }

    fn dropped(&self) -> usize {
        number(&self.0["otherData"], "dropped_events") as usize
    }
}

fn number(event: &Value, key: &str) -> f64 {
    event[key].as_f64().unwrap()
}

#[test]
fn launches_tasks_and_jobs_have_their_labels_counts_and_threads() {
    let trace = Folder::after("work").trace(FILE);
    let launches = ["launch", "loop", "outer", "inner", "launch"];
    assert_eq!(trace.names("launch"), launches);
    assert_eq!(trace.names("job"), ["outer", "outer"]);
    let labelled = ["loop", "loop", "outer", "outer", "inner"];
    assert_eq!(trace.names("task")[3..8], labelled);
    assert!(!trace.of("barrier").is_empty());
    assert_eq!(trace.dropped(), 0);

    let (launch, mut tasks) = (trace.of("launch")[0], trace.of("task")[..3].to_vec());
    assert_eq!(launch["args"], json!({"tasks": 3, "threads": 3}));
    assert_eq!(
        trace.of("launch")[4]["args"],
        json!({"tasks": 1, "threads": 1})
    );
    tasks.sort_by_key(|task| task["args"]["id"].as_u64());
    let end = |event| number(event, "ts") + number(event, "dur");
    for (id, task) in tasks.iter().enumerate() {
        assert_eq!(
            (&task["ph"], &task["args"]),
            (&json!("X"), &json!({"id": id}))
        );
        assert!(number(launch, "ts") <= number(task, "ts") && end(task) <= end(launch));
    }
    let threads: BTreeSet<_> = tasks.iter().map(|task| trace.thread_of(task)).collect();
    let workers = threads.iter().filter(|name| name.starts_with("keel-"));
    assert_eq!(workers.count(), 2, "{threads:?}");
}

#[test]
fn a_groups_jobs_pass_on_their_label_and_its_waiter_shows_as_asleep_in_a_wait() {
    let trace = Folder::after("group").trace(FILE);
    let label = "op \"\u{fffd}";
    assert_eq!(trace.names("job"), [label, label]);
    assert_eq!(trace.names("launch"), [label]);
    let wait = trace.of("wait")[0];
    assert_ne!(wait["tid"], trace.of("job")[0]["tid"]);
    assert!(trace.of("sleep").iter().any(|it| it["tid"] == wait["tid"]));
}

#[test]
fn any_label_or_thread_name_stays_text() {
    let trace = Folder::after("odd-labels").trace(FILE);
    let odd = "\"q\" \\ \n\x01 größe \u{fffd}";
    assert_eq!(
        trace.names("launch"),
        [odd, &"x".repeat(253), &"y".repeat(256)]
    );
    assert_eq!(trace.thread_of(trace.of("launch")[0]), "a\"\\\n\u{fffd}");
}

#[test]
fn nothing_is_written_without_the_variable_or_before_first_use() {
    let folder = Folder::new();
    for (scenario, variable) in [("odd-labels", ""), ("explicit", " "), ("unused", FILE)] {
        assert_eq!(folder.run(scenario, variable).1, "");
    }
    assert!(folder.files().is_empty());
}

#[test]
fn a_full_buffer_keeps_the_newest_events_and_says_so() {
    let folder = Folder::new();
    let (_, stderr) = folder.run("flood", FILE);
    let trace = folder.trace(FILE);
    let (launches, dropped) = (trace.names("launch"), trace.dropped());
    assert_eq!(launches.len() + trace.of("task").len() + dropped, 2 * 40003);
    assert!(!launches.contains(&"oldest") && launches.contains(&"32000"));
    assert!(launches.ends_with(&["(no room for the label)", "newest"]));
    assert_eq!(
        trace.names("dropped"),
        [format!("{dropped} events were dropped")]
    );
    assert_eq!(stderr.lines().count(), 1);
    assert!(
        stderr.contains(&format!("dropped {dropped} events")),
        "{stderr}"
    );
}

#[test]
fn threads_that_have_exited_keep_their_events_and_names_in_bounded_memory() {
    let trace = Folder::after("many-threads").trace(FILE);
    let launches = trace.of("launch").into_iter();
    let names: Vec<_> = launches.map(|launch| trace.thread_of(launch)).collect();
    assert_eq!(
        names,
        Vec::from_iter((0..300).map(|at| format!("brief-{at}")))
    );
}

#[test]
fn a_task_may_exit_while_another_thread_records() {
    let folder = Folder::new();
    folder.run("exit-in-task", FILE);
    assert!(folder.trace(FILE).names("launch").contains(&"busy"));
    assert_eq!(folder.files(), [FILE]);
}

#[test]
fn the_trace_outlasts_exit_handlers_and_a_change_of_directory() {
    let trace = Folder::after("late").trace(FILE);
    assert_eq!(trace.names("launch"), ["main", "atexit"]);
}

#[test]
fn a_sudden_end_leaves_what_was_last_written_by_that_run() {
    let folder = Folder::after("explicit");
    assert_eq!(folder.trace(FILE).names("launch"), ["written"]);
    folder.run("abrupt", FILE);
    assert!(folder.trace(FILE).events().is_empty());
    assert_eq!(folder.files(), [FILE]);
}

#[test]
fn a_forked_child_writes_its_own_events_to_its_own_file() {
    let folder = Folder::after("forks");
    assert_eq!(folder.trace(FILE).names("launch"), ["parent"]);
    assert_eq!(folder.others(), ["child", "early child", "written"]);
}

#[test]
fn a_second_program_leaves_the_file_of_a_live_one_alone() {
    let folder = Folder::new();
    folder.during("server", || {
        folder.run("idle", FILE);
        folder.run("late", FILE);
        assert_eq!(folder.trace(FILE).names("launch"), ["server"]);
    });
    assert_eq!(folder.others(), ["main, atexit"]);
}

#[test]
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

#[test]
fn a_link_is_followed_and_stays() {
    let folder = Folder::new();
    symlink("target.json", folder.path(FILE)).unwrap();
    folder.run("explicit", FILE);
    assert_eq!(folder.trace("target.json").names("launch"), ["written"]);
    assert!(folder.path(FILE).is_symlink());
}

#[test]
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

#[test]
#[cfg(feature = "capi")]
fn calls_without_memory_drop_their_events() {
    let folder = Folder::new();
    assert!(folder.run("no-memory", FILE).1.contains("dropped 2 events"));
    assert_eq!(folder.trace(FILE).dropped(), 2);
}
