//! Regions live among forks, signals, launches and the loader.

use super::scripts::{load, output, quietly, script, teams};
use crate::registry::{apply, register};

#[apply(register)]
fn fork_leaves_regions_working_in_parent_child_and_grandchild() {
    teams(
        "meet=4 regions=1
         fork crew_threads=0 launch meet=4 regions=1 fork meet=5 regions=1 exit meet=2 exit
         meet=4 regions=1 crew_threads=3",
    );
}

#[apply(register)]
fn a_callers_exit_ends_its_crew_alone() {
    teams("meet=2 caller_exits crew_threads=1 caller_exits crew_threads=1 meet=2 regions=4");
}

#[apply(register)]
fn a_pause_ends_the_crew_except_inside_a_region() {
    teams("meet=4 pause_inside crew_threads=3 pause crew_threads=0 launch meet=3 regions=3");
}

#[apply(register)]
fn refused_threads_give_a_smaller_team_for_a_while() {
    teams("allow_threads=0 meet=4,1 regions=1 some_were_refused");
    teams(
        "meet=2 allow_threads=1 meet=6,3 meet=6,3 regions=3 some_were_refused
         allow_threads=100 meet_in_the_end=6",
    );
}

#[apply(register)]
fn install_is_safe_while_other_threads_run_regions_and_load_libraries() {
    for (running, loaded) in [("plain.so", "now.so"), ("no_plt.so", "other.so")].repeat(2) {
        load(&format!(
            "lazy={running} install_in_a_crowd={running},{loaded} moved={running}"
        ));
    }
}

#[apply(register)]
fn install_inside_a_region_leaves_that_region_on_libgomp() {
    load("now=plain.so install_inside=plain.so regions=0 moved=plain.so");
}

#[apply(register)]
fn regions_run_inside_tasks_and_jobs() {
    // The second launch runs on the crew, which its tasks' regions then cannot have.
    teams("regions_in_tasks regions=3 meet=3 regions_in_tasks region_in_a_job meet=3 regions=6");
}

#[apply(register)]
fn launches_run_inside_and_between_regions() {
    teams("launches_follow_regions launches_in_a_region launch launches_in_a_region regions=4");
}

#[apply(register)]
fn members_take_the_programs_signals() {
    quietly(&mut script("hazards", "signals"));
}

#[apply(register)]
fn tasks_keep_their_stack_size_after_a_region_with_less() {
    quietly(script("hazards", "deep_tasks").env("OMP_STACKSIZE", "1M"));
}

#[apply(register)]
fn leaving_a_region_by_force_does_not_end_the_process() {
    quietly(&mut script("hazards", "thread_exit"));
    quietly(&mut script("hazards", "jump"));
}

#[apply(register)]
fn a_cancelled_caller_ends_only_after_its_region() {
    quietly(&mut script("hazards", "cancelled_caller"));
}

#[apply(register)]
fn a_wait_for_one_task_does_not_go_on_to_its_successors() {
    quietly(&mut script("hazards", "wait_with_a_lock"));
}

#[apply(register)]
fn locks_exclude_when_members_outnumber_the_cpus() {
    quietly(&mut script("hazards", "crowded_locks"));
}

#[apply(register)]
fn a_region_does_not_hang_on_a_locked_loader() {
    let err = output(&mut script("hazards", "locked_loader")).err;
    assert_eq!(err.matches("run on libgomp until").count(), 1, "{err}");
}
