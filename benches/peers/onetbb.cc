#include <tbb/parallel_for.h>

#include "peer.h"

int TVMBackendParallelLaunch(keel_parallel_lambda lambda, void* cdata, int num_task) {
  tbb::parallel_for(0, num_task, Tasks{lambda, cdata, num_task}, tbb::static_partitioner{});
  return 0;
}
