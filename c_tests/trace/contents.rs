//! Which events a trace holds, and which it drops.

use std::collections::BTreeSet;

use serde_json::json;

use super::folder::{FILE, Folder};
use super::parsed::number;
use crate::registry::{apply, register};

#[apply(register)]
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

#[apply(register)]
fn a_groups_jobs_pass_on_their_label_and_its_waiter_shows_as_asleep_in_a_wait() {
    let trace = Folder::after("group").trace(FILE);
    let label = "op \"\u{fffd}";
    assert_eq!(trace.names("job"), [label, label]);
    assert_eq!(trace.names("launch"), [label]);
    let wait = trace.of("wait")[0];
    assert_ne!(wait["tid"], trace.of("job")[0]["tid"]);
    assert!(trace.of("sleep").iter().any(|it| it["tid"] == wait["tid"]));
}

#[apply(register)]
fn any_label_or_thread_name_stays_text() {
    let trace = Folder::after("odd-labels").trace(FILE);
    let odd = "\"q\" \\ \n\x01 größe \u{fffd}";
    assert_eq!(
        trace.names("launch"),
        [odd, &"x".repeat(253), &"y".repeat(256)]
    );
    assert_eq!(trace.thread_of(trace.of("launch")[0]), "a\"\\\n\u{fffd}");
}

#[apply(register)]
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

#[apply(register)]
fn threads_that_have_exited_keep_their_events_and_names_in_bounded_memory() {
    let trace = Folder::after("many-threads").trace(FILE);
    let launches = trace.of("launch").into_iter();
    let names: Vec<_> = launches.map(|launch| trace.thread_of(launch)).collect();
    assert_eq!(
        names,
        Vec::from_iter((0..300).map(|at| format!("brief-{at}")))
    );
}

#[apply(register)]
fn calls_without_memory_drop_their_events() {
    let folder = Folder::new();
    assert!(folder.run("no-memory", FILE).1.contains("dropped 2 events"));
    assert_eq!(folder.trace(FILE).dropped(), 2);
}
