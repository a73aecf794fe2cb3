// Each call, with each of its allocations failing in turn. This program replaces malloc.

#include <sys/resource.h>

#include <fstream>

#include "support/calls.h"
#include "support/cpus.h"

namespace {

// Allocations are numbered from the start of a call, and those in this range fail.
std::atomic<long> next_number{0}, first_failure{0}, end_of_failures{0};
std::atomic<long> live_blocks{0};

template <class Allocate>
void* Rationed(Allocate allocate) {
  const long number = next_number++;
  if (first_failure <= number && number < end_of_failures) return errno = ENOMEM, nullptr;
  return allocate();
}

void* Counted(void* block) { return live_blocks += block != nullptr, block; }

}  // namespace

extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);

void* malloc(size_t size) {
  return Rationed([=] { return Counted(__libc_malloc(size)); });
}

void* calloc(size_t count, size_t size) {
  return Rationed([=] { return Counted(__libc_calloc(count, size)); });
}

void* realloc(void* block, size_t size) {
  return block ? Rationed([=] { return __libc_realloc(block, size); }) : malloc(size);
}

int posix_memalign(void** block, size_t alignment, size_t size) {
  *block = Rationed([=] { return Counted(__libc_memalign(alignment, size)); });
  return *block ? 0 : ENOMEM;
}

void free(void* block) {
  live_blocks -= block != nullptr;
  __libc_free(block);
}
}

namespace {

constexpr long kForGood = 1L << 40;

void ReplaceLastError() { keel_fail("a message that takes one block"); }

// Returns whether the call got as far as the first failure.
bool RunWithFailures(const Use& use, long first, long count) {
  bool was_reached = false;
  const auto attempt = [&](const std::function<keel_status()>& call) {
    next_number = 0, first_failure = first, end_of_failures = first + count;
    const keel_status status = call();
    was_reached = next_number > first;
    end_of_failures = 0;
    if (status != KEEL_OK) {
      EXPECT_TRUE(use.keeps_memory && was_reached) << keel_last_error();
      EXPECT_FAILS(status, KEEL_ERROR_SYSTEM, "");
    }
    return status == KEEL_OK;
  };
  use.run({attempt, true});
  ReplaceLastError();
  return was_reached;
}

// A worker may free a job a moment after its waiter has returned.
bool LiveBlocksFallTo(long most) {
  for (int tries = 0; tries < 10'000 && live_blocks > most; ++tries) usleep(1000);
  return live_blocks <= most;
}

// Runs `trial(n)` for n = 0, 1, 2..., each in a fresh process, until it returns false.
template <class Trial>
void ForEveryAllocation(Trial trial) {
  constexpr int kGoOn = 10;
  for (long n = 0;; ++n) {
    fflush(stdout);
    if (fork() == 0) {
      alarm(120);
      const bool goes_on = trial(n);
      fflush(stdout);
      _exit(testing::Test::HasFailure() ? 1 : goes_on * kGoOn);
    }
    int status = -1;
    wait(&status);
    if (status == 0) return;
    ASSERT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == kGoOn)
        << "allocation " << n << ", wait status " << status;
  }
}

struct Starved : testing::TestWithParam<Use> {};

TEST_P(Starved, FromAnyAllocationOnAtFirstUse) {
  ForEveryAllocation([](long n) { return RunWithFailures(GetParam(), n, kForGood); });
}

TEST_P(Starved, AtAnyOneAllocationAndLeaksNothing) {
  ForEveryAllocation([](long n) {
    RunWithFailures(GetParam(), kForGood, 0);
    const long before = live_blocks;
    const bool was_reached = RunWithFailures(GetParam(), n, 1);
    EXPECT_TRUE(LiveBlocksFallTo(before)) << live_blocks - before << " blocks leaked";
    return was_reached;
  });
}

// Otherwise a loop of such calls would use up the headroom, and then abort.
TEST_P(Starved, IsRefusedWhileMemoryStaysShortIfItKeepsAny) {
  InChild([] {
    const auto attempt = [](const std::function<keel_status()>& call) {
      first_failure = 0, end_of_failures = kForGood;
      ReplaceLastError();
      const keel_status status = call();
      end_of_failures = 0;
      EXPECT_EQ(status, GetParam().keeps_memory ? KEEL_ERROR_SYSTEM : KEEL_OK);
      return status == KEEL_OK;
    };
    GetParam().run({attempt, true});
  });
}

INSTANTIATE_TEST_SUITE_P(Calls, Starved, testing::ValuesIn(uses::kAll),
                         testing::PrintToStringParamName());

void LeaveRoomFor(long bytes) {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit = {static_cast<rlim_t>(pages * getpagesize() + bytes), RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

void LiftLimit() {
  const rlimit none = {RLIM_INFINITY, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &none);
}

TEST(AddressSpaceLimit, JobsAreQueuedUntilItIsReachedAndThenAllRun) {
  InChild([] {
    static std::atomic<long> runs{0};
    static std::atomic<bool> is_held{true};
    const auto job = [](void*) {
      while (is_held) usleep(1000);
      return ++runs, 0;
    };
    keel_pool* pool = nullptr;
    ASSERT_OK(keel_pool_new(nullptr, &pool));
    ASSERT_OK(keel_job_submit(pool, job, nullptr, nullptr));
    LeaveRoomFor(8 << 20);
    long queued = 1;
    keel_status status;
    while ((status = keel_job_submit(pool, job, nullptr, nullptr)) == KEEL_OK) ++queued;
    is_held = false;
    keel_pool_free(pool);
    LiftLimit();
    EXPECT_FAILS(status, KEEL_ERROR_SYSTEM, "memory");
    EXPECT_GT(queued, 1000);
    EXPECT_EQ(runs, queued);
  });
}

TEST(AddressSpaceLimit, AGroupsJobsAreQueuedUntilItIsReachedAndAreThenFoundAmongOthers) {
  InChild([] {
    static std::atomic<long> runs{0}, releases{0};
    static std::atomic<bool> is_held{true};
    const auto job = [](keel_group*, void* holds) {
      while (holds && is_held) usleep(1000);
      return ++runs, 0;
    };
    keel_group *backlog = nullptr, *buried = nullptr;
    ASSERT_OK(keel_group_new(nullptr, &backlog));
    ASSERT_OK(keel_group_new(nullptr, &buried));
    const auto queue = [&](keel_group* group) {
      return keel_group_run(
          group, job, group == backlog ? group : nullptr, [](void*) { ++releases; }, nullptr);
    };
    long queued = 0;
    for (; queued <= 2000; ++queued) ASSERT_OK(queue(queued == 2000 ? buried : backlog));
    LeaveRoomFor(8 << 20);
    keel_status status;
    while ((status = queue(backlog)) == KEEL_OK) ++queued;
    const keel_status waited = keel_group_wait(buried, nullptr, nullptr);
    const long ran_first = runs;
    is_held = false;
    keel_group_free(backlog), keel_group_free(buried);
    LiftLimit();
    EXPECT_EQ(status, KEEL_ERROR_SYSTEM);
    EXPECT_TRUE(waited == KEEL_OK && ran_first == 1);
    EXPECT_TRUE(runs == queued && releases == queued);
  });
}

// A long list's entries take more memory than its tokens, so it can run out just before `parse`.
TEST(AddressSpaceLimit, AKeyHookGetsBothOfItsCallsOrNeither) {
  std::string text = "mine:[";
  while (text.size() < 65000) text += "1,";
  text += "]";
  for (const long room_mb : {1, 12, 24, 64}) {
    InChild([&] {
      std::atomic<int> calls{0};
      const char* key = "mine";
      keel_allocator_key_hook hook = {};
      hook.size = sizeof hook;
      hook.keys = &key, hook.key_count = 1, hook.data = &calls;
      hook.parse = [](const keel_allocator_entry*, size_t, void* n) { return uses::Count(n); };
      hook.finish = [](bool, void* n) { uses::Count(n); };
      ASSERT_OK(keel_allocator_register_keys(keel_allocator_global(), &hook));
      LeaveRoomFor(room_mb << 20);
      const keel_status status = keel_allocator_apply(keel_allocator_global(), text.c_str());
      LiftLimit();
      EXPECT_EQ(status, room_mb == 64 ? KEEL_OK : KEEL_ERROR_SYSTEM);
      EXPECT_EQ(calls, status == KEEL_OK ? 2 : 0);
    });
  }
}

// Halves its way to the least room that suffices, since the last allocations fail just below it.
TEST(AddressSpaceLimit, ANodeWithManyWritesIsAddedOrRefused) {
  constexpr uint32_t kCount = 300'000;
  const std::string type(600, 't');
  const std::vector<const char*> results(kCount, type.c_str());
  std::vector<keel_graph_effect> writes;
  for (uint32_t i = 0; i < kCount; ++i)
    writes.push_back({KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_RESULT, i});
  keel_graph_node node = {};
  node.size = sizeof node, node.op = "make";
  node.results = results.data(), node.result_count = kCount;
  node.effects = writes.data(), node.effect_count = kCount;
  long too_little_mb = 0, enough_mb = 512;
  while (too_little_mb + 1 < enough_mb) {
    const long room_mb = (too_little_mb + enough_mb) / 2;
    if (fork() == 0) {
      keel_graph_builder* builder = nullptr;
      if (const keel_status failure = keel_graph_builder_new(&builder)) _exit(failure);
      LeaveRoomFor(room_mb << 20);
      _exit(keel_graph_builder_add_node(builder, &node, nullptr));
    }
    int status = -1;
    wait(&status);
    ASSERT_TRUE(WIFEXITED(status)) << "with " << room_mb << " MB";
    ASSERT_TRUE(WEXITSTATUS(status) == KEEL_OK || WEXITSTATUS(status) == KEEL_ERROR_SYSTEM);
    (WEXITSTATUS(status) == KEEL_OK ? enough_mb : too_little_mb) = room_mb;
  }
  EXPECT_TRUE(0 < too_little_mb && enough_mb < 512);
}

// Around the size of a stack, the thread starts and leaves no room for anything else.
TEST(AddressSpaceLimit, AFirstLaunchCompletesWithAnyRoom) {
  for (long room = 0; room < (8 << 20) + (512 << 10); room += 16 << 10) {
    if (room == 512 << 10) room = 8 << 20;
    InChild([room] {
      std::atomic<int> count{0};
      LeaveRoomFor(room);
      const keel_status status = keel_parallel_launch(uses::CountTask, &count, 2);
      LiftLimit();
      EXPECT_EQ(status, KEEL_OK);
      EXPECT_EQ(count, 2);
    });
  }
}

TEST(AddressSpaceLimit, APoolSaysThatItsThreadsWereRefused) {
  InChild([] {
    setenv("KEEL_VERBOSE", "1", 1);
    testing::internal::CaptureStderr();
    std::atomic<int> count{0};
    LeaveRoomFor(2 << 20);
    keel_parallel_launch(uses::CountTask, &count, 2);
    LiftLimit();
    char* text = nullptr;
    EXPECT_OK(keel_pool_describe(nullptr, &text));
    for (const std::string& said : {testing::internal::GetCapturedStderr(), TakeText(text)}) {
      EXPECT_NE(said.find("the system refused to start a thread"), said.npos) << said;
    }
  });
}

}  // namespace
