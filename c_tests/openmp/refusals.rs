//! A group stays on libgomp if Keel cannot take all of it, since half a runtime is silently wrong.

use super::scripts::{load, output, script, stays_because};
use crate::registry::{apply, register};

#[apply(register)]
fn an_import_that_keel_lacks_keeps_the_whole_group() {
    for (library, name) in [
        ("cancel.so", "GOMP_"),
        ("doacross.so", "GOMP_"),
        ("task_reduction.so", "GOMP_"),
        ("detach.so", "omp_fulfill_event, which Keel lacks"),
        ("teams.so", "GOMP_teams_reg, which Keel lacks"),
        ("target.so", "GOMP_target_ext, which Keel lacks"),
        ("weak.so", "GOMP_of_the_future, which Keel lacks"),
        ("kmpc.so", "__kmpc_fork_call, which is LLVM's OpenMP"),
    ] {
        let steps = format!(
            "now=plain.so now={library} install stays=plain.so stays={library} install
             around=plain.so,{library} extra={library} regions=0"
        );
        stays_because(&format!("{library:?} imports {name}"), &steps);
    }
}

#[apply(register)]
fn a_lacking_import_counts_before_it_is_bound() {
    for library in ["cancel.so", "detach.so"] {
        let steps = format!("lazy=plain.so lazy={library} install stays=plain.so stays={library}");
        stays_because(&format!("{library:?} imports"), &steps);
    }
}

#[apply(register)]
fn a_librarys_own_omp_name_is_no_obstacle() {
    load("lazy=own_name.so install moved=own_name.so extra=own_name.so moved=own_name.so");
}

#[apply(register)]
fn a_librarys_fallback_for_a_lacking_function_is_still_an_import() {
    let steps = "global=plain.so now=fallback.so install stays=plain.so";
    stays_because("imports GOMP_doacross_post", steps);
    let steps = "global=plain.so install moved=plain.so lazy=cancel_fallback.so stays=plain.so";
    stays_because("imports GOMP_cancellation_point", steps);
}

#[apply(register)]
fn an_import_with_an_addend_keeps_the_group() {
    stays_because(
        r#""addend.so" refers to omp_get_thread_num in a way that Keel cannot change"#,
        "now=plain.so now=addend.so install stays=plain.so stays=addend.so",
    );
}

#[apply(register)]
fn a_move_that_fails_half_way_leaves_the_group_right() {
    // Two changes of protection make one word's change.
    for (sealed, reason) in [
        ("now.so,0", r#"cannot rebind "now.so""#),
        ("now.so,5", r#"cannot rebind "now.so""#),
        ("libgomp.so.1,100", "cannot change its symbols"),
    ] {
        let steps = format!(
            "now=plain.so now=now.so seal={sealed} install stays=plain.so stays=now.so
             around=plain.so,now.so around=now.so,plain.so now=other.so around=other.so,now.so
             install stays=other.so regions=0"
        );
        stays_because(reason, &steps);
    }
}

#[apply(register)]
fn a_copy_that_cannot_be_changed_at_all_keeps_its_reason() {
    let steps = "now=plain.so seal=libgomp.so.1,0 install stays=plain.so";
    stays_because("cannot change its symbols", steps);
    stays_because("cannot change its symbols", &format!("{steps} install"));
}

#[apply(register)]
fn a_request_for_libgomps_own_list_of_threads_keeps_the_group() {
    let mut command = script("loader", "now=plain.so install stays=plain.so report");
    let report = output(command.env("OMP_DISPLAY_AFFINITY", "true")).out;
    assert!(report.contains("because OMP_DISPLAY_AFFINITY"), "{report}");
}
