#include "keel/parallel.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <numeric>
#include <thread>

#include "allocations.h"
#include "keel/future.hpp"
#include "throws.h"

namespace {

struct OwnError {
  int64_t where;
};

template <class Run>
int64_t WhereItThrew(Run run) {
  try {
    run();
  } catch (const OwnError& error) {
    return error.where;
  }
  return -1;
}

TEST(CppParallel, ALoopTakesABodyOfOneIndexOrOfAChunk) {
  std::vector<int> visits(1000);
  const auto visit = [&](int64_t begin, int64_t end) {
    while (begin < end) ++visits[begin++];
  };
  keel::parallel_for(0, 1000, [&](auto index) { ++visits[index]; });
  keel::parallel_for(0, 1000, visit, keel::Options().grain(16));
  keel::parallel_for(
      0, 1000, [&](int64_t begin, int64_t end, int slot) { visit(begin + slot, end); },
      keel::Options().max_threads(1).schedule(keel::Schedule::kStatic));
  EXPECT_EQ(visits, std::vector<int>(1000, 3));
}

TEST(CppParallel, TilesAndReductions) {
  std::atomic<int64_t> area{0};
  const int rows = 10;
  keel::parallel_for_tiles({rows, 7}, {4, 4}, [&](auto begin, auto end) {
    area += (end[0] - begin[0]) * (end[1] - begin[1]);
  });
  EXPECT_EQ(area, 70);
  const auto sum = [](int64_t begin, int64_t end, int64_t total) {
    while (begin < end) total += begin++;
    return total;
  };
  EXPECT_EQ(keel::parallel_reduce(0, 1001, int64_t{0}, sum, std::plus<>()), 500500);
}

TEST(CppParallel, AnExceptionOnAWorkerOutranksTheBarrierThatItBreaks) {
  const auto body = [](keel::Task task) {
    task.barrier();
    if (task.id() == 2) throw OwnError{task.count()};
    task.barrier();
  };
  EXPECT_EQ(WhereItThrew([&] { keel::launch(4, body); }), 4);
  const auto quit = [](const keel::Task& task) { task.id() == 0 ? task.barrier() : void(); };
  EXPECT_ERROR(keel::launch(2, quit), KEEL_ERROR_BARRIER, "without arriving");
  EXPECT_ERROR(keel::launch(-1, quit), KEEL_ERROR_ARGUMENT, "-1");
}

TEST(CppParallel, EveryLoopRethrowsWithTheExceptionsOwnType) {
  const auto at_77 = [](int64_t index) { index == 77 ? throw OwnError{index} : void(); };
  EXPECT_EQ(WhereItThrew([&] { keel::parallel_for(0, 100, at_77); }), 77);
  const auto tile = [&](auto begin, auto) { at_77(begin[0]); };
  EXPECT_EQ(WhereItThrew([&] { keel::parallel_for_tiles({100}, {1}, tile); }), 77);
  const auto fold = [](int64_t, int64_t, int) { return 1; };
  const auto refuse = [](int, int) -> int { throw OwnError{5}; };
  EXPECT_EQ(WhereItThrew([&] { keel::parallel_reduce(0, 100, 0, fold, refuse); }), 5);
}

TEST(CppParallel, TheWrapperAllocatesNothing) {
  std::array<std::atomic<int>, 64> large{};
  const auto before = AllocationCount();
  keel::launch(0, [&, copied = std::array<int, 64>{1}](keel::Task) { large[0] += copied[0]; });
  keel::parallel_for(1, 64, [&](int64_t index) { ++large[index]; });
  EXPECT_EQ(AllocationCount(), before);
  EXPECT_EQ(std::accumulate(large.begin(), large.end(), 0), keel::num_threads() + 63);
}

// A library that was built before there were labels exports methods for a smaller class.
TEST(CppParallel, OptionsAreAPlainValueWithSymbolsOfTheirOwn) {
  static_assert(std::is_trivially_copyable_v<keel::Options>);
  EXPECT_STRNE(typeid(keel::Options).name(), "N4keel7OptionsE");
  EXPECT_STREQ(keel::Options(keel::Options().label("op")).get()->label, "op");
}

TEST(CppPool, ScopesNestAndRestore) {
  const int usual = keel::num_threads();
  const keel::Pool three(3), five(5);
  {
    const keel::PoolScope outer(three);
    {
      const keel::PoolScope inner(five);
      const keel::ThreadLimit limit(4);
      EXPECT_EQ(keel::num_threads(), 4);
      EXPECT_EQ(keel::Pool::current().num_threads(), 5);
    }
    EXPECT_EQ(keel::num_threads(), 3);
  }
  EXPECT_EQ(keel::num_threads(), usual);
}

TEST(CppPool, ItsCallbacksLiveAsLongAsItsThreads) {
  auto exits = std::make_shared<std::atomic<int>>(0);
  keel::PoolOptions options;
  options.num_threads = 3;
  options.name = "mine";
  options.on_thread_exit = [exits](int) { ++*exits; };
  keel::Pool pool(std::move(options));
  EXPECT_NE(pool.describe().find("\"mine\" has 3 threads"), std::string::npos);
  {
    const keel::PoolScope scope(pool);
    EXPECT_ERROR(keel::launch(1, [&](keel::Task) { pool.close(); }), KEEL_ERROR_STATE, "own tasks");
    pool.close();
    EXPECT_EQ(*exits, 0);
  }
  EXPECT_EQ(*exits, 2);
  EXPECT_EQ(exits.use_count(), 1);
  EXPECT_ERROR(pool.num_threads(), KEEL_ERROR_STATE, "closed");
}

TEST(CppPool, ASharedReferenceOutlivesTheFirstAndObeysBothLimits) {
  const keel::Pool pool = keel::Pool(5).share();
  const keel::PoolScope scope(pool);
  const keel::ThreadLimit limit(4);
  EXPECT_EQ(keel::set_process_thread_limit(3), 0);
  EXPECT_EQ(keel::thread_limit(), 4);
  EXPECT_EQ(keel::process_thread_limit(), 3);
  EXPECT_EQ(keel::num_threads(), 3);
  EXPECT_ERROR(keel::set_process_thread_limit(-1), KEEL_ERROR_ARGUMENT, "-1");
  EXPECT_EQ(keel::set_process_thread_limit(0), 3);
}

TEST(CppPool, ConfigureAndReset) {
  const int usual = keel::num_threads();
  keel::configure(keel::Placement::kBig, 3);
  EXPECT_EQ(keel::num_threads(), 3);
  EXPECT_ERROR(keel::configure(keel::Placement::kShared, 0, {9999}), KEEL_ERROR_ARGUMENT, "9999");
  keel::reset();
  EXPECT_EQ(keel::num_threads(), usual);
}

TEST(CppJob, RunsOnAWorkerAndRethrowsWhenWaitedFor) {
  const keel::Pool pool(1);
  std::promise<int> index;
  auto seen = index.get_future();
  keel::Job job(
      [&pool, index = std::move(index)]() mutable {
        index.set_value(pool.worker_index());
        throw OwnError{9};
      },
      &pool);
  EXPECT_EQ(seen.get(), 0);
  EXPECT_EQ(WhereItThrew([&] { job.wait(); }), 9);
  EXPECT_ERROR(job.wait(), KEEL_ERROR_STATE, "already");
}

TEST(CppFuture, IsPolledAndThenGivesAMoveOnlyValueOnce) {
  std::promise<int> input;
  keel::Future<std::unique_ptr<int>> future = keel::submit(
      [given = input.get_future()]() mutable { return std::make_unique<int>(given.get()); });
  EXPECT_FALSE(future.is_finished());
  input.set_value(7);
  while (!future.is_finished()) std::this_thread::yield();
  EXPECT_EQ(*future.get(), 7);
  EXPECT_ERROR(future.get(), KEEL_ERROR_STATE, "already");
}

TEST(CppFuture, GivesNothingOrRethrows) {
  int runs = 0;
  keel::Future<void> nothing = keel::submit([&] { ++runs; });
  nothing.get();
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(WhereItThrew([] { keel::submit([]() -> int { throw OwnError{3}; }).get(); }), 3);
}

TEST(CppFuture, AValueThatNobodyWantsIsDestroyed) {
  const auto value = std::make_shared<int>();
  keel::Pool pool(1);
  keel::submit([&] { return value; }, keel::Options().pool(pool));
  pool.close();
  EXPECT_EQ(value.use_count(), 1);
}

}  // namespace
