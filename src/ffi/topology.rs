//! The machine's layout.

use std::ffi::c_int;

use super::convert::{null_error, output};
use super::status::{guard_allocating, keel_status};
use crate::error::{Result, error};
use crate::topology::{Cpu, CpuSet, Topology, allowed};

/// Lists the allowed CPUs: the main thread's mask, without the changes that Keel, OpenMP or TVM made
/// to it. `*count` gets how many there are, and `cpus` the kernel's numbers for the first `capacity`
/// of them, in ascending order. `cpus` may be NULL if `capacity` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_topology_cpus(
    cpus: *mut u32,
    capacity: usize,
    count: *mut usize,
) -> keel_status {
    // SAFETY: the pointers are null or valid, `cpus` for `capacity` items.
    guard_allocating(|| unsafe { write_cpus(&allowed().cpus, cpus, capacity, count) })
}

/// Something to ask about a CPU: one of the `KEEL_CPU_` numbers. CPUs with the same answer share
/// that thing.
pub type keel_cpu_property = i32;

/// Its physical core, counted from 0 among the allowed CPUs.
pub const KEEL_CPU_CORE: keel_cpu_property = 0;
/// Its L3 cache, counted from 0 among the allowed CPUs. A socket with no L3 is one group.
pub const KEEL_CPU_L3_GROUP: keel_cpu_property = 1;
/// The kernel's number for its nearest NUMA node.
pub const KEEL_CPU_NUMA_NODE: keel_cpu_property = 2;
/// Its kind of core, counted from 0 for the slowest among the allowed CPUs. Kind 0 is little and
/// the others are big; on a uniform machine every CPU is of kind 0.
pub const KEEL_CPU_KIND: keel_cpu_property = 3;

/// Gives one property of an allowed CPU. The first call that needs the machine's layout loads
/// hwloc, which takes milliseconds; in a build without hwloc every CPU is a core and all are alike.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_topology_cpu_property(
    cpu: u32,
    property: keel_cpu_property,
    value: *mut u32,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: `value` is null or valid.
        let value = unsafe { output(value, "value") }?;
        let read: fn(&Cpu) -> u32 = match property {
            KEEL_CPU_CORE => |cpu| cpu.core,
            KEEL_CPU_L3_GROUP => |cpu| cpu.l3_group,
            KEEL_CPU_NUMA_NODE => |cpu| cpu.numa_node,
            KEEL_CPU_KIND => |cpu| cpu.kind,
            _ => {
                return Err(error!(
                    Argument,
                    "property is {property}; it must be 0 (core), 1 (L3 group), 2 (NUMA node) or 3 (kind)"
                ));
            }
        };
        value.write(read(Topology::current().cpu(cpu)?));
        Ok(())
    })
}

/// Lists the share of the allowed CPUs for process `rank` out of `ranks` on this machine, in the
/// manner of `keel_topology_cpus`. Processes with the same mask get disjoint shares, of whole cores
/// if there are enough, which respect NUMA nodes and L3 groups where the numbers divide. There may
/// be as many ranks as CPUs. Nothing is bound: pass the list to a pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_topology_rank_share(
    rank: c_int,
    ranks: c_int,
    cpus: *mut u32,
    capacity: usize,
    count: *mut usize,
) -> keel_status {
    guard_allocating(|| {
        let (Ok(index), Ok(total)) = (usize::try_from(rank), usize::try_from(ranks)) else {
            return Err(error!(
                Argument,
                "rank is {rank} and ranks is {ranks}; neither may be negative"
            ));
        };
        let share = Topology::current().rank_share(index, total)?;
        // SAFETY: the pointers are null or valid, `cpus` for `capacity` items.
        unsafe { write_cpus(&share, cpus, capacity, count) }
    })
}

/// # Safety
/// `cpus` is null or valid to write for `capacity` items, and `count` is null or valid to write.
unsafe fn write_cpus(
    set: &CpuSet,
    cpus: *mut u32,
    capacity: usize,
    count: *mut usize,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let count = unsafe { output(count, "count") }?;
    if cpus.is_null() && capacity > 0 {
        return Err(null_error("cpus"));
    }
    for (index, cpu) in set.iter().take(capacity).enumerate() {
        // SAFETY: `index` is below `capacity`.
        unsafe { cpus.add(index).write(cpu) };
    }
    count.write(set.len());
    Ok(())
}
