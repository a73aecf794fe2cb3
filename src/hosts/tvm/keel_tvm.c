// libkeel_tvm.so: Keel under the names that TVM's runtime calls. Preload it, or link it before TVM.

#include <stdio.h>
#include <unistd.h>

#include "keel.h"

int TVMBackendParallelLaunch(keel_parallel_lambda lambda, void* cdata, int num_task) {
  return keel_tvm_launch(lambda, cdata, num_task);
}

int TVMBackendParallelBarrier(int task_id, keel_parallel_env* env) {
  return keel_parallel_barrier(task_id, env) == KEEL_OK ? 0 : -1;
}

// A std::vector<unsigned>. C++ passes one by address, and the caller destroys it.
struct cpu_vector {
  const uint32_t *begin, *end, *capacity;
};

#define TVM_THREADING(mangled) __asm__("_ZN3tvm7runtime9threading" mangled)

void Configure(int mode, int num_threads, const struct cpu_vector* cpus)
    TVM_THREADING("9ConfigureENS1_11ThreadGroup12AffinityModeEiSt6vectorIjSaIjEE");
void ResetThreadPool(void) TVM_THREADING("15ResetThreadPoolEv");
int NumThreads(void) TVM_THREADING("10NumThreadsEv");
int MaxConcurrency(void) TVM_THREADING("14MaxConcurrencyEv");

// TVM's functions have no result to fail with.
static void report(const char* request, keel_status status) {
  if (status != KEEL_OK) {
    dprintf(STDERR_FILENO, "keel: TVM's %s is ignored: %s\n", request, keel_last_error());
  }
}

void Configure(int mode, int num_threads, const struct cpu_vector* cpus) {
  // TVM takes a list with any mode, but only these place threads by it.
  const bool is_listed = mode == KEEL_PLACEMENT_ONE_PER_THREAD || mode == KEEL_PLACEMENT_SHARED;
  const size_t count = is_listed ? cpus->end - cpus->begin : 0;
  report("Configure", keel_parallel_configure(mode, num_threads, cpus->begin, count));
}

void ResetThreadPool(void) { report("ResetThreadPool", keel_parallel_reset()); }

int NumThreads(void) { return keel_parallel_num_threads(); }

int MaxConcurrency(void) { return keel_parallel_max_concurrency(); }
