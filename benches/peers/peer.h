// What each peer exports to the pool benchmark. The barrier is optional, and a peer that would hang
// or abort in a nested launch also defines `peer_cannot_nest`.
#pragma once

#include "keel.h"

extern "C" {
int TVMBackendParallelLaunch(keel_parallel_lambda lambda, void* cdata, int num_task);
int TVMBackendParallelBarrier(int task_id, keel_parallel_env* env);
}

// A launch as a function of the task id.
struct Tasks {
  keel_parallel_lambda lambda;
  void* cdata;
  int count;

  void operator()(int id) const {
    keel_parallel_env env{nullptr, count};
    lambda(id, &env, cdata);
  }
};
