//! Members are live together, and keep their threads.

use super::scripts::{quietly, script, teams};
use crate::registry::{apply, register};

#[apply(register)]
fn a_team_can_be_larger_than_the_pool() {
    for threads in ["1", "3"] {
        let mut command = script("teams", "install meet=2 meet=4 meet=33 meet=3 regions=4");
        quietly(command.env("KEEL_NUM_THREADS", threads));
    }
}

#[apply(register)]
fn the_teams_of_several_callers_are_live_together() {
    teams("callers_meet regions=15");
}

#[apply(register)]
fn a_region_needs_no_worker() {
    teams("meet_while_workers_are_blocked regions=1");
}

#[apply(register)]
fn threadprivate_data_stays_with_each_callers_members() {
    teams("threadprivate regions=15");
}

#[apply(register)]
fn flush_to_zero_stays_with_each_callers_members_and_tasks_get_the_callers() {
    teams("flush_to_zero regions=24");
    teams("flush_to_zero_on_the_caller regions=2");
}
