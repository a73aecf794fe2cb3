// The exception that Keel's C++ calls throw, and the helpers that the other headers share.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "../keel.h"

namespace keel {

// The exception that a failed call throws. what() says why the call failed.
class Error : public std::runtime_error {
 public:
  Error(keel_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  // Returns the status of the C call, which is one of the KEEL_ERROR_ numbers.
  keel_status status() const noexcept { return status_; }

 private:
  keel_status status_;
};

namespace detail {
[[noreturn]] inline void throw_last_error(keel_status status) {
  throw Error(status, keel_last_error());
}
}  // namespace detail

// Throws an Error unless `status` is KEEL_OK. The message is the calling thread's last error, so
// pass the status of a C call that this thread has just made.
inline void check(keel_status status) {
  if (status != KEEL_OK) detail::throw_last_error(status);
}

namespace detail {

template <auto Free>
struct Deleter {
  template <class T>
  void operator()(T* pointer) const noexcept {
    Free(pointer);
  }
};

// Owns a C handle and frees it with `Free`, as in `Handle<keel_job, keel_job_free>`.
template <class T, auto Free>
using Handle = std::unique_ptr<T, Deleter<Free>>;

// Calls `function(inputs..., &output)` and returns the output. It throws if the call fails.
template <class T, class Function, class... Inputs>
T output_of(Function function, Inputs... inputs) {
  T output{};
  check(function(inputs..., &output));
  return output;
}

// Copies text that a C call gave as `char *`, and frees the original.
inline std::string take_text(char* text) {
  const Handle<char, keel_text_free> owned(text);
  return text ? text : "";
}

// Copies `text` so that it can be passed to C. It throws if the text contains a NUL, because C
// would silently ignore the rest. `what` names the text in the message.
inline std::string c_text(std::string_view text, const char* what) {
  if (const size_t at = text.find('\0'); at != text.npos) {
    throw Error(KEEL_ERROR_ARGUMENT,
                std::string(what) + " has a NUL at byte " + std::to_string(at));
  }
  return std::string(text);
}

// Carries an exception from the callbacks of one C call, on any thread, to the thread that made the
// call. Each callback returns `relay.run(...)`, and the caller passes the call's status to
// `relay.check()`. Nothing is allocated or locked unless a callback throws.
class Relay {
 public:
  // Calls `body()`, and turns an exception into a status. If several callbacks throw, the relay
  // keeps the exception with the lowest `rank`, and the earliest of those.
  template <class Body>
  keel_status run(Body&& body, int64_t rank = 0) noexcept {
    try {
      std::forward<Body>(body)();
      return KEEL_OK;
    } catch (const Error& error) {
      // A barrier breaks because of what another task did, so that task's exception comes first.
      return keep(error.what(), error.status() == KEEL_ERROR_BARRIER ? INT64_MAX : rank);
    } catch (const std::exception& error) {
      return keep(error.what(), rank);
    } catch (...) {
      return keep("a C++ exception was thrown", rank);
    }
  }

  // Rethrows the exception that was kept, if there is one, and otherwise checks `status`. Call it
  // only after all the callbacks have ended.
  void check(keel_status status) {
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
    keel::check(status);
  }

 private:
  keel_status keep(const char* message, int64_t rank) noexcept {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!exception_ || rank < rank_) {
      exception_ = std::current_exception();
      rank_ = rank;
    }
    return keel_fail(message);
  }

  std::mutex mutex_;
  std::exception_ptr exception_;
  int64_t rank_ = 0;
};

}  // namespace detail
}  // namespace keel
