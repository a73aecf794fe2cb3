use std::fs;

use keel::ffi::library::{KEEL_VERSION_MAJOR, KEEL_VERSION_MINOR, KEEL_VERSION_PATCH};

use crate::support::source;

#[test]
fn the_committed_header_is_the_generated_one() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/keel.h"));
    let committed = fs::read_to_string(source("include/keel.h")).unwrap();
    assert!(
        committed == generated,
        "include/keel.h is out of date; run `make header`"
    );
}

#[test]
fn the_version_macros_match_the_package() {
    let version = format!("{KEEL_VERSION_MAJOR}.{KEEL_VERSION_MINOR}.{KEEL_VERSION_PATCH}");
    assert_eq!(version, env!("CARGO_PKG_VERSION"));
}
