// Times OpenMP's constructs on libgomp and on Keel, in one process that moves half way through.

#include <keel.h>
#include <omp.h>

#include <algorithm>
#include <cstdio>
#include <vector>

namespace {

constexpr int kRepeats = 10000;
volatile int sink;

void Regions() {
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp parallel
    if (omp_get_thread_num() < 0) sink = i;
  }
}

void SerialRegions() {
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp parallel num_threads(1)
    if (omp_get_thread_num() < 0) sink = i;
  }
}

void Barriers() {
#pragma omp parallel
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp barrier
  }
}

void Singles() {
#pragma omp parallel
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp single
    sink = i;
  }
}

void DynamicLoops() {
#pragma omp parallel
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp for schedule(dynamic)
    for (int j = 0; j < 4; ++j) {
      if (j == sink - kRepeats) sink = j;
    }
  }
}

void DynamicChunks() {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < kRepeats; ++i) {
    if (i == sink - kRepeats) sink = i;
  }
}

void OrderedBlocks() {
#pragma omp parallel for ordered schedule(static, 1)
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp ordered
    sink = i;
  }
}

void CriticalBlocks() {
#pragma omp parallel for
  for (int i = 0; i < kRepeats; ++i) {
#pragma omp critical
    sink = i;
  }
}

void Split(int leaves) {
  if (leaves == 1) return;
#pragma omp task
  Split(leaves / 2);
  Split(leaves - leaves / 2);
#pragma omp taskwait
}

void Tasks() {
#pragma omp parallel
#pragma omp single
  Split(kRepeats);
}

double MedianNanoseconds(void (*construct)()) {
  std::vector<double> times;
  for (const double end = omp_get_wtime() + 0.3; omp_get_wtime() < end;) {
    const double start = omp_get_wtime();
    construct();
    times.push_back((omp_get_wtime() - start) * 1e9 / kRepeats);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main() {
  struct {
    const char* name;
    void (*run)();
    double on_libgomp = 0;
  } constructs[] = {{"region", Regions},
                    {"region of one", SerialRegions},
                    {"barrier", Barriers},
                    {"single", Singles},
                    {"dynamic loop", DynamicLoops},
                    {"dynamic chunk", DynamicChunks},
                    {"ordered", OrderedBlocks},
                    {"critical", CriticalBlocks},
                    {"task", Tasks}};
  for (auto& construct : constructs) construct.on_libgomp = MedianNanoseconds(construct.run);
  if (keel_openmp_install() != KEEL_OK) return std::fprintf(stderr, "%s\n", keel_last_error());
  std::printf("%-16s %10s %10s %6s\n", "nanoseconds", "libgomp", "Keel", "ratio");
  for (const auto& [name, run, on_libgomp] : constructs) {
    const double on_keel = MedianNanoseconds(run);
    std::printf("%-16s %10.0f %10.0f %6.2f\n", name, on_libgomp, on_keel, on_keel / on_libgomp);
  }
}
