// Keel's loops beside OpenMP's and oneTBB's, on even and on uneven items.
//
// usage: bench-loops [ROUNDS]. Each figure comes from a fresh child, so that no idle pool spins
// beside the one that is measured, and the libraries take turns.
#include <omp.h>
#include <tbb/parallel_for.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "isolated.h"
#include "keel.h"
#include "timing.h"

namespace {

struct Workload {
  const char* name;
  int64_t items;
  // How many multiplications item `i` takes.
  int (*cost)(int64_t i);
};

const Workload kWorkloads[] = {
    {"even, 2k items", 2'000, [](int64_t) { return 8; }},
    {"even, 200k items", 200'000, [](int64_t) { return 8; }},
    {"rising cost", 1'000, [](int64_t i) { return static_cast<int>(i); }},
    {"heavy first tenth", 1'000, [](int64_t i) { return i < 100 ? 4'000 : 20; }},
    {"scattered spikes", 4'000, [](int64_t i) { return i * i % 211 == 4 ? 10'000 : 10; }},
};

// Not inlined, so that every library runs the same machine code.
[[gnu::noinline]] void RunItems(const Workload& work, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) Keep(MultiplyChain(work.cost(i)));
}

void KeelLoop(const Workload& work, keel_schedule schedule) {
  const keel_parallel_options options{sizeof options, nullptr, 0, schedule, 0, nullptr};
  const auto body = [](int64_t begin, int64_t end, int, void* data) {
    return RunItems(*static_cast<const Workload*>(data), begin, end), 0;
  };
  if (keel_parallel_for(&options, 0, work.items, body, const_cast<Workload*>(&work))) abort();
}

// OpenMP hands out single items, so its loops run over blocks to pay for as few calls as the rest.
template <omp_sched_t kSchedule>
void OpenMpLoop(const Workload& work) {
  const int64_t blocks = omp_get_max_threads() * (kSchedule == omp_sched_static ? 1 : 32);
  omp_set_schedule(kSchedule, 0);
#pragma omp parallel for schedule(runtime)
  for (int64_t block = 0; block < blocks; ++block) {
    RunItems(work, work.items * block / blocks, work.items * (block + 1) / blocks);
  }
}

template <typename Partitioner>
void TbbLoop(const Workload& work) {
  const auto body = [&](const auto& range) { RunItems(work, range.begin(), range.end()); };
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, work.items), body, Partitioner());
}

struct Contender {
  const char* name;
  void (*loop)(const Workload&);
};

constexpr int kKeelColumns = 2;
const Contender kContenders[] = {
    {"keel", [](const Workload& work) { KeelLoop(work, KEEL_SCHEDULE_DYNAMIC); }},
    {"keel static", [](const Workload& work) { KeelLoop(work, KEEL_SCHEDULE_STATIC); }},
    {"omp static", OpenMpLoop<omp_sched_static>},
    {"omp dynamic", OpenMpLoop<omp_sched_dynamic>},
    {"omp guided", OpenMpLoop<omp_sched_guided>},
    {"tbb auto", TbbLoop<tbb::auto_partitioner>},
    {"tbb static", TbbLoop<tbb::static_partitioner>},
};

double Microseconds(const Contender& contender, const Workload& work) {
  const auto loop = [&] { contender.loop(work); };
  NsPerCallFor(20e6, loop);
  return NsPerCallFor(60e6, loop) / 1e3;
}

}  // namespace

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::max(1, atoi(argv[1])) : 9;
  printf("%-18s", "median us a loop");
  for (const Contender& contender : kContenders) printf("%12s", contender.name);
  printf("  keel/best peer\n");
  for (const Workload& work : kWorkloads) {
    std::vector<std::vector<double>> times(std::size(kContenders));
    for (int round = 0; round < rounds; ++round) {
      for (size_t i = 0; i < times.size(); ++i) {
        times[i].push_back(InChild([&] { return Microseconds(kContenders[i], work); }));
      }
    }
    std::vector<double> medians;
    printf("%-18s", work.name);
    for (const auto& each : times) printf("%12.2f", medians.emplace_back(Median(each)));
    printf("  %.2f\n",
           medians[0] / *std::min_element(medians.begin() + kKeelColumns, medians.end()));
  }
}
