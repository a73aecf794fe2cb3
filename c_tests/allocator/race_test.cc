#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

#include "fixture.h"

namespace {

// Canonical, and every part of it tells `n`. Its length varies across several storage blocks.
std::string Numbered(uint64_t n) {
  const std::string number = std::to_string(n);
  return "large_segment_size_mb:" + number + ",pinned_max_cached_size_mb:" + number +
         ",expandable_segments_reserve_by_class:[" + std::string(1 + n % 5 * 150, 'a' + n % 26) +
         ":" + number + "G]";
}

bool IsWhole(const keel_allocator* allocator) {
  keel_allocator* copy = nullptr;
  if (keel_allocator_copy(allocator, &copy) != KEEL_OK) return false;
  const std::string text =
      Numbered(keel_allocator_get_uint64(copy, KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE) / kMiB);
  const bool is_whole = Canonical(copy) == text && LastApplied(copy) == text;
  keel_allocator_free(copy);
  return is_whole;
}

// Forks a child that must find whole settings and be able to apply its own. The child reports
// through a pipe, since a leak checker fails any child that lost a thread in the middle of a call.
bool ChildWorks(keel_allocator* allocator) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  bool works = false;
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    works = IsWhole(allocator) &&
            keel_allocator_apply(allocator, Numbered(77).c_str()) == KEEL_OK &&
            Canonical(allocator) == Numbered(77);
    _exit(write(ends[1], &works, 1) != 1);
  }
  close(ends[1]);
  const bool has_reported = read(ends[0], &works, 1) == 1;
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return has_reported && works;
}

TEST_F(Allocator, ReadersNeverSeeHalfOfAnApply) {
  ASSERT_OK(Apply(Numbered(100)));
  std::atomic<int> readers{2};
  std::thread copier([&] {
    for (int i = 0; i < 5000; ++i) EXPECT_TRUE(IsWhole(allocator));
    --readers;
  });
  std::thread getter([&] {
    // Both keys rise together, so half an apply would show as a step back.
    for (uint64_t i = 0, latest = 0; i < 500000; ++i) {
      const uint64_t now =
          Get(i % 2 ? KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE : KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE);
      EXPECT_GE(now, latest);
      latest = now;
    }
    --readers;
  });
  for (uint64_t n = 101; readers > 0; ++n) {
    EXPECT_OK(Apply(Numbered(n)));
    EXPECT_NE(Apply(Numbered(11) + ",max_split_size_mb:1"), KEEL_OK);
    if (n % 256 == 0) std::this_thread::yield();
  }
  copier.join();
  getter.join();
}

TEST_F(Allocator, AppliesTakeTurnsHooksIncluded) {
  npu.on_finish = [&] { EXPECT_EQ(Get(KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE), npu.value * kMiB); };
  npu.on_parse = [](auto) { return std::this_thread::yield(), 0; };
  ASSERT_OK(npu.Register(allocator));
  std::vector<std::thread> writers;
  for (int n = 20; n < 24; ++n) {
    writers.emplace_back([&, n] {
      const std::string text = Numbered(n) + ",npu_pool_mb:" + std::to_string(n);
      for (int i = 0; i < 100; ++i) EXPECT_OK(Apply(text));
    });
  }
  EXPECT_OK(tpu.Register(allocator));
  for (auto& writer : writers) writer.join();
  EXPECT_EQ(npu.outcomes, std::string(400, '+'));
}

TEST_F(Allocator, AnApplyStuckInAHookStopsNeitherReadersNorAForkedChild) {
  ASSERT_OK(Apply(Numbered(30)));
  std::promise<void> entered, resume;
  npu.on_parse = [&, parent = getpid()](auto) {
    if (getpid() == parent) {
      entered.set_value();
      resume.get_future().wait();
    }
    return 0;
  };
  ASSERT_OK(npu.Register(allocator));
  std::thread writer([&] { EXPECT_OK(Apply(Numbered(40))); });
  entered.get_future().wait();
  EXPECT_EQ(Canonical(allocator), Numbered(30));
  EXPECT_TRUE(ChildWorks(allocator));
  resume.set_value();
  writer.join();
  EXPECT_EQ(Canonical(allocator), Numbered(40));
}

TEST_F(Allocator, AChildForkedAtAnyMomentOfAnApplyWorks) {
  ASSERT_OK(Apply(Numbered(100)));
  std::atomic<bool> is_done{false};
  std::thread writer([&] {
    for (uint64_t n = 101; !is_done; ++n) {
      EXPECT_OK(Apply(Numbered(n)));
      if (n % 256 == 0) std::this_thread::yield();
    }
  });
  for (int i = 0; i < 40; ++i) EXPECT_TRUE(ChildWorks(allocator));
  is_done = true;
  writer.join();
}

TEST_F(Allocator, RepeatedAppliesDoNotGrowMemory) {
  const auto in_use_after = [&](uint64_t first, uint64_t last) {
    for (uint64_t n = first; n < last; ++n) EXPECT_OK(Apply(Numbered(n)));
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const size_t warm = in_use_after(10000, 11000);
  // Less than two bytes an apply; the slack is for malloc's own caches.
  EXPECT_LE(in_use_after(11000, 21000), warm + 16384);
}

}  // namespace
