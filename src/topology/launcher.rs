//! Finding this process's share of the machine from what torchrun, Open MPI or Slurm tell it.

use super::{CpuSet, Topology};
use crate::error::{Result, error};
use crate::sys::fork::PerProcess;
use crate::sys::{affinity, log};
use crate::text::{env_parsed, env_value, parse_bool};

const OPT_IN: &str = "KEEL_BIND_RANKS";

/// This process's share of the cores and a phrase that says why, if `KEEL_BIND_RANKS` is true and a
/// launcher has started several ranks on this machine without binding them.
pub fn launcher_share() -> Option<(CpuSet, String)> {
    static SHARE: PerProcess<Option<(CpuSet, String)>> = PerProcess::new();
    let is_allowed = |cpus: &CpuSet| cpus.iter().all(|cpu| affinity::allowed().contains(cpu));
    let share = SHARE.get_or_init(|| match SHARE.latest() {
        // A rank's forked child may have the share as its mask, and must not divide it again.
        Some(Some(inherited)) => is_allowed(&inherited.0).then(|| inherited.clone()),
        _ => find_share(),
    });
    share.clone()
}

fn find_share() -> Option<(CpuSet, String)> {
    if !env_parsed(OPT_IN, "1 or 0", parse_bool)? {
        return None;
    }
    let share = || {
        let Some(Rank {
            launcher,
            rank,
            ranks,
            ..
        }) = unbound_rank(&env_value, is_narrower_than_parent())?
        else {
            return Ok(None);
        };
        let cpus = Topology::current().rank_share(rank, ranks)?;
        Ok(Some((
            cpus,
            format!("{launcher}'s local rank {rank} of {ranks}"),
        )))
    };
    share().unwrap_or_else(|cause: crate::Error| {
        log(format_args!("ignoring {OPT_IN}: {cause}"));
        None
    })
}

/// A mask that the launcher has too, from `taskset` or a container, is there for the ranks to divide.
fn is_narrower_than_parent() -> bool {
    affinity::of_parent()
        .is_some_and(|parent| parent.iter().any(|cpu| !affinity::allowed().contains(cpu)))
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What one launcher says about this process.
struct Rank {
    launcher: &'static str,
    rank: usize,
    ranks: usize,
    is_bound: bool,
}

fn unbound_rank(env: Environment, is_narrowed: bool) -> Result<Option<Rank>> {
    // Innermost first: srun starts mpirun, and either starts torchrun.
    let mut found = [
        torchrun(env, is_narrowed),
        open_mpi(env, is_narrowed),
        slurm(env),
    ]
    .into_iter()
    .flatten();
    let Some(own) = found.next().transpose()? else {
        return Ok(None);
    };
    // Job scripts often copy an outer launcher's numbers into torchrun's variables.
    let is_bound = own.is_bound
        || found
            .flatten()
            .any(|outer| outer.is_bound && (outer.rank, outer.ranks) == (own.rank, own.ranks));
    Ok((!is_bound && own.ranks != 1).then_some(own))
}

fn torchrun(env: Environment, is_narrowed: bool) -> Option<Result<Rank>> {
    from_pair(
        env,
        "torchrun",
        ["LOCAL_RANK", "LOCAL_WORLD_SIZE"],
        is_narrowed,
    )
}

fn open_mpi(env: Environment, is_narrowed: bool) -> Option<Result<Rank>> {
    let is_bound = is_narrowed || env("OMPI_MCA_orte_bound_at_launch").is_some();
    from_pair(
        env,
        "Open MPI",
        ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
        is_bound,
    )
}

fn from_pair(
    env: Environment,
    launcher: &'static str,
    names: [&str; 2],
    is_bound: bool,
) -> Option<Result<Rank>> {
    let (rank, ranks) = (number(env, names[0])?, number(env, names[1])?);
    Some(rank.and_then(|rank| {
        Ok(Rank {
            launcher,
            rank,
            ranks: ranks?,
            is_bound,
        })
    }))
}

/// Only `srun` sets the step's variable. A batch script has the job's, and is one process.
fn slurm(env: Environment) -> Option<Result<Rank>> {
    const TASKS: &str = "SLURM_STEP_TASKS_PER_NODE";
    let (tasks, node, rank) = (
        env(TASKS)?,
        number(env, "SLURM_NODEID")?,
        number(env, "SLURM_LOCALID")?,
    );
    Some(node.and_then(|node| {
        let ranks = tasks_on_node(&tasks, node).ok_or_else(|| {
            error!(
                Argument,
                "{TASKS}={tasks:?} has no count for node {node}; expected a list such as 2(x3),1"
            )
        })?;
        Ok(Rank {
            launcher: "Slurm",
            rank: rank?,
            ranks,
            is_bound: is_bound_by_slurm(env),
        })
    }))
}

/// `2(x3),1` means three nodes with two tasks each, then one node with one.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for run in list.split(',').map(str::trim) {
        let repeated = run.strip_suffix(')').and_then(|run| run.split_once("(x"));
        let (tasks, nodes) = repeated.unwrap_or((run, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

/// Slurm's daemon runs outside the job's CPUs, so its mask says nothing. Slurm also calls it binding
/// when it gives every task the same mask.
fn is_bound_by_slurm(env: Environment) -> bool {
    match env("SLURM_CPU_BIND_LIST") {
        Some(masks) => masks
            .split(',')
            .any(|mask| Some(mask) != masks.split(',').next()),
        None => env("SLURM_CPU_BIND_TYPE").is_some_and(|kind| !kind.contains("none")),
    }
}

fn number(env: Environment, name: &str) -> Option<Result<usize>> {
    let value = env(name)?;
    Some(
        value
            .parse()
            .map_err(|_| error!(Argument, "{name}={value:?} is not a whole number")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const TORCHRUN: &str = "LOCAL_RANK=3 LOCAL_WORLD_SIZE=8";
    const OPEN_MPI: &str = "OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=4";
    const SLURM: &str = "SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=2(x3),1";

    fn found(variables: &[&str], is_narrowed: bool) -> String {
        let env = |name: &str| {
            let mut settings = variables.iter().flat_map(|some| some.split(' '));
            settings
                .find_map(|setting| Some(setting.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        match unbound_rank(&env, is_narrowed) {
            Ok(Some(own)) => format!("{} {}/{}", own.launcher, own.rank, own.ranks),
            Ok(None) => "left alone".into(),
            Err(cause) => cause.to_string(),
        }
    }

    #[test]
    fn the_innermost_launcher_counts() {
        assert_eq!(found(&[SLURM, OPEN_MPI, TORCHRUN], false), "torchrun 3/8");
        assert_eq!(
            found(&[SLURM, OPEN_MPI, "LOCAL_RANK=3"], false),
            "Open MPI 1/4"
        );
        assert_eq!(found(&[SLURM], false), "Slurm 1/2");
        assert_eq!(
            found(&[SLURM, "SLURM_CPU_BIND_LIST=0x3,0xC", TORCHRUN], false),
            "torchrun 3/8"
        );
    }

    #[test]
    fn a_single_process_is_left_alone() {
        assert_eq!(found(&[], false), "left alone");
        assert_eq!(
            found(&[SLURM, "LOCAL_RANK=0 LOCAL_WORLD_SIZE=1"], false),
            "left alone"
        );
        assert_eq!(
            found(
                &["SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_TASKS_PER_NODE=8"],
                false
            ),
            "left alone"
        );
    }

    #[test]
    fn a_bound_rank_is_left_alone() {
        assert_eq!(found(&[TORCHRUN], true), "left alone");
        assert_eq!(found(&[OPEN_MPI], true), "left alone");
        assert_eq!(
            found(&[OPEN_MPI, "OMPI_MCA_orte_bound_at_launch=1"], false),
            "left alone"
        );
        assert_eq!(
            found(&[SLURM, "SLURM_CPU_BIND_TYPE=rank"], false),
            "left alone"
        );
        let masks = "SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0x3,0xC";
        assert_eq!(found(&[SLURM, masks], false), "left alone");
        assert_eq!(
            found(&[SLURM, masks, "LOCAL_RANK=1 LOCAL_WORLD_SIZE=2"], false),
            "left alone"
        );
    }

    #[test]
    fn slurm_tasks_that_share_one_mask_divide_it() {
        for binding in [
            "SLURM_CPU_BIND_TYPE=none",
            "SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0xF",
            "SLURM_CPU_BIND_TYPE=mask_cpu: SLURM_CPU_BIND_LIST=0xF,0xF",
        ] {
            assert_eq!(found(&[SLURM, binding], true), "Slurm 1/2");
        }
    }

    #[test]
    fn slurms_counts_expand() {
        let counts = |list| {
            (0..6)
                .map_while(|node| tasks_on_node(list, node))
                .collect::<Vec<_>>()
        };
        assert_eq!(counts("2(x3),1"), [2, 2, 2, 1]);
        assert_eq!(counts("16,8(x2)"), [16, 8, 8]);
        assert!(counts("2(x").is_empty());
    }

    #[test]
    fn a_bad_variable_is_named() {
        assert_eq!(
            found(&["LOCAL_RANK=-1", TORCHRUN], false),
            "LOCAL_RANK=\"-1\" is not a whole number"
        );
        assert!(
            found(&["SLURM_NODEID=4", SLURM], false)
                .contains("\"2(x3),1\" has no count for node 4")
        );
    }
}
