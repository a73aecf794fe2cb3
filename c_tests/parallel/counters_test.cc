// A pool's counters. The totals are exact, and each cause is provoked here.
#include <cstddef>

#include "harness.h"
#include "keel/group.hpp"

namespace {

int Nothing(int, Env) { return 0; }

uint64_t Missed(const keel_counters& counters) {
  return counters.missed_worker_late + counters.missed_worker_busy + counters.missed_worker_asleep +
         counters.missed_worker_stood_back + counters.missed_worker_absent;
}

CHILD_TEST(Counters, AreExactAcrossThreadsThatComeAndGo) {
  const keel::Pool pool(Threads()), other(2);
  std::atomic<uint64_t> on_callers{0}, on_waiters{0};
  for (int round = 0; round < 3; ++round) {
    OnThreads(4, [&](int) {
      const pthread_t me = pthread_self();
      const auto is_mine = [&] { return pthread_equal(pthread_self(), me) != 0; };
      keel::TaskGroup group(pool);
      for (int i = 0; i < 50; ++i) {
        EXPECT_OK(
            LaunchOn(pool.get(), 1 + i % 10, [&](int, Env) { return on_callers += is_mine(), 0; }));
        EXPECT_OK(LaunchOn(other.get(), 1, Nothing));
        group.run([&] { on_waiters += is_mine(); });
        EXPECT_OK(Job([&] { return on_waiters += is_mine(), 0; }, pool.get()).Wait());
      }
      group.wait(), group.cancel(), group.run([] {});
    });
  }
  const keel::Counters counters = pool.counters();
  EXPECT_EQ(counters.launches, 600u);
  EXPECT_EQ(counters.tasks_on_callers, on_callers);
  EXPECT_EQ(counters.tasks_on_workers, 3300 - on_callers);
  EXPECT_EQ(counters.jobs_on_waiters, on_waiters);
  EXPECT_EQ(counters.jobs_on_workers, 1200 - on_waiters);
  EXPECT_EQ(counters.jobs_dropped, 12u);
  EXPECT_EQ(other.counters().launches, 600u);
}

CHILD_TEST(Counters, TellALimitFromTooFewTasks) {
  const keel::Pool pool(4);
  const auto narrowed = [&](int tasks, int max_threads) {
    const keel::Counters before = pool.counters();
    EXPECT_OK(LaunchOn(pool.get(), tasks, Nothing, max_threads));
    const keel::Counters change = pool.counters() - before;
    return std::to_string(change.narrowed_by_limit) + std::to_string(change.narrowed_by_task_count);
  };
  EXPECT_EQ(narrowed(4, 0), "00");
  EXPECT_EQ(narrowed(9, 4), "00");
  EXPECT_EQ(narrowed(9, 3), "10");
  EXPECT_EQ(narrowed(0, 1), "10");
  EXPECT_EQ(narrowed(1, 0), "01");
  EXPECT_EQ(narrowed(2, 3), "01");
}

CHILD_TEST(Counters, SayWhyAWorkerMissedALaunch) {
  keel::PoolOptions options;
  options.num_threads = 3;
  options.wait_policy = keel::WaitPolicy::kPassive;
  const keel::Pool pool(options);
  Counter arrived{0};
  EXPECT_OK(LaunchOn(pool.get(), 3,
                     [&](int, Env) { return ++arrived, Await([&] { return arrived == 3; }), 0; }));
  EXPECT_EQ(Missed(pool.counters()), 0u);
  {
    const BusyWorkers busy(pool.get());
    for (int i = 0; i < 5; ++i) EXPECT_OK(LaunchOn(pool.get(), 3, Nothing));
    EXPECT_EQ(pool.counters().missed_worker_busy, 5u);
    EXPECT_EQ(Missed(pool.counters()), 5u);
  }
  // A sleeper may win any one race, but not all.
  Await([&] {
    EXPECT_OK(LaunchOn(pool.get(), 3, Nothing));
    const keel::Counters counters = pool.counters();
    return counters.missed_worker_asleep > 0 && counters.wake_ups > 0;
  });
  EXPECT_EQ(pool.counters().spin_ns, 0u);

  Flag may_start{false};
  options.on_thread_start = [&](int) { Await(may_start); };
  const keel::Pool slow(options);
  EXPECT_OK(LaunchOn(slow.get(), 2, Nothing));
  may_start = true;
  EXPECT_EQ(slow.counters().missed_worker_absent, 1u);

  threads_allowed = 0;
  const keel::Pool refused(2);
  EXPECT_OK(LaunchOn(refused.get(), 2, Nothing));
  EXPECT_EQ(refused.counters().missed_worker_absent, 1u);
  EXPECT_GE(refused.counters().refused_threads, 1u);
}

CHILD_TEST(Counters, ShowSpinningAndSpareThreads) {
  keel::PoolOptions options;
  options.num_threads = 2;
  options.wait_policy = keel::WaitPolicy::kActive;
  const keel::Pool pool(options);
  Await([&] { return LaunchOn(pool.get(), 2, Nothing), pool.counters().spin_ns > 0; });
  Together(
      5, [](int) {}, pool.get());
  EXPECT_EQ(pool.counters().spare_threads, 3u);
}

CHILD_TEST(Counters, ShowAWorkerThatStandsBackFromItsCallersCpu) {
  SetThreadMask({ThreadMask().front()});
  keel::PoolOptions options;
  options.num_threads = 2;
  options.wait_policy = keel::WaitPolicy::kAdaptive;
  const keel::Pool pool(options);
  keel::Counters counters;
  while (counters.stand_back_ns == 0 || counters.missed_worker_stood_back == 0) {
    EXPECT_OK(LaunchOn(pool.get(), 2, [](int, Env) { return sched_yield(); }));
    counters = pool.counters();
  }
}

CHILD_TEST(Counters, StartFromZeroInAForkedChild) {
  EXPECT_OK(Launch(2, Nothing));
  InChild([] {
    EXPECT_EQ(keel::Pool::current().counters().describe(), "");
    EXPECT_OK(Launch(2, Nothing));
    EXPECT_EQ(keel::Pool::current().counters().launches, 1u);
  });
}

CHILD_TEST(Counters, FillOnlyTheStructThatTheCallerHas) {
  EXPECT_OK(Launch(1, Nothing));
  struct {
    keel_counters counters = {};
    uint64_t later = 9;
  } both;
  keel_counters* const counters = &both.counters;
  EXPECT_FAILS(keel_pool_counters(nullptr, counters), KEEL_ERROR_ARGUMENT, "counters.size is 0");
  EXPECT_FAILS(keel_pool_counters(nullptr, nullptr), KEEL_ERROR_ARGUMENT, "counters is NULL");

  counters->size = offsetof(keel_counters, tasks_on_callers);
  counters->tasks_on_callers = 7;
  ASSERT_OK(keel_pool_counters(nullptr, counters));
  EXPECT_TRUE(counters->launches == 1 && counters->tasks_on_callers == 7);
  char* text = nullptr;
  ASSERT_OK(keel_counters_describe(counters, &text));
  EXPECT_EQ(TakeText(text), "launches" + std::string(28, ' ') + "1\n");

  counters->size = sizeof both;
  ASSERT_OK(keel_pool_counters(nullptr, counters));
  EXPECT_TRUE(counters->tasks_on_callers == 1 && both.later == 0);
}

}  // namespace
