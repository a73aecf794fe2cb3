//! Replays answers recorded from the original libraries through the C ABI, one test for each file.
//! The files are those in `tests/cases`, or in the folder that `KEEL_CASES` names.

mod allocator;
mod graph;

use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

mod device;

#[test]
fn device() {
    replay("device", device::check);
}

/// Runs `check` on every case of `<name>.jsonl`; it returns what was wrong, if anything.
fn replay(name: &str, check: impl Fn(&Value) -> Result<(), String>) {
    let own = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let folder = env::var_os("KEEL_CASES").map_or_else(own, PathBuf::from);
    let path = folder.join(format!("{name}.jsonl"));
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let cases: Vec<Value> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<_, _>>()
        .unwrap_or_else(|error| panic!("{path:?}: {error}"));
    assert!(!cases.is_empty(), "{path:?} has no cases");
    let wrong: Vec<String> = cases
        .iter()
        .filter_map(|case| Some(format!("{}: {}", case["id"], check(case).err()?)))
        .collect();
    let (failed, all) = (wrong.len(), cases.len());
    assert!(
        wrong.is_empty(),
        "{failed} of {all} cases are wrong:\n{}",
        wrong.join("\n")
    );
    println!("{name}: all {all} cases are right");
}

#[test]
fn graph() {
    replay("graph", graph::check);
}

#[test]
fn allocator() {
    replay("allocator", allocator::check);
}
