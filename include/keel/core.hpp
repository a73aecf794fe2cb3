// What every part of keel.hpp shares: errors, handles, text, and exceptions in callbacks.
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

// A failed call. what() says why.
class Error : public std::runtime_error {
 public:
  Error(keel_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  // One of the KEEL_ERROR_ numbers.
  keel_status status() const noexcept { return status_; }

 private:
  keel_status status_;
};

namespace detail {
[[noreturn]] inline void throw_last_error(keel_status status) {
  throw Error(status, keel_last_error());
}
}  // namespace detail

// Throws Error unless `status`, which a call on this thread has just returned, is KEEL_OK.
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

// Owns what a `_new` call gave: Handle<keel_thing, keel_thing_free>.
template <class T, auto Free>
using Handle = std::unique_ptr<T, Deleter<Free>>;

// Calls `function(inputs..., &output)` and returns the output, or throws.
template <class T, class Function, class... Inputs>
T output_of(Function function, Inputs... inputs) {
  T output{};
  check(function(inputs..., &output));
  return output;
}

// Copies and frees text that came out as `char *`.
inline std::string take_text(char* text) {
  const Handle<char, keel_text_free> owned(text);
  return text ? text : "";
}

// Text to pass in. C would silently cut it at a NUL, so that is refused.
inline std::string c_text(std::string_view text, const char* what) {
  if (const size_t at = text.find('\0'); at != text.npos) {
    throw Error(KEEL_ERROR_ARGUMENT,
                std::string(what) + " has a NUL at byte " + std::to_string(at));
  }
  return std::string(text);
}

// Carries an exception from the callbacks of one call, on any thread, to its caller. A callback
// returns `relay.run(...)`, and the caller gives the call's status to `relay.check()`. Nothing is
// allocated or locked unless a callback throws.
class Relay {
 public:
  // Of several exceptions, the first with the lowest `rank` is kept.
  template <class Body>
  keel_status run(Body&& body, int64_t rank = 0) noexcept {
    try {
      std::forward<Body>(body)();
      return KEEL_OK;
    } catch (const Error& error) {
      // A broken barrier follows from what another task did, so it must not hide that.
      return keep(error.what(), error.status() == KEEL_ERROR_BARRIER ? INT64_MAX : rank);
    } catch (const std::exception& error) {
      return keep(error.what(), rank);
    } catch (...) {
      return keep("a C++ exception was thrown", rank);
    }
  }

  // Rethrows the kept exception, or else checks `status`. No callback may still be running.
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
