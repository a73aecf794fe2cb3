use std::env;

use crate::support::{build, command_within, run, source};

/// A few seconds of it, unless `make soak` asks for more.
#[test]
fn random_mix() {
    let sources = ["c_tests/soak/soak_test.cc", "c_tests/parallel/harness.cc"].map(source);
    let program = build(
        "soak",
        &sources,
        &["-lkeel", "-lgtest_main", "-lgtest", "-ldl"],
    );
    let seconds = env::var("KEEL_TEST_SOAK_SECONDS").map_or(0, |text| {
        text.parse().expect("SOAK_SECONDS is a whole number")
    });
    let report = run(command_within(seconds, program)
        .env("KEEL_NUM_THREADS", "4")
        // Freed blocks that a thread keeps for itself would count as growth.
        .env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"));
    assert!(report.contains("[  PASSED  ] 1 test"), "{report}");
    println!("{report}");
}
