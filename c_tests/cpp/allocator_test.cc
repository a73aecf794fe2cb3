#include "keel/allocator.hpp"

#include <map>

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

using Entries = std::vector<keel::AllocatorEntry>;

TEST(AllocatorSettings, ABackEndIsGivenItsOwnKeys) {
  struct Npu {
    std::string name;
    bool trace = false;
    std::map<uint64_t, double> shares;
  } npu;
  keel::AllocatorSettings settings;
  const auto parse = [](const Entries& entries) {
    Npu next;
    for (const auto& entry : entries) {
      if (entry.key() == "npu_name") next.name = entry.value();
      if (entry.key() == "npu_trace") next.trace = entry.as<bool>();
      if (entry.key() != "npu_shares") continue;
      if (!entry.is_list()) entry.refuse("a list");
      for (const auto& item : entry.items()) {
        const Entries parts = item.items();
        if (parts.size() != 2) item.refuse("device:share");
        next.shares[parts[0].as<uint64_t>()] = parts[1].as<double>();
      }
    }
    return next;
  };
  settings.add_keys({"npu_name", "npu_trace", "npu_shares"}, parse, [&](Npu next) { npu = next; });
  settings.apply("npu_name:a; NPU_TRACE=on; npu_shares = [0: .5, 3: 1]; npu_name = big one");
  EXPECT_ERROR(settings.apply("npu_name:b,npu_shares:1"), KEEL_ERROR_CALLBACK,
               "npu_shares: expected a list at byte 22, not \"1\"");
  EXPECT_ERROR(settings.apply("npu_shares:[1]"), KEEL_ERROR_CALLBACK, "expected device:share");
  EXPECT_ERROR(settings.apply("npu_trace:2"), KEEL_ERROR_CALLBACK, "expected True or False");
  EXPECT_EQ(npu.name, "big one");
  EXPECT_TRUE(npu.trace);
  EXPECT_EQ(npu.shares, (std::map<uint64_t, double>{{0, 0.5}, {3, 1}}));
  settings.apply("max_split_size_mb:64");
  EXPECT_EQ(npu.name, "");
}

TEST(AllocatorSettings, WhatABackEndParsedIsDestroyedIfAnotherRefuses) {
  const auto commits = std::make_shared<int>(0);
  {
    keel::AllocatorSettings settings;
    const auto parse = [commits](const Entries&) {
      return std::make_unique<std::shared_ptr<int>>(commits);
    };
    const auto commit = [](auto parsed) { ++**parsed; };
    settings.add_keys({"npu"}, parse, commit);
    settings.add_key<bool>("tpu", false);
    const long owners = commits.use_count();
    EXPECT_ERROR(settings.add_keys({"npu"}, parse, commit), KEEL_ERROR_CONFLICT, "npu");
    EXPECT_ERROR(settings.apply("npu:1,tpu:2"), KEEL_ERROR_CALLBACK, "tpu: expected");
    EXPECT_EQ(commits.use_count(), owners);
    settings.apply("npu:1");
  }
  EXPECT_EQ(*commits, 1);
  EXPECT_EQ(commits.use_count(), 1);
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
