// What the C++ wrapper adds to a group. c_tests/parallel has the rest.
#include "keel/group.hpp"

#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "allocations.h"
#include "throws.h"

namespace {

std::atomic<int> calls{0};
void PlainFunction() { ++calls; }

TEST(CppGroup, TakesAnyCallable) {
  keel::TaskGroup group;
  struct alignas(64) Aligned {
    void operator()() { calls += reinterpret_cast<uintptr_t>(this) % 64 == 0; }
  };
  const auto large = [ones = std::array<int, 100>{1}] { calls += ones[0]; };
  group.run(PlainFunction);
  group.run(Aligned());
  group.run(large);
  group.run([one = std::make_unique<int>(1)] { calls += *one; });
  group.run([count = 0]() mutable { return calls += ++count; }, "labelled");
  EXPECT_TRUE(group.wait());
  EXPECT_EQ(calls, 5);
}

TEST(CppGroup, ASmallBodyNeedsNoAllocation) {
  keel::TaskGroup group;
  int a = 1, b = 2, c = 3, sum = 0;
  const size_t before = AllocationCount();
  group.run([&] { sum = a + b + c; });
  group.wait();
  EXPECT_EQ(AllocationCount(), before);
  EXPECT_EQ(sum, 6);
}

TEST(CppGroup, RethrowsWithTheOwnTypeAndDestroysEveryBody) {
  const auto token = std::make_shared<int>(7);
  keel::TaskGroup group;
  for (int i = 0; i < 50; ++i) group.run([token] { throw token; });
  EXPECT_THROW(group.wait(), std::shared_ptr<int>);
  EXPECT_EQ(token.use_count(), 1);
  group.run([&] { group.wait(); });
  EXPECT_ERROR(group.wait(), KEEL_ERROR_STATE, "own jobs");
  EXPECT_TRUE(group.wait());
}

TEST(CppGroup, ItsDestructorWaitsAndThrowsNothing) {
  const auto token = std::make_shared<int>(7);
  std::atomic<int> runs{0};
  {
    keel::TaskGroup counting, throwing;
    for (int i = 0; i < 50; ++i) counting.run([&] { ++runs; });
    throwing.run([token] { throw token; });
  }
  EXPECT_EQ(runs, 50);
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
