// Launches and loops that take lambdas.
//
// Each call returns when all of its work has ended, so a lambda may capture by reference. The
// lambda is not copied, and several threads call it at once. If it throws, the call rethrows that
// same exception on the calling thread. If it throws more than once, you get the exception from the
// lowest task id or index. For tiles, only the index in the first dimension counts.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "core.hpp"
#include "pool.hpp"

namespace keel {

// One task of a launch. It is valid only during the call that it is passed to.
class Task {
 public:
  Task(int id, keel_parallel_env* env) : id_(id), env_(env) {}

  // Returns the task's number, which is at least 0 and below count().
  int id() const { return id_; }
  // Returns how many tasks the launch has.
  int count() const { return env_->num_task; }

  // Waits until every task of the launch has called this as many times as this one has. It throws
  // if the barrier is broken. See keel_parallel_barrier.
  void barrier() const { check(keel_parallel_barrier(id_, env_)); }

 private:
  int id_;
  keel_parallel_env* env_;
};

// Returns how many threads a launch from the calling thread can use, counting the caller.
inline int num_threads() { return keel_parallel_num_threads(); }

namespace detail {

// The `data` of a C callback: the body to call, and the relay for its exceptions.
template <class Body>
struct Call {
  Body& body;
  Relay relay{};

  template <class... Arguments>
  static int run(void* data, int64_t rank, Arguments&&... arguments) {
    Call& call = *static_cast<Call*>(data);
    return call.relay.run([&] { call.body(arguments...); }, rank);
  }
};

// Calls `body(begin, end, slot)` if the body takes a slot, and otherwise `body(begin, end)`.
template <class Body, class Corner>
void call_with_slot(Body& body, const Corner& begin, const Corner& end, int slot) {
  if constexpr (std::is_invocable_v<Body&, const Corner&, const Corner&, int>) {
    body(begin, end, slot);
  } else {
    body(begin, end);
  }
}

}  // namespace detail

// Calls `body(task)` once for each of `num_task` tasks, in parallel. If `num_task` is 0, there is
// one task for each thread that the launch can use. See keel_parallel_launch.
template <class Body>
void launch(int num_task, Body&& body, const Options& options = {}) {
  using Call = detail::Call<Body>;
  const keel_parallel_lambda run = [](int id, keel_parallel_env* env, void* data) {
    return Call::run(data, id, Task(id, env));
  };
  Call call{body};
  call.relay.check(keel_parallel_launch_with(options.get(), run, &call, num_task));
}

// Processes each index from `begin` up to but not including `end` once, in parallel. The body may
// take `(index)` to get one index at a time, or `(begin, end)` or `(begin, end, slot)` to get a
// contiguous chunk. See keel_parallel_for.
template <class Body>
void parallel_for(int64_t begin, int64_t end, Body&& body, const Options& options = {}) {
  auto chunk = [&body](int64_t from, int64_t to, [[maybe_unused]] int slot) {
    if constexpr (std::is_invocable_v<Body&, int64_t>) {
      for (int64_t index = from; index < to; ++index) body(index);
    } else {
      detail::call_with_slot(body, from, to, slot);
    }
  };
  using Call = detail::Call<decltype(chunk)>;
  const keel_range_body run = [](int64_t from, int64_t to, int slot, void* data) {
    return Call::run(data, from, from, to, slot);
  };
  Call call{chunk};
  call.relay.check(keel_parallel_for(options.get(), begin, end, run, &call));
}

// Cuts a box into tiles and calls `body` once for each tile, in parallel, as in
// `parallel_for_tiles({rows, columns}, {64, 64}, body)`. The body takes `(begin, end)` or
// `(begin, end, slot)`, where `begin` and `end` are the tile's corners as
// `std::array<int64_t, Rank>`. See keel_parallel_for_tiles.
template <size_t Rank, class Body>
void parallel_for_tiles(const int64_t (&extents)[Rank], const int64_t (&tile)[Rank], Body&& body,
                        const Options& options = {}) {
  auto one_tile = [&body](const int64_t* from, const int64_t* to, int slot) {
    std::array<int64_t, Rank> begin, end;
    std::copy_n(from, Rank, begin.begin());
    std::copy_n(to, Rank, end.begin());
    detail::call_with_slot(body, begin, end, slot);
  };
  using Call = detail::Call<decltype(one_tile)>;
  const keel_tile_body run = [](const int64_t* from, const int64_t* to, int slot, void* data) {
    return Call::run(data, from[0], from, to, slot);
  };
  Call call{one_tile};
  call.relay.check(keel_parallel_for_tiles(options.get(), extents, tile, Rank, run, &call));
}

// Reduces the indices from `begin` up to but not including `end` to one value, and returns it. Keel
// cuts the range into parts, and calls `fold(begin, end, identity)` in parallel to get each part's
// value. It then joins those from left to right with `combine(left, right)`, which returns the
// joined value. The result is the same, bit for bit, with every thread count. See
// keel_parallel_reduce.
template <class T, class Fold, class Combine>
T parallel_reduce(int64_t begin, int64_t end, T identity, Fold&& fold, Combine&& combine,
                  const Options& options = {}) {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 16,
                "Keel copies the value as bytes, aligned to 16");
  auto step = [&](T& value, const T* next, int64_t from, int64_t to) {
    value = next ? static_cast<T>(combine(value, *next)) : static_cast<T>(fold(from, to, value));
  };
  using Call = detail::Call<decltype(step)>;
  const keel_reduce_body run_fold = [](int64_t from, int64_t to, int, void* value, void* data) {
    return Call::run(data, from, *static_cast<T*>(value), nullptr, from, to);
  };
  const keel_reduce_combiner run_combine = [](void* value, const void* next, void* data) {
    return Call::run(data, 0, *static_cast<T*>(value), static_cast<const T*>(next), 0, 0);
  };
  Call call{step};
  call.relay.check(keel_parallel_reduce(options.get(), begin, end, run_fold, run_combine, &call,
                                        &identity, sizeof identity));
  return identity;
}

}  // namespace keel
