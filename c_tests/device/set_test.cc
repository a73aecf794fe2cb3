#include <algorithm>

#include "device/handles.h"

namespace {

using Ids = std::vector<keel_device_id>;
using Names = std::vector<std::string>;

Ids Visit(const Set& set) {
  Ids ids;
  for (keel_device_id id = 0; keel_device_set_next(set.get(), &id); ++id) ids.push_back(id);
  return ids;
}

Set Copy(const Set& set) {
  keel_device_set* copy = nullptr;
  EXPECT_OK(keel_device_set_copy(set.get(), &copy));
  return Set(copy);
}

std::string Print(const Set& set) {
  char* text = nullptr;
  EXPECT_OK(keel_device_set_to_string(set.get(), &text));
  return TakeText(text);
}

// A cache of that many GPUs, in which each one's id is its index.
class DeviceSetOfSize : public testing::TestWithParam<int> {
 protected:
  DeviceSetOfSize() {
    for (int index = 0; index < GetParam(); ++index) Intern(cache, Gpu(index));
  }

  Ids Multiples(int step) {
    Ids ids;
    for (int id = 0; id < GetParam(); id += step) ids.push_back(id);
    return ids;
  }

  // Inserts from the highest id down.
  Set SetOfMultiples(int step) {
    Names names;
    for (keel_device_id id : Multiples(step)) names.push_back(Gpu(id));
    return SetOf(cache, {names.rbegin(), names.rend()});
  }

  const Cache cache = NewCache();
};

INSTANTIATE_TEST_SUITE_P(Sizes, DeviceSetOfSize, testing::Values(1, 8, 800),
                         testing::PrintToStringParamName());

TEST_P(DeviceSetOfSize, VisitsInIdOrder) {
  for (int step : {1, 3, 200}) {
    const Set set = SetOfMultiples(step);
    ASSERT_OK(keel_device_set_insert(set.get(), 0));
    EXPECT_EQ(Visit(set), Multiples(step));
    EXPECT_EQ(keel_device_set_size(set.get()), Multiples(step).size());
    for (int id = 0; id < GetParam() + 70; ++id) {
      EXPECT_EQ(keel_device_set_contains(set.get(), id), id < GetParam() && id % step == 0) << id;
    }
  }
}

TEST_P(DeviceSetOfSize, AVisitCanStartAnywhere) {
  const Set set = SetOfMultiples(1);
  keel_device_id id = GetParam() / 2;
  EXPECT_TRUE(keel_device_set_next(set.get(), &id));
  EXPECT_EQ(id, GetParam() / 2u);
  for (keel_device_id past : {keel_device_id(GetParam()), UINT32_MAX}) {
    id = past;
    EXPECT_FALSE(keel_device_set_next(set.get(), &id));
    EXPECT_EQ(id, past);
  }
}

TEST_P(DeviceSetOfSize, EmptiedDuringAVisitItEqualsANewSet) {
  const Set set = SetOfMultiples(1), copy = Copy(set), empty = SetOf(cache, {});
  EXPECT_FALSE(keel_device_set_equal(set.get(), empty.get()));
  EXPECT_FALSE(keel_device_set_equal(empty.get(), set.get()));
  for (keel_device_id id = 0; keel_device_set_next(set.get(), &id); ++id) {
    EXPECT_OK(keel_device_set_remove(set.get(), id));
    EXPECT_OK(keel_device_set_remove(empty.get(), id));
  }
  EXPECT_TRUE(keel_device_set_equal(set.get(), empty.get()));
  EXPECT_TRUE(keel_device_set_equal(empty.get(), set.get()));
  EXPECT_EQ(Print(set), "[]");
  EXPECT_EQ(Visit(copy), Multiples(1));
}

TEST_P(DeviceSetOfSize, UnionAndIntersection) {
  const Set set = SetOf(cache, {}), threes = SetOfMultiples(3);
  ASSERT_OK(keel_device_set_union(set.get(), SetOfMultiples(2).get()));
  const Set both = Copy(set);
  ASSERT_OK(keel_device_set_union(set.get(), threes.get()));
  ASSERT_OK(keel_device_set_union(set.get(), set.get()));
  Ids either;
  for (keel_device_id id : Multiples(1)) {
    if (id % 2 == 0 || id % 3 == 0) either.push_back(id);
  }
  EXPECT_EQ(Visit(set), either);
  ASSERT_OK(keel_device_set_intersect(both.get(), threes.get()));
  ASSERT_OK(keel_device_set_intersect(both.get(), both.get()));
  EXPECT_EQ(Visit(both), Multiples(6));
  ASSERT_OK(keel_device_set_intersect(both.get(), SetOf(cache, {Gpu(0)}).get()));
  EXPECT_EQ(Visit(both), Ids{0});
  EXPECT_EQ(Visit(threes), Multiples(3));
}

TEST_P(DeviceSetOfSize, Prints) {
  std::string expected = "[" + Gpu(0);
  for (int index = 1; index < GetParam(); ++index) expected += "," + Gpu(index);
  EXPECT_EQ(Print(SetOfMultiples(1)), expected + "]");
}

TEST_P(DeviceSetOfSize, RefusesAnIdThatTheCacheNeverGave) {
  const Set set = SetOfMultiples(1);
  for (keel_device_id id : {keel_device_id(GetParam()), 1u << 31, UINT32_MAX}) {
    EXPECT_FAILS(keel_device_set_insert(set.get(), id), KEEL_ERROR_NOT_FOUND, "no device has");
    EXPECT_FAILS(keel_device_set_remove(set.get(), id), KEEL_ERROR_NOT_FOUND, "no device has");
    EXPECT_FALSE(keel_device_set_contains(set.get(), id));
  }
  EXPECT_EQ(Visit(set), Multiples(1));
}

TEST_P(DeviceSetOfSize, PicksAmongSpellingsButNotAmongDevices) {
  Names names;
  for (int zeros = 1; zeros < GetParam(); ++zeros)
    names.push_back("gpu:" + std::string(zeros, '0'));
  names.insert(names.begin() + names.size() / 2, "/job:a/gpu:0");
  keel_device_id id = KEEL_DEVICE_NONE;
  ASSERT_OK(keel_device_set_pick(SetOf(cache, names).get(), false, &id));
  EXPECT_STREQ(Text(cache, id), "/job:a/gpu:0");
  EXPECT_EQ(keel_device_set_pick(SetOfMultiples(1).get(), false, &id),
            GetParam() == 1 ? KEEL_OK : KEEL_ERROR_CONFLICT);
}

TEST(DeviceSet, OutlivesItsCache) {
  const Set set = SetOf(NewCache(), {"/cpu:0", "cuda:1"});
  EXPECT_EQ(Print(set), "[/cpu:0,cuda:1]");
}

TEST(DeviceSet, DoesNotMixCaches) {
  const Set a = SetOf(NewCache(), {"/cpu:0"}), b = SetOf(NewCache(), {"/cpu:0"});
  EXPECT_FAILS(keel_device_set_union(a.get(), b.get()), KEEL_ERROR_CONFLICT, "different caches");
  EXPECT_FAILS(keel_device_set_intersect(a.get(), b.get()), KEEL_ERROR_CONFLICT, "different");
  EXPECT_FALSE(keel_device_set_equal(a.get(), b.get()));
}

TEST(DeviceSet, RefusesNull) {
  const Cache cache = NewCache();
  const Set owned = SetOf(cache, {"/cpu:0"});
  keel_device_set *set = owned.get(), *out;
  keel_device_id id = 0;
  keel_device_pick pick;
  char* text;
  const auto refuses = [](keel_status status, const std::string& argument) {
    return Fails(status, KEEL_ERROR_ARGUMENT, argument + " is NULL");
  };
  EXPECT_TRUE(refuses(keel_device_set_new(nullptr, &out), "cache"));
  EXPECT_TRUE(refuses(keel_device_set_new(cache.get(), nullptr), "out"));
  EXPECT_TRUE(refuses(keel_device_set_copy(nullptr, &out), "set"));
  EXPECT_TRUE(refuses(keel_device_set_copy(set, nullptr), "out"));
  EXPECT_TRUE(refuses(keel_device_set_insert(nullptr, 0), "set"));
  EXPECT_TRUE(refuses(keel_device_set_remove(nullptr, 0), "set"));
  for (auto combine : {keel_device_set_union, keel_device_set_intersect}) {
    EXPECT_TRUE(refuses(combine(nullptr, nullptr), "set"));
    EXPECT_TRUE(refuses(combine(nullptr, set), "set"));
    EXPECT_TRUE(refuses(combine(set, nullptr), "other"));
  }
  EXPECT_TRUE(refuses(keel_device_set_to_string(nullptr, &text), "set"));
  EXPECT_TRUE(refuses(keel_device_set_to_string(set, nullptr), "out"));
  EXPECT_TRUE(refuses(keel_device_set_pick(nullptr, true, &id), "set"));
  EXPECT_TRUE(refuses(keel_device_set_pick(set, true, nullptr), "out"));
  EXPECT_TRUE(refuses(keel_device_set_maybe_pick(nullptr, true, &pick), "set"));
  EXPECT_TRUE(refuses(keel_device_set_maybe_pick(set, true, nullptr), "out"));
  EXPECT_FALSE(keel_device_set_contains(nullptr, 0));
  EXPECT_FALSE(keel_device_set_equal(nullptr, set));
  EXPECT_FALSE(keel_device_set_equal(set, nullptr));
  EXPECT_FALSE(keel_device_set_next(nullptr, &id));
  EXPECT_FALSE(keel_device_set_next(set, nullptr));
  EXPECT_EQ(keel_device_set_size(nullptr), 0u);
  keel_device_set_free(nullptr);
}

// Both picks, in every order of `names`, end with `reason` and name the `expected` devices: the
// one picked, or the two that clash.
void ExpectPick(Names names, bool allow_mixing, keel_device_pick_reason reason, Names expected) {
  std::sort(names.begin(), names.end());
  do {
    SCOPED_TRACE(testing::PrintToString(names));
    const Cache cache = NewCache();
    const Set set = SetOf(cache, names);
    keel_device_pick pick;
    ASSERT_OK(keel_device_set_maybe_pick(set.get(), allow_mixing, &pick));
    ASSERT_EQ(pick.reason, reason);
    Names named;
    for (keel_device_id id : {pick.device, pick.clash[0], pick.clash[1]}) {
      if (id != KEEL_DEVICE_NONE) named.push_back(Text(cache, id));
    }
    ASSERT_EQ(named, expected);

    keel_device_id id = KEEL_DEVICE_NONE;
    const keel_status status = keel_device_set_pick(set.get(), allow_mixing, &id);
    EXPECT_EQ(id, pick.device);
    if (reason == KEEL_DEVICE_PICK_OK) {
      EXPECT_OK(status);
    } else if (reason == KEEL_DEVICE_PICK_EMPTY_SET) {
      EXPECT_FAILS(status, KEEL_ERROR_NOT_FOUND, "empty set");
    } else {
      EXPECT_FAILS(status, KEEL_ERROR_CONFLICT, '"' + named[0] + "\" and \"" + named[1] + '"');
    }
  } while (std::next_permutation(names.begin(), names.end()));
}

TEST(DevicePick, PrefersGpuThenUnknownThenCpu) {
  ExpectPick({"/cpu:0", "/gpu:0"}, false, KEEL_DEVICE_PICK_OK, {"/gpu:0"});
  ExpectPick({"/cpu:0", "/TPU:0"}, true, KEEL_DEVICE_PICK_OK, {"/TPU:0"});
  ExpectPick({"/cpu:0"}, false, KEEL_DEVICE_PICK_OK, {"/cpu:0"});
}

TEST(DevicePick, TakesTheMostSpecificNameAndThenTheLowestText) {
  ExpectPick({"/job:a/gpu:*", "/gpu:0", "/job:a/gpu:0", "/gpu:0/job:a", "cpu"}, false,
             KEEL_DEVICE_PICK_OK, {"/gpu:0/job:a"});
}

TEST(DevicePick, GivesEachReasonAndTheDevicesThatClash) {
  ExpectPick({}, true, KEEL_DEVICE_PICK_EMPTY_SET, {});
  ExpectPick({"cpu:0", "cpu:1", "cpu", "gpu:0", "gpu:1"}, true, KEEL_DEVICE_PICK_MULTIPLE_CPU,
             {"cpu:0", "cpu:1"});
  ExpectPick({"/job:a/gpu:*", "/gpu:0", "tpu:0", "tpu:1"}, true, KEEL_DEVICE_PICK_MULTIPLE_GPU,
             {"/gpu:0", "/job:a/gpu:*"});
  ExpectPick({"TPU:0", "tpu:0", "gpu:0"}, true, KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN,
             {"TPU:0", "tpu:0"});
  ExpectPick({"/job:a", "gpu:0", "cpu:0"}, false, KEEL_DEVICE_PICK_UNKNOWN_AND_GPU,
             {"/job:a", "gpu:0"});
  ExpectPick({"tpu:0", "cpu:0"}, false, KEEL_DEVICE_PICK_UNKNOWN_AND_CPU, {"tpu:0", "cpu:0"});
}

}  // namespace
