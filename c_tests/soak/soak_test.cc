// A seeded random mix of all that can happen to a pool. The seed fixes what each thread does; the
// scheduler chooses how that interleaves. A hang ends in SIGALRM.
#include <malloc.h>

#include <chrono>
#include <fstream>
#include <random>

#include "config/cells.h"
#include "parallel/harness.h"

namespace {

constexpr int kHangSeconds = 120;
constexpr int kStepsPerThread = 60;
constexpr int kDeepestNesting = 3;

// The pool keeps a little for the most launches and spare threads that it has had at once, and
// glibc keeps up to 40 MiB of stacks.
constexpr int64_t kHeapSlack = 128 << 10;
constexpr int kStackSlack = 6;

std::atomic<int64_t> steps_taken{0};

// What the threads of one round share.
struct Round {
  Pool pool;
  keel_config* level = nullptr;
  Counter jobs_due{0};
  // One for each priority. Any step may give them a job or cancel them.
  keel_group* groups[3] = {};
};

// Takes random steps on one thread, or in one task.
class Walker {
 public:
  Walker(Round& round, uint64_t seed, int depth = 0)
      : round_(round), random_(seed), depth_(depth) {}

  void Step() {
    struct Choice {
      int weight;
      void (Walker::*step)();
    };
    static constexpr Choice kChoices[] = {
        {40, &Walker::Launches}, {30, &Walker::Barrier},    {16, &Walker::BrokenBarrier},
        {16, &Walker::Failing},  {24, &Walker::Nest},       {24, &Walker::Loop},
        {16, &Walker::Submit},   {16, &Walker::WaitForJob}, {6, &Walker::Reconfigure},
        {6, &Walker::OwnPool},   {8, &Walker::SwitchPool},  {8, &Walker::Limit},
        {8, &Walker::Override},  {8, &Walker::WriteGlobal}, {4, &Walker::NewThread},
        {6, &Walker::Pause},     {24, &Walker::Group},      {12, &Walker::SharedGroup},
        {1, &Walker::Fork}};
    int total = 0;
    for (const Choice& choice : kChoices) total += choice.weight;
    int pick = Below(total);
    const Choice* choice = kChoices;
    while ((pick -= choice->weight) >= 0) ++choice;
    (this->*choice->step)();
    steps_taken.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  int Below(int bound) { return random_() % bound; }
  int SomeTasks() { return 1 + Below(Below(16) ? 6 : 24); }
  const keel_pool* SomePool() { return Below(3) ? nullptr : round_.pool.get(); }

  void Descend(uint64_t seed) const {
    if (depth_ < kDeepestNesting) Walker(round_, seed, depth_ + 1).Step();
  }

  // A run of them, so that workers go from sleeping to spinning.
  void Launches() {
    const keel_pool* pool = SomePool();
    for (int left = 1 + Below(30); left > 0; --left) {
      std::vector<int> runs(Below(20) ? SomeTasks() : 1 + Below(2000));
      const int work = Below(4) ? 0 : Below(3000);
      const auto body = [&](int id, Env) {
        for (volatile int i = 0; i < work;) i = i + 1;
        return ++runs[id], 0;
      };
      EXPECT_OK(LaunchOn(pool, runs.size(), body, Below(4)));
      EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
    }
  }

  void Barrier() {
    const int tasks = SomeTasks(), rounds = 1 + Below(8);
    ExpectLockstep(tasks, rounds, SomePool());
  }

  void BrokenBarrier() {
    const int tasks = 1 + SomeTasks(), quitter = Below(tasks), rounds = Below(3), code = Below(2);
    Counter refused{0};
    const keel_status status = LaunchOn(SomePool(), tasks, [&](int id, Env env) {
      for (int i = 0; i < rounds; ++i) EXPECT_OK(keel_parallel_barrier(id, env));
      if (id == quitter) return code;
      return refused += keel_parallel_barrier(id, env) == KEEL_ERROR_BARRIER, 0;
    });
    EXPECT_EQ(status, code ? KEEL_ERROR_CALLBACK : KEEL_ERROR_BARRIER);
    EXPECT_EQ(refused, tasks - 1);
  }

  void Failing() {
    const int tasks = SomeTasks(), first = Below(tasks);
    const auto body = [&](int id, Env) { return id < first ? 0 : keel_fail("as planned"); };
    EXPECT_EQ(LaunchOn(SomePool(), tasks, body), KEEL_ERROR_CALLBACK);
    EXPECT_EQ(LastFailure(), (Failure{first, KEEL_ERROR_CALLBACK, "as planned"}));
  }

  // The tasks take steps of their own, which must not leak into each other or into the caller.
  void Nest() {
    const uint64_t seed = random_();
    const bool meets = Below(2);
    const int tasks = 1 + Below(4);
    const auto state = [&] {
      Value level;
      EXPECT_OK(keel_config_get_local(round_.level, level));
      return std::make_pair(ThreadLimit(), std::string(level.string ? level.string : ""));
    };
    const auto expected = state();
    EXPECT_OK(LaunchOn(SomePool(), tasks, [&](int id, Env env) {
      EXPECT_EQ(state(), expected);
      Descend(seed + id);
      return meets ? keel_parallel_barrier(id, env) : 0;
    }));
    EXPECT_EQ(state(), expected);
  }

  void Loop() {
    keel_parallel_options options = LaunchOptions(SomePool());
    options.schedule = Below(2) ? KEEL_SCHEDULE_STATIC : KEEL_SCHEDULE_DYNAMIC;
    options.grain = Below(20);
    std::vector<int> runs(Below(3000));
    const auto visit = [](int64_t begin, int64_t end, int, void* runs) {
      while (begin < end) ++static_cast<int*>(runs)[begin++];
      return 0;
    };
    EXPECT_OK(keel_parallel_for(&options, 0, runs.size(), visit, runs.data()));
    const auto add = [](int64_t begin, int64_t end, int, void* sum, void* runs) {
      while (begin < end) *static_cast<size_t*>(sum) += static_cast<int*>(runs)[begin++] == 1;
      return 0;
    };
    const auto combine = [](void* sum, const void* next, void*) {
      return *static_cast<size_t*>(sum) += *static_cast<const size_t*>(next), 0;
    };
    size_t once = 0;
    EXPECT_OK(keel_parallel_reduce(&options, 0, runs.size(), add, combine, runs.data(), &once,
                                   sizeof once));
    EXPECT_EQ(once, runs.size());
  }

  void Submit() {
    const auto job = [](void* due) { return --*static_cast<Counter*>(due), 0; };
    for (int left = 1 + Below(10); left > 0; --left) {
      ++round_.jobs_due;
      EXPECT_OK(keel_job_submit(SomePool(), job, &round_.jobs_due, nullptr));
    }
  }

  void WaitForJob() {
    const uint64_t seed = random_();
    const int code = Below(2);
    Job job([&] { return Descend(seed), code; }, SomePool());
    if (Below(2)) Launches();
    EXPECT_EQ(job.Wait(), code ? KEEL_ERROR_CALLBACK : KEEL_OK);
  }

  // What a job of a group does, and what has become of it.
  struct Plan {
    const Walker* walker;
    uint64_t seed;
    int code;
    bool cancels;
    Plan* successor;
    int queued = 0, runs = 0, releases = 0;

    void Queue(keel_group* group) {
      ++queued;
      EXPECT_OK(keel_group_run(
          group, Run, this, [](void* plan) { ++static_cast<Plan*>(plan)->releases; }, nullptr));
    }

    static int Run(keel_group* group, void* data) {
      Plan& plan = *static_cast<Plan*>(data);
      ++plan.runs;
      if (plan.successor) plan.successor->Queue(group);
      if (plan.seed % 16 == 0) plan.walker->Descend(plan.seed);
      return plan.cancels ? keel_group_cancel(group) : plan.code;
    }
  };

  void Group() {
    keel_group* group = nullptr;
    keel_group_options options = {};
    options.size = sizeof options;
    options.pool = SomePool();
    options.priority = Below(3) - 1;
    options.owner = Below(2) ? &group : nullptr;
    ASSERT_OK(keel_group_new(&options, &group));
    for (int uses = 1 + Below(2); uses > 0; --uses) UseGroup(group);
    keel_group_free(group);
  }

  void UseGroup(keel_group* group) {
    std::vector<Plan> plans(1 + Below(Below(8) ? 8 : 100));
    const int mishap = Below(3) ? -1 : Below(plans.size());
    const bool cancels = Below(2);
    for (size_t i = 0; i < plans.size(); ++i) {
      const bool is_it = int(i) == mishap, has_successor = i + 1 < plans.size() && Below(2);
      plans[i] = {this, random_(), is_it, is_it && cancels,
                  has_successor ? &plans[i + 1] : nullptr};
    }
    for (size_t i = 0; i < plans.size(); ++i) {
      if (i == 0 || !plans[i - 1].successor) plans[i].Queue(group);
    }
    if (Below(4) == 0) Descend(random_());
    bool was_cancelled = false;
    EXPECT_EQ(keel_group_wait(group, &was_cancelled, nullptr),
              mishap >= 0 && !cancels ? KEEL_ERROR_CALLBACK : KEEL_OK);
    EXPECT_EQ(was_cancelled, mishap >= 0 && cancels);
    for (const Plan& plan : plans) {
      EXPECT_TRUE(plan.releases == plan.queued && plan.runs <= plan.queued);
      EXPECT_TRUE(plan.runs == 1 || mishap >= 0);
    }
  }

  void SharedGroup() {
    keel_group* const group = round_.groups[Below(3)];
    const auto job = [](keel_group*, void*) {
      return keel_parallel_launch([](int, Env, void*) { return 0; }, nullptr, 2);
    };
    const auto release = [](void* due) { --*static_cast<Counter*>(due); };
    for (int left = 1 + Below(10); left > 0; --left) {
      ++round_.jobs_due;
      EXPECT_OK(keel_group_run(group, job, &round_.jobs_due, release, nullptr));
    }
    if (Below(4) == 0) {
      EXPECT_OK(keel_group_cancel(group));
    }
    if (Below(2)) {
      EXPECT_OK(keel_group_wait(group, nullptr, nullptr));
    }
  }

  void Reconfigure() {
    const int threads = Below(5);
    const keel_placement mode = Below(2) ? KEEL_PLACEMENT_BIG : KEEL_PLACEMENT_LITTLE;
    const keel_status status =
        threads ? keel_parallel_configure(mode, threads, nullptr, 0) : keel_parallel_reset();
    EXPECT_TRUE(keel_parallel_in_task() ? Fails(status, KEEL_ERROR_STATE, "inside a task")
                                        : Succeeds(status));
  }

  void OwnPool() {
    keel_pool_options options = PoolOptions(1 + Below(Below(8) ? 4 : 20));
    options.wait_policy = Below(2) ? KEEL_WAIT_ADAPTIVE : KEEL_WAIT_PASSIVE;
    const Pool pool = NewPool(options);
    ExpectLockstep(options.num_threads, 2, pool.get());
    if (Below(2)) {
      EXPECT_OK(keel_pool_set_current(pool.get(), nullptr));
    }
  }

  void SwitchPool() { EXPECT_OK(keel_pool_set_current(SomePool(), nullptr)); }
  void Limit() { EXPECT_OK(keel_parallel_set_thread_limit(Below(2) * Below(5), nullptr)); }

  void Override() {
    const std::string text = std::to_string(random_());
    EXPECT_OK(keel_config_set_local(round_.level, Below(4) ? String(text.c_str()) : Unset()));
  }

  void WriteGlobal() {
    EXPECT_OK(keel_config_set_global(round_.level, String(std::string(Below(200), 'g').c_str())));
    Value level;
    ASSERT_OK(keel_config_get_global(round_.level, level));
    EXPECT_EQ(std::string(level.string).find_first_not_of('g'), std::string::npos);
  }

  void NewThread() {
    const uint64_t seed = random_();
    OnThreads(1, [&](int) { Descend(seed); });
  }

  void Pause() { usleep(Below(2000)); }

  void Fork() {
    InChild([&] {
      Launches(), Barrier(), WriteGlobal();
      Job([] { return 0; });
      Walker(round_, random_(), kDeepestNesting).Group();
    });
  }

  Round& round_;
  std::mt19937_64 random_;
  const int depth_;
};

void RunRound(std::mt19937_64& random) {
  alarm(kHangSeconds);
  Round round;
  round.pool = NewPool(1 + random() % 4);
  ASSERT_OK(keel_config_new("level", String(""), nullptr, &round.level));
  for (keel_priority priority : {KEEL_PRIORITY_LOW, KEEL_PRIORITY_NORMAL, KEEL_PRIORITY_HIGH}) {
    const keel_group_options options = {sizeof options, random() % 2 ? round.pool.get() : nullptr,
                                        priority, nullptr};
    ASSERT_OK(keel_group_new(&options, &round.groups[priority + 1]));
  }
  const uint64_t seed = random();
  OnThreads(1 + seed % 4, [&](int thread) {
    Walker walker(round, seed + thread);
    for (int i = 0; i < kStepsPerThread; ++i) walker.Step();
  });
  Await([&] { return round.jobs_due <= 0; });
  for (keel_group* group : round.groups) keel_group_free(group);
  round.pool.reset();
  keel_config_free(round.level);
  EXPECT_EQ(round.jobs_due, 0);
}

// Each thread's stack has a guard page, and so has one that was never joined.
int MappedStacks() {
  std::ifstream maps("/proc/self/maps");
  int guards = 0;
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin, end;
    char access[5];
    EXPECT_EQ(sscanf(line.c_str(), "%lx-%lx %4s", &begin, &end, access), 3);
    guards += end - begin == static_cast<size_t>(getpagesize()) && access == std::string("---p");
  }
  return guards;
}

struct Footprint {
  int64_t heap;
  int stacks;
};

// Waits until only the default pool's workers are left; a thread that stays is a hang.
Footprint Settle() {
  alarm(kHangSeconds);
  BusyWorkers{};
  Await([] {
    return ThreadsNamed("own").empty() && ThreadsNamed("keel").size() == size_t(Threads());
  });
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<int64_t>(heap.uordblks + heap.hblkhd), MappedStacks()};
}

uint64_t Setting(const char* name, uint64_t fallback) {
  const char* text = getenv(name);
  if (!text) return fallback;
  char* end;
  const uint64_t value = strtoull(text, &end, 10);
  EXPECT_TRUE(isdigit(*text) && !*end) << name << " is \"" << text << "\", not a whole number";
  return value;
}

TEST(Soak, NothingHangsIsLostOrGrows) {
  const uint64_t seed = Setting("KEEL_TEST_SOAK_SEED", 1);
  const std::chrono::duration<double> length(Setting("KEEL_TEST_SOAK_SECONDS", 4));
  ASSERT_FALSE(HasFailure());
  printf("soak: seed %lu, %.0f s\n", seed, length.count());
  fflush(stdout);

  std::mt19937_64 random(seed);
  const auto run_for = [&](std::chrono::duration<double> time) {
    const auto end = std::chrono::steady_clock::now() + time;
    do RunRound(random);
    while (!HasFailure() && std::chrono::steady_clock::now() < end);
    return Settle();
  };
  const Footprint warm = run_for(length * 0.25), last = run_for(length * 0.75);
  printf("soak: %ld steps, %d threads started; heap %ld to %ld bytes; stacks %d to %d\n",
         steps_taken.load(), threads_started.load(), warm.heap, last.heap, warm.stacks,
         last.stacks);
  EXPECT_LE(last.heap, warm.heap + kHeapSlack);
  EXPECT_LE(last.stacks, warm.stacks + kStackSlack);
}

}  // namespace
