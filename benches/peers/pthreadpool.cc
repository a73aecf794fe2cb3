#include <pthreadpool.h>

#include "peer.h"

bool peer_cannot_nest;

int TVMBackendParallelLaunch(keel_parallel_lambda lambda, void* cdata, int num_task) {
  static const pthreadpool_t pool = pthreadpool_create(num_task);
  Tasks tasks{lambda, cdata, num_task};
  const auto run = [](void* context, size_t id) { (*static_cast<Tasks*>(context))(id); };
  pthreadpool_parallelize_1d(pool, run, &tasks, num_task, 0);
  return 0;
}
