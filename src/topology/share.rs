//! Dividing a machine among the processes of one job.

use super::{Cpu, CpuSet, Topology};
use crate::error::{Result, error};

/// What goes to one rank undivided: the CPUs of a core, or one CPU if cores are too few.
type Unit<'a> = &'a [Cpu];

impl Topology {
    /// The CPUs of process `rank` out of `ranks`. Shares are disjoint and cover the machine. They
    /// are made of whole cores, and respect NUMA nodes and L3 groups where the numbers divide.
    pub fn rank_share(&self, rank: usize, ranks: usize) -> Result<CpuSet> {
        if ranks == 0 || ranks > self.cpus().len() {
            let (most, cpus) = (self.cpus().len(), self.cpu_set());
            return Err(error!(
                Argument,
                "cannot divide CPUs {cpus} among {ranks} ranks; there may be 1 to {most}"
            ));
        }
        if rank >= ranks {
            return Err(error!(
                Argument,
                "the rank is {rank}; with {ranks} ranks it must be from 0 to {}",
                ranks - 1
            ));
        }
        let mut units: Vec<Unit> = self.cores().collect();
        if units.len() < ranks {
            units = self.cpus().chunks(1).collect();
        }
        Ok(share(&units, rank, ranks))
    }
}

fn share(units: &[Unit], rank: usize, ranks: usize) -> CpuSet {
    let levels: [fn(&Cpu) -> u32; 2] = [|cpu| cpu.numa_node, |cpu| cpu.l3_group];
    match levels
        .into_iter()
        .find_map(|level| fair_parts(units, level, ranks))
    {
        Some(parts) => {
            let ranks_each = ranks / parts.len();
            share(&parts[rank / ranks_each], rank % ranks_each, ranks_each)
        }
        None => even_share(units, rank, ranks),
    }
}

/// Cuts `units` between the groups of `level`, into as many parts as divide both the groups and the
/// ranks. A mask can leave groups so unequal that locality is not worth the imbalance.
fn fair_parts<'a>(
    units: &[Unit<'a>],
    level: fn(&Cpu) -> u32,
    ranks: usize,
) -> Option<Vec<Vec<Unit<'a>>>> {
    let groups: Vec<_> = units
        .chunk_by(|a, b| level(&a[0]) == level(&b[0]))
        .collect();
    let divides_both =
        |&count: &usize| groups.len().is_multiple_of(count) && ranks.is_multiple_of(count);
    let count = (2..=groups.len()).rfind(divides_both)?;
    let parts: Vec<_> = groups
        .chunks(groups.len() / count)
        .map(<[_]>::concat)
        .collect();
    let sizes = || parts.iter().map(Vec::len);
    let (smallest, largest) = (sizes().min()?, sizes().max()?);
    (smallest >= ranks / count && 2 * largest <= 3 * smallest).then_some(parts)
}

/// An equal run of each kind of core, so that no rank is left with only slow ones; or of all cores
/// together, if some kind has too few to go round.
fn even_share(units: &[Unit], rank: usize, ranks: usize) -> CpuSet {
    let mut by_kind = units.to_vec();
    by_kind.sort_by_key(|unit| unit[0].kind);
    let mut kinds: Vec<_> = by_kind.chunk_by(|a, b| a[0].kind == b[0].kind).collect();
    if kinds.iter().any(|kind| kind.len() < ranks) {
        kinds = vec![units];
    }
    let runs = kinds
        .iter()
        .flat_map(|kind| &kind[kind.len() * rank / ranks..kind.len() * (rank + 1) / ranks]);
    runs.copied().flatten().map(|cpu| cpu.id).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A regular machine, of which a mask keeps about four CPUs in five.
    fn machines() -> impl Strategy<Value = Topology> {
        let keep = prop::collection::vec(prop::bool::weighted(0.8), 128);
        (1..=2u32, 1..=4u32, 1..=4u32, 1..=4u32, 1..=3u32, keep).prop_map(
            |(smt, cores, l3s, nodes, kinds, keep)| {
                let ids = (0..smt * cores * l3s * nodes).filter(|&id| id == 0 || keep[id as usize]);
                let cpus = ids.map(|id| Cpu {
                    id,
                    core: id / smt,
                    l3_group: id / smt / cores,
                    numa_node: id / smt / cores / l3s,
                    kind: id / smt % kinds,
                });
                Topology::new(cpus.collect())
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

        #[test]
        fn shares_partition_the_machine_into_whole_cores(machine in machines(), ranks in 1..20usize) {
            let ranks = ranks.min(machine.cpus().len());
            let shares: Vec<_> = (0..ranks).map(|rank| machine.rank_share(rank, ranks).unwrap()).collect();
            prop_assert!(shares.iter().all(|share| !share.is_empty()));
            prop_assert_eq!(shares.iter().map(CpuSet::len).sum::<usize>(), machine.cpus().len());
            prop_assert_eq!(shares.iter().flat_map(CpuSet::iter).collect::<CpuSet>(), machine.cpu_set());
            if ranks <= machine.cores().count() {
                for core in machine.cores() {
                    prop_assert!(shares.iter().any(|share| core.iter().all(|cpu| share.contains(cpu.id))));
                }
            }
        }
    }

    #[test]
    fn impossible_shares_are_refused() {
        let machine = Topology::flat(&(4..8).collect());
        let refusal = |rank, ranks| machine.rank_share(rank, ranks).unwrap_err().to_string();
        assert_eq!(
            refusal(0, 5),
            "cannot divide CPUs 4-7 among 5 ranks; there may be 1 to 4"
        );
        assert_eq!(
            refusal(0, 0),
            "cannot divide CPUs 4-7 among 0 ranks; there may be 1 to 4"
        );
        assert_eq!(
            refusal(2, 2),
            "the rank is 2; with 2 ranks it must be from 0 to 1"
        );
    }
}
