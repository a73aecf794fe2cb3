"""The machine's layout, limited to the allowed CPUs."""

from dataclasses import dataclass

from keel._native import ffi, lib, output_of
from keel._pickling import Record


@dataclass(frozen=True)
class Cpu(Record):
    """One logical CPU. keel.h describes each property, under `KEEL_CPU_`."""

    id: int
    core: int
    l3_group: int
    numa_node: int
    kind: int


def allowed_cpus() -> list[int]:
    """The kernel's numbers for the allowed CPUs, in ascending order."""
    ids = ffi.new("uint32_t[]", output_of("size_t", lib.keel_topology_cpus, ffi.NULL, 0))
    output_of("size_t", lib.keel_topology_cpus, ids, len(ids))
    return list(ids)


def cpu(id: int) -> Cpu:
    """The allowed CPU that the kernel calls `id`."""

    def get(which: int) -> int:
        return int(output_of("uint32_t", lib.keel_topology_cpu_property, id, which))

    return Cpu(
        id=id,
        core=get(lib.KEEL_CPU_CORE),
        l3_group=get(lib.KEEL_CPU_L3_GROUP),
        numa_node=get(lib.KEEL_CPU_NUMA_NODE),
        kind=get(lib.KEEL_CPU_KIND),
    )


def rank_share(rank: int, ranks: int) -> list[int]:
    """The CPUs of process `rank` out of `ranks` on this machine, in ascending order."""
    ids = ffi.new("uint32_t[]", len(allowed_cpus()))
    count = output_of("size_t", lib.keel_topology_rank_share, rank, ranks, ids, len(ids))
    return list(ids[0:count])
