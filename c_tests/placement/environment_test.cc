#include <thread>

#include "masks.h"

namespace {

struct ThreadCount : OnTwoCpus {};
struct Ranks : OnTwoCpus {};

using Variables = std::map<std::string, std::string>;

void Export(const Variables& variables) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

// On one CPU, so that the machine's own count is 1.
void ExpectCount(const Variables& variables, int threads, const std::string& complaint = "") {
  SCOPED_TRACE(testing::PrintToString(variables));
  InChild([&] {
    SetThreadMask({0});
    Export(variables);
    const std::string said = StderrOf([&] {
      EXPECT_EQ(keel_parallel_num_threads(), threads);
      EXPECT_OK(Configure(KEEL_PLACEMENT_BIG, 0));
    });
    EXPECT_EQ(said, complaint);
  });
}

FRESH_TEST(ThreadCount, TheFirstUsableVariableWins) {
  ExpectCount({}, 1);
  ExpectCount({{"OMP_NUM_THREADS", "5"}}, 5);
  ExpectCount({{"OMP_NUM_THREADS", "5"}, {"TVM_NUM_THREADS", "4"}}, 4);
  ExpectCount({{"OMP_NUM_THREADS", "5"}, {"TVM_NUM_THREADS", "4"}, {"KEEL_NUM_THREADS", "3"}}, 3);
  ExpectCount({{"OMP_NUM_THREADS", "5"}, {"TVM_NUM_THREADS", ""}, {"KEEL_NUM_THREADS", " "}}, 5);
}

FRESH_TEST(ThreadCount, ValuesAreReadAsPeopleTypeThem) {
  for (const char* four : {" 4 ", "4\r", "\"4\"", "'4'", "+4", "4,2", "\"4, 2\"", "4.0", "4(x2)"}) {
    for (const char* name : {"OMP_NUM_THREADS", "TVM_NUM_THREADS", "KEEL_NUM_THREADS"}) {
      ExpectCount({{name, four}}, 4);
    }
  }
  ExpectCount({{"TVM_NUM_THREADS", "2.5"}}, 2);
}

FRESH_TEST(ThreadCount, ABadValueGetsOneLineAndTheNextSourceApplies) {
  for (const std::string bad : {"0", "-3", "4097", "auto", "2.5", "4 2"}) {
    const std::string line =
        "keel: ignoring KEEL_NUM_THREADS=\"" + bad + "\": expected a whole number from 1 to 4096\n";
    ExpectCount({{"KEEL_NUM_THREADS", bad}}, 1, line);
    ExpectCount({{"KEEL_NUM_THREADS", bad}, {"OMP_NUM_THREADS", "5"}}, 5, line);
  }
}

FRESH_TEST(ThreadCount, VerboseSaysHowManyWhyAndWhere) {
  Export({{"KEEL_VERBOSE", "1"}, {"OMP_NUM_THREADS", "3"}});
  std::string said = StderrOf([] { LaunchMasks(), LaunchMasks(); });
  EXPECT_EQ(said, "keel: " + Description() + "\n");
  EXPECT_NE(said.find("3 threads (OMP_NUM_THREADS=3) on CPUs 0-1;"), said.npos) << said;

  said = StderrOf([] { EXPECT_OK(Configure(KEEL_PLACEMENT_ONE_PER_THREAD, 0, {1, 0})); });
  EXPECT_EQ(said, "keel: " + Description() + "\n");
  EXPECT_NE(said.find("2 threads (one for each listed CPU) on CPUs 0-1, workers pinned to [0]"),
            said.npos)
      << said;
}

// hwloc reads a machine once, so one that is named after its load goes unseen.
FRESH_TEST(WithHwloc, LaunchesAndListsDoNotLoadIt) {
  LaunchMasks();
  ASSERT_OK(Configure(KEEL_PLACEMENT_ONE_PER_THREAD, 0, {1, 0}));
  ASSERT_OK(Configure(KEEL_PLACEMENT_SHARED, 0, {1, 0}));
  setenv("HWLOC_SYNTHETIC", "pack:1 [numa(indexes=37)] core:2 pu:1", 1);
  uint32_t node = 0;
  EXPECT_OK(keel_topology_cpu_property(0, KEEL_CPU_NUMA_NODE, &node));
  EXPECT_EQ(node, 37u);
}

const Variables kSecondOfTwo = {
    {"LOCAL_RANK", "1"}, {"LOCAL_WORLD_SIZE", "2"}, {"KEEL_NUM_THREADS", "2"}};

FRESH_TEST(Ranks, NothingIsDividedUnlessAsked) {
  Export(kSecondOfTwo);
  EXPECT_EQ(LaunchMasks(), AllOn({0, 1}, 2));
}

FRESH_TEST(Ranks, TheDefaultPoolAndItsCallersKeepToTheShare) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "true"}});
  std::thread([] { EXPECT_EQ(LaunchMasks(), AllOn({1}, 2)); }).join();
  EXPECT_EQ(LaunchMasks(), AllOn({1}, 2));
  EXPECT_NE(Description().find("torchrun's local rank 1 of 2"), std::string::npos);
}

FRESH_TEST(Ranks, AGroupsWaiterKeepsToTheShareAndItsSubmitterIsLeftAlone) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "true"}});
  const auto before = ThreadMask();
  keel_pool* pool = nullptr;
  ASSERT_OK(keel_pool_share(nullptr, &pool));
  for (const keel_pool* named : {pool, static_cast<keel_pool*>(nullptr)}) {
    std::thread([&] {
      const keel_group_options options = {sizeof options, named, KEEL_PRIORITY_NORMAL, nullptr};
      keel_group* group = nullptr;
      ASSERT_OK(keel_group_new(&options, &group));
      EXPECT_EQ(ThreadMask(), before);
      EXPECT_OK(keel_group_wait(group, nullptr, nullptr));
      EXPECT_EQ(ThreadMask().size(), 1u);
      keel_group_free(group);
    }).join();
  }
  EXPECT_OK(keel_pool_free(pool));
}

FRESH_TEST(Ranks, ASingleJobRunsOnTheShareEvenIfItsWaiterRunsIt) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "true"}});
  const keel_job_function is_off_share = [](void*) -> int { return ThreadMask().size() != 1; };
  for (int round = 0; round < 20; ++round) {
    std::thread([&] {
      keel_job* job = nullptr;
      ASSERT_OK(keel_job_submit(nullptr, is_off_share, nullptr, &job));
      EXPECT_OK(keel_job_wait(job));
      keel_job_free(job);
    }).join();
  }
}

FRESH_TEST(Ranks, BigAndLittleKeepToTheShareAndAListMayLeaveIt) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "1"}});
  for (keel_placement mode : {KEEL_PLACEMENT_BIG, KEEL_PLACEMENT_LITTLE}) {
    ASSERT_OK(Configure(mode, 0));
    EXPECT_EQ(LaunchMasks(), AllOn({1}, 1));
  }
  ASSERT_OK(Configure(KEEL_PLACEMENT_UNBOUND, 3));
  EXPECT_EQ(LaunchMasks(), AllOn({1}, 3));
  ASSERT_OK(Configure(KEEL_PLACEMENT_SHARED, 2, {0}));
  EXPECT_EQ(LaunchMasks(), AllOn({0}, 2));
  ASSERT_OK(keel_parallel_reset());
  EXPECT_EQ(LaunchMasks(), AllOn({1}, 2));
}

FRESH_TEST(Ranks, AResetDoesNotTurnTheShareIntoTheUsersBinding) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "1"}});
  LaunchMasks();
  ASSERT_OK(Configure(KEEL_PLACEMENT_BIG, 0));
  ASSERT_OK(keel_parallel_reset());
  EXPECT_OK(Configure(KEEL_PLACEMENT_SHARED, 2, {0}));
}

FRESH_TEST(Ranks, AForkedChildDoesNotDivideTheShareAgain) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "1"}});
  LaunchMasks();
  const auto keeps_the_share = [] {
    EXPECT_EQ(StderrOf([] { EXPECT_EQ(LaunchMasks(), AllOn({1}, 2)); }), "");
  };
  InChild(keeps_the_share);
  std::thread([&] { InChild(keeps_the_share); }).join();
}

FRESH_TEST(Ranks, ASlurmTaskFindsItsNodesCount) {
  Export({{"KEEL_BIND_RANKS", "1"},
          {"SLURM_STEP_TASKS_PER_NODE", "1(x3),2"},
          {"SLURM_NODEID", "3"},
          {"SLURM_LOCALID", "0"}});
  EXPECT_EQ(LaunchMasks(), AllOn({0}, 1));
}

FRESH_TEST(Ranks, ARankThatItsLauncherBoundIsLeftAlone) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "1"}});
  SetThreadMask({0});
  EXPECT_EQ(StderrOf([] { EXPECT_EQ(LaunchMasks(), AllOn({0}, 2)); }), "");
}

FRESH_TEST(Ranks, TooManyRanksGetOneLineAndStayUnbound) {
  Export(kSecondOfTwo);
  Export({{"KEEL_BIND_RANKS", "1"}, {"LOCAL_WORLD_SIZE", "3"}});
  EXPECT_EQ(StderrOf([] {
              EXPECT_EQ(LaunchMasks(), AllOn({0, 1}, 2));
            }),
            "keel: ignoring KEEL_BIND_RANKS: cannot divide CPUs 0-1 among 3 ranks; there may be 1 "
            "to 2\n");
}

}  // namespace
