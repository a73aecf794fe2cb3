//! Tests that start `print_masks.c` under real launchers, and read where its threads ran.

use std::env;
use std::process::Command;

use keel::topology::{CpuSet, Topology};

use crate::build::build;
use crate::registry::{apply, register};

/// What `print_masks.c` printed.
struct Report(String);

impl Report {
    /// Runs the program, with three threads, under `launcher`. Once it has launched it runs
    /// `command`, in which `$PROGRAM` is itself.
    fn under(launcher: &str, command: &str) -> Self {
        let program = build("placement", "print_masks", "print_masks.c -lkeel");
        let runner = env::var("KEEL_TEST_RUNNER").unwrap_or_default();
        let output = Command::new("timeout")
            .args(["--kill-after=10", "300"])
            .args(launcher.split_whitespace().chain(runner.split_whitespace()))
            .arg(&program)
            .arg(command)
            .env("PROGRAM", format!("{runner} {}", program.display()))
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

const OPEN_MPI: &str = "mpirun.openmpi --allow-run-as-root --oversubscribe -np 2 --bind-to";
const MPICH: &str = "mpirun.mpich -launcher fork -np 2 -bind-to";

/// Each rank has `tasks` tasks on its share, and the shares divide what the ranks were given.
fn assert_divided(report: &Report, tasks: usize) {
    let given = [0, 1].map(|rank| report.masks(rank, "start").remove(0));
    let shares = [0, 1].map(|rank| report.masks(rank, "task").remove(0));
    let joined = |masks: &[CpuSet; 2]| masks.iter().flat_map(CpuSet::iter).collect::<CpuSet>();
    for (rank, share) in shares.iter().enumerate() {
        assert_eq!(report.masks(rank, "task"), vec![share.clone(); tasks]);
    }
    assert_eq!(joined(&shares), joined(&given));
    assert_eq!(
        shares[0].len() + shares[1].len(),
        joined(&given).len(),
        "{shares:?}"
    );
}

fn has_two_cpus() -> bool {
    let has_two = Topology::current().cpus().len() >= 2;
    if !has_two {
        println!("skipped: one CPU cannot be divided");
    }
    has_two
}

#[apply(register)]
fn taskset_is_never_escaped() {
    let last = Topology::current().cpu_set().iter().last().unwrap();
    let report = Report::under(&format!("taskset -c {last}"), "true");
    assert_eq!(report.masks(0, "task"), vec![CpuSet::from_iter([last]); 3]);
}

#[apply(register)]
fn ranks_that_are_unbound_or_bound_to_a_socket_get_disjoint_cores() {
    for mpirun in [OPEN_MPI, MPICH].into_iter().filter(|_| has_two_cpus()) {
        for binding in ["none", "socket"] {
            assert_divided(&Report::under(&format!("{mpirun} {binding}"), "true"), 3);
        }
    }
}

/// The launcher's own mask then says nothing, as on a machine with several sockets.
#[apply(register)]
fn ranks_that_a_wrapper_binds_to_the_same_cpus_find_each_other() {
    let cpus = Topology::current().cpu_set();
    let first = cpus.iter().next().unwrap();
    for mpirun in [OPEN_MPI, MPICH].into_iter().filter(|_| has_two_cpus()) {
        let launcher = format!("taskset -c {first} {mpirun} none timeout 300 taskset -c {cpus}");
        // Each rank stays until the other has looked for it.
        let meeting = tempfile::tempdir().unwrap();
        let meet = format!(
            "cd {} && touch $$ && until [ $(ls | wc -l) = 2 ]; do sleep 0.05; done",
            meeting.path().display()
        );
        assert_divided(&Report::under(&launcher, &meet), 3);
    }
}

#[apply(register)]
fn a_program_that_a_rank_executes_does_not_divide_the_share_again() {
    for mpirun in [OPEN_MPI, MPICH].into_iter().filter(|_| has_two_cpus()) {
        assert_divided(&Report::under(&format!("{mpirun} none"), "$PROGRAM"), 6);
    }
}

#[apply(register)]
fn ranks_that_mpirun_bound_to_a_core_each_are_left_alone() {
    let report = Report::under(&format!("{OPEN_MPI} core:overload-allowed"), "true");
    for rank in [0, 1] {
        let given = report.masks(rank, "start").remove(0);
        assert_eq!(report.masks(rank, "task"), vec![given; 3]);
    }
}
