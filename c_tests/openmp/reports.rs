//! What the counters, the trace and the report say.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::scripts::{load, output, quietly, script, teams};
use crate::registry::{apply, register};

#[apply(register)]
fn the_counters_are_exact() {
    let text = teams("counters");
    let words: Vec<_> = text.split_whitespace().collect();
    assert!(
        words.ends_with(&["regions", "10", "region_threads", "5"]),
        "{text}"
    );
}

#[apply(register)]
fn regions_and_their_members_are_in_the_trace() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("trace.json");
    quietly(script("teams", "install meet=4 meet=1 regions=2").env("KEEL_TRACE", &file));
    let trace: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let of = |category: &str| -> Vec<_> {
        let is_it = |it: &&Value| it["cat"] == category && it["name"] == "OpenMP region";
        events.iter().filter(is_it).collect()
    };
    let sizes: Vec<_> = of("launch").iter().map(|it| it["args"].clone()).collect();
    assert_eq!(sizes, [4, 1].map(|it| json!({"tasks": it, "threads": it})));
    let members = of("task");
    let mut ids: Vec<_> = members.iter().map(|it| it["args"]["id"].as_u64()).collect();
    ids.sort();
    assert_eq!(ids, [0, 0, 1, 2, 3].map(Some));
    let threads: BTreeSet<_> = members.iter().map(|it| it["tid"].as_u64()).collect();
    assert_eq!(threads.len(), 4);
    assert!(events.iter().any(|it| it["cat"] == "barrier"));
}

#[apply(register)]
fn a_process_without_openmp_has_an_empty_report() {
    assert_eq!(
        load("install report libraries verbose=0 null_arguments"),
        ""
    );
}

#[apply(register)]
fn a_verbose_process_hears_of_each_library_once() {
    let steps = "verbose=1 now=plain.so install install now=now.so moved=now.so moved=plain.so";
    let err = output(script("loader", steps).env("KEEL_VERBOSE", "1")).err;
    let moves = err.lines().filter(|it| it.contains("OpenMP moved from"));
    let libraries: Vec<_> = moves.map(|it| it.rsplit_once(" for ").unwrap().1).collect();
    assert_eq!(libraries, [r#""plain.so""#, r#""now.so""#]);
}
