// Runs oneDNN on a Keel pool. oneDNN must have been built with DNNL_CPU_RUNTIME=THREADPOOL.
#pragma once

// The oldest versions of oneDNN do not have this file, and get the error below.
#if __has_include(<oneapi/dnnl/dnnl_version.h>)
#include <oneapi/dnnl/dnnl_version.h>
#endif

#if !defined(DNNL_VERSION_MAJOR) || \
    DNNL_VERSION_MAJOR * 10000 + DNNL_VERSION_MINOR * 100 + DNNL_VERSION_PATCH < 20701
#error "keel/onednn.hpp needs oneDNN 2.7.1 or later"
#endif

#include <oneapi/dnnl/dnnl_config.h>

#if DNNL_CPU_RUNTIME != DNNL_RUNTIME_THREADPOOL
#error "this oneDNN keeps its own threads; keel/onednn.hpp needs DNNL_CPU_RUNTIME=THREADPOOL"
#endif

#include <functional>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "parallel.hpp"
#include "pool.hpp"

namespace keel {

// A thread pool for oneDNN that runs each of its parallel regions as a launch. It holds a reference
// to its Keel pool, and many threads may use it at once. It must outlive the streams that it makes.
class OneDnnPool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit OneDnnPool(const Pool& pool = Pool::current()) : pool_(pool.share()) {}

  // Returns a stream that runs on this pool. Call it before you create primitives: oneDNN divides a
  // primitive's work among threads when the primitive is created. So this also tells oneDNN the
  // pool's size, for the primitives that the calling thread creates from now on.
  dnnl::stream stream(const dnnl::engine& engine) {
    dnnl::error::wrap_c_api(dnnl_threadpool_interop_set_max_concurrency(get_num_threads()),
                            "could not set oneDNN's concurrency");
    return dnnl::threadpool_interop::make_stream(engine, this);
  }

  // The methods below implement oneDNN's interface. They are not marked `override`, because older
  // versions of that interface lack wait().
  int get_num_threads() const { return pool_.num_threads(); }

  // Inside a task or a job this returns true, which makes oneDNN work on the calling thread alone.
  bool get_in_parallel() const { return keel_parallel_in_task(); }

  void parallel_for(int count, const std::function<void(int, int)>& body) {
    if (count <= 0) return;
    launch(
        count, [&](const Task& task) { body(task.id(), count); }, Options().pool(pool_));
  }

  // parallel_for() returns only when its work has ended, so wait() has nothing to do.
  uint64_t get_flags() const { return 0; }
  void wait() {}

 private:
  Pool pool_;
};

}  // namespace keel
