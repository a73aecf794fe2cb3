#include "harness.h"

#include <dirent.h>
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

Counter threads_started{0};
Counter threads_allowed{kNoLimit};
bool threads_start_slowly = false;

using CreateThread = int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

// ThreadSanitizer's wrapper, when it is linked in.
extern "C" __attribute__((weak)) CreateThread __interceptor_pthread_create;

// Found before main, since dlsym would wait for a constructor that dlopen is running.
static CreateThread* const create_thread =
    __interceptor_pthread_create
        ? __interceptor_pthread_create
        : reinterpret_cast<CreateThread*>(dlsym(RTLD_NEXT, "pthread_create"));

// Keel's threads have attributes, and the tests' own have none.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*start)(void*), void* argument) {
  if (attributes) {
    if (threads_allowed.fetch_sub(1, std::memory_order_relaxed) <= 0) return EAGAIN;
    threads_started.fetch_add(1, std::memory_order_relaxed);
    if (threads_start_slowly) Linger();
  }
  return create_thread(thread, attributes, start, argument);
}

static int CallTask(int id, Env env, void* body) {
  return (*static_cast<TaskBody*>(body))(id, env);
}

keel_parallel_options LaunchOptions(const keel_pool* pool, int max_threads) {
  keel_parallel_options options = {};
  options.size = sizeof options;
  options.pool = pool;
  options.max_threads = max_threads;
  return options;
}

keel_status Launch(int tasks, TaskBody body) {
  return keel_parallel_launch(CallTask, &body, tasks);
}

keel_status LaunchOn(const keel_pool* pool, int tasks, TaskBody body, int max_threads) {
  const keel_parallel_options options = LaunchOptions(pool, max_threads);
  return keel_parallel_launch_with(&options, CallTask, &body, tasks);
}

void Together(int tasks, const std::function<void(int)>& body, const keel_pool* pool) {
  EXPECT_OK(LaunchOn(pool, tasks, [&](int id, Env env) {
    if (keel_status status = keel_parallel_barrier(id, env)) return status;
    body(id);
    return KEEL_OK;
  }));
}

void ExpectLaunchesWork(const keel_pool* pool) {
  std::vector<int> runs(100);
  EXPECT_OK(LaunchOn(pool, 100, [&](int id, Env) { return ++runs[id], 0; }));
  EXPECT_EQ(runs, std::vector<int>(100, 1));
  Counter arrived{0};
  EXPECT_OK(LaunchOn(pool, 3, [&](int id, Env env) {
    arrived.fetch_add(1, std::memory_order_relaxed);
    return keel_parallel_barrier(id, env) || arrived != 3;
  }));
}

// Plain memory carries each round's number, so only the barrier orders it.
void ExpectLockstep(int tasks, int rounds, const keel_pool* pool) {
  std::vector<int> stamps[2] = {std::vector<int>(tasks, -1), std::vector<int>(tasks, -1)};
  EXPECT_OK(LaunchOn(pool, tasks,
                     [&](int id, Env env) {
                       for (int round = 0; round < rounds; ++round) {
                         std::vector<int>& row = stamps[round % 2];
                         row[id] = round;
                         if (keel_status status = keel_parallel_barrier(id, env)) return status;
                         if (std::count(row.begin(), row.end(), round) != tasks)
                           return keel_fail("passed too soon");
                       }
                       return KEEL_OK;
                     }))
      << tasks << " tasks";
}

Job::Job(std::function<int()> body, const keel_pool* pool) : body_(std::move(body)) {
  const auto call = [](void* job) { return static_cast<Job*>(job)->body_(); };
  EXPECT_OK(keel_job_submit(pool, call, this, &handle_));
}

Job::~Job() {
  if (handle_) {
    EXPECT_OK(Wait());
  }
}

keel_status Job::Wait() {
  const keel_status status = keel_job_wait(handle_);
  keel_job_free(handle_);
  handle_ = nullptr;
  return status;
}

BusyWorkers::BusyWorkers(const keel_pool* pool) {
  const int workers = keel_pool_num_threads(pool);
  for (int i = 0; i < workers; ++i) {
    jobs_.push_back(
        std::make_unique<Job>([this] { return ++started_, Await(released_), 0; }, pool));
  }
  Await([&] { return started_ == workers; });
}

keel_pool_options PoolOptions(int threads, const char* name) {
  keel_pool_options options = {};
  options.size = sizeof options;
  options.num_threads = threads;
  options.name = name;
  return options;
}

Pool NewPool(const keel_pool_options& options) {
  keel_pool* pool = nullptr;
  EXPECT_OK(keel_pool_new(&options, &pool));
  return Pool(pool);
}

std::string Describe(const keel_pool* pool) {
  char* text = nullptr;
  EXPECT_OK(keel_pool_describe(pool, &text));
  return TakeText(text);
}

int Threads() {
  const char* count = getenv("KEEL_NUM_THREADS");
  return count ? atoi(count) : keel_parallel_max_concurrency();
}

int ThreadLimit() {
  int limit = -1;
  EXPECT_OK(keel_parallel_set_thread_limit(0, &limit));
  EXPECT_OK(keel_parallel_set_thread_limit(limit, nullptr));
  return limit;
}

void Await(const std::function<bool()>& condition) {
  for (int pause = 50; !condition(); pause = std::min(2 * pause, 5'000)) usleep(pause);
}

void AwaitAsleep(const std::vector<pthread_t>& threads) {
  const auto cpu_time = [&] {
    int64_t total = 0;
    for (pthread_t thread : threads) {
      clockid_t clock;
      timespec time = {};
      EXPECT_EQ(pthread_getcpuclockid(thread, &clock), 0);
      EXPECT_EQ(clock_gettime(clock, &time), 0);
      total += time.tv_sec * 1'000'000'000 + time.tv_nsec;
    }
    return total;
  };
  Await([&] {
    const int64_t before = cpu_time();
    usleep(100'000);
    return cpu_time() == before;
  });
}

void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(body, i);
  for (std::thread& thread : threads) thread.join();
}

std::multiset<std::string> ThreadsNamed(const std::string& pool) {
  std::multiset<std::string> names;
  DIR* tasks = opendir("/proc/self/task");
  while (const dirent* task = readdir(tasks)) {
    if (task->d_name[0] == '.') continue;
    std::string name;
    std::getline(std::ifstream(std::string("/proc/self/task/") + task->d_name + "/comm"), name);
    if (name.rfind(pool + "-", 0) == 0) names.insert(name);
  }
  closedir(tasks);
  return names;
}

size_t StackSize() {
  pthread_attr_t attributes;
  size_t size = 0;
  EXPECT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
  pthread_attr_getstacksize(&attributes, &size);
  pthread_attr_destroy(&attributes);
  return size;
}

void PrintTo(const Failure& failure, std::ostream* out) {
  *out << "task " << failure.task << ", code " << failure.code << ", \"" << failure.message << '"';
}

Failure LastFailure() {
  Failure failure;
  const char* message = "";
  keel_last_task_failure(&failure.task, &failure.code, &message);
  failure.message = message;
  return failure;
}
