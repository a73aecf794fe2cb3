use std::env;
use std::process::Command;

use keel::topology::{CpuSet, Topology};

use crate::support::{build, gtest_suite, run_gtest, source};
use crate::topology::machine_suite;

#[test]
fn suite() {
    run_gtest(&mut machine_suite(gtest_suite("placement", &[])));
}

/// What `print_masks.c` printed.
struct Report(String);

impl Report {
    /// Runs the program, with three threads, as the direct child of `launcher`.
    fn under(launcher: &str) -> Self {
        let program = build(
            "print-masks",
            &[source("c_tests/placement/print_masks.c")],
            &["-lkeel"],
        );
        let runner = env::var("KEEL_TEST_RUNNER").unwrap_or_default();
        let output = Command::new("timeout")
            .args(["--kill-after=10", "300"])
            .args(launcher.split_whitespace().chain(runner.split_whitespace()))
            .arg(program)
            .envs([
                ("KEEL_BIND_RANKS", "1"),
                ("KEEL_NUM_THREADS", "3"),
                ("KEEL_VERBOSE", "0"),
            ])
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && !stderr.contains("keel:"),
            "{launcher}: {stderr}"
        );
        Self(String::from_utf8(output.stdout).unwrap())
    }

    fn masks(&self, rank: usize, what: &str) -> Vec<CpuSet> {
        let prefix = format!("{rank} {what} ");
        let lists = self.0.lines().filter_map(|line| line.strip_prefix(&prefix));
        lists
            .map(|list| list.split(' ').map(|cpu| cpu.parse().unwrap()).collect())
            .collect()
    }
}

fn two_ranks(binding: &str) -> Report {
    Report::under(&format!(
        "mpirun --allow-run-as-root --oversubscribe -np 2 --bind-to {binding}"
    ))
}

#[test]
fn taskset_is_never_escaped() {
    let last = Topology::current().cpu_set().iter().last().unwrap();
    let report = Report::under(&format!("taskset -c {last}"));
    assert_eq!(report.masks(0, "task"), vec![CpuSet::from_iter([last]); 3]);
}

#[test]
fn two_unbound_ranks_under_mpirun_get_disjoint_cores() {
    if Topology::current().cpus().len() < 2 {
        return println!("skipped: one CPU cannot be divided");
    }
    let report = two_ranks("none");
    let given = report.masks(0, "start").remove(0);
    let shares = [0, 1].map(|rank| report.masks(rank, "task").remove(0));
    for (rank, share) in shares.iter().enumerate() {
        assert_eq!(report.masks(rank, "task"), vec![share.clone(); 3]);
    }
    assert!(
        shares[0].iter().all(|cpu| !shares[1].contains(cpu)),
        "{shares:?}"
    );
    assert_eq!(
        shares.iter().flat_map(CpuSet::iter).collect::<CpuSet>(),
        given
    );
}

#[test]
fn ranks_that_mpirun_bound_are_left_alone() {
    let report = two_ranks("core:overload-allowed");
    for rank in [0, 1] {
        let given = report.masks(rank, "start").remove(0);
        assert_eq!(report.masks(rank, "task"), vec![given; 3]);
    }
}
