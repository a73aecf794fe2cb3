// Launches and jobs from C++ lambdas, and ways to watch the process's threads. Every test runs in a
// child of its own, so each sees Keel's first use, and a hang ends in the child's alarm.
#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "keel.h"
#include "support/cpus.h"
#include "support/status.h"

#define CHILD_TEST(suite, name)               \
  static void suite##name();                  \
  TEST(suite, name) { InChild(suite##name); } \
  static void suite##name()

using Env = keel_parallel_env*;
using TaskBody = std::function<int(int id, Env env)>;
using Counter = std::atomic<int>;
using Flag = std::atomic<bool>;

keel_parallel_options LaunchOptions(const keel_pool* pool = nullptr, int max_threads = 0);
keel_status Launch(int tasks, TaskBody body);
keel_status LaunchOn(const keel_pool* pool, int tasks, TaskBody body, int max_threads = 0);

// Runs `body` in each task once all are live, and so each on a thread of its own.
void Together(int tasks, const std::function<void(int id)>& body, const keel_pool* pool = nullptr);

// Checks that a launch runs each task once, and that a barrier holds them together.
void ExpectLaunchesWork(const keel_pool* pool = nullptr);

// Checks that no task leaves any of `rounds` barriers before all have arrived.
void ExpectLockstep(int tasks, int rounds, const keel_pool* pool = nullptr);

// A submitted job, which is waited for at the end of its scope at the latest.
class Job {
 public:
  explicit Job(std::function<int()> body, const keel_pool* pool = nullptr);
  ~Job();
  keel_status Wait();

 private:
  std::function<int()> body_;
  keel_job* handle_ = nullptr;
};

// Gives every worker of a pool a job that lasts as long as this does.
class BusyWorkers {
 public:
  explicit BusyWorkers(const keel_pool* pool = nullptr);
  ~BusyWorkers() { released_ = true; }

 private:
  Counter started_{0};
  Flag released_{false};
  std::vector<std::unique_ptr<Job>> jobs_;
};

keel_pool_options PoolOptions(int threads, const char* name = "own");

struct FreePool {
  void operator()(keel_pool* pool) const { EXPECT_OK(keel_pool_free(pool)); }
};
using Pool = std::unique_ptr<keel_pool, FreePool>;
Pool NewPool(const keel_pool_options& options);
inline Pool NewPool(int threads) { return NewPool(PoolOptions(threads)); }
std::string Describe(const keel_pool* pool = nullptr);

// The default pool's size, as this run of the suite asked for it.
int Threads();
int ThreadLimit();

// Returns once `condition` holds.
void Await(const std::function<bool()>& condition);
inline void Await(const Flag& flag) {
  Await([&] { return flag.load(); });
}

// Gives other threads time to do something that they must not. No correct run depends on it.
inline void Linger() { usleep(10'000); }

// Returns once none of `threads` has used any CPU time for a while.
void AwaitAsleep(const std::vector<pthread_t>& threads);

void OnThreads(int count, const std::function<void(int index)>& body);

// The names of the live threads that are called `pool`-N.
std::multiset<std::string> ThreadsNamed(const std::string& pool);
size_t StackSize();

// How many threads Keel has started, and how many more the system will let it start.
extern Counter threads_started;
extern Counter threads_allowed;
extern bool threads_start_slowly;
constexpr int kNoLimit = 1 << 30;

struct Failure {
  int task = -1;
  int code = 0;
  std::string message;
  bool operator==(const Failure& other) const {
    return task == other.task && code == other.code && message == other.message;
  }
};
void PrintTo(const Failure& failure, std::ostream* out);
Failure LastFailure();
