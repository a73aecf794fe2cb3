use crate::support::{command, gtest_suite, run_gtest};

#[test]
fn suite() {
    run_gtest(&mut command(gtest_suite("graph", &[])));
}
