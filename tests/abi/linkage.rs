use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::support::{built_library, run, source};

fn defined_symbols(library: &str, scope: &str) -> BTreeSet<String> {
    let listing = run(Command::new("nm")
        .args([scope, "--defined-only", "--format=just-symbols"])
        .arg(built_library(library)));
    listing.lines().map(str::to_owned).collect()
}

#[test]
fn the_shared_library_exports_what_the_header_declares_and_nothing_else() {
    let header = fs::read_to_string(source("include/keel.h")).unwrap();
    let declared: BTreeSet<String> = header
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .filter_map(|line| line.split_once('(')?.0.rsplit([' ', '*']).next())
        .filter(|name| name.starts_with("keel_"))
        .map(str::to_owned)
        .collect();
    assert_eq!(defined_symbols("libkeel.so", "--dynamic"), declared);
}

#[test]
fn the_static_library_has_none_of_tvms_names() {
    let symbols = defined_symbols("libkeel.a", "--extern-only");
    assert!(symbols.contains("keel_version"));
    let is_tvms = |name: &&String| name.starts_with("TVM") || name.starts_with("_ZN3tvm");
    assert_eq!(symbols.iter().find(is_tvms), None);
}

#[test]
fn the_shared_library_has_its_soname_and_is_never_unloaded() {
    let dynamic = run(Command::new("readelf")
        .arg("-d")
        .arg(built_library("libkeel.so")));
    assert!(dynamic.contains("[libkeel.so.0]"), "{dynamic}");
    assert!(dynamic.contains("NODELETE"), "{dynamic}");
}
