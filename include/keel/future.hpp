// Single jobs that return a value.
#pragma once

#include <optional>
#include <type_traits>

#include "core.hpp"
#include "pool.hpp"

namespace keel {

// A job that has been submitted, and the value that it will return. Destroying this object neither
// waits for the job nor cancels it. Only one thread may use it at a time.
template <class T>
class Future {
 public:
  // Queues the call `body()`, as submit() does.
  template <class Body, class = std::enable_if_t<std::is_invocable_v<Body&>>>
  Future(Body body, const Options& options) : job_(keeping(std::move(body)), options) {}

  // Returns whether get() would return or throw at once. See keel_job_is_finished.
  bool is_finished() const { return job_.is_finished(); }

  // Waits until the job has ended, and returns its value or rethrows its exception. The value is
  // moved out, so call this at most once.
  T get() {
    job_.wait();
    if constexpr (!std::is_void_v<T>) return std::move(**value_);
  }

 private:
  using Value = std::optional<std::conditional_t<std::is_void_v<T>, bool, T>>;

  // Wraps `body` so that it stores its result in `value_`.
  template <class Body>
  auto keeping(Body body) {
    if constexpr (std::is_void_v<T>) {
      return body;
    } else {
      value_ = std::make_shared<Value>();
      return [body = std::move(body), value = value_]() mutable { value->emplace(body()); };
    }
  }

  // The job shares the value, because the future may be destroyed before the job ends.
  std::shared_ptr<Value> value_;
  Job job_;
};

// Queues the call `body()` as a job, and returns a Future for its result. If the body returns a
// reference, the future holds a copy of what it refers to. See keel_job_submit_with.
template <class Body>
auto submit(Body body, const Options& options = {}) {
  return Future<std::decay_t<std::invoke_result_t<Body&>>>(std::move(body), options);
}

}  // namespace keel
