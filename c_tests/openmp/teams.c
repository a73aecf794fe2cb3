// The threads of regions, beside the rest of a process. The default pool has three threads.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <omp.h>

#include "openmp/steps.h"

enum { kPool = 3, kCallers = 3, kLaunchesOnACrew = 16 };

static atomic_int threads_allowed = 1 << 30;

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) {
  if (threads_allowed-- <= 0) return EAGAIN;
  __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
  return create(thread, attributes, body, argument);
}

STEP(allow_threads) { threads_allowed = atoi(first); }

static bool is_on_a_crew(void) {
  char name[16];
  prctl(PR_GET_NAME, name);
  return !strcmp(name, "keel-region");
}

static int crew_threads(void) {
  int count = 0;
  DIR* tasks = opendir("/proc/self/task");
  for (struct dirent* task; (task = readdir(tasks));) {
    char path[300], name[16];
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", task->d_name);
    FILE* file = fopen(path, "r");
    if (!file) continue;
    count += fgets(name, sizeof name, file) && !strcmp(name, "keel-region\n");
    fclose(file);
  }
  closedir(tasks);
  return count;
}

// A dismissed thread takes a moment to go.
static void expect_crew_threads(int count) {
  for (int tries = 0; tries < 30000 && crew_threads() > count; ++tries) usleep(1000);
  CHECK_EQ(crew_threads(), count);
}

STEP(crew_threads) { expect_crew_threads(atoi(first)); }

// A region whose members wait for each other with no help from OpenMP. Returns its size.
static int meet(int members) {
  atomic_int arrived = 0, items = 0;
#pragma omp parallel num_threads(members)
  {
    CHECK(omp_get_thread_num() == 0 || is_on_a_crew());
    ++arrived;
    AWAIT(arrived == omp_get_num_threads());
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 20; ++i) ++items;
    CHECK_EQ(items, 20);
  }
  return arrived;
}

STEP(meet) { CHECK_EQ(meet(atoi(first)), atoi(second ? second : first)); }

// After a refusal, Keel lets some time pass before it asks again.
STEP(meet_in_the_end) {
  while (meet(atoi(first)) < atoi(first)) usleep(1000);
  CHECK(new_regions() > 0);
}

static void* meet_all_callers(void* unused) {
  static atomic_int arrived;
  for (int round = 1; round <= 5; ++round) {
#pragma omp parallel num_threads(4)
    {
      ++arrived;
      AWAIT(arrived >= round * 4 * kCallers);
    }
  }
  return unused;
}

STEP(callers_meet) { on_threads(kCallers, meet_all_callers); }

static atomic_int blocked_workers;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static int block(void* unused) {
  (void)unused;
  ++blocked_workers;
  return pthread_mutex_lock(&gate) || pthread_mutex_unlock(&gate);
}

STEP(meet_while_workers_are_blocked) {
  keel_job* jobs[kPool];
  pthread_mutex_lock(&gate);
  for (int i = 0; i < kPool; ++i) CHECK_EQ(keel_job_submit(NULL, block, NULL, &jobs[i]), KEEL_OK);
  AWAIT(blocked_workers == kPool);
  CHECK_EQ(meet(5), 5);
  pthread_mutex_unlock(&gate);
  for (int i = 0; i < kPool; ++i) {
    CHECK_EQ(keel_job_wait(jobs[i]), KEEL_OK);
    keel_job_free(jobs[i]);
  }
}

struct launch {
  void (*body)(int id, int argument);
  int argument;
  atomic_int arrived, on_a_crew;
};

static int task(int id, keel_parallel_env* env, void* data) {
  struct launch* launch = data;
  ++launch->arrived;
  CHECK_EQ(keel_parallel_barrier(id, env), KEEL_OK);
  CHECK_EQ(launch->arrived, kPool);
  launch->on_a_crew += is_on_a_crew();
  if (launch->body) launch->body(id, launch->argument);
  return keel_parallel_barrier(id, env);
}

// The barriers give each task a thread of its own. Returns how many of those were a crew's.
static int launch(void (*body)(int id, int argument), int argument) {
  struct launch launch = {.body = body, .argument = argument};
  CHECK_EQ(keel_parallel_launch(task, &launch, kPool), KEEL_OK);
  CHECK_EQ(launch.arrived, kPool);
  return launch.on_a_crew;
}

STEP(launch) { launch(NULL, 0); }

STEP(launches_follow_regions) {
  CHECK_EQ(launch(NULL, 0), 0);
  for (int round = 0; round < 2; ++round) {
    CHECK_EQ(meet(kPool), kPool);
    for (int i = 0; i < kLaunchesOnACrew; ++i) CHECK_EQ(launch(NULL, 0), kPool - 1);
    CHECK_EQ(launch(NULL, 0), 0);
  }
}

static void meet_in_task(int id, int members) { CHECK_EQ(meet(members + id), members + id); }

STEP(regions_in_tasks) { launch(meet_in_task, 2); }

static int meet_in_job(void* unused) { return (void)unused, meet(4) != 4; }

STEP(region_in_a_job) {
  keel_job* job = NULL;
  CHECK_EQ(keel_job_submit(NULL, meet_in_job, NULL, &job), KEEL_OK);
  CHECK_EQ(keel_job_wait(job), KEEL_OK);
  keel_job_free(job);
}

STEP(launches_in_a_region) {
  atomic_int launches = 0;
#pragma omp parallel num_threads(4)
  for (int round = 1, own = omp_get_thread_num(); round <= 3; ++round) {
    launch(NULL, 0);
    ++launches;
#pragma omp barrier
    CHECK(launches >= 4 * round);
    // The compiler would reuse the result of a direct call.
    int (*volatile number)(void) = omp_get_thread_num;
    CHECK_EQ(number(), own);
  }
  CHECK_EQ(launches, 12);
}

static int kept;
#pragma omp threadprivate(kept)

// Between two regions come no launches, some, or more than a crew takes.
static const int kLaunches[] = {0, 2, kLaunchesOnACrew + 2, 0};

static void* keep_private_data(void* caller) {
  const int base = 1000 * (intptr_t)caller;
  kept = base;
#pragma omp parallel num_threads(5) copyin(kept)
  kept += 100 * omp_get_thread_num();
  for (int round = 0; round < LENGTH(kLaunches); ++round) {
    for (int i = 0; i < kLaunches[round]; ++i) launch(NULL, 0);
#pragma omp parallel num_threads(5)
    CHECK_EQ(kept++, base + 100 * omp_get_thread_num() + round);
  }
  return NULL;
}

STEP(threadprivate) { on_threads(kCallers, keep_private_data); }

#if defined(__x86_64__)
enum { kFlushToZero = 1 << 15 };
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr(); }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
enum { kFlushToZero = 1 << 24 };
static uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

static void set_flushing(bool is_on) {
  set_float_mode((float_mode() & ~kFlushToZero) | (is_on ? kFlushToZero : 0));
}

static void expect_flushing(int id, int is_on) {
  volatile float tiny = 1e-30f, result = tiny * 1e-10f;
  (void)id;
  CHECK_EQ(result == 0, is_on);
}

// Neighbours differ, and so does each member from one round to the next.
static void* keep_float_modes(void* caller) {
  for (int round = 0; round < LENGTH(kLaunches); ++round) {
    const int own = ((intptr_t)caller + round) % 2;
#pragma omp parallel num_threads(4)
    set_flushing((own + omp_get_thread_num()) % 2);
    for (int i = 0; i < kLaunches[round]; ++i) launch(expect_flushing, own);
#pragma omp parallel num_threads(4)
    expect_flushing(0, (own + omp_get_thread_num()) % 2);
  }
  return NULL;
}

STEP(flush_to_zero) { on_threads(kCallers, keep_float_modes); }

// As after `torch.set_flush_denormal`, which sets the caller's mode alone.
STEP(flush_to_zero_on_the_caller) {
  CHECK_EQ(meet(kPool), kPool);
  set_flushing(true);
  launch(expect_flushing, true);
#pragma omp parallel num_threads(kPool)
  expect_flushing(0, omp_get_thread_num() == 0);
}

static void* meet_and_exit(void* unused) {
  const int before = crew_threads();
  CHECK_EQ(meet(4), 4);
  CHECK_EQ(crew_threads(), before + 3);
  return unused;
}

STEP(caller_exits) { on_threads(1, meet_and_exit); }

STEP(pause) { CHECK_EQ(omp_pause_resource_all(omp_pause_soft), 0); }

STEP(pause_inside) {
#pragma omp parallel num_threads(3)
  CHECK(omp_pause_resource_all(omp_pause_soft) != 0);
}

STEP(counters) {
  CHECK_EQ(meet(4), 4);
  CHECK_EQ(meet(1), 1);
  CHECK_EQ(meet(2), 2);
#pragma omp parallel num_threads(6)
  CHECK_EQ(meet(3), 1);
  const keel_counters all = counters();
  CHECK_EQ(all.regions, 4 + 6);
  CHECK_EQ(all.launches, all.regions);
  CHECK_EQ(all.tasks_on_callers, all.regions);
  CHECK_EQ(all.tasks_on_workers, 3 + 0 + 1 + 5);
  CHECK_EQ(all.region_threads, 5);
  CHECK_EQ(all.spare_threads, 0);
  CHECK_EQ(all.refused_threads, 0);
  char* text = NULL;
  CHECK_EQ(keel_counters_describe(&all, &text), KEEL_OK);
  fputs(text, stdout);
  keel_text_free(text);
}

STEP(some_were_refused) { CHECK(counters().refused_threads > 0); }

STEP(print_waits) {
  for (int round = 0; round < 10; ++round) {
    CHECK_EQ(meet(2), 2);
    usleep(5000);
  }
  const keel_counters all = counters();
  printf("%s\n", all.spin_ns > 0 ? "spun" : "never spun");
}
