// Eigen's tensor expressions on its own pool and on Keel, taking turns.

#include "keel/eigen.hpp"

#include <unistd.h>

#include <cstdio>
#include <string>

#include "timing.h"

using Tensor = Eigen::Tensor<float, 2>;
using Device = Eigen::ThreadPoolDevice;

template <class Operation>
void Compare(const char* name, const Device& theirs, const Device& ours, Operation operation) {
  const long calls = 1 + 2e6 / NsPerCall(1, [&] { operation(theirs); });
  std::vector<double> times[2];
  for (int turn = 0; turn < 30; ++turn) {
    usleep(5000);  // The other pool stops spinning.
    times[turn % 2].push_back(NsPerCall(
        calls, [&] { operation(turn % 2 ? ours : theirs); }, 7));
  }
  const double own = Median(times[0]) / 1e3, keel = Median(times[1]) / 1e3;
  printf("%-16s%10.1f%10.1f%8.2f\n", name, own, keel, keel / own);
}

int main() {
  keel::EigenPool keel_pool;
  Eigen::ThreadPool own_pool(keel_pool.NumThreads());
  const Device theirs(&own_pool, own_pool.NumThreads()), ours = keel_pool.device();
  printf("%2d threads      %10s%10s%8s\n", ours.numThreads(), "Eigen us", "Keel us", "ratio");

  for (int size : {128, 256, 768}) {
    Tensor left(size, size), right(size, size), result(size, size);
    left.setRandom();
    right.setRandom();
    const Eigen::array<Eigen::IndexPair<int>, 1> inner = {Eigen::IndexPair<int>(1, 0)};
    Compare(("contract_" + std::to_string(size)).c_str(), theirs, ours,
            [&](const Device& device) { result.device(device) = left.contract(right, inner); });
    if (size < 256) continue;
    Compare(("tanh_" + std::to_string(size)).c_str(), theirs, ours,
            [&](const Device& device) { result.device(device) = left.tanh(); });
  }
}
