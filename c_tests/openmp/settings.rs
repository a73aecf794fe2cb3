//! Variables and handles set what they set on libgomp.

use std::fs;

use super::comparison::compare;
use super::scripts::{Output, load, output, quietly, script};
use crate::registry::{apply, register};

#[apply(register)]
fn a_handle_sets_the_team_size_whenever_it_was_fetched() {
    load(
        "now=plain.so fetch=libgomp.so.1 set=4 install size=plain.so,4 set=5 size=plain.so,5
         fetch=libgomp.so.1 set=2 size=plain.so,2 set=1 size=plain.so,1 regions=4",
    );
}

/// `expected` is a part of the output that shows that the variables had their effect.
fn compare_settings(cases: &[(&str, &str)]) {
    for (variables, expected) in cases {
        let (Output { out, err }, regions) = compare("settings", variables);
        assert!(out.contains(expected), "{variables}\n{out}");
        assert_eq!((&*err, regions), ("", 3), "{variables}");
    }
}

#[apply(register)]
fn regions_nest_as_the_variables_say() {
    compare_settings(&[
        ("", "level 3 (1 active), member 0 of 1"),
        ("OMP_NUM_THREADS=2, 4,3", "3 (3 active), member 2 of 3"),
        ("OMP_NUM_THREADS=1,2", "3 (2 active), member 1 of 2"),
        ("OMP_MAX_ACTIVE_LEVELS=2", "3 (2 active), member 0 of 1"),
        ("OMP_MAX_ACTIVE_LEVELS=0", "3 (0 active), member 0 of 1"),
        ("OMP_NESTED=true", "3 (3 active), member 2 of 3"),
        ("OMP_THREAD_LIMIT=2", "1 (1 active), member 1 of 2"),
        (
            "OMP_THREAD_LIMIT=4;OMP_NESTED=true",
            "2 (2 active), member 1 of 2",
        ),
    ]);
}

#[apply(register)]
fn stacks_and_schedules_are_as_the_variables_say() {
    compare_settings(&[
        ("OMP_STACKSIZE=20M", "stack 20 MiB"),
        ("OMP_STACKSIZE= 3072 ", "stack 3 MiB"),
        ("GOMP_STACKSIZE=12288", "stack 12 MiB"),
        ("OMP_SCHEDULE=static", "owners 000011112222"),
        ("OMP_SCHEDULE=static,2", "owners 001122001122"),
        ("OMP_SCHEDULE=monotonic:guided,7", "schedule 80000003/7"),
    ]);
}

#[apply(register)]
fn a_dynamic_team_fits_the_machine() {
    let (output, regions) = compare("settings", "OMP_DYNAMIC=true;OMP_NUM_THREADS=300");
    assert!(output.out.contains("dynamic 1"), "{}", output.out);
    assert_eq!(regions, 1);
}

#[apply(register)]
fn members_are_bound_as_the_variables_say() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let list = (status.lines()).find_map(|it| it.strip_prefix("Cpus_allowed_list:"));
    let cpus: Vec<_> = list.unwrap().trim().split([',', '-']).collect();
    let (a, b) = (cpus[0], cpus[cpus.len() - 1]);
    for (binding, threads, expected) in [
        ("true", "2", format!("place 1 of 0 1 2 3, CPU {b},")),
        ("close", "4", format!("place 3 of 0 1 2 3, CPU {a},")),
        ("spread", "2", format!("place 2 of 2 3, CPU {b},")),
        ("master", "3", format!("place 0 of 0 1 2 3, CPU {a},")),
        ("spread,close", "2,2", format!("place 3 of 2 3, CPU {a},")),
    ] {
        let variables = format!(
            "OMP_PLACES={{{a}}},{{{b}}},{{{b}}},{{{a}}};OMP_PROC_BIND={binding};\
             OMP_NUM_THREADS={threads};OMP_MAX_ACTIVE_LEVELS=2"
        );
        compare_settings(&[(&variables, &expected)]);
    }
}

#[apply(register)]
fn a_passive_team_never_spins() {
    for (policy, expected) in [("PASSIVE", "never spun\n"), ("active", "spun\n")] {
        let mut command = script("teams", "install print_waits regions=10");
        command.env_remove("GOMP_SPINCOUNT");
        assert_eq!(quietly(command.env("OMP_WAIT_POLICY", policy)), expected);
    }
}

fn compare_malformed(variable: &str) {
    let (Output { err, .. }, regions) = compare("settings", variable);
    assert_eq!((err.trim().lines().count(), regions), (1, 3), "{err}");
    assert!(err.contains(variable.split_once('=').unwrap().0), "{err}");
}

#[apply(register)]
fn a_malformed_thread_count_gets_one_line_although_the_pool_reads_it_too() {
    for value in ["4,x", "0", "many"] {
        compare_malformed(&format!("OMP_NUM_THREADS={value}"));
    }
}

#[apply(register)]
fn a_malformed_thread_count_gets_one_line_whether_or_not_libgomp_follows() {
    for (steps, author) in [("", "keel"), ("now=plain.so", "libgomp")] {
        let mut command = script("loader", &format!("install regions=0 {steps}"));
        command.env_remove("KEEL_NUM_THREADS");
        let err = output(command.env("OMP_NUM_THREADS", "many")).err;
        assert_eq!(err.trim().lines().count(), 1, "{err}");
        assert!(err.trim().starts_with(author), "{err}");
    }
}

#[apply(register)]
fn a_malformed_variable_gets_libgomps_one_line_and_its_default() {
    for variable in [
        "OMP_THREAD_LIMIT=-1",
        "OMP_STACKSIZE=20MB",
        "OMP_SCHEDULE=sometimes",
        "OMP_DYNAMIC=2",
        "OMP_WAIT_POLICY=lazy",
        "OMP_PROC_BIND=near",
        "OMP_PLACES={",
    ] {
        compare_malformed(variable);
    }
}
