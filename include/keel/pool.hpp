// Pools, thread limits, the options that say where work runs, and single jobs.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

#include "core.hpp"

namespace keel {

// Which CPUs a pool's threads run on. keel.h describes each value.
enum class Placement : keel_placement {
  kUnbound = KEEL_PLACEMENT_UNBOUND,
  kBig = KEEL_PLACEMENT_BIG,
  kLittle = KEEL_PLACEMENT_LITTLE,
  kOnePerThread = KEEL_PLACEMENT_ONE_PER_THREAD,
  kShared = KEEL_PLACEMENT_SHARED,
};

// What a pool's threads do while they have nothing to run. keel.h describes each value.
enum class WaitPolicy : keel_wait_policy {
  kDefault = KEEL_WAIT_DEFAULT,
  kAdaptive = KEEL_WAIT_ADAPTIVE,
  kActive = KEEL_WAIT_ACTIVE,
  kPassive = KEEL_WAIT_PASSIVE,
};

// The options of a new Pool, which mean what they do in keel_pool_options. The two callbacks get
// the thread's worker index, or -1 on a thread that is not a worker. They must not throw.
struct PoolOptions {
  int num_threads = 0;
  Placement placement = Placement::kUnbound;
  std::vector<uint32_t> cpus;
  WaitPolicy wait_policy = WaitPolicy::kDefault;
  size_t stack_size = 0;
  std::string name;
  std::function<void(int)> on_thread_start;
  std::function<void(int)> on_thread_exit;
};

// Totals of what a pool has done. keel_counters describes the fields. Subtract an earlier reading
// from a later one to learn what happened between them.
struct Counters : keel_counters {
  Counters() : keel_counters() { size = sizeof(keel_counters); }

  // Returns text for people to read, with a line for each counter that is not 0.
  std::string describe() const {
    return detail::take_text(detail::output_of<char*>(keel_counters_describe, this));
  }

  friend Counters operator-(Counters later, const Counters& earlier) {
    uint64_t values[2][sizeof(keel_counters) / sizeof(uint64_t)];
    std::memcpy(values[0], &later, sizeof values[0]);
    std::memcpy(values[1], &earlier, sizeof values[1]);
    for (size_t at = 1; at < std::size(values[0]); ++at) {
      values[0][at] -= std::min(values[0][at], values[1][at]);
    }
    std::memcpy(static_cast<keel_counters*>(&later), values[0], sizeof values[0]);
    return later;
  }
};

// A reference to a pool. It can be moved, and share() makes another.
//
// Destroying the Pool that made the pool, or the last reference, first waits for the pool's jobs.
// That wait is not possible from the pool's own tasks, jobs or threads. There close() throws, and
// the destructor leaks the pool. The workers are joined when the last reference goes, and being a
// thread's current pool counts as one. See keel_pool_free.
class Pool {
 public:
  // Makes a pool of `num_threads` threads, counting a launch's caller. With 0, Keel chooses.
  explicit Pool(int num_threads) : Pool(sized(num_threads)) {}

  explicit Pool(PoolOptions options) {
    const std::string name = detail::c_text(options.name, "the pool's name");
    auto kept = std::make_unique<PoolOptions>(std::move(options));
    keel_pool_options raw{};
    raw.size = sizeof raw;
    raw.num_threads = kept->num_threads;
    raw.placement = static_cast<keel_placement>(kept->placement);
    raw.wait_policy = static_cast<keel_wait_policy>(kept->wait_policy);
    raw.cpus = kept->cpus.data();
    raw.cpu_count = kept->cpus.size();
    raw.stack_size = kept->stack_size;
    raw.name = name.c_str();
    raw.on_thread_start = call<&PoolOptions::on_thread_start>;
    raw.on_thread_exit = call<&PoolOptions::on_thread_exit>;
    raw.callback_data = kept.get();
    raw.callback_release = [](void* data) { delete static_cast<PoolOptions*>(data); };
    handle_.reset(detail::output_of<keel_pool*>(keel_pool_new, &raw));
    static_cast<void>(kept.release());
  }

  // Returns a new reference to the calling thread's current pool.
  static Pool current() {
    return Pool(Owned(detail::output_of<keel_pool*>(keel_pool_get_current)));
  }

  // Returns another reference to the pool, which keeps its workers alive after this one has gone.
  Pool share() const { return Pool(Owned(detail::output_of<keel_pool*>(keel_pool_share, get()))); }

  // Returns the pool's size, which counts a launch's caller.
  int num_threads() const { return keel_pool_num_threads(get()); }

  // Returns the calling thread's index among the pool's workers, or -1 if it is not one of them.
  int worker_index() const { return keel_pool_worker_index(get()); }

  // Returns one line that says how many threads the pool has, why, and where they run.
  std::string describe() const {
    return detail::take_text(detail::output_of<char*>(keel_pool_describe, get()));
  }

  // Returns totals of what the pool has done so far.
  Counters counters() const {
    Counters counters;
    return check(keel_pool_counters(get(), &counters)), counters;
  }

  // Frees this reference now, as the destructor would, but throws if that fails.
  void close() {
    check(keel_pool_free(handle_.get()));
    static_cast<void>(handle_.release());
  }

  // Returns the C handle, which this object still owns. It throws if the object has been closed or
  // moved from, because C would take a NULL handle to mean the current pool.
  keel_pool* get() const {
    if (!handle_) throw Error(KEEL_ERROR_STATE, "the pool is closed");
    return handle_.get();
  }

 private:
  using Owned = detail::Handle<keel_pool, keel_pool_free>;

  explicit Pool(Owned handle) : handle_(std::move(handle)) {}

  static PoolOptions sized(int num_threads) {
    PoolOptions options;
    options.num_threads = num_threads;
    return options;
  }

  template <std::function<void(int)> PoolOptions::*Callback>
  static void call(int index, void* options) noexcept {
    if (const auto& callback = static_cast<PoolOptions*>(options)->*Callback) callback(index);
  }

  Owned handle_;
};

// Makes `pool` the calling thread's current pool for as long as this object lives, and then
// restores the previous one. Destroy it on the thread that made it.
class PoolScope {
 public:
  explicit PoolScope(const Pool& pool)
      : previous_(detail::output_of<keel_pool*>(keel_pool_set_current, pool.get())) {}
  PoolScope(PoolScope&&) = delete;
  ~PoolScope() { keel_pool_set_current(previous_.get(), nullptr); }

 private:
  detail::Handle<keel_pool, keel_pool_free> previous_;
};

// Limits the calling thread's launches and loops to `limit` threads for as long as this object
// lives, and then restores the previous limit. Destroy it on the thread that made it.
class ThreadLimit {
 public:
  explicit ThreadLimit(int limit)
      : previous_(detail::output_of<int>(keel_parallel_set_thread_limit, limit)) {}
  ThreadLimit(ThreadLimit&&) = delete;
  ~ThreadLimit() { keel_parallel_set_thread_limit(previous_, nullptr); }

 private:
  int previous_;
};

// Returns the calling thread's own limit, or 0 if it has none.
inline int thread_limit() { return keel_parallel_thread_limit(); }

// Returns the limit that applies to every thread of the process, or 0 if there is none.
inline int process_thread_limit() { return keel_parallel_process_thread_limit(); }

// Limits every thread's launches and loops to `limit` threads, and returns the previous limit. A
// limit of 0 removes the limit. See keel_parallel_set_process_thread_limit.
inline int set_process_thread_limit(int limit) {
  return detail::output_of<int>(keel_parallel_set_process_thread_limit, limit);
}

// Makes a new pool the calling thread's current pool, and confines the thread to that pool's CPUs
// unless `mode` is kUnbound. See keel_parallel_configure.
inline void configure(Placement mode, int num_threads = 0, const std::vector<uint32_t>& cpus = {}) {
  check(keel_parallel_configure(static_cast<keel_placement>(mode), num_threads, cpus.data(),
                                cpus.size()));
}

// Undoes configure().
inline void reset() { check(keel_parallel_reset()); }

// How a loop divides its range among its slots. keel.h describes each value.
enum class Schedule : keel_schedule {
  kDynamic = KEEL_SCHEDULE_DYNAMIC,
  kStatic = KEEL_SCHEDULE_STATIC,
};

// Says where and how a launch, a loop or a job runs. keel_parallel_options describes each option.
// The setters can be chained, as in `Options().pool(pool).grain(64)`. The pool and the label are
// not copied, so they must stay valid for as long as you use the options.
//
// The ABI tag gives the methods symbols of their own. Without it, the loader could replace them
// with those of a library that was built when this class was smaller.
class [[gnu::abi_tag("label")]] Options {
 public:
  Options() : raw_() { raw_.size = sizeof raw_; }

  Options& pool(const Pool& pool) { return raw_.pool = pool.get(), *this; }
  Options& max_threads(int count) { return raw_.max_threads = count, *this; }
  Options& schedule(Schedule how) { return raw_.schedule = static_cast<keel_schedule>(how), *this; }
  Options& grain(int64_t items) { return raw_.grain = items, *this; }

  // Sets the name that the work has in the trace.
  Options& label(const char* text) { return raw_.label = text, *this; }

  const keel_parallel_options* get() const { return &raw_; }

 private:
  keel_parallel_options raw_;
};

// A job that has been submitted. Destroying this object neither waits for the job nor cancels it.
// For a job that returns a value, use submit() in future.hpp.
class Job {
 public:
  // Queues the call `body()` on `pool`, or on the calling thread's current pool if that is null.
  // The job owns `body`, and destroys it after the call.
  template <class Body, class = std::enable_if_t<std::is_invocable_v<Body&>>>
  explicit Job(Body body, const Pool* pool = nullptr)
      : Job(std::move(body), pool ? Options().pool(*pool) : Options()) {}

  // Queues the call `body()` with options. See keel_job_submit_with.
  template <class Body, class = std::enable_if_t<std::is_invocable_v<Body&>>>
  Job(Body body, const Options& options) : relay_(std::make_shared<detail::Relay>()) {
    struct Work {
      Body body;
      std::shared_ptr<detail::Relay> relay;
    };
    const keel_job_function run = [](void* data) {
      const std::unique_ptr<Work> work(static_cast<Work*>(data));
      return work->relay->run(work->body);
    };
    std::unique_ptr<Work> work(new Work{std::move(body), relay_});
    handle_.reset(
        detail::output_of<keel_job*>(keel_job_submit_with, options.get(), run, work.get()));
    static_cast<void>(work.release());
  }

  // Returns whether wait() would return or throw at once. See keel_job_is_finished.
  bool is_finished() const { return !handle_ || keel_job_is_finished(handle_.get()); }

  // Waits until the job has ended, and rethrows its exception if it threw one. Call it at most
  // once, and not while another thread uses this object. See keel_job_wait.
  void wait() {
    const keel_status status = keel_job_wait(handle_.get());
    status == KEEL_ERROR_CALLBACK ? relay_->check(status) : check(status);
  }

 private:
  std::shared_ptr<detail::Relay> relay_;
  detail::Handle<keel_job, keel_job_free> handle_;
};

}  // namespace keel
