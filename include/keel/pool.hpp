// Pools, the choice of where work runs, and submitted jobs.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <iterator>
#include <type_traits>
#include <vector>

#include "core.hpp"

namespace keel {

// keel.h describes each value of these two.
enum class Placement : keel_placement {
  kUnbound = KEEL_PLACEMENT_UNBOUND,
  kBig = KEEL_PLACEMENT_BIG,
  kLittle = KEEL_PLACEMENT_LITTLE,
  kOnePerThread = KEEL_PLACEMENT_ONE_PER_THREAD,
  kShared = KEEL_PLACEMENT_SHARED,
};

enum class WaitPolicy : keel_wait_policy {
  kDefault = KEEL_WAIT_DEFAULT,
  kAdaptive = KEEL_WAIT_ADAPTIVE,
  kActive = KEEL_WAIT_ACTIVE,
  kPassive = KEEL_WAIT_PASSIVE,
};

// See keel_pool_options. The callbacks get a worker's index, or -1, and must not throw.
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

// What a pool has done; keel_counters has the fields. Subtract two readings for what happened
// between them.
struct Counters : keel_counters {
  Counters() : keel_counters() { size = sizeof(keel_counters); }

  // A line for each counter that is not 0.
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

// A pool of threads. Destroying it waits for its jobs and, unless it is some thread's current pool,
// joins its workers. Inside its own tasks that cannot be done: close() throws, and the destructor
// leaks the pool.
class Pool {
 public:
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

  // A new reference to the calling thread's current pool.
  static Pool current() {
    return Pool(Owned(detail::output_of<keel_pool*>(keel_pool_get_current)));
  }

  // Another reference, which keeps the pool's workers after this one has gone.
  Pool share() const { return Pool(Owned(detail::output_of<keel_pool*>(keel_pool_share, get()))); }

  int num_threads() const { return keel_pool_num_threads(get()); }

  // Which of the pool's workers the calling thread is, or -1.
  int worker_index() const { return keel_pool_worker_index(get()); }

  // How many threads it has, why, and where they run.
  std::string describe() const {
    return detail::take_text(detail::output_of<char*>(keel_pool_describe, get()));
  }

  Counters counters() const {
    Counters counters;
    return check(keel_pool_counters(get(), &counters)), counters;
  }

  void close() {
    check(keel_pool_free(handle_.get()));
    static_cast<void>(handle_.release());
  }

  // The C handle. C would take NULL for the current pool, so a closed pool throws.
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

// Makes a pool the calling thread's current pool until the end of the scope.
class PoolScope {
 public:
  explicit PoolScope(const Pool& pool)
      : previous_(detail::output_of<keel_pool*>(keel_pool_set_current, pool.get())) {}
  PoolScope(PoolScope&&) = delete;
  ~PoolScope() { keel_pool_set_current(previous_.get(), nullptr); }

 private:
  detail::Handle<keel_pool, keel_pool_free> previous_;
};

// Limits the calling thread's launches to `limit` threads until the end of the scope.
class ThreadLimit {
 public:
  explicit ThreadLimit(int limit)
      : previous_(detail::output_of<int>(keel_parallel_set_thread_limit, limit)) {}
  ThreadLimit(ThreadLimit&&) = delete;
  ~ThreadLimit() { keel_parallel_set_thread_limit(previous_, nullptr); }

 private:
  int previous_;
};

// The calling thread's own limit, or 0 if it has none.
inline int thread_limit() { return keel_parallel_thread_limit(); }

// The limit on every thread's launches, or 0 if there is none.
inline int process_thread_limit() { return keel_parallel_process_thread_limit(); }

// Returns the previous limit. See keel_parallel_set_process_thread_limit.
inline int set_process_thread_limit(int limit) {
  return detail::output_of<int>(keel_parallel_set_process_thread_limit, limit);
}

// See keel_parallel_configure.
inline void configure(Placement mode, int num_threads = 0, const std::vector<uint32_t>& cpus = {}) {
  check(keel_parallel_configure(static_cast<keel_placement>(mode), num_threads, cpus.data(),
                                cpus.size()));
}

// Undoes configure().
inline void reset() { check(keel_parallel_reset()); }

// keel.h describes each value.
enum class Schedule : keel_schedule {
  kDynamic = KEEL_SCHEDULE_DYNAMIC,
  kStatic = KEEL_SCHEDULE_STATIC,
};

// See keel_parallel_options. Setters chain: `Options().pool(pool).grain(64)`.
// The tag keeps the loader from mixing this class's methods with those of an earlier, smaller one.
class [[gnu::abi_tag("label")]] Options {
 public:
  Options() : raw_() { raw_.size = sizeof raw_; }

  Options& pool(const Pool& pool) { return raw_.pool = pool.get(), *this; }
  Options& max_threads(int count) { return raw_.max_threads = count, *this; }
  Options& schedule(Schedule how) { return raw_.schedule = static_cast<keel_schedule>(how), *this; }
  Options& grain(int64_t items) { return raw_.grain = items, *this; }

  // The work's name in the trace. The text is borrowed, as the pool is.
  Options& label(const char* text) { return raw_.label = text, *this; }

  const keel_parallel_options* get() const { return &raw_; }

 private:
  keel_parallel_options raw_;
};

// A submitted job. Destroying it neither waits for the job nor cancels it. For a job that returns
// a value, see submit() in future.hpp.
class Job {
 public:
  // Queues `body()` on `pool`, or on the calling thread's current pool.
  template <class Body, class = std::enable_if_t<std::is_invocable_v<Body&>>>
  explicit Job(Body body, const Pool* pool = nullptr)
      : Job(std::move(body), pool ? Options().pool(*pool) : Options()) {}

  // See keel_job_submit_with.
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

  // Whether wait() would return or throw at once. See keel_job_is_finished.
  bool is_finished() const { return !handle_ || keel_job_is_finished(handle_.get()); }

  // Waits for the job, once, and rethrows what it threw.
  void wait() {
    const keel_status status = keel_job_wait(handle_.get());
    status == KEEL_ERROR_CALLBACK ? relay_->check(status) : check(status);
  }

 private:
  std::shared_ptr<detail::Relay> relay_;
  detail::Handle<keel_job, keel_job_free> handle_;
};

}  // namespace keel
