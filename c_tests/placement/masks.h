// Where a launch's threads really are.
#pragma once

#include <map>
#include <mutex>

#include "support/cpus.h"
#include "support/status.h"

// Masks by worker number, as in a worker's name; the caller is 0.
using Masks = std::multimap<int, Cpus>;

inline keel_parallel_options On(const keel_pool* pool) {
  keel_parallel_options options = {};
  options.size = sizeof options;
  options.pool = pool;
  return options;
}

// The barrier puts each task on a thread of its own, which then reads its mask from the kernel.
inline Masks LaunchMasks(const keel_pool* pool = nullptr) {
  struct Found {
    std::mutex mutex;
    Masks masks;
  } found;
  const auto task = [](int id, keel_parallel_env* env, void* data) {
    if (const keel_status status = keel_parallel_barrier(id, env)) return status;
    auto& found = *static_cast<Found*>(data);
    const std::lock_guard<std::mutex> lock(found.mutex);
    found.masks.emplace(keel_pool_worker_index(nullptr) + 1, ThreadMask());
    return KEEL_OK;
  };
  const keel_parallel_options options = On(pool);
  EXPECT_OK(keel_parallel_launch_with(&options, task, &found, 0));
  return found.masks;
}

// Thread i has the i-th mask.
inline Masks Each(const std::vector<Cpus>& masks) {
  Masks numbered;
  for (const Cpus& mask : masks) numbered.emplace(numbered.size(), mask);
  return numbered;
}

inline Masks AllOn(const Cpus& mask, size_t threads) {
  return Each(std::vector<Cpus>(threads, mask));
}

inline keel_status Configure(keel_placement mode, int threads, const Cpus& cpus = {}) {
  return keel_parallel_configure(mode, threads, cpus.data(), cpus.size());
}

inline std::string Description() {
  char* text = nullptr;
  EXPECT_OK(keel_pool_describe(nullptr, &text));
  return TakeText(text);
}

template <class Body>
std::string StderrOf(Body body) {
  testing::internal::CaptureStderr();
  body();
  return testing::internal::GetCapturedStderr();
}

// The process has CPUs 0 and 1 and no others, whatever the machine.
struct OnTwoCpus : NeedsTwoCpus {
  void SetUp() override {
    NeedsTwoCpus::SetUp();
    if (!IsSkipped()) SetThreadMask({0, 1});
  }
};

// Tests that make hwloc see another machine.
struct WithHwloc : OnTwoCpus {};
