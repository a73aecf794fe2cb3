//! Compares what a program prints on Keel with what it prints on libgomp.

use super::scripts::{Output, output, program};
use crate::registry::{apply, register};

/// Checks that `name` prints the same on Keel as on libgomp. Returns that, and Keel's regions.
pub fn compare(name: &str, variables: &str) -> (Output, usize) {
    let [(theirs, none), (ours, regions)] = ["", "+keel"].map(|suffix| {
        let mut command = program(&format!("{name}{suffix}"));
        command.env("OMP_NUM_THREADS", "3");
        if suffix.is_empty() {
            command.env("GOMP_SPINCOUNT", "100");
        }
        let pairs = variables.split(';').filter_map(|it| it.split_once('='));
        let Output { out, err } = output(command.envs(pairs));
        let (out, regions) = out.rsplit_once("regions on Keel: ").unwrap();
        let (out, regions) = (out.to_owned(), regions.trim().parse().unwrap());
        (Output { out, err }, regions)
    });
    for (at, (ours, theirs)) in ours.out.lines().zip(theirs.out.lines()).enumerate() {
        assert_eq!(ours, theirs, "line {} with {variables:?}", at + 1);
    }
    assert_eq!(ours.out.len(), theirs.out.len(), "{variables}");
    assert_eq!(ours.err, theirs.err, "{variables}");
    assert_eq!(none, 0);
    (ours, regions)
}

#[apply(register)]
fn constructs_do_what_they_do_on_libgomp() {
    let (Output { out, err }, regions) = compare("constructs", "OMP_MAX_TASK_PRIORITY=5");
    assert_eq!(err, "");
    assert!(out.contains("fibonacci: 144"), "{out}");
    // For each size of team: 3 counts of 114 loops, 14 others, and the old form's nested ones.
    // The routines take 3 for each limit on levels.
    assert_eq!(regions, 3 * (3 * 114 + 14) + (1 + 2 + 5) + 2 * 3);
}
