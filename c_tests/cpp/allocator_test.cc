#include "keel/allocator.hpp"

#include "throws.h"

namespace {

TEST(AllocatorSettings, ReadsWhatWasApplied) {
  keel::AllocatorSettings settings(
      "max_split_size_mb=64;expandable_segments=true;garbage_collection_threshold=.5;"
      "roundup_power2_divisions=4;expandable_segments_reserve_by_class=[decode:0.5]");
  const keel::AllocatorSettings copy = settings.copy();
  settings.apply("backend = cudaMallocAsync");
  EXPECT_EQ(settings.backend(), KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC);
  EXPECT_EQ(settings.last_applied(), "backend = cudaMallocAsync");
  EXPECT_EQ(copy.max_split_size(), 64u << 20);
  EXPECT_TRUE(copy.expandable_segments());
  EXPECT_EQ(copy.garbage_collection_threshold(), 0.5);
  EXPECT_EQ(copy.divisions(1), 4u);
  EXPECT_EQ(copy.round_size(4097), 5120u);
  EXPECT_EQ(copy.reserve(1000, "decode"), 500u);
  EXPECT_EQ(copy.reserve(1000), std::nullopt);
  EXPECT_EQ(keel::AllocatorSettings("EXPANDABLE_SEGMENTS=1").to_string(),
            "expandable_segments:True");
  EXPECT_ERROR(settings.apply("max_split_size_mb:32GB"), KEEL_ERROR_ARGUMENT, "32GB");
}

TEST(AllocatorSettings, TheGlobalOnesOutliveTheirWrappers) {
  keel::AllocatorSettings::global().apply("max_split_size_mb:96");
  EXPECT_EQ(keel::AllocatorSettings::global().max_split_size(), 96u << 20);
}

TEST(AllocatorSettings, AKeyTakesOneLineAndChangesOnlyWithAWholeApply) {
  keel::AllocatorSettings settings;
  const auto pool = settings.add_key<uint64_t>("npu_pool_mb", 64);
  const auto trace = settings.add_key<bool>("npu_trace", false);
  const auto share = settings.add_key<double>("npu_share", 1, [](double value) {
    if (value > 1) throw std::out_of_range("npu_share must be at most 1");
  });
  EXPECT_EQ(pool.get(), 64u);
  settings.apply("NPU_POOL_MB=128MB; npu_trace=true; npu_share=.5");
  EXPECT_ERROR(settings.apply("npu_pool_mb:1,npu_share:2"), KEEL_ERROR_CALLBACK, "at most 1");
  EXPECT_ERROR(settings.apply("npu_pool_mb:[1]"), KEEL_ERROR_CALLBACK, "npu_pool_mb: expected");
  EXPECT_ERROR(settings.add_key<bool>("npu_trace", true), KEEL_ERROR_CONFLICT, "npu_trace");
  settings.apply("");
  settings = keel::AllocatorSettings();
  EXPECT_EQ(pool.get(), 128u);
  EXPECT_TRUE(trace.get());
  EXPECT_EQ(share.get(), 0.5);
}

TEST(AllocatorSettings, AHookReadsListsAndIsFreedWithTheSettings) {
  const auto seen = std::make_shared<std::string>();
  {
    keel::AllocatorSettings settings;
    settings.add_hook({"npu_ids", "npu_name"}, [seen](const keel::AllocatorTokens& tokens) {
      for (size_t at = 0; at <= tokens.skip_key(0); ++at) *seen += tokens[at];
    });
    settings.apply("npu_ids = [1, 2,]; npu_name = x");
  }
  EXPECT_EQ(*seen, "npu_ids:[1,2]");
  EXPECT_EQ(seen.use_count(), 1);
}

}  // namespace
