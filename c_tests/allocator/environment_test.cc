// The process-wide settings. Only child processes use them, so each test starts afresh.

#include <stdlib.h>
#include <unistd.h>

#include <map>

#include "fixture.h"

namespace {

constexpr char kCuda[] = "PYTORCH_CUDA_ALLOC_CONF";
constexpr char kHip[] = "PYTORCH_HIP_ALLOC_CONF";
constexpr char kGeneric[] = "PYTORCH_ALLOC_CONF";

// Runs `body` in a child that has `variables`, and expects exactly `warnings` on its stderr.
void InChild(const std::map<std::string, std::string>& variables, const std::string& warnings,
             const std::function<void(keel_allocator*)>& body) {
  const auto child = [&] {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    body(keel_allocator_global());
    const testing::TestResult* result =
        testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result->total_part_count(); ++i) {
      fprintf(stderr, "%s\n", result->GetTestPartResult(i).message());
    }
    _exit(result->Failed());
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), testing::Eq(warnings));
}

auto Reads(std::string canonical) {
  return [=](keel_allocator* global) { EXPECT_EQ(Canonical(global), canonical); };
}

TEST(AllocatorEnvironment, TheFirstVariableThatIsSetWins) {
  const std::string a = "max_split_size_mb:64", b = "expandable_segments:True",
                    c = "large_segment_size_mb:30";
  InChild({}, "", Reads(""));
  InChild({{kGeneric, c}}, "", Reads(c));
  InChild({{kHip, b}, {kGeneric, c}}, "", Reads(b));
  InChild({{kCuda, a}, {kHip, b}, {kGeneric, c}}, "", Reads(a));
  InChild({{kCuda, ""}, {kGeneric, c}}, "", Reads(""));
}

TEST(AllocatorEnvironment, ItIsReadOnceAndOnlyForTheProcessWideSettings) {
  InChild({{kCuda, "\"max_split_size_mb=64\"\r"}}, "", [](keel_allocator* global) {
    setenv(kCuda, "max_split_size_mb:128", 1);
    keel_allocator_free(global);
    EXPECT_EQ(keel_allocator_global(), global);
    EXPECT_EQ(Canonical(global), "max_split_size_mb:64");
    EXPECT_EQ(LastApplied(global), "\"max_split_size_mb=64\"\r");
    keel_allocator* own = nullptr;
    ASSERT_OK(keel_allocator_new(&own));
    EXPECT_EQ(Canonical(own), "");
    keel_allocator_free(own);
  });
}

TEST(AllocatorEnvironment, ABadValueGetsOneLineAndTheDefaults) {
  InChild({{kHip, "max_split_size_mb:64,expandable_segments:maybe"}},
          "keel: ignoring PYTORCH_HIP_ALLOC_CONF: expandable_segments: expected True or False at "
          "byte 41, not \"maybe\"\n",
          [](keel_allocator* global) { EXPECT_EQ(Canonical(global) + LastApplied(global), ""); });
  InChild({{kCuda, "max_split_size_mb:64" + std::string(65536, ' ')}},
          "keel: ignoring PYTORCH_CUDA_ALLOC_CONF: it is longer than the limit of 65536 bytes\n",
          Reads(""));
}

TEST(AllocatorEnvironment, AMissingCommaGetsItsPlace) {
  InChild({{kCuda, "expandable_segments:True max_split_size_mb:512"}},
          "keel: ignoring PYTORCH_CUDA_ALLOC_CONF: expandable_segments: expected ',' after the "
          "value at byte 25, not \"max_split_size_mb\"\n",
          Reads(""));
}

TEST(AllocatorEnvironment, ABadReserveOnlyWarns) {
  InChild({{kCuda, "expandable_segments_reserve:x,max_split_size_mb:64"}},
          "keel: ignoring part of PYTORCH_CUDA_ALLOC_CONF: expandable_segments_reserve: expected a "
          "share of the device's memory (0.5) or GiB (40G), above 0 at byte 28, not \"x\"\n",
          Reads("max_split_size_mb:64"));
}

TEST(AllocatorEnvironment, AnUnknownKeyWarnsAndIsKeptForALateHook) {
  InChild(
      {{kCuda, "NPU_POOL_MB=8MB;max_split_size_mb:64,npu_pool_mb:9"}},
      "keel: ignoring part of PYTORCH_CUDA_ALLOC_CONF: unknown key \"NPU_POOL_MB\" at byte 0\n"
      "keel: ignoring part of PYTORCH_CUDA_ALLOC_CONF: unknown key \"npu_pool_mb\" at byte 37\n",
      [](keel_allocator* global) {
        static Backend npu("npu_pool_mb"), tpu("tpu_streams");
        EXPECT_EQ(Canonical(global), "max_split_size_mb:64");
        ASSERT_OK(keel_allocator_apply(global, "max_split_size_mb:128"));
        ASSERT_OK(npu.Register(global));
        ASSERT_OK(tpu.Register(global));
        EXPECT_EQ(npu.seen, "npu_pool_mb:8,npu_pool_mb:9");
        EXPECT_EQ(npu.value, 9u);
        EXPECT_EQ(tpu.outcomes, "");
        EXPECT_EQ(Canonical(global), "max_split_size_mb:128");
      });
}

TEST(AllocatorEnvironment, AHookRegisteredBeforeTheFirstReadCausesNoWarning) {
  InChild({{kGeneric, "npu_pool_mb:8"}}, "", [](keel_allocator* global) {
    static Backend npu("npu_pool_mb");
    ASSERT_OK(npu.Register(global));
    EXPECT_EQ(Canonical(global), "");
    EXPECT_EQ(npu.value, 8u);
  });
}

TEST(AllocatorEnvironment, AKeyHookGetsItsEntriesAsItRegisters) {
  InChild({{kGeneric, "XPU_MB=8MB;max_split_size_mb:64,xpu_any:[a, b]"}}, "",
          [](keel_allocator* global) {
            static KeyBackend xpu;
            ASSERT_OK(xpu.Register(global));
            EXPECT_EQ(xpu.values, (std::vector<std::string>{"xpu_mb=8", "xpu_Any=[a,b]"}));
            EXPECT_EQ(Canonical(global), "max_split_size_mb:64");
          });
}

TEST(AllocatorEnvironment, AHookThatRefusesItStaysRegistered) {
  InChild({{kGeneric, "npu_pool_mb:-8"}},
          "keel: ignoring part of PYTORCH_ALLOC_CONF: npu_pool_mb: expected a whole number from 0 "
          "to 2^64 - 1 at byte 12, not \"-8\"\n",
          [](keel_allocator* global) {
            static Backend npu("npu_pool_mb");
            ASSERT_OK(npu.Register(global));
            ASSERT_OK(keel_allocator_apply(global, "npu_pool_mb:8"));
            EXPECT_EQ(npu.outcomes, "-+");
          });
}

TEST(AllocatorEnvironment, OnlyItChoosesTheBackend) {
  InChild({{kCuda, "backend:cudaMallocAsync"}}, "", [](keel_allocator* global) {
    EXPECT_OK(keel_allocator_apply(global, "backend:hipMallocAsync"));
    EXPECT_FAILS(keel_allocator_apply(global, "backend:native"), KEEL_ERROR_CONFLICT,
                 "backend is cudaMallocAsync");
    EXPECT_EQ(keel_allocator_get_backend(global), KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC);
  });
}

}  // namespace
