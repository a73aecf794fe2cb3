use crate::support::{build, command, gtest_suite, run_gtest, source};

#[test]
fn suite() {
    let constructor = [source("c_tests/config/constructor.c")];
    let plugin = build("config-plugin.so", &constructor, &["-shared", "-lkeel"]);
    run_gtest(command(gtest_suite("config", &[])).env("KEEL_TEST_PLUGIN", plugin));
}
