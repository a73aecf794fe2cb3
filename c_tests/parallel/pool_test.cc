// Pool handles, the thread limit, identity queries, submitted jobs, and bad input.
#include <algorithm>
#include <cfenv>
#include <climits>
#include <mutex>

#include "harness.h"

using std::string;
using std::vector;

// The kernel lists a thread for a moment after it has been joined.
static void AwaitNoWorkers() {
  Await([] { return ThreadsNamed("own").empty(); });
}

CHILD_TEST(Pools, DefaultsComeFromNullOrZeroedOptions) {
  keel_pool* handle = nullptr;
  ASSERT_OK(keel_pool_new(nullptr, &handle));
  for (const Pool& pool : {Pool(handle), NewPool(PoolOptions(0, nullptr))}) {
    EXPECT_EQ(keel_pool_num_threads(pool.get()), Threads());
    ExpectLaunchesWork(pool.get());
  }
}

CHILD_TEST(Pools, HaveTheirOwnSizeNameAndStacks) {
  keel_pool_options options = PoolOptions(3, "inference-server");
  options.stack_size = 2 << 20;
  const Pool pool = NewPool(options);
  const pthread_t caller = pthread_self();
  Counter runs{0};
  const auto body = [&](int) {
    ++runs;
    EXPECT_TRUE(pthread_self() == caller || StackSize() == options.stack_size) << StackSize();
  };
  Together(0, body, pool.get());
  EXPECT_EQ(runs, 3);
  EXPECT_EQ(threads_started, 2) << "the default pool was started too";
  EXPECT_EQ(ThreadsNamed("inference-ser"),
            (std::multiset<string>{"inference-ser-1", "inference-ser-2"}));
  EXPECT_NE(Describe(pool.get()).find("3 threads"), string::npos);
}

CHILD_TEST(Pools, WorkWithTheSmallestStackAndWithAnOddOne) {
  for (size_t size : {128 << 10, 300'001}) {
    keel_pool_options options = PoolOptions(3);
    options.stack_size = size;
    ExpectLaunchesWork(NewPool(options).get());
  }
}

CHILD_TEST(Pools, HaveTheirOwnWaitPolicy) {
  const std::pair<keel_wait_policy, string> policies[] = {{KEEL_WAIT_ADAPTIVE, "adaptive"},
                                                          {KEEL_WAIT_ACTIVE, "active"},
                                                          {KEEL_WAIT_PASSIVE, "passive"}};
  for (const auto& [policy, name] : policies) {
    keel_pool_options options = PoolOptions(2);
    options.wait_policy = policy;
    const Pool pool = NewPool(options);
    EXPECT_NE(Describe(pool.get()).find("wait policy " + name), string::npos);
    ExpectLaunchesWork(pool.get());
  }
}

// Records a pool's thread callbacks.
struct Lifetimes {
  std::mutex lock;
  std::multiset<int> started, exited;
  static inline thread_local bool is_started = false;

  Pool Watch(int threads) {
    keel_pool_options options = PoolOptions(threads);
    options.callback_data = this;
    options.on_thread_start = [](int index, void* self) {
      is_started = true;
      static_cast<Lifetimes*>(self)->Add(&Lifetimes::started, index);
    };
    options.on_thread_exit = [](int index, void* self) {
      EXPECT_TRUE(is_started);
      Linger();
      static_cast<Lifetimes*>(self)->Add(&Lifetimes::exited, index);
    };
    return NewPool(options);
  }

  void Add(std::multiset<int> Lifetimes::*list, int index) {
    const std::lock_guard<std::mutex> held(lock);
    (this->*list).insert(index);
  }

  size_t Exits() {
    const std::lock_guard<std::mutex> held(lock);
    return exited.size();
  }
};

CHILD_TEST(Pools, AFloatModeThatAStartCallbackSetsDoesNotReachTasks) {
  keel_pool_options options = PoolOptions(2);
  options.on_thread_start = [](int, void*) {
    EXPECT_OK(Launch(1, [](int, Env) { return 0; }));
    fesetround(FE_UPWARD);
  };
  const Pool pool = NewPool(options);
  Together(
      2, [](int) { EXPECT_EQ(fegetround(), FE_TONEAREST); }, pool.get());
}

CHILD_TEST(Pools, CallbacksBracketEveryThreadAndFreeJoinsThem) {
  Lifetimes lifetimes;
  Pool pool = lifetimes.Watch(3);
  const pthread_t caller = pthread_self();
  const auto body = [&](int) { EXPECT_EQ(Lifetimes::is_started, pthread_self() != caller); };
  Together(5, body, pool.get());
  pool.reset();
  EXPECT_EQ(lifetimes.started, (std::multiset<int>{-1, -1, 0, 1}));
  EXPECT_EQ(lifetimes.exited, lifetimes.started);
  AwaitNoWorkers();
}

CHILD_TEST(Pools, ComeAndGo) {
  OnThreads(3, [](int) {
    for (int i = 0; i < 30; ++i) {
      const Pool pool = NewPool(1 + i % 4);
      if (i % 3 != 0) ExpectLaunchesWork(pool.get());
    }
  });
  AwaitNoWorkers();
}

CHILD_TEST(Pools, TheCurrentOneBelongsToTheThreadAndCanBeRestored) {
  const Pool first = NewPool(5), second = NewPool(6);
  keel_pool* previous = first.get();
  ASSERT_OK(keel_pool_set_current(first.get(), &previous));
  EXPECT_EQ(previous, nullptr);
  EXPECT_OK(Launch(0, [](int, Env env) { return env->num_task != 5; }));
  OnThreads(1, [](int) { EXPECT_EQ(keel_parallel_num_threads(), Threads()); });
  ASSERT_OK(keel_pool_set_current(second.get(), &previous));
  EXPECT_EQ(keel_parallel_num_threads(), 6);
  ASSERT_OK(keel_pool_set_current(Pool(previous).get(), nullptr));
  EXPECT_EQ(keel_parallel_num_threads(), 5);
  ASSERT_OK(keel_pool_set_current(nullptr, nullptr));
  EXPECT_EQ(keel_parallel_num_threads(), Threads());
}

CHILD_TEST(Pools, TheOneLaunchedOnIsCurrentInItsTasksOnly) {
  const Pool pool = NewPool(5);
  Together(
      6, [](int) { EXPECT_EQ(keel_pool_num_threads(nullptr), 5); }, pool.get());
  EXPECT_EQ(keel_pool_num_threads(nullptr), Threads());
}

CHILD_TEST(Pools, LaunchesNestAcrossThem) {
  const Pool a = NewPool(2), b = NewPool(3);
  const auto back_on_a = [&](int) { ExpectLaunchesWork(a.get()); };
  Together(
      0, [&](int) { Together(0, back_on_a, b.get()); }, a.get());
}

CHILD_TEST(Pools, AReferenceToTheDefaultOneCanBeUsedAndFreedAnywhere) {
  const auto use = [](int) {
    keel_pool* handle = nullptr;
    ASSERT_OK(keel_pool_get_current(&handle));
    EXPECT_EQ(keel_pool_num_threads(handle), Threads());
    ExpectLaunchesWork(Pool(handle).get());
  };
  use(0);
  Together(2, use);
  ExpectLaunchesWork();
}

CHILD_TEST(Pools, BeingCurrentKeepsOneAlive) {
  Lifetimes lifetimes;
  ASSERT_OK(keel_pool_set_current(lifetimes.Watch(3).get(), nullptr));
  Together(0, [](int) {});
  EXPECT_EQ(lifetimes.Exits(), 0u);
  EXPECT_EQ(ThreadsNamed("own").size(), 2u);
  ASSERT_OK(keel_pool_set_current(nullptr, nullptr));
  EXPECT_EQ(lifetimes.Exits(), 2u);
}

CHILD_TEST(Pools, AThreadOrATaskReleasesItsCurrentOneAsItEnds) {
  Lifetimes lifetimes;
  const auto adopt = [&](int) {
    EXPECT_OK(keel_pool_set_current(lifetimes.Watch(3).get(), nullptr));
  };
  OnThreads(1, adopt);
  EXPECT_EQ(lifetimes.Exits(), 2u);
  Together(2, adopt);
  EXPECT_EQ(lifetimes.Exits(), 6u);
}

CHILD_TEST(Pools, ATaskCannotPullItsPoolFromUnderItsCaller) {
  ASSERT_OK(keel_pool_set_current(NewPool(3).get(), nullptr));
  Together(0, [](int) { EXPECT_OK(keel_pool_set_current(nullptr, nullptr)); });
  EXPECT_EQ(keel_pool_num_threads(nullptr), 3);
  ExpectLaunchesWork();
  ASSERT_OK(keel_pool_set_current(nullptr, nullptr));
}

CHILD_TEST(Pools, FreeingOneFromItsOwnTaskOrJobIsAnError) {
  const Pool pool = NewPool(2), other = NewPool(2);
  const auto try_free = [&](int) {
    EXPECT_FAILS(keel_pool_free(pool.get()), KEEL_ERROR_STATE, "its own tasks");
  };
  Together(3, try_free, pool.get());
  Together(
      2, [&](int) { Together(2, try_free, other.get()); }, pool.get());
  Flag ran{false};
  Job on_worker([&] { return try_free(0), ran = true, 0; }, pool.get());
  Await(ran);
  {
    BusyWorkers busy(pool.get());
    Job on_waiter([&] { return try_free(0), 0; }, pool.get());
  }
  ExpectLaunchesWork(pool.get());
}

CHILD_TEST(Pools, OneCanBeMadeAndFreedInAnothersTask) {
  Together(3, [](int) { ExpectLaunchesWork(NewPool(2).get()); });
  AwaitNoWorkers();
}

CHILD_TEST(Pools, OneWhoseThreadsAreRefusedStillLaunches) {
  threads_allowed = 1;
  const Pool pool = NewPool(4);
  Counter runs{0};
  EXPECT_OK(LaunchOn(pool.get(), 0, [&](int, Env) { return ++runs, 0; }));
  EXPECT_EQ(runs, 4);
}

// How many threads run the tasks of a launch that gives every worker time to join.
static size_t ThreadsUsed(const keel_pool* pool, int max_threads) {
  vector<pthread_t> threads(24);
  const auto body = [&](int id, Env) { return threads[id] = pthread_self(), usleep(1000); };
  EXPECT_OK(LaunchOn(pool, threads.size(), body, max_threads));
  return std::set<pthread_t>(threads.begin(), threads.end()).size();
}

CHILD_TEST(ThreadLimit, LowersTheCountAndGivesThePreviousOne) {
  int expected_previous = 0;
  for (int limit : {1, 2, 5, INT_MAX, 0}) {
    int previous = -1;
    ASSERT_OK(keel_parallel_set_thread_limit(limit, &previous));
    EXPECT_EQ(previous, expected_previous);
    expected_previous = limit;
    const int count = limit ? std::min(limit, Threads()) : Threads();
    EXPECT_EQ(keel_parallel_num_threads(), count);
    EXPECT_OK(Launch(0, [&](int, Env env) { return env->num_task != count; }));
    EXPECT_EQ(keel_pool_num_threads(nullptr), Threads());
    EXPECT_EQ(keel_parallel_max_concurrency(), Threads());
    OnThreads(1, [](int) { EXPECT_EQ(keel_parallel_num_threads(), Threads()); });
  }
}

CHILD_TEST(ThreadLimit, BoundsTheThreadsThatRunTasksButNotABarrier) {
  for (int limit : {1, 2, 3}) {
    ASSERT_OK(keel_parallel_set_thread_limit(limit, nullptr));
    EXPECT_LE(ThreadsUsed(nullptr, 0), static_cast<size_t>(limit));
    ExpectLaunchesWork();
  }
}

CHILD_TEST(ThreadLimit, TheLowerOfItAndALaunchsCapApplies) {
  const Pool pool = NewPool(6);
  EXPECT_LE(ThreadsUsed(pool.get(), 2), 2u);
  ASSERT_OK(keel_parallel_set_thread_limit(4, nullptr));
  for (int cap : {1, 3, 5, INT_MAX}) {
    const auto body = [&](int, Env env) { return env->num_task != std::min(cap, 4); };
    EXPECT_OK(LaunchOn(pool.get(), 0, body, cap));
  }
}

CHILD_TEST(ProcessLimit, TheLowerOfItAndAThreadsHolds) {
  const Pool pool = NewPool(6);
  ASSERT_OK(keel_pool_set_current(pool.get(), nullptr));
  int previous = -1;
  ASSERT_OK(keel_parallel_set_process_thread_limit(4, &previous));
  EXPECT_EQ(previous, 0);
  EXPECT_MENTIONS(Describe(), "the process has a thread limit of 4");
  EXPECT_GE(keel_parallel_max_concurrency(), 6);
  for (const auto& [own, count] : {std::pair{3, 3}, {5, 4}, {0, 4}}) {
    ASSERT_OK(keel_parallel_set_thread_limit(own, nullptr));
    EXPECT_EQ(keel_parallel_thread_limit(), own);
    EXPECT_EQ(keel_parallel_num_threads(), count);
    EXPECT_OK(Launch(0, [count = count](int, Env env) { return env->num_task != count; }));
  }
  EXPECT_LE(ThreadsUsed(nullptr, 0), 4u);
  EXPECT_FAILS(keel_parallel_set_process_thread_limit(-1, &previous), KEEL_ERROR_ARGUMENT, "-1");
  EXPECT_EQ(keel_parallel_process_thread_limit(), 4);
  ASSERT_OK(keel_parallel_set_process_thread_limit(0, &previous));
  EXPECT_EQ(previous, 4);
  EXPECT_EQ(keel_parallel_num_threads(), 6);
  EXPECT_EQ(Describe().find("thread limit"), std::string::npos);
  ASSERT_OK(keel_pool_set_current(nullptr, nullptr));
}

CHILD_TEST(ProcessLimit, ReachesRunningThreadsAndForkedChildren) {
  const auto lower_it = [](int id, Env env) {
    if (id == 0) keel_parallel_set_process_thread_limit(1, nullptr);
    return keel_parallel_barrier(id, env) || keel_parallel_num_threads() != 1;
  };
  EXPECT_OK(Launch(3, lower_it));
  InChild([] {
    EXPECT_EQ(keel_parallel_process_thread_limit(), 1);
    EXPECT_EQ(ThreadsUsed(nullptr, 0), 1u);
  });
}

CHILD_TEST(SharedPool, KeepsItsWorkersUntilTheLastReferenceGoes) {
  Pool first = NewPool(3);
  keel_pool *second = nullptr, *current = nullptr;
  ASSERT_OK(keel_pool_share(first.get(), &second));
  EXPECT_FAILS(keel_pool_share(first.get(), nullptr), KEEL_ERROR_ARGUMENT, "shared is NULL");
  first.reset();
  ExpectLaunchesWork(second);
  EXPECT_EQ(keel_pool_num_threads(second), 3);
  EXPECT_OK(keel_pool_free(second));
  Await([] { return ThreadsNamed("own").empty(); });
  ASSERT_OK(keel_pool_share(nullptr, &current));
  EXPECT_EQ(Describe(Pool(current).get()), Describe());
}

CHILD_TEST(Identity, ATaskKnowsItsIdAtEveryDepth) {
  EXPECT_FALSE(keel_parallel_in_task());
  Together(Threads() + 1, [](int outer) {
    EXPECT_TRUE(keel_parallel_in_task());
    EXPECT_OK(Launch(3, [](int inner, Env) { return keel_parallel_task_id() != inner; }));
    EXPECT_EQ(keel_parallel_task_id(), outer);
    EXPECT_TRUE(keel_parallel_in_task());
  });
  EXPECT_FALSE(keel_parallel_in_task());
  EXPECT_EQ(keel_parallel_task_id(), -1);
}

CHILD_TEST(Identity, OnlyAPoolsOwnWorkersHaveAnIndex) {
  const Pool pool = NewPool(4), other = NewPool(4);
  vector<int> indices(6);
  const auto body = [&](int id) {
    indices[id] = keel_pool_worker_index(pool.get());
    EXPECT_EQ(keel_pool_worker_index(nullptr), indices[id]);
    EXPECT_EQ(keel_pool_worker_index(other.get()), -1);
  };
  Together(6, body, pool.get());
  std::sort(indices.begin(), indices.end());
  EXPECT_EQ(indices, (vector<int>{-1, -1, -1, 0, 1, 2}));
}

CHILD_TEST(Identity, AJobIsInATaskWithNoIdEvenOnAWaitingTask) {
  const auto job = [] { return !keel_parallel_in_task() || keel_parallel_task_id() != -1; };
  BusyWorkers busy;
  Job{job};
  Together(2, [&](int id) {
    Job{job};
    EXPECT_EQ(keel_parallel_task_id(), id);
  });
}

static int Count(void* counter) { return ++*static_cast<Counter*>(counter), 0; }

CHILD_TEST(Jobs, RunOnAOneThreadPoolWhileTheSubmitterBlocksOutsideKeel) {
  const Pool pool = NewPool(1);
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  for (int i = 0; i < 200; ++i) {
    if (i % 100 == 99) Linger();
    Job job([&] { return write(ends[1], "x", 1) != 1; }, pool.get());
    char byte;
    ASSERT_EQ(read(ends[0], &byte, 1), 1);
  }
}

CHILD_TEST(Jobs, AsManyRunAtOnceAsThePoolHasThreadsEachWithItsOwnIndex) {
  vector<int> seen(Threads());
  Counter live{0};
  vector<std::unique_ptr<Job>> jobs;
  for (int i = 0; i < Threads(); ++i) {
    jobs.push_back(std::make_unique<Job>([&] {
      ++seen.at(keel_pool_worker_index(nullptr)), ++live;
      return Await([&] { return live == Threads(); }), 0;
    }));
  }
  Await([&] { return live == Threads(); });
  EXPECT_EQ(seen, vector<int>(Threads(), 1));
  EXPECT_EQ(threads_started, Threads());
}

CHILD_TEST(Jobs, EachRunsOnceAmongLaunchesAndOtherSubmitters) {
  vector<Counter> runs(4000);
  OnThreads(4, [&](int submitter) {
    for (size_t i = submitter; i < runs.size(); i += 4) {
      ASSERT_OK(keel_job_submit(nullptr, Count, &runs[i], nullptr));
      if (i % 101 == 0) ExpectLaunchesWork();
    }
  });
  for (Counter& count : runs) Await([&] { return count != 0; });
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), 4000);
}

CHILD_TEST(Jobs, GetTheSubmittersStateAndLeaveNoneBehind) {
  const Pool pool = NewPool(1);
  for (int limit : {7, 0}) {
    const int mode = limit ? FE_UPWARD : FE_TONEAREST;
    fesetround(mode);
    ASSERT_OK(keel_parallel_set_thread_limit(limit, nullptr));
    Flag ran{false};
    const auto body = [&] {
      EXPECT_EQ(fegetround(), mode);
      EXPECT_EQ(ThreadLimit(), limit);
      EXPECT_EQ(Describe(), Describe(pool.get()));
      fesetround(FE_DOWNWARD);
      ran = true;
      return keel_parallel_set_thread_limit(3, nullptr);
    };
    Job on_worker(body, pool.get());
    Await(ran);
    BusyWorkers busy(pool.get());
    Job on_waiter(body, pool.get());
    fesetround(FE_TOWARDZERO);
    EXPECT_OK(on_waiter.Wait());
    EXPECT_EQ(fegetround(), FE_TOWARDZERO);
    EXPECT_EQ(ThreadLimit(), limit);
  }
}

CHILD_TEST(Jobs, WaitOutlastsTheJobAndReportsItsFailure) {
  Flag started{false};
  int result = 0;
  Job job([&] { return started = true, Linger(), result = 5, keel_fail("no input"), 12; });
  Await(started);
  EXPECT_FAILS(job.Wait(), KEEL_ERROR_CALLBACK, "no input");
  EXPECT_EQ(LastFailure(), (Failure{0, 12, "no input"}));
  EXPECT_EQ(result, 5);
}

static int Fibonacci(int n) {
  if (n < 2) return n;
  int first = 0;
  Job job([&] { return first = Fibonacci(n - 1), 0; });
  const int second = Fibonacci(n - 2);
  EXPECT_OK(job.Wait());
  return first + second;
}

CHILD_TEST(Jobs, CanWaitForJobsAndLaunch) {
  Together(2, [](int) { EXPECT_EQ(Fibonacci(14), 377); });
  Flag ran{false};
  Job job([&] { return ExpectLaunchesWork(), ran = true, 0; });
  Await(ran);
}

CHILD_TEST(Jobs, AreWaitedForOnceAndNotCancelledByFree) {
  Counter runs{0};
  keel_job* job = nullptr;
  {
    BusyWorkers busy;
    ASSERT_OK(keel_job_submit(nullptr, Count, &runs, &job));
    keel_job_free(job);
    ASSERT_OK(keel_job_submit(nullptr, Count, &runs, &job));
    EXPECT_OK(keel_job_wait(job));
    EXPECT_FAILS(keel_job_wait(job), KEEL_ERROR_STATE, "already");
    keel_job_free(job);
    EXPECT_EQ(runs, 1);
  }
  Await([&] { return runs == 2; });
}

CHILD_TEST(Jobs, FreeingThePoolRunsThoseQueuedAndThoseThatTheySubmit) {
  Lifetimes lifetimes;
  Pool pool = lifetimes.Watch(1);
  Counter runs{0};
  const auto parent = [](void* runs) { return keel_job_submit(nullptr, Count, runs, nullptr); };
  Job slow([] { return Linger(), 0; }, pool.get());
  for (int i = 0; i < 100; ++i) ASSERT_OK(keel_job_submit(pool.get(), parent, &runs, nullptr));
  pool.reset();
  EXPECT_EQ(runs, 100);
  EXPECT_EQ(lifetimes.Exits(), 1u);
}

CHILD_TEST(Jobs, KeepTheirPoolAliveAfterItsLastUserHasLeft) {
  Flag released{false}, ran{false};
  ASSERT_OK(keel_pool_set_current(NewPool(2).get(), nullptr));
  Job job([&] { return Await(released), ExpectLaunchesWork(), ran = true, 0; });
  ASSERT_OK(keel_pool_set_current(nullptr, nullptr));
  released = true;
  Await(ran);
  AwaitNoWorkers();
}

CHILD_TEST(Jobs, AreRefusedIfNoWorkerCanStart) {
  Counter runs{0};
  keel_job* job = nullptr;
  threads_allowed = 0;
  EXPECT_FAILS(keel_job_submit(nullptr, Count, &runs, &job), KEEL_ERROR_SYSTEM, "refused");
  EXPECT_EQ(job, nullptr);
  threads_allowed = kNoLimit;
  Flag ran{false};
  Job later([&] { return ran = true, 0; });
  Await(ran);
  EXPECT_EQ(runs, 0);
}

CHILD_TEST(Jobs, AForkedChildDropsThem) {
  Pool pool = NewPool(2);
  Counter runs{0};
  {
    BusyWorkers busy(pool.get());
    Job queued([&] { return Count(&runs); }, pool.get());
    InChild([&] {
      EXPECT_FAILS(queued.Wait(), KEEL_ERROR_STATE, "forked");
      EXPECT_OK(keel_job_submit(pool.get(), Count, &runs, nullptr));
      pool.reset();
      EXPECT_EQ(runs, 1);
    });
  }
  EXPECT_EQ(runs, 1);
}

CHILD_TEST(Jobs, CanBePolledEvenInAForkedChild) {
  Counter runs{0};
  keel_job* job = nullptr;
  {
    BusyWorkers busy;
    ASSERT_OK(keel_job_submit(nullptr, Count, &runs, &job));
    EXPECT_FALSE(keel_job_is_finished(job));
    InChild([&] {
      EXPECT_TRUE(keel_job_is_finished(job));
      EXPECT_FAILS(keel_job_wait(job), KEEL_ERROR_STATE, "forked");
    });
  }
  Await([&] { return keel_job_is_finished(job); });
  EXPECT_EQ(runs, 1);
  EXPECT_OK(keel_job_wait(job));
  EXPECT_TRUE(keel_job_is_finished(job));
  keel_job_free(job);
  EXPECT_FALSE(keel_job_is_finished(nullptr));
}

CHILD_TEST(Jobs, ARefusedWaitLeavesTheJobAsItWas) {
  struct Shared {
    std::atomic<keel_job*> job{nullptr};
    std::atomic<bool> has_asked{false};
  } shared;
  const auto wait_for_itself = [](void* data) {
    Shared& own = *static_cast<Shared*>(data);
    Await([&] { return own.job != nullptr; });
    EXPECT_FAILS(keel_job_wait(own.job), KEEL_ERROR_STATE, "work that it waits for");
    EXPECT_FALSE(keel_job_is_finished(own.job));
    own.has_asked = true;
    return keel_fail("its outcome");
  };
  keel_job* job = nullptr;
  ASSERT_OK(keel_job_submit(nullptr, wait_for_itself, &shared, &job));
  shared.job = job;
  Await([&] { return shared.has_asked.load(); });
  EXPECT_FAILS(keel_job_wait(job), KEEL_ERROR_CALLBACK, "its outcome");
  keel_job_free(job);
}

CHILD_TEST(Jobs, MayFreeTheHandleThroughWhichTheyAreRun) {
  static keel_job* job = nullptr;
  static std::atomic<bool> is_worker_busy{false}, is_done{false};
  const Pool pool = NewPool(1);
  const auto keep_worker_busy = [](void*) {
    is_worker_busy = true;
    return Await([] { return is_done.load(); }), 0;
  };
  ASSERT_OK(keel_job_submit(pool.get(), keep_worker_busy, nullptr, nullptr));
  Await([] { return is_worker_busy.load(); });
  const auto free_handle = [](void*) { return keel_job_free(job), keel_fail("its outcome"); };
  ASSERT_OK(keel_job_submit(pool.get(), free_handle, nullptr, &job));
  EXPECT_FAILS(keel_job_wait(job), KEEL_ERROR_CALLBACK, "its outcome");
  is_done = true;
}

CHILD_TEST(Jobs, TakeTheirPoolAndLimitFromOptions) {
  const Pool pool = NewPool(5);
  const auto note = [](void* count) {
    return *static_cast<int*>(count) = keel_parallel_num_threads(), 0;
  };
  ASSERT_OK(keel_parallel_set_thread_limit(4, nullptr));
  for (const auto& [cap, expected] : {std::pair{0, 4}, {3, 3}, {5, 4}}) {
    const keel_parallel_options options = LaunchOptions(pool.get(), cap);
    keel_job* job = nullptr;
    int count = 0;
    ASSERT_OK(keel_job_submit_with(&options, note, &count, &job));
    EXPECT_OK(keel_job_wait(job));
    EXPECT_EQ(count, expected);
    keel_job_free(job);
  }
  const keel_parallel_options bad = LaunchOptions(nullptr, -3);
  EXPECT_FAILS(keel_job_submit_with(&bad, note, nullptr, nullptr), KEEL_ERROR_ARGUMENT, "-3");
  EXPECT_FAILS(keel_job_submit_with(nullptr, nullptr, nullptr, nullptr), KEEL_ERROR_ARGUMENT,
               "function is NULL");
}

static int MustNotRun(int, Env, void*) { return ADD_FAILURE() << "a refused launch ran", 0; }

CHILD_TEST(BadInput, ToALaunch) {
  EXPECT_FAILS(keel_parallel_launch(nullptr, nullptr, 1), KEEL_ERROR_ARGUMENT, "lambda is NULL");
  EXPECT_FAILS(keel_parallel_launch_with(nullptr, nullptr, nullptr, 1), KEEL_ERROR_ARGUMENT,
               "NULL");
  for (int tasks : {-1, INT_MIN}) {
    EXPECT_FAILS(keel_parallel_launch(MustNotRun, nullptr, tasks), KEEL_ERROR_ARGUMENT,
                 "num_task is " + std::to_string(tasks));
  }
  for (int tasks : {KEEL_MAX_TASKS + 1, INT_MAX}) {
    EXPECT_FAILS(keel_parallel_launch(MustNotRun, nullptr, tasks), KEEL_ERROR_LIMIT, "1048576");
  }
  keel_parallel_options options = LaunchOptions(nullptr, -3);
  const auto launch = [&] { return keel_parallel_launch_with(&options, MustNotRun, nullptr, 1); };
  EXPECT_FAILS(launch(), KEEL_ERROR_ARGUMENT, "max_threads is -3");
  for (size_t size : {size_t{0}, size_t{3}, SIZE_MAX}) {
    options.size = size;
    EXPECT_FAILS(launch(), KEEL_ERROR_ARGUMENT, "options.size");
  }
  EXPECT_EQ(threads_started, 0);
}

CHILD_TEST(BadInput, OptionsFromALaterVersionPassOnlyIfTheNewFieldsAreZero) {
  struct {
    keel_parallel_options known;
    int64_t added;
  } options = {LaunchOptions(), 0};
  options.known.size = sizeof options;
  const auto task = [](int, Env, void*) { return 0; };
  EXPECT_OK(keel_parallel_launch_with(&options.known, task, nullptr, 2));
  options.added = 1;
  EXPECT_FAILS(keel_parallel_launch_with(&options.known, MustNotRun, nullptr, 2),
               KEEL_ERROR_UNSUPPORTED, "later version");
}

CHILD_TEST(BadInput, ToTheBarrierIsRefusedAndDoesNotCountAsArriving) {
  keel_parallel_env forged = {nullptr, 2};
  EXPECT_FAILS(keel_parallel_barrier(0, nullptr), KEEL_ERROR_ARGUMENT, "env is NULL");
  EXPECT_FAILS(keel_parallel_barrier(0, &forged), KEEL_ERROR_STATE, "from a task");
  EXPECT_OK(Launch(2, [&](int id, Env env) {
    for (int wrong : {-1, 1 - id, 2, INT_MAX}) {
      EXPECT_FAILS(keel_parallel_barrier(wrong, env), KEEL_ERROR_ARGUMENT,
                   "task_id is " + std::to_string(wrong));
    }
    EXPECT_FAILS(keel_parallel_barrier(id, nullptr), KEEL_ERROR_ARGUMENT, "env is NULL");
    EXPECT_FAILS(keel_parallel_barrier(id, &forged), KEEL_ERROR_ARGUMENT, "env");
    const auto outer_barrier = [&](int, Env) { return keel_parallel_barrier(id, env); };
    EXPECT_FAILS(Launch(1, outer_barrier), KEEL_ERROR_CALLBACK, "innermost");
    OnThreads(1, [&](int) {
      EXPECT_FAILS(keel_parallel_barrier(id, env), KEEL_ERROR_STATE, "own thread");
    });
    return keel_parallel_barrier(id, env);
  }));
}

CHILD_TEST(BadInput, AsAMessageStillFailsTheTask) {
  const string huge(1 << 20, 'x');
  for (const char* message : {static_cast<const char*>(nullptr), "", "bad \xff", huge.c_str()}) {
    EXPECT_EQ(Launch(2, [&](int, Env) { return keel_fail(message); }), KEEL_ERROR_CALLBACK);
    EXPECT_EQ(LastFailure().task, 0);
    EXPECT_EQ(LastFailure().message.find('\xff'), string::npos);
  }
}

CHILD_TEST(BadInput, ToANewPool) {
  const auto make = [](auto field, auto value) {
    keel_pool_options options = PoolOptions(2);
    options.*field = value;
    keel_pool* pool = nullptr;
    const keel_status status = keel_pool_new(&options, &pool);
    EXPECT_EQ(pool, nullptr);
    return status;
  };
  using Options = keel_pool_options;
  const string long_name(4097, 'n');
  EXPECT_FAILS(make(&Options::size, 0), KEEL_ERROR_ARGUMENT, "options.size");
  EXPECT_FAILS(make(&Options::num_threads, -1), KEEL_ERROR_ARGUMENT, "num_threads is -1");
  EXPECT_FAILS(make(&Options::num_threads, KEEL_MAX_THREADS + 1), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(make(&Options::num_threads, INT_MAX), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(make(&Options::placement, 17), KEEL_ERROR_ARGUMENT, "17");
  EXPECT_FAILS(make(&Options::wait_policy, 4), KEEL_ERROR_ARGUMENT, "wait policy 4");
  EXPECT_FAILS(make(&Options::wait_policy, -1), KEEL_ERROR_ARGUMENT, "wait policy -1");
  EXPECT_FAILS(make(&Options::stack_size, (128 << 10) - 1), KEEL_ERROR_ARGUMENT, "131072");
  EXPECT_FAILS(make(&Options::stack_size, SIZE_MAX), KEEL_ERROR_ARGUMENT, "1073741824");
  EXPECT_FAILS(make(&Options::name, "bad \xff"), KEEL_ERROR_ARGUMENT, "UTF-8");
  EXPECT_FAILS(make(&Options::name, long_name.c_str()), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(keel_pool_new(nullptr, nullptr), KEEL_ERROR_ARGUMENT, "pool is NULL");
  EXPECT_EQ(threads_started, 0);
}

CHILD_TEST(BadInput, ToTheOtherCalls) {
  int previous = 77;
  ASSERT_OK(keel_parallel_set_thread_limit(2, nullptr));
  EXPECT_FAILS(keel_parallel_set_thread_limit(-1, &previous), KEEL_ERROR_ARGUMENT, "limit is -1");
  EXPECT_EQ(previous, 77);
  EXPECT_EQ(ThreadLimit(), 2);
  EXPECT_FAILS(keel_pool_get_current(nullptr), KEEL_ERROR_ARGUMENT, "pool is NULL");
  EXPECT_FAILS(keel_pool_describe(nullptr, nullptr), KEEL_ERROR_ARGUMENT, "text is NULL");
  EXPECT_FAILS(keel_job_submit(nullptr, nullptr, nullptr, nullptr), KEEL_ERROR_ARGUMENT, "NULL");
  EXPECT_FAILS(keel_job_wait(nullptr), KEEL_ERROR_ARGUMENT, "job is NULL");
  EXPECT_OK(keel_pool_free(nullptr));
  keel_job_free(nullptr);
  EXPECT_EQ(threads_started, 0);
}
