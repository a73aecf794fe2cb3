//! The machine's CPUs.
//!
//! These calls describe the allowed CPUs, which are those that the user gave the process. They are
//! the CPUs in the main thread's affinity mask, except that changes which Keel, OpenMP or TVM made
//! to that mask do not count. A CPU is always named by the kernel's number for it.

use std::ffi::c_int;

use super::convert::{null_error, output};
use super::status::{guard_allocating, keel_status};
use crate::error::{Result, error};
use crate::topology::{Cpu, CpuSet, Topology, allowed};

/// Lists the allowed CPUs in ascending order. `count` gets how many there are, and `cpus` gets the
/// first `capacity` of them. To learn only the count, pass NULL for `cpus` and 0 for `capacity`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_topology_cpus(
    cpus: *mut u32,
    capacity: usize,
    count: *mut usize,
) -> keel_status {
    // SAFETY: the pointers are null or valid, `cpus` for `capacity` items.
    guard_allocating(|| unsafe { write_cpus(&allowed().cpus, cpus, capacity, count) })
}

/// A property of a CPU. It is one of the `KEEL_CPU_` numbers. Two CPUs have the same value for a
/// property if they have that core, cache, node or kind in common.
pub type keel_cpu_property = i32;

/// The CPU's physical core. The cores of the allowed CPUs are numbered from 0.
pub const KEEL_CPU_CORE: keel_cpu_property = 0;
/// The CPU's L3 cache. The caches of the allowed CPUs are numbered from 0. A socket that has no L3
/// cache counts as having one.
pub const KEEL_CPU_L3_GROUP: keel_cpu_property = 1;
/// The kernel's number for the NUMA node that is nearest to the CPU.
pub const KEEL_CPU_NUMA_NODE: keel_cpu_property = 2;
/// The CPU's kind of core. The kinds of the allowed CPUs are numbered from 0, slowest first. Cores
/// of kind 0 are called little, and all others big. If all cores are alike, they are of kind 0.
pub const KEEL_CPU_KIND: keel_cpu_property = 3;

/// Gives you one property of `cpu`. A CPU that is not allowed gives `KEEL_ERROR_ARGUMENT`. The
/// first call that needs the machine's layout reads it through hwloc, which takes milliseconds. If
/// Keel was built without hwloc, each CPU counts as a core of its own, and all are alike.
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

/// Divides the allowed CPUs among `ranks` processes on this machine, and lists the share of the
/// process with the number `rank`, counted from 0. `ranks` may be from 1 to the number of allowed
/// CPUs. `cpus`, `capacity` and `count` work as in `keel_topology_cpus`.
///
/// Processes that have the same allowed CPUs get shares that do not overlap. The shares are made of
/// whole cores if there are enough cores, and follow the boundaries of NUMA nodes and L3 caches
/// where the numbers divide evenly. This call binds no thread. To use the share, make a pool with
/// it.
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
