// Runs Eigen's tensor module on a Keel pool. Define EIGEN_USE_THREADS for the whole program.
#pragma once

#ifndef EIGEN_USE_THREADS
#error "keel/eigen.hpp needs EIGEN_USE_THREADS, defined before any of Eigen's headers is included"
#endif

#include <Eigen/Core>

#if !EIGEN_VERSION_AT_LEAST(3, 3, 0)
#error "keel/eigen.hpp needs Eigen 3.3 or later"
#endif

#include <functional>
#include <memory>
#include <unsupported/Eigen/CXX11/Tensor>

#include "pool.hpp"

namespace keel {

// A thread pool for Eigen that runs each of Eigen's closures as a job. It holds a reference to its
// Keel pool, and many threads may use it at once. It must outlive the devices that it makes. Unlike
// Eigen::ThreadPool, it does not wait for unfinished closures when it is destroyed.
class EigenPool final : public Eigen::ThreadPoolInterface {
 public:
  explicit EigenPool(const Pool& pool = Pool::current()) : pool_(pool.share()) {}

  // Returns a device for the calling thread to use now. Inside a task or a job, the device does all
  // its work on the calling thread. That is because Eigen blocks a thread until its closures have
  // run, and if every worker were blocked in that way, none would be left to run them.
  Eigen::ThreadPoolDevice device() {
    return Eigen::ThreadPoolDevice(this, keel_parallel_in_task() ? 1 : NumThreads());
  }

  void Schedule(std::function<void()> closure) override {
    auto* job = new std::function<void()>(std::move(closure));
    // If the job cannot be queued, the closure runs here, as it does when Eigen's own queues are
    // full.
    if (keel_job_submit(pool_.get(), run, job, nullptr) != KEEL_OK) run(job);
  }

  int NumThreads() const override { return pool_.num_threads(); }

  // Returns the calling thread's worker index. That is -1 even inside a closure if a spare thread
  // runs it, as keel_job_submit explains.
  int CurrentThreadId() const override { return pool_.worker_index(); }

 private:
  // A closure that throws terminates the program, as it does in Eigen's own pool. Otherwise Eigen
  // would wait for that closure for ever.
  static int run(void* job) noexcept {
    const std::unique_ptr<std::function<void()>> closure(static_cast<std::function<void()>*>(job));
    (*closure)();
    return 0;
  }

  Pool pool_;
};

}  // namespace keel
