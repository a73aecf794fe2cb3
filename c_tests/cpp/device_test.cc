#include "keel/device.hpp"

#include <vector>

#include "cpp/throws.h"

namespace {

using keel::DeviceCache;
using keel::DeviceName;
using keel::DeviceSet;
using Ids = std::vector<keel::DeviceId>;

Ids IdsOf(const DeviceSet& set) { return {set.begin(), set.end()}; }

TEST(DeviceName, HasOptionalFields) {
  const DeviceName name("job:a/task:0/cuda:1");
  EXPECT_EQ(name.job(), "a");
  EXPECT_EQ(name.replica(), std::nullopt);
  EXPECT_EQ(name.task(), 0);
  EXPECT_EQ(name.type(), "GPU");
  EXPECT_EQ(name.index(), 1);
  EXPECT_EQ(name.device_class(), keel::DeviceClass::gpu);
  EXPECT_EQ(name.to_string(), "/job:a/task:0/device:GPU:1");
  EXPECT_EQ(DeviceName("/").type(), std::nullopt);
}

TEST(DeviceName, ComparesAndMerges) {
  const DeviceName any("gpu"), first("gpu:0"), second("gpu:1");
  EXPECT_TRUE(any.is_specification(first));
  EXPECT_FALSE(first.is_compatible(second));
  EXPECT_NE(any, first);
  EXPECT_EQ(any.merge(first), DeviceName("/device:GPU:0"));
  EXPECT_EQ(first.merge(second, /*soft=*/true), any);
  EXPECT_ERROR(first.merge(second), KEEL_ERROR_CONFLICT, "the index is 0");
}

TEST(DeviceName, BadTextThrows) {
  const std::string with_nul("/gpu:0\0", 7);
  EXPECT_ERROR(DeviceName("/gpu:x"), KEEL_ERROR_ARGUMENT, "byte 5");
  EXPECT_ERROR(DeviceName{with_nul}, KEEL_ERROR_ARGUMENT, "NUL at byte 6");
  EXPECT_ERROR(DeviceCache().intern(with_nul), KEEL_ERROR_ARGUMENT, "NUL at byte 6");
}

TEST(DeviceCache, IsSharedByItsCopiesAndItsNames) {
  std::optional<DeviceCache> cache(std::in_place);
  EXPECT_EQ(DeviceCache(*cache).intern("tpu:3"), 0u);
  EXPECT_EQ(cache->intern(std::string("tpu:3")), 0u);
  EXPECT_EQ(cache->size(), 1u);
  EXPECT_EQ(cache->text(0), "tpu:3");
  EXPECT_ERROR(cache->name(1), KEEL_ERROR_NOT_FOUND, "id 1");
  const DeviceName name = cache->name(0);
  cache.reset();
  EXPECT_EQ(name.type(), "TPU");
}

TEST(DeviceSet, IsAValue) {
  DeviceCache cache;
  for (const char* name : {"cpu:0", "gpu:0", "gpu:1"}) cache.intern(name);
  const DeviceSet low(cache, {1, 0}), high(cache, {1, 2});
  EXPECT_EQ(IdsOf(low | high), (Ids{0, 1, 2}));
  EXPECT_EQ(IdsOf(low & high), Ids{1});
  DeviceSet set(cache);
  set = low;
  EXPECT_EQ(set, low);
  for (keel::DeviceId id : set) set.remove(id);
  EXPECT_TRUE(set.empty());
  EXPECT_NE(set, low);
  EXPECT_TRUE(low.contains(1));
  EXPECT_EQ(low.size(), 2u);
  EXPECT_EQ(low.to_string(), "[cpu:0,gpu:0]");
  EXPECT_ERROR(set.insert(3), KEEL_ERROR_NOT_FOUND, "id 3");
  EXPECT_ERROR(set |= DeviceSet(DeviceCache()), KEEL_ERROR_CONFLICT, "different caches");
}

TEST(DeviceSet, AFailedPickThrowsItsReason) {
  DeviceCache cache;
  const DeviceSet set(cache, {cache.intern("cpu:0"), cache.intern("tpu:0")});
  EXPECT_EQ(set.pick(/*allow_mixing=*/true), 1u);
  EXPECT_EQ(set.maybe_pick(/*allow_mixing=*/true), 1u);
  EXPECT_EQ(set.maybe_pick(), std::nullopt);
  EXPECT_ERROR(set.pick(), KEEL_ERROR_CONFLICT, "\"tpu:0\" and \"cpu:0\"");
  try {
    set.pick();
    FAIL() << "nothing was thrown";
  } catch (const keel::PickError& error) {
    EXPECT_EQ(error.reason(), KEEL_DEVICE_PICK_UNKNOWN_AND_CPU);
    EXPECT_EQ(error.clash(), (std::array<keel::DeviceId, 2>{1, 0}));
  }
}

}  // namespace
