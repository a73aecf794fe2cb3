use std::path::PathBuf;
use std::process::Command;

use crate::support::{build, command, gtest_suite, run_gtest, source};

/// A command for a suite that has `WithHwloc` and `WithoutHwloc` tests, and may pretend to run on
/// another machine.
pub fn machine_suite(program: PathBuf) -> Command {
    let other_build = if cfg!(feature = "hwloc") {
        "WithoutHwloc"
    } else {
        "WithHwloc"
    };
    let mut suite = command(program);
    suite
        .arg(format!("--gtest_filter=-{other_build}.*"))
        .env("KEEL_TEST_MACHINES", source("tests/machines"));
    suite
}

#[test]
fn suite() {
    let plugin = source("c_tests/topology/constructor_plugin.c");
    let plugin = build("topology-plugin.so", &[plugin], &["-shared"]);
    run_gtest(
        machine_suite(gtest_suite("topology", &["-rdynamic"])).env("KEEL_TEST_PLUGIN", plugin),
    );
}
