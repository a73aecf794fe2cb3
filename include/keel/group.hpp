// Groups of jobs that are waited for and cancelled together, and have one priority.
#pragma once

#include <new>
#include <type_traits>

#include "core.hpp"
#include "pool.hpp"

namespace keel {

// How urgent a group's jobs are. A free thread takes the most urgent work first, and launches and
// single jobs count as normal.
enum class Priority : keel_priority {
  low = KEEL_PRIORITY_LOW,
  normal = KEEL_PRIORITY_NORMAL,
  high = KEEL_PRIORITY_HIGH,
};

// A group of jobs. Any threads may call its methods at once. The group's own jobs may call them
// too, except for wait(). The keel_group_ functions in keel.h have the details.
class TaskGroup {
 public:
  // Makes a group with no jobs. Unless you give it a pool, it uses the calling thread's current
  // pool.
  TaskGroup() : TaskGroup(nullptr, Priority::normal) {}
  explicit TaskGroup(Priority priority) : TaskGroup(nullptr, priority) {}
  explicit TaskGroup(const Pool& pool, Priority priority = Priority::normal)
      : TaskGroup(pool.get(), priority) {}
  TaskGroup(TaskGroup&&) = delete;

  // Waits for the jobs, and discards any exception that wait() has not reported.
  ~TaskGroup() { keel_group_free(handle_); }

  // Queues the call `body()` as a job. The group copies or moves `body`, and destroys its copy once
  // the job has run or has been dropped. `label` is the job's name in the trace.
  template <class Body>
  void run(Body&& body, const char* label = nullptr) {
    using Kept = std::decay_t<Body>;
    if constexpr (std::is_trivially_copyable_v<Kept> && sizeof(Kept) <= KEEL_GROUP_MAX_COPY &&
                  alignof(Kept) <= alignof(void*)) {
      const Kept copy(std::forward<Body>(body));
      check(keel_group_run_copy(handle_, call<Kept>, std::addressof(copy), sizeof copy, label));
    } else {
      auto kept = std::make_unique<Kept>(std::forward<Body>(body));
      check(keel_group_run(handle_, call<Kept>, kept.get(), destroy<Kept>, label));
      static_cast<void>(kept.release());
    }
  }

  // Waits until all the jobs have ended, and helps to run them meanwhile. If any threw, it rethrows
  // the first exception. Otherwise it returns false if the group was cancelled, and true if not. In
  // each case, you can then use the group again.
  bool wait() {
    bool was_cancelled = false;
    keel_group_error error{};
    const keel_status status = keel_group_wait(handle_, &was_cancelled, &error);
    const std::unique_ptr<keel_group_error, void (*)(keel_group_error*)> owned(
        &error, [](keel_group_error* it) { it->release ? it->release(it->object) : void(); });
    if (error.object && error.type_name && error.type_name == std::string_view(kThrown)) {
      std::rethrow_exception(*static_cast<std::exception_ptr*>(error.object));
    }
    check(status);
    return !was_cancelled;
  }

  // Drops the jobs that have not started, and any that are queued from now until the next wait
  // ends. Jobs that are running go on.
  void cancel() { check(keel_group_cancel(handle_)); }

  // Returns whether the group has been cancelled, or a job has thrown, since the last wait ended. A
  // running job can ask this to learn that it may stop.
  bool is_cancelled() const { return keel_group_is_cancelled(handle_); }

  // Returns the C handle, which this object still owns.
  keel_group* get() const { return handle_; }

 private:
  static constexpr const char* kThrown = "std::exception_ptr";

  TaskGroup(const keel_pool* pool, Priority priority) {
    keel_group_options options{};
    options.size = sizeof options;
    options.pool = pool;
    options.priority = static_cast<keel_priority>(priority);
    options.owner = this;
    check(keel_group_new(&options, &handle_));
  }

  template <class T>
  static void destroy(void* object) noexcept {
    delete static_cast<T*>(object);
  }

  // Passes the exception that is being handled to the thread that waits, so call it only in a catch
  // block. If there is no memory for that, the waiting thread gets only the message.
  static keel_status fail(keel_group* group, const char* message) noexcept {
    auto* const thrown = new (std::nothrow) std::exception_ptr(std::current_exception());
    const keel_group_error error{kThrown, thrown, destroy<std::exception_ptr>};
    return keel_group_fail(group, message, &error);
  }

  template <class Body>
  static int call(keel_group* group, void* body) noexcept {
    try {
      (*static_cast<Body*>(body))();
      return KEEL_OK;
    } catch (const std::exception& error) {
      return fail(group, error.what());
    } catch (...) {
      return fail(group, "a C++ exception was thrown");
    }
  }

  keel_group* handle_ = nullptr;
};

}  // namespace keel
