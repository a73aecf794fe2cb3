// Submitted jobs that return a value.
#pragma once

#include <optional>
#include <type_traits>

#include "core.hpp"
#include "pool.hpp"

namespace keel {

// A submitted job and the value that it returns. Destroying it neither waits for the job nor
// cancels it. One thread may use it at a time.
template <class T>
class Future {
 public:
  // Queues `body()`, as submit() does.
  template <class Body, class = std::enable_if_t<std::is_invocable_v<Body&>>>
  Future(Body body, const Options& options) : job_(keeping(std::move(body)), options) {}

  // Whether get() would return or throw at once. See keel_job_is_finished.
  bool is_finished() const { return job_.is_finished(); }

  // Waits for the job, once, and moves its value out or rethrows what it threw.
  T get() {
    job_.wait();
    if constexpr (!std::is_void_v<T>) return std::move(**value_);
  }

 private:
  using Value = std::optional<std::conditional_t<std::is_void_v<T>, bool, T>>;

  template <class Body>
  auto keeping(Body body) {
    if constexpr (std::is_void_v<T>) {
      return body;
    } else {
      value_ = std::make_shared<Value>();
      return [body = std::move(body), value = value_]() mutable { value->emplace(body()); };
    }
  }

  // The job shares it, since either may go first.
  std::shared_ptr<Value> value_;
  Job job_;
};

// Queues `body()`; see keel_job_submit_with. If the body returns a reference, the future holds a
// copy.
template <class Body>
auto submit(Body body, const Options& options = {}) {
  return Future<std::decay_t<std::invoke_result_t<Body&>>>(std::move(body), options);
}

}  // namespace keel
