// What real programs do in and around regions, at the edge of what OpenMP allows. A fault hangs.
#include <dlfcn.h>
#include <keel.h>
#include <link.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "openmp/check.h"

static atomic_int count;

static void region(void) {
  int members = 0;
#pragma omp parallel num_threads(2) reduction(+ : members)
  members++;
  CHECK(members == 2);
}

static void on_signal(int signal) { count += signal == SIGUSR1; }

static void signals(void) {
  signal(SIGUSR1, on_signal);
#pragma omp parallel num_threads(2)
  raise(SIGUSR1);
  CHECK(count == 2);
}

static int use_stack(int id, keel_parallel_env* env, void* unused) {
  volatile char frame[3 << 19];  // Valgrind takes 2 MiB for a switch of stacks.
  for (int at = sizeof frame - 1; at >= 0; at -= 4096) frame[at] = unused == NULL;
  return keel_parallel_barrier(id, env);
}

static void deep_tasks(void) {
  region();
  CHECK(keel_parallel_launch(use_stack, NULL, 2) == KEEL_OK);
}

static void note_exit(void* unused) { count = unused == NULL; }

static void* lose_a_member(void* unused) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) {
    pthread_cleanup_push(note_exit, NULL);
    pthread_exit(NULL);
    pthread_cleanup_pop(0);
  }
  return unused;
}

static void thread_exit(void) {
  pthread_t caller;
  CHECK(pthread_create(&caller, NULL, lose_a_member, NULL) == 0);
  while (!count) usleep(1000);
  // Time for the rest of the unwinding to abort the process, if it is going to.
  usleep(100000);
}

void GOMP_parallel_start(void (*)(void*), void*, unsigned), GOMP_parallel_end(void);

static void pause_briefly(void* unused) { usleep(unused == NULL); }

// The form from before GCC 4.9, where the caller runs its own part between two calls.
static void* cancel_in_old_region(void* unused) {
  pthread_cancel(pthread_self());
  GOMP_parallel_start(pause_briefly, NULL, 2);
  pause_briefly(NULL);
  GOMP_parallel_end();
  count = 1;
  pthread_testcancel();
  return unused;
}

static void cancelled_caller(void) {
  pthread_t caller;
  void* result;
  CHECK(pthread_create(&caller, NULL, cancel_in_old_region, NULL) == 0);
  CHECK(pthread_join(caller, &result) == 0 && result == PTHREAD_CANCELED && count == 1);
}

static void jump(void) {
  static jmp_buf outside;
  if (setjmp(outside)) return;
#pragma omp parallel num_threads(1)
  longjmp(outside, 1);
}

static void wait_with_a_lock(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
  int value = 0, other = 0;
#pragma omp parallel num_threads(1)
  {
    omp_set_lock(&lock);
#pragma omp task depend(out : value) shared(value)
    value = 1;
#pragma omp task depend(out : other) shared(other)
    other = 1;
#pragma omp task depend(in : value) shared(lock)
    {
      omp_set_lock(&lock);
      count = 1;
      omp_unset_lock(&lock);
    }
#pragma omp taskwait depend(in : value, other)
    CHECK(value == 1 && other == 1);
    omp_unset_lock(&lock);
  }
  CHECK(count == 1);
}

static void crowded_locks(void) {
  const int members = omp_get_num_procs() + 6, rounds = 200;
  int sums[4] = {0};
  omp_lock_t lock;
  omp_nest_lock_t nestable;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nestable);
#pragma omp parallel num_threads(members)
  for (int round = 0; round < rounds; round++) {
#pragma omp critical
    {
      const int before = sums[0];
      sched_yield();
      sums[0] = before + 1;
#pragma omp critical(inner)
      sums[1]++;
    }
    omp_set_lock(&lock);
    sums[2]++;
    omp_unset_lock(&lock);
    omp_set_nest_lock(&nestable);
    CHECK(omp_test_nest_lock(&nestable) == 2);
    sums[3]++;
    omp_unset_nest_lock(&nestable);
    omp_unset_nest_lock(&nestable);
  }
  for (int at = 0; at < 4; at++) CHECK(sums[at] == members * rounds);
}

static int wait_for_the_region(struct dl_phdr_info* object, size_t size, void* unused) {
  count = 1;
  while (count != 2) usleep(1000);
  return object != unused && size > 0;
}

static void* walk(void* unused) {
  dl_iterate_phdr(wait_for_the_region, NULL);
  return unused;
}

// As when threadpoolctl waits for Python's global lock, which a region's caller holds.
static void locked_loader(void) {
  region();
  CHECK(dlopen("libanl.so.1", RTLD_NOW));
  pthread_t walker;
  CHECK(pthread_create(&walker, NULL, walk, NULL) == 0);
  while (!count) usleep(1000);
  region();
  region();
  count = 2;
  pthread_join(walker, NULL);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"signals", signals},
               {"deep_tasks", deep_tasks},
               {"thread_exit", thread_exit},
               {"cancelled_caller", cancelled_caller},
               {"jump", jump},
               {"wait_with_a_lock", wait_with_a_lock},
               {"crowded_locks", crowded_locks},
               {"locked_loader", locked_loader}};
  CHECK(argc == 2 && keel_openmp_install() == KEEL_OK);
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
    if (strcmp(argv[1], cases[at].name) == 0) cases[at].run();
  }
  keel_counters counters = {.size = sizeof counters};
  CHECK(keel_pool_counters(NULL, &counters) == KEEL_OK && counters.regions == 1);
}
