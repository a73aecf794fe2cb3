// The layout of the allowed CPUs, which are those that the user gave the process.
#pragma once

#include <cstdint>
#include <vector>

#include "core.hpp"

namespace keel::topology {

// One logical CPU. `id` is the kernel's number for it, and the KEEL_CPU_ constants in keel.h
// describe the other fields.
struct Cpu {
  uint32_t id;
  uint32_t core;
  uint32_t l3_group;
  uint32_t numa_node;
  uint32_t kind;
};

// Returns the kernel's numbers for the allowed CPUs, in ascending order.
inline std::vector<uint32_t> allowed_cpus() {
  std::vector<uint32_t> ids(detail::output_of<size_t>(keel_topology_cpus, nullptr, size_t{0}));
  detail::output_of<size_t>(keel_topology_cpus, ids.data(), ids.size());
  return ids;
}

// Describes the CPU that has the kernel's number `id`. It throws if that CPU is not allowed.
inline Cpu cpu(uint32_t id) {
  const auto get = [id](keel_cpu_property property) {
    return detail::output_of<uint32_t>(keel_topology_cpu_property, id, property);
  };
  return {id, get(KEEL_CPU_CORE), get(KEEL_CPU_L3_GROUP), get(KEEL_CPU_NUMA_NODE),
          get(KEEL_CPU_KIND)};
}

// Divides the allowed CPUs among `ranks` processes on this machine, and returns the share of the
// process with the number `rank`, in ascending order. See keel_topology_rank_share.
inline std::vector<uint32_t> rank_share(int rank, int ranks) {
  std::vector<uint32_t> ids = allowed_cpus();
  ids.resize(
      detail::output_of<size_t>(keel_topology_rank_share, rank, ranks, ids.data(), ids.size()));
  return ids;
}

}  // namespace keel::topology
