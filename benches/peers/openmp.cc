// For both GNU's and LLVM's runtime.
#include "peer.h"

int TVMBackendParallelLaunch(keel_parallel_lambda lambda, void* cdata, int num_task) {
  const Tasks tasks{lambda, cdata, num_task};
#pragma omp parallel for schedule(static) num_threads(num_task) firstprivate(tasks)
  for (int id = 0; id < num_task; ++id) tasks(id);
  return 0;
}

// Each thread of the team has one task, so all of them get here.
int TVMBackendParallelBarrier(int, keel_parallel_env*) {
#pragma omp barrier
  return 0;
}
