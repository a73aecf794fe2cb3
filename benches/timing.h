// What the benchmarks share: a clock, a median, and a timer for short operations.
#pragma once

#include <time.h>

#include <algorithm>
#include <vector>

inline double NowNs(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

inline double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Stops the compiler from dropping the work that made `value`.
template <typename T>
inline void Keep(const T& value) {
  asm volatile("" : : "r,m"(value) : "memory");
}

// Nanoseconds for one call of `operation`: the median of `rounds` batches of `calls` calls.
template <typename Operation>
double NsPerCall(long calls, Operation operation, int rounds = 15) {
  std::vector<double> batches;
  for (int round = 0; round < rounds; ++round) {
    const double start = NowNs();
    for (long call = 0; call < calls; ++call) operation();
    batches.push_back((NowNs() - start) / calls);
  }
  return Median(batches);
}

// Nanoseconds for one call of `operation`: the mean of as many as fit in `window_ns`, so that
// stalls count too.
template <typename Operation>
double NsPerCallFor(double window_ns, Operation operation) {
  const double start = NowNs();
  long calls = 0;
  double elapsed = 0;
  while (elapsed < window_ns) {
    for (const long end = calls + 1 + calls / 16; calls < end; ++calls) operation();
    elapsed = NowNs() - start;
  }
  return elapsed / calls;
}

// Work that touches no memory: each step waits for the one before, and takes about a nanosecond.
inline unsigned long MultiplyChain(long steps) {
  unsigned long product = 3;
  while (steps-- > 0) {
    product *= product;
    asm volatile("" : "+r"(product));
  }
  return product;
}
