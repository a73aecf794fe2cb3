//! Choosing how many threads a pool has and where they run.

use super::allowed::allowed;
use super::machine::{Cpu, Topology, not_allowed};
use super::ranks::launcher_share;
use super::thread_count::{Budget, MAX_THREADS, ThreadCount, default_thread_count};
use crate::error::{Result, error};
use crate::sys::affinity::CpuSet;

/// Where a pool's threads run. Threads that outnumber their CPUs share them instead of being pinned.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Anywhere among the allowed CPUs.
    #[default]
    Unbound,
    /// Pinned, fastest cores first. Every kind but the slowest is big; on a uniform machine all are.
    Big,
    /// Pinned, slowest cores first. The slowest kind is little; on a uniform machine all are.
    Little,
    /// Thread i is pinned to the i-th of these CPUs.
    OnePerThread(Vec<u32>),
    /// Every thread may run on any of these CPUs.
    Shared(Vec<u32>),
}

/// What a [`Placement`] comes to on one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// How many threads there are, the caller included.
    pub threads: usize,
    /// All CPUs of the pool. A configuring caller is confined to these.
    pub cpus: CpuSet,
    /// Each thread's CPU, the caller's first; empty if the threads share `cpus`.
    pub seats: Vec<u32>,
    /// Why there are that many threads, as a phrase.
    pub reason: String,
}

impl Plan {
    fn new(count: ThreadCount, cpus: CpuSet, seats: &[u32]) -> Self {
        let ThreadCount { threads, reason } = count;
        let seats = seats.get(..threads).unwrap_or_default().to_vec();
        Self {
            threads,
            cpus,
            seats,
            reason,
        }
    }
}

impl Placement {
    /// Plans `threads` threads on this machine; 0 asks for the placement's natural count. Only
    /// `Big` and `Little` load hwloc, and they keep to the [`launcher_share`] if there is one.
    pub fn plan(&self, threads: usize) -> Result<Plan> {
        match self {
            Self::Big | Self::Little => {
                let (machine, budget) = (Topology::current(), Budget::current());
                // Otherwise every rank would pin its threads to the same first cores.
                let Some((share, why)) = launcher_share() else {
                    return self.plan_on(machine, &budget, threads);
                };
                let mut plan = self.plan_on(&machine.limited_to(&share), &budget, threads)?;
                plan.reason += &format!("; {why}");
                Ok(plan)
            }
            Self::Unbound if threads == 0 => {
                let cpus = &allowed().cpus;
                Ok(Plan::new(default_thread_count(cpus), cpus.clone(), &[]))
            }
            _ => self.plan_on(
                &Topology::flat(&allowed().cpus),
                &Budget::default(),
                threads,
            ),
        }
    }

    /// [`Self::plan`] for any machine. The natural count is a thread for each listed CPU, or what
    /// `budget` allows on the placement's cores.
    pub fn plan_on(&self, machine: &Topology, budget: &Budget, threads: usize) -> Result<Plan> {
        if threads > MAX_THREADS {
            return Err(error!(
                Limit,
                "{threads} threads were asked for; the limit is {MAX_THREADS}"
            ));
        }
        let asked = (threads > 0).then(|| ThreadCount::new(threads, "as asked"));
        let listed_count = |cpus: &CpuSet| ThreadCount::new(cpus.len(), "one for each listed CPU");
        Ok(match self {
            Self::Unbound => {
                let count =
                    asked.unwrap_or_else(|| budget.count(machine.cores().count(), "physical"));
                Plan::new(count, machine.cpu_set(), &[])
            }
            Self::Big => plan_by_kind(machine, Kind::Big, budget, asked),
            Self::Little => plan_by_kind(machine, Kind::Little, budget, asked),
            Self::OnePerThread(list) => {
                let cpus = checked(list, machine)?;
                refuse_repeats(list)?;
                Plan::new(asked.unwrap_or_else(|| listed_count(&cpus)), cpus, list)
            }
            Self::Shared(list) => {
                let cpus = checked(list, machine)?;
                Plan::new(asked.unwrap_or_else(|| listed_count(&cpus)), cpus, &[])
            }
        })
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Big,
    Little,
}

fn plan_by_kind(
    machine: &Topology,
    kind: Kind,
    budget: &Budget,
    asked: Option<ThreadCount>,
) -> Plan {
    let is_uniform = machine.cpus().iter().all(|cpu| cpu.kind == 0);
    let (name, direction) = match kind {
        _ if is_uniform => ("physical", 0),
        Kind::Big => ("big", -1),
        Kind::Little => ("little", 1),
    };
    let is_wanted = |cpu: &Cpu| is_uniform || (cpu.kind == 0) == matches!(kind, Kind::Little);

    // A core's first CPU comes before any core's second. The sort is stable, so neighbours in the
    // machine stay neighbours in the pool.
    let mut order: Vec<_> = machine
        .cores()
        .flat_map(|core| core.iter().enumerate())
        .collect();
    order
        .sort_by_key(|&(sibling, cpu)| (!is_wanted(cpu), sibling, direction * i64::from(cpu.kind)));
    let order: Vec<u32> = order.iter().map(|(_, cpu)| cpu.id).collect();

    let count = asked.unwrap_or_else(|| {
        let cores = machine.cores().filter(|core| is_wanted(&core[0])).count();
        let room = machine.cpus().iter().filter(|cpu| is_wanted(cpu)).count();
        // A variable that sizes the whole process must not push threads onto the other kind.
        match budget.count(cores, name) {
            count if count.threads <= room => count,
            count => ThreadCount::new(
                room,
                format!("every CPU of the {name} cores, despite {}", count.reason),
            ),
        }
    });
    let cpus = order.iter().copied().take(count.threads).collect();
    Plan::new(count, cpus, &order)
}

fn checked(list: &[u32], machine: &Topology) -> Result<CpuSet> {
    let allowed = machine.cpu_set();
    if list.is_empty() {
        return Err(error!(
            Argument,
            "the CPU list is empty; the allowed CPUs are {allowed}"
        ));
    }
    match list.iter().find(|&&cpu| !allowed.contains(cpu)) {
        Some(&cpu) => Err(not_allowed(cpu, &allowed)),
        None => Ok(list.iter().copied().collect()),
    }
}

fn refuse_repeats(list: &[u32]) -> Result<()> {
    let mut seen = CpuSet::default();
    match list.iter().find(|&&cpu| !seen.insert(cpu)) {
        Some(cpu) => Err(error!(
            Argument,
            "CPU {cpu} is listed twice; with one CPU for each thread, each may appear once"
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::Placement::{OnePerThread, Shared, Unbound};
    use super::*;

    fn plan(placement: Placement, threads: usize) -> Result<(usize, String, Vec<u32>)> {
        let machine = Topology::flat(&CpuSet::from_list("0-3,8,2000").unwrap());
        let plan = placement.plan_on(&machine, &Budget::default(), threads)?;
        Ok((plan.threads, plan.cpus.to_string(), plan.seats))
    }

    #[test]
    fn a_list_seats_threads_in_its_own_order() {
        let seated = |threads| plan(OnePerThread(vec![2000, 0, 8]), threads).unwrap();
        assert_eq!(seated(0), (3, "0,8,2000".into(), vec![2000, 0, 8]));
        assert_eq!(seated(2), (2, "0,8,2000".into(), vec![2000, 0]));
        assert_eq!(seated(4), (4, "0,8,2000".into(), vec![]));
    }

    #[test]
    fn shared_and_unbound_threads_have_no_seats() {
        assert_eq!(
            plan(Shared(vec![3, 1, 3]), 0),
            Ok((2, "1,3".into(), vec![]))
        );
        assert_eq!(plan(Shared(vec![3]), 9), Ok((9, "3".into(), vec![])));
        assert_eq!(plan(Unbound, 0), Ok((6, "0-3,8,2000".into(), vec![])));
        assert_eq!(plan(Unbound, 2), Ok((2, "0-3,8,2000".into(), vec![])));
    }

    #[test]
    fn a_refusal_names_the_value_and_what_is_allowed() {
        let refusal = |placement, threads| plan(placement, threads).unwrap_err().to_string();
        for listed in [OnePerThread, Shared] {
            assert_eq!(
                refusal(listed(vec![]), 0),
                "the CPU list is empty; the allowed CPUs are 0-3,8,2000"
            );
            for cpu in [4, u32::MAX] {
                assert_eq!(
                    refusal(listed(vec![0, cpu]), 1),
                    format!(
                        "CPU {cpu} does not exist or is not allowed; the allowed CPUs are 0-3,8,2000"
                    )
                );
            }
        }
        assert!(refusal(OnePerThread(vec![8, 1, 8]), 0).starts_with("CPU 8 is listed twice"));
        assert_eq!(
            refusal(Unbound, 4097),
            "4097 threads were asked for; the limit is 4096"
        );
    }
}
