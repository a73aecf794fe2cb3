// What a setting costs through the shared library, beside an export that returns a constant.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <random>
#include <thread>
#include <vector>

#include "keel.h"
#include "timing.h"

namespace {

constexpr long kCalls = 100000;
constexpr int kRounds = 41;
constexpr int kCells = 150;  // About as many as JAX has options.
constexpr int kOverrides = 20;

void Check(keel_status status) {
  if (status == KEEL_OK) return;
  std::fprintf(stderr, "%s\n", keel_last_error());
  std::exit(1);
}

keel_config_value Value(keel_config_type type) {
  keel_config_value value{};
  value.type = type;
  value.string = "text";
  return value;
}

keel_config* NewCell(keel_config_type type) {
  const keel_config_value value = Value(type);
  keel_config* config;
  Check(keel_config_new("cell", &value, nullptr, &config));
  return config;
}

keel_config_scope* Override(const keel_config* config) {
  const keel_config_value value = Value(keel_config_type_of(config));
  keel_config_scope* scope;
  Check(keel_config_scope_new(config, &value, &scope));
  return scope;
}

keel_config_overrides* Capture() {
  keel_config_overrides* overrides;
  Check(keel_config_overrides_new(&overrides));
  return overrides;
}

// Alternates the two measurements, so that a change in the machine's speed affects both.
template <typename Measure, typename Baseline>
void Compare(const char* name, Measure measure, Baseline baseline) {
  std::vector<double> times, baselines, ratios;
  for (int round = 0; round < kRounds; ++round) {
    baselines.push_back(baseline());
    times.push_back(measure());
    ratios.push_back(times.back() / baselines.back());
  }
  std::printf("  %-44s %7.2f ns / %7.2f ns = %5.2f\n", name, Median(times), Median(baselines),
              Median(ratios));
}

template <typename Operation>
[[gnu::noinline, gnu::aligned(64)]] double Time(Operation operation, long calls = kCalls) {
  return NsPerCall(calls, operation, 1);
}

double TimeConstant() {
  return Time([] { Keep(keel_version()); });
}

double TimeRead(const keel_config* config) {
  return Time([config] { Keep(keel_config_get_int(config)); });
}

// Times reads while another thread, with the same overrides, runs `other` in a loop.
template <typename Other>
double TimeReadBeside(const keel_config* config, Other other) {
  keel_config_overrides* overrides = Capture();
  std::atomic<bool> started{false}, stop{false};
  std::thread thread([&] {
    keel_config_scope* scope;
    Check(keel_config_overrides_apply(overrides, &scope));
    started = true;
    while (!stop.load(std::memory_order_relaxed)) other();
    keel_config_scope_free(scope);
  });
  while (!started) std::this_thread::yield();
  const double time = TimeRead(config);
  stop = true;
  thread.join();
  keel_config_overrides_free(overrides);
  return time;
}

void CompareReads(const char* state, const keel_config* config) {
  std::printf("%s\n", state);
  Compare(
      "int read / keel_version", [&] { return TimeRead(config); }, TimeConstant);
  // Two virtual cores may share a physical one, so the baseline keeps the other busy too.
  const keel_config* unrelated = NewCell(KEEL_CONFIG_TYPE_INT);
  const auto beside_reader_of = [config](const keel_config* other) {
    return [=] { return TimeReadBeside(config, [other] { Keep(keel_config_get_int(other)); }); };
  };
  Compare("second reader / reader of another cell", beside_reader_of(config),
          beside_reader_of(unrelated));
  Compare("second reader / alone", beside_reader_of(config), [&] { return TimeRead(config); });
}

// Keys that collide in a thread's table cost more, so this looks at every cell.
void CompareReadsOfAll(const std::vector<const keel_config*>& cells) {
  std::vector<double> ratios;
  for (const keel_config* cell : cells) {
    std::vector<double> rounds(kRounds);
    for (double& ratio : rounds) ratio = TimeRead(cell) / TimeConstant();
    ratios.push_back(Median(rounds));
  }
  std::printf("  slowest of all overridden cells / keel_version: %.2f\n",
              *std::max_element(ratios.begin(), ratios.end()));
}

double TimeLaunch(const keel_config_overrides* overrides) {
  keel_config_scope* scope;
  Check(keel_config_overrides_apply(overrides, &scope));
  const auto empty = [](int, keel_parallel_env*, void*) { return 0; };
  const double time = Time([&] { Check(keel_parallel_launch(empty, nullptr, 0)); }, kCalls / 10);
  keel_config_scope_free(scope);
  return time;
}

}  // namespace

int main() {
  const keel_config* number = NewCell(KEEL_CONFIG_TYPE_INT);
  const keel_config* string = NewCell(KEEL_CONFIG_TYPE_STRING);
  const keel_config_overrides* none = Capture();

  CompareReads("never overridden", number);
  const auto read_string = [string] {
    keel_config_value value;
    Check(keel_config_get(string, &value));
    keel_config_value_clear(&value);
  };
  const auto scope = [number] { keel_config_scope_free(Override(number)); };
  std::printf("string read and clear: %.0f ns\n", NsPerCall(kCalls / 10, read_string));
  std::printf("scope: %.0f ns\n", NsPerCall(kCalls / 10, scope));

  std::vector<const keel_config*> cells(kCells), overridden;
  for (const keel_config*& cell : cells) cell = NewCell(KEEL_CONFIG_TYPE_INT);
  std::sample(cells.begin(), cells.end(), std::back_inserter(overridden), kOverrides,
              std::mt19937());
  for (const keel_config* cell : overridden) Override(cell);
  std::printf("scope among %d overrides: %.0f ns\n", kOverrides, NsPerCall(kCalls / 10, scope));

  CompareReads("no override, among others that have one", number);
  Override(number);
  CompareReads("overridden, among others", number);
  CompareReadsOfAll(overridden);

  std::printf("empty launch on %d threads\n", keel_parallel_num_threads());
  const keel_config_overrides* many = Capture();
  Compare(
      "with overrides / without", [&] { return TimeLaunch(many); },
      [&] { return TimeLaunch(none); });
}
