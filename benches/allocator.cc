// Times the allocator settings through libkeel.so, and PyTorch's too if built with WITH_PYTORCH.

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "keel.h"
#include "timing.h"

#ifdef WITH_PYTORCH
#include <c10/core/AllocatorConfig.h>
#endif

namespace {

constexpr long kReads = 1000000, kApplies = 2000;
constexpr int kRounds = 31;

const std::string kSevenKeys =
    "max_split_size_mb:512,garbage_collection_threshold:0.8,expandable_segments:True,"
    "roundup_power2_divisions:4,large_segment_size_mb:32,max_non_split_rounding_mb:1024,"
    "pinned_max_cached_size_mb:16384";
const std::string kWithList =
    "max_split_size_mb:512,garbage_collection_threshold:0.8,expandable_segments:True,"
    "roundup_power2_divisions:[64:8,256:4,1024:2,>:1],large_segment_size_mb:32,"
    "max_non_split_rounding_mb:1024,pinned_max_cached_size_mb:16384";

// The two take turns, so that a change in the machine's speed meets both.
template <typename A, typename B>
void Compare(const std::string& name, long calls, A subject, const char* other_name, B other) {
  std::vector<double> ours, theirs, ratios;
  for (int round = 0; round < kRounds; ++round) {
    ours.push_back(NsPerCall(calls, subject, 1));
    theirs.push_back(NsPerCall(calls, other, 1));
    ratios.push_back(ours.back() / theirs.back());
  }
  printf("%-36s %7.1f ns  %5.2f x %s (%.1f ns)\n", name.c_str(), Median(ours), Median(ratios),
         other_name, Median(theirs));
}

template <typename Read>
void TimeRead(const char* name, Read read) {
  Compare(
      name, kReads, [=] { Keep(read()); }, "keel_version", [] { Keep(keel_version()); });
}

// The neighbour makes the same calls each time, so only sharing the settings can differ.
template <typename Read>
void TimeBeside(const char* name, Read read, const keel_allocator* neighbours) {
  std::atomic<bool> is_done{false};
  std::thread neighbour([&] {
    while (!is_done) Keep(keel_allocator_get_uint64(neighbours, KEEL_ALLOCATOR_MAX_SPLIT_SIZE));
  });
  TimeRead(name, read);
  is_done = true;
  neighbour.join();
}

// Each side's back end has one key, and looks for it among the entries as CUDA's does.
const char* const kOwnKey = "queue_depth";
uint64_t queue_depth;

int ParseOwnKey(const keel_allocator_tokens* tokens, void*) {
  const size_t count = keel_allocator_tokens_count(tokens);
  for (size_t i = 0; i < count; i += 2) {
    if (keel_allocator_tokens_equals(tokens, i, kOwnKey)) {
      if (const int failed = keel_allocator_tokens_uint64(tokens, i + 2, &queue_depth))
        return failed;
    }
    if (const int failed = keel_allocator_tokens_skip_key(tokens, i, &i)) return failed;
  }
  return KEEL_OK;
}

void RegisterHooks(keel_allocator* allocator) {
  keel_allocator_hook hook{};
  hook.size = sizeof hook;
  hook.keys = &kOwnKey;
  hook.key_count = 1;
  hook.parse = ParseOwnKey;
  if (keel_allocator_register(allocator, &hook) != KEEL_OK) abort();
#ifdef WITH_PYTORCH
  c10::CachingAllocator::AcceleratorAllocatorConfig::registerDeviceConfigParserHook(
      [](const std::string& text) {
        const c10::CachingAllocator::ConfigTokenizer tokens(text);
        for (size_t i = 0; i < tokens.size(); i += 2) {
          if (tokens[i] == kOwnKey) queue_depth = tokens.toSizeT(i + 2);
          i = tokens.skipKey(i);
        }
      },
      {kOwnKey});
#endif
}

void TimeApply(keel_allocator* allocator, const char* kind, const std::string& text) {
  const std::string name = "apply " + std::to_string(text.size()) + " bytes, " + kind;
  const auto apply = [&] {
    if (keel_allocator_apply(allocator, text.c_str()) != KEEL_OK) abort();
  };
#ifdef WITH_PYTORCH
  Compare(name, kApplies, apply, "PyTorch",
          [&] { c10::CachingAllocator::setAllocatorSettings(text); });
#else
  printf("%-36s %7.1f ns\n", name.c_str(), NsPerCall(kApplies, apply, kRounds));
#endif
}

}  // namespace

int main() {
  keel_allocator* const global = keel_allocator_global();
  keel_allocator* other = nullptr;
  if (keel_allocator_new(&other) != KEEL_OK) abort();

  TimeApply(global, "seven keys", kSevenKeys);
  TimeApply(global, "with a list", kWithList);
  RegisterHooks(global);
  TimeApply(global, "seven keys, hook", kSevenKeys);
  TimeApply(global, "with a list, hook", kWithList);

  const auto size = [=] {
    return keel_allocator_get_uint64(global, KEEL_ALLOCATOR_MAX_SPLIT_SIZE);
  };
  TimeRead("get_uint64", size);
  TimeRead("get_bool",
           [=] { return keel_allocator_get_bool(global, KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS); });
  TimeRead("get_double", [=] {
    return keel_allocator_get_double(global, KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD);
  });
  TimeRead("get_divisions", [=] { return keel_allocator_get_divisions(global, 300 << 20); });
  TimeRead("round_size", [=] { return keel_allocator_round_size(global, 300 << 20); });
  TimeBeside("get_uint64, second reader", size, global);
  TimeBeside("get_uint64, reader of other settings", size, other);
  keel_allocator_free(other);
}
