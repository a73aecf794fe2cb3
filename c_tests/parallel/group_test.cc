// What a task group promises. A thread that fails to come shows as a hang, and never as a time.
#include "keel/group.hpp"

#include <cfenv>
#include <optional>

#include "config/cells.h"
#include "harness.h"

using keel::Priority;
using keel::TaskGroup;

namespace {

// A job's data, which counts what happens to it.
struct Fate {
  Counter runs{0}, releases{0};
  int code = 0;

  keel_status Queue(keel_group* group) {
    const auto run = [](keel_group*, void* fate) {
      return ++static_cast<Fate*>(fate)->runs, static_cast<Fate*>(fate)->code;
    };
    const auto release = [](void* fate) { ++static_cast<Fate*>(fate)->releases; };
    return keel_group_run(group, run, this, release, nullptr);
  }
};

keel_status Wait(const TaskGroup& group) { return keel_group_wait(group.get(), nullptr, nullptr); }

// Jobs that end only if `count` threads have come for them.
void RunTogether(TaskGroup& group, int count, Counter& arrived) {
  for (int i = 0; i < count; ++i) {
    group.run([&arrived, count] { ++arrived, Await([&] { return arrived >= count; }); });
  }
}

long Fibonacci(int n) {
  if (n < 2) return n;
  long first;
  TaskGroup group;
  group.run([&] { first = Fibonacci(n - 1); });
  const long second = Fibonacci(n - 2);
  return group.wait(), first + second;
}

// Calls `body` in a job that a worker runs, and waits for it.
void OnAWorker(TaskGroup& group, const std::function<void()>& body) {
  Flag started{false};
  group.run([&] { started = true, body(); });
  Await(started);
  EXPECT_TRUE(group.wait());
}

CHILD_TEST(Groups, RunEachJobOnceFromAnyThreadAndFromTheirOwnJobs) {
  TaskGroup group;
  for (int round = 0; round < 3; ++round) {
    std::vector<int> runs(4 * 300);
    OnThreads(4, [&](int thread) {
      for (int* run = &runs[thread * 300]; run < &runs[thread * 300] + 300; run += 2) {
        group.run([&group, run] { ++run[0], group.run([run] { ++run[1]; }); });
      }
    });
    EXPECT_TRUE(group.wait());
    EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
  }
}

CHILD_TEST(Groups, NestInEachOtherAndInLaunchesAndJobs) {
  EXPECT_EQ(Fibonacci(15), 610);
  Together(2, [](int) { EXPECT_EQ(Fibonacci(10), 55); });
  EXPECT_OK(Job([] { return Fibonacci(10) != 55; }).Wait());
  TaskGroup group;
  for (int i = 0; i < 4; ++i) group.run([] { ExpectLaunchesWork(); });
  group.wait();
}

CHILD_TEST(Groups, GetAWorkerForEachThreadWhileTheSubmitterIsAway) {
  TaskGroup group;
  for (const bool spins : {false, true, false}) {
    Counter arrived{0};
    RunTogether(group, Threads(), arrived);
    while (arrived < Threads()) spins ? sched_yield() : usleep(100);
    group.wait();
  }
}

CHILD_TEST(Groups, LeaveNoLaunchSerialWhileAJobSleeps) {
  const keel::Pool pool(2);
  TaskGroup group(pool);
  for (int round = 0; round < 3; ++round) {
    Flag started{false}, joined{false};
    group.run([&] { started = true, Await(joined); });
    Await(started);
    EXPECT_OK(LaunchOn(pool.get(), 2, [&](int id, Env) {
      return id == 1 ? void(joined = true) : Await(joined), 0;
    }));
    group.wait();
  }
}

CHILD_TEST(Groups, GetTheReserveWhenEveryTaskWaitsForOneOfTheirJobs) {
  const keel::Pool pool(2);
  TaskGroup group(pool, Priority::low);
  Flag started{false}, ran{false};
  group.run([&] { started = true, Await(ran); });
  Await(started);
  EXPECT_OK(LaunchOn(pool.get(), 2, [&, in = std::make_shared<Counter>(0)](int id, Env) {
    ++*in, Await([&] { return *in == 2; });
    if (id == 0) group.run([&] { ran = true; });
    return Await(ran), 0;
  }));
  EXPECT_EQ(pool.counters().spare_threads, 1u);
}

CHILD_TEST(Groups, RunOnTheirWaiterIfNoWorkerCanStart) {
  threads_allowed = 0;
  EXPECT_EQ(Fibonacci(10), 55);
  for (int i = 0; i < 100; ++i) TaskGroup().run([] {});
  EXPECT_LT(keel::Pool::current().counters().refused_threads, 50u);
  keel::Pool pool(2);
  TaskGroup group(pool);
  bool ran = false;
  group.run([&] { ran = true; });
  pool.close();
  EXPECT_TRUE(ran);
  EXPECT_EQ(threads_started, 0);
}

CHILD_TEST(Groups, GiveJobsTheSubmittersStateAndLeaveNoneBehind) {
  const keel::Pool pool(2);
  keel_config* level = nullptr;
  ASSERT_OK(keel_config_new("level", String("global"), nullptr, &level));
  const auto state = [&] {
    Value value;
    EXPECT_OK(keel_config_get(level, value));
    return std::make_tuple(std::string(value.string), ThreadLimit(), fegetround());
  };
  const auto outside = state();
  TaskGroup group(pool);
  OnThreads(1, [&](int) {
    EXPECT_OK(keel_config_set_local(level, String("own")));
    const keel::ThreadLimit limit(7);
    fesetround(FE_UPWARD);
    for (int i = 0; i < 20; ++i) {
      group.run([&, expected = state()] {
        EXPECT_EQ(state(), expected);
        EXPECT_EQ(keel_pool_num_threads(nullptr), 2);
        EXPECT_TRUE(keel_parallel_in_task());
        EXPECT_EQ(keel_parallel_task_id(), -1);
        EXPECT_OK(keel_config_set_local(level, String("job's")));
        EXPECT_OK(keel_parallel_set_thread_limit(1, nullptr));
        fesetround(FE_DOWNWARD);
      });
    }
  });
  group.wait();
  EXPECT_EQ(state(), outside);
  keel_config_free(level);
}

CHILD_TEST(GroupFailures, TheFirstIsReportedOnceAndEachJobIsReleasedOnce) {
  TaskGroup group;
  std::vector<Fate> fates(200);
  for (size_t i = 0; i < fates.size(); ++i) fates[i].code = i % 50 == 49 ? 1000 + i : 0;
  for (Fate& fate : fates) ASSERT_OK(fate.Queue(group.get()));
  EXPECT_EQ(Wait(group), KEEL_ERROR_CALLBACK);
  EXPECT_EQ(fates.at(LastFailure().code - 1000).runs, 1);
  for (Fate& fate : fates) EXPECT_TRUE(fate.releases == 1 && fate.runs <= 1);

  Fate next;
  ASSERT_OK(next.Queue(group.get()));
  EXPECT_TRUE(group.wait());
  EXPECT_EQ(next.runs, 1);
}

CHILD_TEST(GroupFailures, OneDropsTheQueuedJobsTellsTheRunningOnesAndOutranksLaterOnes) {
  TaskGroup group;
  Flag started{false};
  Fate dropped;
  const auto fail = [](keel_group*, void*) { return keel_fail("first"); };
  group.run([&] {
    started = true;
    Await([&] { return group.is_cancelled(); });
    EXPECT_OK(dropped.Queue(group.get()));
    group.cancel();
    throw std::runtime_error("second");
  });
  Await(started);
  ASSERT_OK(keel_group_run(group.get(), fail, nullptr, nullptr, nullptr));
  keel_group_error error = {"", &group, free};
  EXPECT_FAILS(keel_group_wait(group.get(), nullptr, &error), KEEL_ERROR_CALLBACK, "first");
  EXPECT_TRUE(!error.type_name && !error.object && !error.release);
  EXPECT_TRUE(dropped.runs == 0 && dropped.releases == 1);
}

CHILD_TEST(GroupFailures, AnObjectThatNobodyTakesIsReleased) {
  Counter releases{0};
  const auto fail = [](keel_group* group, void* releases) {
    const keel_group_error error = {"counter", releases,
                                    [](void* it) { ++*static_cast<Counter*>(it); }};
    return keel_group_fail(group, "why", &error);
  };
  {
    TaskGroup group;
    ASSERT_OK(keel_group_run(group.get(), fail, &releases, nullptr, nullptr));
    EXPECT_FAILS(Wait(group), KEEL_ERROR_CALLBACK, "why");
    EXPECT_EQ(releases, 1);
    // C++ does not take it for an exception of its own.
    ASSERT_OK(keel_group_run(group.get(), fail, &releases, nullptr, nullptr));
    EXPECT_THROW(group.wait(), keel::Error);
    ASSERT_OK(keel_group_run(group.get(), fail, &releases, nullptr, nullptr));
    Await([&] { return group.is_cancelled(); });
  }
  EXPECT_EQ(releases, 3);
  EXPECT_TRUE(TaskGroup().wait());
}

CHILD_TEST(GroupCancelling, DropsWhatHasNotStartedUntilTheWaitEnds) {
  TaskGroup group, other;
  std::vector<Fate> fates(100);
  Fate late, strangers;
  {
    const BusyWorkers busy;
    for (Fate& fate : fates) ASSERT_OK(fate.Queue(group.get()));
    ASSERT_OK(strangers.Queue(other.get()));
    group.cancel();
    ASSERT_OK(late.Queue(group.get()));
    EXPECT_TRUE(group.is_cancelled() && !other.is_cancelled());
    EXPECT_FALSE(group.wait());
  }
  for (Fate& fate : fates) EXPECT_TRUE(fate.runs == 0 && fate.releases == 1);
  EXPECT_TRUE(late.runs == 0 && late.releases == 1);
  EXPECT_FALSE(group.is_cancelled());
  ASSERT_OK(late.Queue(group.get()));
  EXPECT_TRUE(group.wait() && other.wait());
  EXPECT_TRUE(late.runs == 1 && strangers.runs == 1);
}

CHILD_TEST(GroupPriorities, AFreeWorkerTakesTheMostUrgentWork) {
  const keel::Pool pool(1);
  TaskGroup low(pool, Priority::low), normal(pool), high(pool, Priority::high);
  std::string order;
  Flag done{false};
  std::optional<Job> single;
  {
    const BusyWorkers busy(pool.get());
    low.run([&] { order += 'l', high.run([&] { order += 'H'; }); });
    low.run([&] { order += 'l', done = true; });
    single.emplace([&] { return order += 'n', 0; }, pool.get());
    OnThreads(1, [&](int) { normal.run([&] { order += 'n'; }); });
    high.run([&] { order += 'h', normal.run([&] { order += 'n'; }); });
    high.run([&] { order += 'h'; });
  }
  Await(done);
  EXPECT_EQ(order, "hhnnnlHl");
}

CHILD_TEST(GroupPriorities, ALaunchGetsAWorkerBeforeLowJobsDo) {
  const keel::Pool pool(2);
  TaskGroup low(pool, Priority::low);
  // The backlog never ends.
  const std::function<void()> again = [&] { low.run(again), low.run([] {}); };
  for (int i = 0; i < 4; ++i) low.run(again);
  for (int round = 0; round < 10; ++round) {
    Flag joined{false};
    EXPECT_OK(LaunchOn(pool.get(), 2, [&](int id, Env) {
      return id == 1 ? void(joined = true) : Await(joined), 0;
    }));
  }
  low.cancel(), low.wait();
}

CHILD_TEST(GroupPriorities, AnEndlessChainStarvesNoWorkOfItsRank) {
  const keel::Pool pool(1);
  TaskGroup chain(pool), other(pool);
  Flag started{false}, ran{false}, single_ran{false};
  const std::function<void()> again = [&] { started = true, chain.run(again); };
  chain.run(again);
  Await(started);
  other.run([&] { ran = true; });
  const Job single([&] { return single_ran = true, 0; }, pool.get());
  Await(ran), Await(single_ran);
  chain.cancel(), chain.wait();
}

CHILD_TEST(GroupWaiters, FindTheirOwnJobsAmongStrangersAndRunNoOther) {
  const BusyWorkers busy;
  std::vector<TaskGroup> groups(50);
  std::vector<int> runs(groups.size());
  for (int round = 0; round < 3; ++round) {
    OnThreads(1, [&](int) {
      for (size_t i = 0; i < groups.size(); ++i) groups[i].run([&, i] { ++runs[i]; });
    });
    for (size_t i = 0; i < groups.size(); ++i) groups[i].run([&, i] { ++runs[i]; });
  }
  std::vector<int> expected(groups.size());
  for (size_t step = 0; step < groups.size(); ++step) {
    const size_t i = (step * 7 + 25) % groups.size();
    groups[i].wait(), expected[i] = 6;
    ASSERT_EQ(runs, expected);
  }
}

CHILD_TEST(GroupWaiters, LeaveAloneWhatTheirJobsGiveToOtherGroups) {
  const keel::Pool pool(1);
  TaskGroup group(pool), outside(pool, Priority::high);
  std::unique_ptr<TaskGroup> made_inside;
  const pthread_t waiter = pthread_self();
  Counter runs{0};
  OnAWorker(group, [&] {
    made_inside = std::make_unique<TaskGroup>();
    for (TaskGroup* other : {&outside, made_inside.get()}) {
      other->run([&] {
        EXPECT_FALSE(pthread_equal(pthread_self(), waiter));
        ++runs;
      });
    }
    Linger();
  });
  Await([&] { return runs == 2; });
}

// The pool's one worker is in the outermost job, so only the waiter can come.
CHILD_TEST(GroupWaiters, HelpWithGroupsThatAreNestedAtAnyDepth) {
  const keel::Pool pool(1);
  const auto nest = [] {
    Flag ran{false};
    TaskGroup local;
    local.run([&] { ran = true; });
    Await(ran);
  };
  TaskGroup group(pool);
  OnAWorker(group, nest);
  // By then the waiter has fallen asleep.
  OnAWorker(group, [&] { Linger(), nest(); });
  Flag started{false};
  Job job([&] { return started = true, nest(), 0; }, pool.get());
  Await(started);
  EXPECT_OK(job.Wait());
  OnAWorker(group, [&] {
    Counter arrived{0};
    const std::function<void(int)> descend = [&](int depth) {
      // On the heap, it is nested only once it is waited for.
      const auto inner = std::make_unique<TaskGroup>();
      depth ? inner->run([&, depth] { descend(depth - 1); }) : RunTogether(*inner, 2, arrived);
      inner->wait();
    };
    descend(5);
  });
}

CHILD_TEST(GroupWaiters, HelpWithLaunchesInTheirJobsAndCallersWithGroupsInTheirTasks) {
  const keel::Pool pool(2);
  // With a worker in a job that lasts, there is only one for all that follows.
  Flag started{false}, done{false};
  const Job sleeper([&] { return started = true, Await(done), 0; }, pool.get());
  Await(started);
  TaskGroup group(pool);
  OnAWorker(group, [&] {
    Flag joined{false};
    EXPECT_OK(
        Launch(2, [&](int id, Env) { return id == 1 ? void(joined = true) : Await(joined), 0; }));
  });
  const pthread_t caller = pthread_self();
  Together(
      2,
      [&](int id) {
        if (id == 0) return;
        Flag ran_on_caller{false};
        TaskGroup local;
        while (!ran_on_caller) {
          local.run(
              [&] { ran_on_caller = ran_on_caller || pthread_equal(pthread_self(), caller); });
          Linger();
        }
      },
      pool.get());
  done = true;
}

// Each waiter is in one of the jobs, so all have begun to wait before the failure.
CHILD_TEST(GroupWaiters, AllHelpAndOneGetsTheFailure) {
  const BusyWorkers busy;
  TaskGroup group;
  Counter arrived{0}, failures{0}, cancellations{0};
  const auto meet = [&] {
    ++arrived, Await([&] { return arrived == 3; });
    throw 1;
  };
  group.run([&] { Linger(), group.run(meet), group.run(meet), meet(); });
  OnThreads(3, [&](int) {
    bool was_cancelled = false;
    failures += keel_group_wait(group.get(), &was_cancelled, nullptr) == KEEL_ERROR_CALLBACK;
    cancellations += was_cancelled;
  });
  EXPECT_TRUE(failures == 1 && cancellations == 2);
}

CHILD_TEST(GroupMisuse, AWaitFromInsideIsRefusedAndLosesNothing) {
  const keel::Pool other_pool(2);
  TaskGroup group;
  Counter refusals{0};
  const auto wait_inside = [&] { refusals += Fails(Wait(group), KEEL_ERROR_STATE, "own jobs"); };
  const std::function<void()> ways[] = {
      wait_inside,
      [&] { Together(2, [&](int id) { id ? wait_inside() : void(); }); },
      [&] {
        Together(
            2, [&](int id) { id ? wait_inside() : void(); }, other_pool.get());
      },
      [&] { TaskGroup().run(wait_inside); },
      [&] {
        Flag started{false};
        TaskGroup local;
        local.run([&] { started = true, wait_inside(); });
        if (Threads() > 1) Await(started);
      },
  };
  for (const auto& way : ways) {
    OnAWorker(group, way);
    group.run(way);
    EXPECT_TRUE(group.wait());
  }
  EXPECT_EQ(refusals, 10);
}

CHILD_TEST(GroupMisuse, WaitsThatFormACircleAreNotAllGranted) {
  const keel::Pool pool(2);
  for (int round = 0; round < 21; ++round) {
    // None, one or both of the groups have an earlier waiter.
    const int outsiders = round % 3;
    TaskGroup groups[2] = {TaskGroup(pool), TaskGroup(pool)};
    Counter started{0}, refusals{0}, ended{0};
    for (int i : {0, 1}) {
      groups[i].run([&, i] {
        ++started, Await([&] { return started == 2; });
        if (outsiders) Linger();
        refusals += Wait(groups[1 - i]) == KEEL_ERROR_STATE, ++ended;
      });
    }
    Await([&] { return started == 2; });
    OnThreads(outsiders, [&](int i) { EXPECT_OK(Wait(groups[i])); });
    Await([&] { return ended == 2; });
    EXPECT_GE(refusals, 1);
  }
}

CHILD_TEST(GroupMisuse, ASingleJobAndAGroupCannotWaitForEachOther) {
  const keel::Pool pool(2);
  for (const bool job_waits_first : {false, true}) {
    TaskGroup group(pool);
    Counter started{0}, refusals{0}, ended{0};
    const auto wait = [&](bool is_first, const std::function<keel_status()>& call) {
      ++started, Await([&] { return started == 2; });
      if (!is_first) Linger();
      refusals += call() == KEEL_ERROR_STATE, ++ended;
    };
    Job job([&] { return wait(job_waits_first, [&] { return Wait(group); }), 0; }, pool.get());
    group.run([&] { wait(!job_waits_first, [&] { return job.Wait(); }); });
    Await([&] { return ended == 2; });
    EXPECT_GE(refusals, 1);
    group.wait();
  }
}

CHILD_TEST(GroupMisuse, ASingleJobCannotWaitForItselfEvenThroughAnotherPool) {
  keel::Pool own(1), other(2);
  Flag submitted{false}, refused{false};
  std::optional<Job> job;
  job.emplace(
      [&] {
        Await(submitted);
        Together(
            2, [&](int id) { id ? void(refused = job->Wait() == KEEL_ERROR_STATE) : void(); },
            other.get());
        return 0;
      },
      own.get());
  submitted = true;
  Await(refused);
  own.close();
}

// The first waiter is in a job that lasts, so the later one runs the job that closes the circle.
CHILD_TEST(GroupMisuse, ACircleThroughALaterWaitersOwnWorkIsRefused) {
  const keel::Pool pool(1);
  TaskGroup group(pool);
  Flag outer_started{false}, first_is_in{false}, refused{false}, ended{false};
  std::optional<Job> outer;
  outer.emplace(
      [&] {
        outer_started = true, Await(first_is_in);
        group.run([&] { refused = outer->Wait() == KEEL_ERROR_STATE; });
        return Wait(group), ended = true, 0;
      },
      pool.get());
  Await(outer_started);
  OnThreads(1, [&](int) { group.run([&] { first_is_in = true, Await(refused); }); });
  EXPECT_TRUE(group.wait());
  Await([&] { return ended.load(); });
}

CHILD_TEST(GroupMisuse, BadArgumentsAreNamedAndReleaseNothing) {
  keel_group_options options = {};
  options.size = sizeof options;
  options.priority = 2;
  keel_group* group = nullptr;
  EXPECT_FAILS(keel_group_new(&options, &group), KEEL_ERROR_ARGUMENT, "unknown priority 2");
  EXPECT_FAILS(keel_group_new(nullptr, nullptr), KEEL_ERROR_ARGUMENT, "group is NULL");
  Fate fate;
  EXPECT_FAILS(fate.Queue(group), KEEL_ERROR_ARGUMENT, "group is NULL");
  EXPECT_FAILS(keel_group_wait(group, nullptr, nullptr), KEEL_ERROR_ARGUMENT, "group is NULL");
  EXPECT_FAILS(keel_group_cancel(group), KEEL_ERROR_ARGUMENT, "group is NULL");
  EXPECT_FAILS(keel_group_fail(group, "", nullptr), KEEL_ERROR_ARGUMENT, "group is NULL");
  EXPECT_FALSE(keel_group_is_cancelled(group));
  keel_group_free(group);

  ASSERT_OK(keel_group_new(nullptr, &group));
  const auto nothing = [](keel_group*, void*) { return 0; };
  const char bytes[KEEL_GROUP_MAX_COPY + 1] = {};
  EXPECT_FAILS(keel_group_run(
                   group, nullptr, &fate, [](void*) { FAIL(); }, nullptr),
               KEEL_ERROR_ARGUMENT, "function is NULL");
  EXPECT_FAILS(keel_group_run_copy(group, nothing, bytes, sizeof bytes, nullptr), KEEL_ERROR_LIMIT,
               "the limit is 32");
  EXPECT_FAILS(keel_group_run_copy(group, nothing, nullptr, 1, nullptr), KEEL_ERROR_ARGUMENT,
               "data is NULL");
  EXPECT_OK(keel_group_run_copy(group, nothing, nullptr, 0, "\xff"));
  keel_group_free(group);
  EXPECT_EQ(fate.releases, 0);
}

CHILD_TEST(GroupLifetimes, OneThatItsOwnJobFreesStillRunsTheRestAndThenLetsGoOfThePool) {
  Counter exits{0};
  keel::PoolOptions options;
  options.num_threads = 2;
  options.on_thread_exit = [&](int) { ++exits; };
  keel::Pool pool(options);
  Counter runs{0};
  Flag let_go{false};
  {
    auto group = std::make_shared<TaskGroup>(pool);
    keel_group* const handle = group->get();
    group->run([&, group, handle]() mutable {
      Await(let_go), group.reset();
      const auto count = [](keel_group*, void* runs) { return ++*static_cast<Counter*>(runs), 0; };
      EXPECT_OK(keel_group_run(handle, count, &runs, nullptr, nullptr));
    });
  }
  let_go = true;
  pool.close();
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(exits, 2);
}

CHILD_TEST(GroupLifetimes, OneThatItsOwnJobFreesKeepsNoFurtherWorker) {
  Flag freed{false}, ran{false};
  const keel::Pool pool(2);
  auto* const orphan = new TaskGroup(pool);
  orphan->run([&] { delete orphan, freed = true, Await(ran); });
  Await(freed), Linger();
  TaskGroup other(pool);
  other.run([&] { ran = true; });
  Await(ran);
}

// The worker that a push wakes can finish before the push does, as ThreadSanitizer would notice.
CHILD_TEST(GroupLifetimes, AJobMayFreeTheLastReferenceToThePoolDuringItsPush) {
  keel::PoolOptions options;
  options.num_threads = 1;
  options.wait_policy = keel::WaitPolicy::kPassive;
  for (int round = 0; round < 30; ++round) {
    TaskGroup* const group = new TaskGroup(keel::Pool(options));
    group->run([] {}), group->wait();
    group->run([group] { delete group; });
    Await([] { return ThreadsNamed("keel").empty(); });
  }
}

CHILD_TEST(GroupLifetimes, FreeingThePoolWaitsForJobsAndTheGroupKeepsItsWorkers) {
  Pool pool = NewPool(2);
  ASSERT_OK(keel_pool_set_current(pool.get(), nullptr));
  std::optional<TaskGroup> groups[2];
  for (auto& group : groups) group.emplace();
  ASSERT_OK(keel_pool_set_current(nullptr, nullptr));
  Counter hops{0};
  const std::function<void()> hop = [&] {
    if (++hops == 1) {
      EXPECT_FAILS(keel_pool_free(pool.get()), KEEL_ERROR_STATE, "own tasks");
    }
    if (hops < 200) groups[hops % 2]->run(hop);
  };
  groups[0]->run(hop);
  Await([&] { return hops > 1; });
  pool.reset();
  EXPECT_EQ(hops, 200);
  // A thread has its name only once it has run.
  Await([] { return ThreadsNamed("own").size() == 2; });
  OnThreads(2, [&](int i) { groups[i].reset(); });
  EXPECT_TRUE(ThreadsNamed("own").empty());
}

CHILD_TEST(GroupFork, AChildDropsUnfinishedJobsSaysSoOnceAndGoesOn) {
  TaskGroup idle, unfinished, unused, stopped;
  stopped.cancel();
  Fate queued;
  {
    const BusyWorkers busy;
    ASSERT_OK(queued.Queue(unfinished.get()));
    InChild([&] {
      EXPECT_FAILS(Wait(unfinished), KEEL_ERROR_STATE, "forked");
      EXPECT_FAILS(Wait(stopped), KEEL_ERROR_STATE, "forked");
      for (TaskGroup* group : {&idle, &unfinished}) {
        Counter arrived{0};
        RunTogether(*group, 2, arrived);
        EXPECT_TRUE(group->wait());
      }
      for (TaskGroup* group : {&idle, &unfinished, &unused}) group->~TaskGroup();
      EXPECT_EQ(queued.runs, 0);
    });
  }
  EXPECT_TRUE(unfinished.wait());
  EXPECT_EQ(queued.runs, 1);
}

}  // namespace
