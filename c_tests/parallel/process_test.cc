// How the pool behaves in its host's process: rules 7 to 9 of docs/testing.md.
#include <dlfcn.h>

#include <algorithm>
#include <csignal>

#include "harness.h"

using std::string;
using std::vector;

// Runs `body` on every worker of the default pool, and on two spare threads.
static void OnEachThread(const std::function<void()>& body) {
  const pthread_t caller = pthread_self();
  Together(Threads() + 2, [&](int) {
    if (pthread_self() != caller) body();
  });
}

CHILD_TEST(Rule7Workers, AreNamedKeelN) {
  std::multiset<string> expected;
  for (int n = 1; n < Threads(); ++n) expected.insert("keel-" + std::to_string(n));
  Together(0, [](int) {});
  EXPECT_EQ(ThreadsNamed("keel"), expected);
}

CHILD_TEST(Rule7Workers, HaveEightMiBStacksWhateverTheDefault) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  ASSERT_EQ(pthread_setattr_default_np(&small), 0);
  pthread_attr_destroy(&small);
  OnEachThread([] { EXPECT_EQ(StackSize(), size_t{8} << 20); });
}

static bool Blocks(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  return sigismember(&mask, signal);
}

CHILD_TEST(Rule7Workers, BlockAsynchronousSignalsButNotFaults) {
  const vector<int> signals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,  SIGUSR1,
                               SIGUSR2, SIGALRM, SIGCHLD, SIGWINCH, SIGRTMIN};
  OnEachThread([&] {
    for (int signal : signals) EXPECT_TRUE(Blocks(signal)) << signal;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) EXPECT_FALSE(Blocks(signal)) << signal;
  });
  EXPECT_FALSE(Blocks(SIGUSR1)) << "the caller's mask changed";
}

// SIGUSR1 would kill the process if a worker took it.
CHILD_TEST(Rule7Workers, LeaveASignalThatTheHostBlockedLater) {
  OnEachThread([] {});
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &mask, nullptr);
  kill(getpid(), SIGUSR1);
  OnEachThread([] {});
  int signal = 0;
  EXPECT_EQ(sigwait(&mask, &signal), 0);
  EXPECT_EQ(signal, SIGUSR1);
}

CHILD_TEST(Rule7Workers, ASignalToTheCallerDoesNotCutAWaitShort) {
  struct sigaction action = {};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  const pthread_t caller = pthread_self();
  int pesterings = 0;
  EXPECT_OK(Launch(2, [&](int id, Env env) {
    const auto pester = [&] {
      for (int i = 0; i < 10; ++i, ++pesterings) pthread_kill(caller, SIGUSR1), usleep(500);
    };
    if (pthread_self() != caller) pester();
    EXPECT_OK(keel_parallel_barrier(id, env));
    EXPECT_EQ(pesterings, 10);
    EXPECT_OK(keel_parallel_barrier(id, env));
    if (pthread_self() != caller) pester();
    return 0;
  }));
  EXPECT_EQ(pesterings, 20);
}

struct Rule7Cpus : NeedsTwoCpus {};

FRESH_TEST(Rule7Cpus, AreTheMainThreadsEvenIfTheFirstCallerIsPinned) {
  const Cpus allowed = ThreadMask();
  OnThreads(1, [&](int) {
    SetThreadMask({1});
    OnEachThread([&] { EXPECT_EQ(ThreadMask(), allowed); });
    EXPECT_EQ(ThreadMask(), Cpus{1});
  });
  EXPECT_EQ(ThreadMask(), allowed);
}

FRESH_TEST(Rule7Cpus, NeverEscapeTaskset) {
  SetThreadMask({1});
  OnEachThread([] { EXPECT_EQ(ThreadMask(), Cpus{1}); });
  EXPECT_EQ(ThreadMask(), Cpus{1});
}

FRESH_TEST(Rule7Cpus, AreReadAgainInAForkedChild) {
  ExpectLaunchesWork();
  InChild([] {
    SetThreadMask({0});
    OnEachThread([] { EXPECT_EQ(ThreadMask(), Cpus{0}); });
  });
}

CHILD_TEST(Rule8Waiting, AnIdlePoolUsesNoCpuAndWakesAgain) {
  vector<pthread_t> threads(Threads());
  for (int i = 0; i < 20; ++i) Together(0, [&](int id) { threads[id] = pthread_self(); });
  threads.erase(std::find(threads.begin(), threads.end(), pthread_self()));
  Flag ran{false};
  Job job([&] { return threads.push_back(pthread_self()), ran = true, 0; });
  Await(ran);
  AwaitAsleep(threads);
  ExpectLaunchesWork();
}

CHILD_TEST(Rule8Waiting, BarrierWaitersAndJoinersFallAsleep) {
  const pthread_t caller = pthread_self();
  EXPECT_OK(Launch(2, [&](int id, Env env) {
    if (pthread_self() != caller) AwaitAsleep({caller});
    EXPECT_OK(keel_parallel_barrier(id, env));
    if (pthread_self() != caller) AwaitAsleep({caller});
    return 0;
  }));
}

// Returns what a first use wrote to stderr.
static string ExpectPolicy(const string& policy) {
  testing::internal::CaptureStderr();
  ExpectLaunchesWork();
  const string line = Describe();
  EXPECT_NE(line.find("wait policy " + policy), string::npos) << line;
  return testing::internal::GetCapturedStderr();
}

TEST(Rule8Waiting, ThePolicyIsReadAsPeopleTypeIt) {
  const std::pair<const char*, const char*> cases[] = {
      {"active", "active"},       {"PASSIVE", "passive"},   {" Active\r\n", "active"},
      {"\"passive\"", "passive"}, {"' active '", "active"}, {"adaptive", "adaptive"},
      {"", "adaptive"},           {"  ", "adaptive"}};
  for (const auto& typed : cases) {
    InChild([&] {
      setenv("KEEL_WAIT_POLICY", typed.first, 1);
      EXPECT_EQ(ExpectPolicy(typed.second), "") << typed.first;
    });
  }
}

TEST(Rule8Waiting, ABadPolicyGetsOneLineAndTheDefault) {
  for (const char* typed : {"pasive", "1", "active,passive", "act\nive", "\xff"}) {
    InChild([&] {
      setenv("KEEL_WAIT_POLICY", typed, 1);
      const string warning = ExpectPolicy("adaptive");
      EXPECT_EQ(std::count(warning.begin(), warning.end(), '\n'), 1) << warning;
      EXPECT_NE(warning.find("KEEL_WAIT_POLICY"), string::npos) << warning;
      EXPECT_NE(warning.find("adaptive, active or passive"), string::npos) << warning;
    });
  }
}

CHILD_TEST(Rule8Waiting, ABadPolicyIsReportedOnceHoweverManyPoolsThereAre) {
  setenv("KEEL_WAIT_POLICY", "pasive", 1);
  setenv("KEEL_NUM_THREADS", "many", 1);
  EXPECT_NE(ExpectPolicy("adaptive"), "");
  testing::internal::CaptureStderr();
  NewPool(0);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

// `body` must end the process, through exit() and its handlers.
static int ExitCodeOf(const std::function<void()>& body) {
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    body();
    _exit(99);
  }
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void LaunchAndExit() {
  ExpectLaunchesWork();
  exit(testing::Test::HasFailure());
}

CHILD_TEST(Rule9Fork, AChildLaunchesAndExitsWhetherWorkersSpunOrSlept) {
  for (bool slept : {false, true}) {
    Together(0, [](int) {});
    if (slept) Linger();
    EXPECT_EQ(ExitCodeOf(LaunchAndExit), 0);
    EXPECT_EQ(ExitCodeOf([] { exit(5); }), 5);
  }
  ExpectLaunchesWork();
}

CHILD_TEST(Rule9Fork, ChildrenAndGrandchildrenGetWorkersOfTheirOwn) {
  const auto expect_workers = [] {
    threads_started = 0;
    Together(0, [](int) {});
    EXPECT_EQ(threads_started, Threads() - 1);
  };
  expect_workers();
  InChild([&] { expect_workers(), InChild(expect_workers); });
}

CHILD_TEST(Rule9Fork, WhileOtherThreadsUseKeel) {
  const Pool pool = NewPool(3);
  Flag done{false};
  OnThreads(4, [&](int role) {
    if (role == 0) {
      for (int i = 0; i < 8; ++i) {
        InChild([&] {
          ExpectLaunchesWork();
          ExpectLaunchesWork(pool.get());
          Job([] { return 0; });
          ExpectLaunchesWork(NewPool(2).get());
        });
      }
      done = true;
    }
    while (!done) {
      if (role == 1) ExpectLaunchesWork();
      if (role == 2) Job([] { return ExpectLaunchesWork(), 0; }, pool.get());
      if (role == 3) ExpectLaunchesWork(NewPool(2).get());
    }
  });
}

TEST(Rule9Fork, DuringFirstUse) {
  for (int delay : {0, 10, 30, 60, 100, 200, 400, 1000}) {
    InChild([&] {
      Flag starting{false}, forked{false};
      std::thread first_user([&] { starting = true, ExpectLaunchesWork(), Await(forked); });
      while (!starting) std::this_thread::yield();
      const auto moment = std::chrono::steady_clock::now() + std::chrono::microseconds(delay);
      while (std::chrono::steady_clock::now() < moment) continue;
      InChild([] { ExpectLaunchesWork(); });
      forked = true;
      first_user.join();
    });
  }
}

CHILD_TEST(Rule9Fork, InsideATaskOnTheCallerOrAnotherThread) {
  EXPECT_OK(Launch(2, [](int id, Env env) {
    for (int forker : {0, 1}) {
      EXPECT_OK(keel_parallel_barrier(id, env));
      if (id == forker) InChild([] { ExpectLaunchesWork(); });
    }
    return 0;
  }));
}

CHILD_TEST(Rule9Fork, AnInheritedPoolRestartsOrIsFreedUnused) {
  Pool pool = NewPool(3);
  ExpectLaunchesWork(pool.get());
  InChild([&] { pool.reset(); });
  InChild([&] {
    Together(
        0, [](int) {}, pool.get());
    EXPECT_EQ(ThreadsNamed("own").size(), 2u);
    pool.reset();
    Await([] { return ThreadsNamed("own").empty(); });
  });
}

CHILD_TEST(Rule9Fork, AChildOfAWorkerIsNoWorkerOfTheRestartedPool) {
  const Pool pool = NewPool(2);
  Together(
      2,
      [](int) {
        if (keel_pool_worker_index(nullptr) < 0) return;
        InChild([] {
          int indices[2];
          Together(2, [&](int id) { indices[id] = keel_pool_worker_index(nullptr); });
          EXPECT_NE(indices[0], indices[1]) << "two live threads share a worker's scratch memory";
        });
      },
      pool.get());
}

TEST(Rule9Exit, ALaunchWorksFromAtexit) {
  for (bool is_first_use : {true, false}) {
    const auto body = [&] {
      atexit([] { ExpectLaunchesWork(), fflush(stdout), _exit(40 + testing::Test::HasFailure()); });
      if (!is_first_use) ExpectLaunchesWork();
      exit(0);
    };
    EXPECT_EQ(ExitCodeOf(body), 40);
  }
}

CHILD_TEST(Rule9Exit, ALaunchWorksFromThreadLocalDestructors) {
  static Counter runs{0};
  static const auto use_keel = [](void*) {
    ExpectLaunchesWork();
    EXPECT_FAILS(Launch(2, [](int, Env) { return keel_fail("late"); }), KEEL_ERROR_CALLBACK,
                 "late");
    ++runs;
  };
  for (bool is_first_use : {true, false}) {
    pthread_key_t key;
    ASSERT_EQ(pthread_key_create(&key, use_keel), 0);
    OnThreads(1, [&](int) {
      thread_local std::unique_ptr<void, void (*)(void*)> object(&key, use_keel);
      pthread_setspecific(key, &key);
      if (is_first_use) return;
      EXPECT_OK(keel_pool_set_current(NewPool(2).get(), nullptr));
      ExpectLaunchesWork();
    });
  }
  EXPECT_EQ(runs, 4);
}

TEST(Rule9Exit, ATaskCanExitWhileOthersWait) {
  for (int quitter : {0, 1}) {
    const auto task = [&](int id, Env env) {
      keel_parallel_barrier(id, env);
      if (id == quitter) exit(41);
      return keel_parallel_barrier(id, env);
    };
    EXPECT_EQ(ExitCodeOf([&] { Launch(3, task); }), 41);
  }
}

TEST(Rule9Exit, DoesNotWaitForJobsOrUnfreedPools) {
  const auto body = [] {
    const Pool pool = NewPool(2);
    BusyWorkers busy(pool.get()), also_busy;
    exit(42);
  };
  EXPECT_EQ(ExitCodeOf(body), 42);
}

static Flag constructor_ran{false};

// The plugin's constructor calls this, while dlopen holds the loader's lock.
extern "C" void while_loading() {
  ExpectLaunchesWork();
  Together(Threads() + 2, [](int) { keel_fail("a thread's first message"); });
  ExpectLaunchesWork(NewPool(3).get());
  Job job([] { return constructor_ran = true, 0; });
  Await(constructor_ran);
}

CHILD_TEST(Rule9Loading, AFirstLaunchWithABarrierWorksFromAConstructor) {
  const char* plugin = getenv("KEEL_TEST_PLUGIN");
  ASSERT_NE(plugin, nullptr);
  ASSERT_NE(dlopen(plugin, RTLD_NOW), nullptr) << dlerror();
  EXPECT_TRUE(constructor_ran);
}
