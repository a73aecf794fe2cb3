//! This process's share of the CPUs that it has in common with other ranks of its job.

use std::collections::{BTreeSet, HashMap};
use std::iter;
use std::time::Duration;

use super::allowed::allowed;
use super::launcher::{Binding, Rank, Seat, find_rank};
use super::machine::Topology;
use crate::error::Result;
use crate::sys::affinity::{self, CpuSet, ThreadId};
use crate::sys::fork::PerProcess;
use crate::sys::{cancellation, log, processes};
use crate::text::{env_parsed, env_value, parse_bool};

const OPT_IN: &str = "KEEL_BIND_RANKS";

/// A launcher starts its ranks within milliseconds of each other, so a second's wait is ample.
const LOOKS: usize = 20;
const PAUSE: Duration = Duration::from_millis(50);

/// This process's share of the cores and a phrase that says why, if `KEEL_BIND_RANKS` is true and a
/// launcher has given the same CPUs to several ranks.
pub fn launcher_share() -> Option<(CpuSet, String)> {
    static SHARE: PerProcess<Option<(CpuSet, String)>> = PerProcess::new();
    let share = SHARE.get_or_init(|| match SHARE.latest() {
        // A rank's forked child may have the share as its mask, and must not divide it again.
        Some(Some(inherited)) => Some(inherited.clone()),
        _ if env_parsed(OPT_IN, "1 or 0", parse_bool)? => find_share().unwrap_or_else(|cause| {
            log(format_args!("ignoring {OPT_IN}: {cause}"));
            None
        }),
        _ => None,
    });
    let (cpus, why) = share.as_ref()?;
    let cpus = cpus.intersection(&allowed().cpus);
    (!cpus.is_empty()).then(|| (cpus, why.clone()))
}

fn find_share() -> Result<Option<(CpuSet, String)>> {
    let Some(rank) = find_rank(&env_value)?.filter(|rank| rank.seat.count != 1) else {
        return Ok(None);
    };
    let cpus = &allowed().cpus;
    let Some(seat) = seat_on(cpus, &rank).filter(|seat| seat.count != 1) else {
        return Ok(None);
    };
    let share = Topology::current().rank_share(seat.index, seat.count)?;
    let Seat { index, count } = rank.seat;
    let mut why = format!("{}'s local rank {index} of {count}", rank.launcher);
    if seat.count != count {
        why += &format!(", one of {} that were bound to CPUs {cpus}", seat.count);
    }
    Ok(Some((share, why)))
}

/// The rank's seat among those that were given `cpus`, unless those are its own already.
fn seat_on(cpus: &CpuSet, rank: &Rank) -> Option<Seat> {
    let listed = match &rank.binding {
        Binding::Listed(mask, seat) => CpuSet::from_hex(mask).map(|mask| (mask, *seat)),
        _ => None,
    };
    // A wrapper may have replaced the mask that the launcher lists.
    if let Some((_, seat)) = listed.as_ref().filter(|(mask, _)| mask == cpus) {
        return Some(*seat);
    }
    let me = std::process::id() as ThreadId;
    let ancestors: Vec<_> = iter::successors(Some(me), |&it| processes::parent_of(it))
        .skip(1)
        .collect();
    // A program that a rank executes has the rank's variables, and its share as a mask.
    let inherited =
        (ancestors.iter()).filter_map(|&it| Some((affinity::mask_of(it).ok()?, rank.seat)));
    let may_be_share = || {
        (inherited.chain(listed)).any(|(whole, Seat { index, count })| {
            cpus.len() < whole.len()
                && Topology::of(&whole).rank_share(index, count).as_ref() == Ok(cpus)
        })
    };
    // The launcher is the first that lacks the variable. Any between are the rank or its wrappers.
    let Some(&launcher) = ancestors.iter().find(|&&it| number_of(it, rank).is_none()) else {
        return (!may_be_share()).then_some(rank.seat);
    };
    let own = number_of(me, rank);
    // A mask that the launcher has too, from `taskset` or a container, is there for all to divide.
    if rank.binding == Binding::Unstated && affinity::mask_of(launcher).as_ref() == Ok(cpus) {
        // A rank that set its own variables passes for the launcher of what it executes, but it
        // has started no other rank.
        let is_alone = |own| (await_ranks(launcher, rank).iter()).all(|found| found.0 == own);
        let is_share = own.is_some_and(|own| may_be_share() && (cpus.len() == 1 || is_alone(own)));
        return (!is_share).then_some(rank.seat);
    }
    let own = own.filter(|_| cpus.len() > 1)?;
    Some(seat_among(&await_ranks(launcher, rank), own, cpus))
}

/// A rank shares `cpus` if it was given them. By now it may have narrowed itself to a part of them.
fn seat_among(processes: &[(usize, CpuSet)], own: usize, cpus: &CpuSet) -> Seat {
    let inside = processes.iter().filter(|(_, mask)| mask.is_subset(cpus));
    let sharers: BTreeSet<_> = inside.map(|&(number, _)| number).chain([own]).collect();
    Seat::among(sharers.iter().copied(), own)
}

/// The number and the mask of each process of the job. A rank that has already exited is missing.
fn await_ranks(launcher: ThreadId, rank: &Rank) -> Vec<(usize, CpuSet)> {
    let read = |process| Some((number_of(process, rank)?, affinity::mask_of(process).ok()?));
    let mut found = Vec::new();
    for _ in 0..LOOKS {
        found.extend(descendants(launcher).into_iter().filter_map(read));
        let numbers: BTreeSet<_> = found.iter().map(|&(number, _)| number).collect();
        if numbers.len() >= rank.seat.count {
            break;
        }
        cancellation::sleep(PAUSE);
    }
    found
}

fn descendants(ancestor: ThreadId) -> Vec<ThreadId> {
    let mut children = HashMap::<_, Vec<_>>::new();
    for process in processes::all() {
        children
            .entry(processes::parent_of(process))
            .or_default()
            .push(process);
    }
    let mut found = vec![ancestor];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children.remove(&Some(parent)).unwrap_or_default());
        next += 1;
    }
    found.split_off(1)
}

fn number_of(process: ThreadId, rank: &Rank) -> Option<usize> {
    processes::variable_of(process, rank.variable)?
        .trim()
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seat of rank `own`, with the mask `cpus`, when rank i has the i-th of `masks`.
    fn seat(masks: &str, own: usize, cpus: &str) -> (usize, usize) {
        let read = |list| CpuSet::from_list(list).unwrap();
        let processes: Vec<_> = masks.split(' ').map(read).enumerate().collect();
        let seat = seat_among(&processes, own, &read(cpus));
        (seat.index, seat.count)
    }

    #[test]
    fn ranks_on_one_socket_divide_it_however_they_were_dealt_out() {
        assert_eq!(seat("0-7 8-15 0-7 8-15 0-7 8-15", 2, "0-7"), (1, 3));
        assert_eq!(seat("0-7 0-7 0-7 8-15 8-15 8-15", 2, "0-7"), (2, 3));
        assert_eq!(seat("0-7 0-7 0-7 0-7 8-15", 4, "8-15"), (0, 1));
    }

    #[test]
    fn a_rank_that_has_taken_its_share_still_counts() {
        assert_eq!(seat("0-3 8-15 0-7 12-15", 2, "0-7"), (1, 2));
    }

    #[test]
    fn a_program_that_a_rank_executes_has_the_share_to_itself() {
        assert_eq!(seat("0-3 8-15 0-7 12-15", 0, "0-3"), (0, 1));
    }
}
