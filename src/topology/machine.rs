//! The machine as plain data.

use std::collections::{BTreeSet, HashMap};

use crate::error::{Error, Result, error};
use crate::sys::affinity::CpuSet;

/// One logical CPU, and what it shares with others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cpu {
    /// The kernel's number for it.
    pub id: u32,
    /// Its physical core, counted from 0.
    pub core: u32,
    /// Its L3 cache, counted from 0. The CPUs of a socket that have none form one group.
    pub l3_group: u32,
    /// The kernel's number for its nearest NUMA node.
    pub numa_node: u32,
    /// Its kind of core, counted from 0 for the slowest.
    pub kind: u32,
}

impl Cpu {
    /// A CPU of which nothing is known: a core of its own.
    fn unknown(id: u32) -> Self {
        Self {
            id,
            core: u32::MAX - id,
            ..Self::default()
        }
    }
}

/// Some CPUs of a machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    cpus: Vec<Cpu>,
}

impl Topology {
    /// A machine on which each of `cpus` is a core, and all are alike.
    pub fn flat(cpus: &CpuSet) -> Self {
        Self::new(cpus.iter().map(Cpu::unknown).collect())
    }

    /// Takes CPUs in the order of [`Self::cpus`], and closes the gaps in the numbers that are
    /// Keel's own.
    pub(super) fn new(mut cpus: Vec<Cpu>) -> Self {
        let kinds: BTreeSet<u32> = cpus.iter().map(|cpu| cpu.kind).collect();
        let (mut core_number, mut l3_number) = (numbering(), numbering());
        for cpu in &mut cpus {
            cpu.core = core_number(cpu.core);
            cpu.l3_group = l3_number(cpu.l3_group);
            cpu.kind = kinds.range(..cpu.kind).count() as u32;
        }
        Self { cpus }
    }

    /// The part of this machine that `mask` covers. A CPU that it lacks counts as a core.
    pub fn limited_to(&self, mask: &CpuSet) -> Self {
        let known = self.cpu_set();
        let kept = self
            .cpus
            .iter()
            .copied()
            .filter(|cpu| mask.contains(cpu.id));
        let added = mask
            .iter()
            .filter(|&id| !known.contains(id))
            .map(Cpu::unknown);
        Self::new(kept.chain(added).collect())
    }

    /// The CPUs, with those that share a core, a cache or a node next to each other.
    pub fn cpus(&self) -> &[Cpu] {
        &self.cpus
    }

    /// The CPUs' numbers.
    pub fn cpu_set(&self) -> CpuSet {
        self.cpus.iter().map(|cpu| cpu.id).collect()
    }

    /// The CPU with the kernel's number `id`.
    pub fn cpu(&self, id: u32) -> Result<&Cpu> {
        let found = self.cpus.iter().find(|cpu| cpu.id == id);
        found.ok_or_else(|| not_allowed(id, &self.cpu_set()))
    }

    /// The CPUs of each physical core.
    pub fn cores(&self) -> impl Iterator<Item = &[Cpu]> {
        self.cpus.chunk_by(|a, b| a.core == b.core)
    }
}

pub(super) fn not_allowed(cpu: u32, allowed: &CpuSet) -> Error {
    error!(
        Argument,
        "CPU {cpu} does not exist or is not allowed; the allowed CPUs are {allowed}"
    )
}

/// Numbers keys from 0, in the order in which it first sees them.
fn numbering() -> impl FnMut(u32) -> u32 {
    let mut numbers = HashMap::new();
    move |key| {
        let next = numbers.len() as u32;
        *numbers.entry(key).or_insert(next)
    }
}
