use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{build, build_dir, command, gtest_suite, run, run_gtest, source};

/// Two cores must not hide a bug that sixteen would show.
const THREAD_COUNTS: [&str; 5] = ["1", "2", "3", "8", "64"];

static SUITE: LazyLock<PathBuf> = LazyLock::new(|| gtest_suite("parallel", &["-rdynamic"]));

static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let plugin = source("c_tests/topology/constructor_plugin.c");
    build("parallel-plugin.so", &[plugin], &["-shared"])
});

/// It starts 4,096 threads whatever the pool's size, so once is enough.
const WIDEST_BARRIER: &str = "Rule2Barrier.WorksAtTheThreadLimit";

fn run_suite(threads: &str, wait_policy: &str) {
    run_gtest(
        command(&*SUITE)
            .arg(format!("--gtest_filter=-{WIDEST_BARRIER}"))
            .env("KEEL_NUM_THREADS", threads)
            .env("KEEL_WAIT_POLICY", wait_policy)
            .env("KEEL_TEST_PLUGIN", &*PLUGIN),
    );
}

fn program(name: &str, link_flags: &[&str]) -> PathBuf {
    let file = source(&format!("c_tests/parallel/{name}.c"));
    build(&format!("parallel-{name}"), &[file], link_flags)
}

macro_rules! suite_runs {
    ($($name:ident: $threads:literal $wait_policy:literal,)*) => {$(
        #[test]
        fn $name() {
            run_suite($threads, $wait_policy);
        }
    )*};
}

suite_runs! {
    suite_on_1_thread: "1" "adaptive",
    suite_on_2_threads: "2" "adaptive",
    suite_on_3_threads: "3" "adaptive",
    suite_on_8_threads: "8" "adaptive",
    suite_on_64_threads: "64" "adaptive",
    suite_on_2_active_threads: "2" "active",
    suite_on_3_passive_threads: "3" "passive",
}

#[test]
fn rule_2_a_barrier_works_at_the_thread_limit() {
    run_gtest(command(&*SUITE).arg(format!("--gtest_filter={WIDEST_BARRIER}")));
}

#[test]
fn rule_4_a_warm_launch_allocates_nothing() {
    let program = program("warm_launch", &["-lkeel"]);
    for threads in THREAD_COUNTS {
        run(command(&program).env("KEEL_NUM_THREADS", threads));
    }
}

#[test]
fn rule_6_a_launch_without_memory_runs_on_its_caller() {
    let program = program("no_memory", &["-lkeel"]);
    for threads in THREAD_COUNTS {
        run(command(&program).env("KEEL_NUM_THREADS", threads));
    }
}

#[test]
fn rule_8_waits_end_while_the_clock_stands_still() {
    let program = program("frozen_clock", &["-lkeel"]);
    for threads in ["1", "2", "8"] {
        run(command(&program).env("KEEL_NUM_THREADS", threads));
    }
}

#[test]
fn a_million_jobs_and_a_long_chain_need_flat_memory_and_stack() {
    run(command(program("many_jobs", &["-lkeel"])).env("KEEL_NUM_THREADS", "3"));
}

#[test]
fn dlclose_is_safe_with_live_workers() {
    let program = program("unload", &["-ldl"]);
    for threads in THREAD_COUNTS {
        run(command(&program)
            .arg(build_dir().join("libkeel.so.0"))
            .env("KEEL_NUM_THREADS", threads));
    }
}
