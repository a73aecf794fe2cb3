#include "keel/topology.hpp"

#include "cpp/throws.h"
#include "support/cpus.h"
#include "support/status.h"

namespace {

TEST(Topology, ListsTheMaskAndDividesIt) {
  const Cpus all = ThreadMask();
  EXPECT_EQ(keel::topology::allowed_cpus(), all);
  EXPECT_EQ(keel::topology::rank_share(0, 1), all);
  EXPECT_EQ(keel::topology::rank_share(0, all.size()).size(), 1u);
}

TEST(Topology, ACpuHasEachProperty) {
  const keel::topology::Cpu cpu = keel::topology::cpu(ThreadMask().back());
  const Cpus fields = {cpu.core, cpu.l3_group, cpu.numa_node, cpu.kind};
  Cpus expected(fields.size());
  for (keel_cpu_property property :
       {KEEL_CPU_CORE, KEEL_CPU_L3_GROUP, KEEL_CPU_NUMA_NODE, KEEL_CPU_KIND}) {
    ASSERT_OK(keel_topology_cpu_property(ThreadMask().back(), property, &expected[property]));
  }
  EXPECT_EQ(fields, expected);
}

TEST(Topology, RefusalsThrow) {
  EXPECT_ERROR(keel::topology::cpu(100000), KEEL_ERROR_ARGUMENT, "CPU 100000 does not exist");
  EXPECT_ERROR(keel::topology::rank_share(1, 1), KEEL_ERROR_ARGUMENT, "the rank is 1");
}

}  // namespace
