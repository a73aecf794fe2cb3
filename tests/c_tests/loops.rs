use crate::support::{command, gtest_suite, run_gtest};

#[test]
fn suite() {
    let program = gtest_suite("loops", &[]);
    for threads in ["1", "2", "3", "8", "64"] {
        run_gtest(command(&program).env("KEEL_NUM_THREADS", threads));
    }
}
