#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "device/handles.h"

namespace {

TEST(DeviceCache, NumbersExactTextInOrderOfFirstSight) {
  const Cache cache = NewCache();
  EXPECT_EQ(Intern(cache, "/gpu:0"), 0u);
  EXPECT_EQ(Intern(cache, " cuda:0"), 1u);
  EXPECT_EQ(Intern(cache, "/"), 2u);
  EXPECT_EQ(Intern(cache, "/gpu:0"), 0u);
  EXPECT_EQ(keel_device_cache_size(cache.get()), 3u);
  EXPECT_STREQ(Text(cache, 1), " cuda:0");
}

TEST(DeviceCache, WhatItLendsStaysValidAsItGrows) {
  const Cache cache = NewCache();
  const char* text = Text(cache, Intern(cache, "job:a/cpu:7"));
  const keel_device_name* name = nullptr;
  keel_device_fields fields;
  ASSERT_OK(keel_device_cache_name(cache.get(), 0, &name));
  ASSERT_OK(keel_device_name_fields(name, &fields));
  for (int index = 0; index < 5000; ++index) Intern(cache, Gpu(index));
  EXPECT_EQ(text, Text(cache, 0));
  EXPECT_STREQ(text, "job:a/cpu:7");
  EXPECT_STREQ(fields.job, "a");
  EXPECT_EQ(fields.device_class, KEEL_DEVICE_CLASS_CPU);
  EXPECT_EQ(Canonical(name), "/job:a/device:CPU:7");
}

TEST(DeviceCache, ARefusedNameChangesNothing) {
  const Cache cache = NewCache();
  keel_device_id id = 77;
  const auto intern = [&](const std::string& text) {
    return keel_device_cache_intern(cache.get(), text.c_str(), &id);
  };
  EXPECT_FAILS(intern("bad"), KEEL_ERROR_ARGUMENT, "\"bad\", byte 0");
  EXPECT_FAILS(intern("bad"), KEEL_ERROR_ARGUMENT, "\"bad\", byte 0");
  EXPECT_FAILS(intern(""), KEEL_ERROR_ARGUMENT, "blank");
  EXPECT_FAILS(intern(" \n"), KEEL_ERROR_ARGUMENT, "blank");
  EXPECT_FAILS(intern("/job:\xc3"), KEEL_ERROR_ARGUMENT, "UTF-8");
  EXPECT_FAILS(intern("/job:" + std::string(1 << 20, 'j')), KEEL_ERROR_LIMIT, "4096 bytes");
  EXPECT_EQ(id, 77u);
  EXPECT_EQ(keel_device_cache_size(cache.get()), 0u);
  ASSERT_OK(keel_device_set_pick(SetOf(cache, {"/gpu:0", "/cpu:0"}).get(), false, &id));
  EXPECT_EQ(id, 0u);
}

TEST(DeviceCache, RefusesAnIdThatItNeverGave) {
  const Cache cache = NewCache();
  Intern(cache, "/cpu:0");
  const char* text = nullptr;
  const keel_device_name* name = nullptr;
  for (keel_device_id id : {1u, 1u << 20, UINT32_MAX}) {
    const std::string fragment = "id " + std::to_string(id);
    EXPECT_FAILS(keel_device_cache_text(cache.get(), id, &text), KEEL_ERROR_NOT_FOUND, fragment);
    EXPECT_FAILS(keel_device_cache_name(cache.get(), id, &name), KEEL_ERROR_NOT_FOUND, fragment);
  }
  EXPECT_EQ(text, nullptr);
  EXPECT_EQ(name, nullptr);
}

TEST(DeviceCache, ManyThreadsAgreeOnDenseIds) {
  constexpr int kThreads = 16, kNames = 2000;
  const Cache cache = NewCache();
  std::vector<std::vector<keel_device_id>> ids(kThreads, std::vector<keel_device_id>(kNames));
  std::vector<std::thread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      // Threads that share an order race for each name; the others read while the cache grows.
      std::vector<int> order(kNames);
      std::iota(order.begin(), order.end(), 0);
      std::shuffle(order.begin(), order.end(), std::mt19937(thread / 4));
      for (int index : order) {
        const keel_device_id id = ids[thread][index] = Intern(cache, Gpu(index));
        EXPECT_EQ(Text(cache, id), Gpu(index));
        const size_t size = keel_device_cache_size(cache.get());
        EXPECT_LT(id, size);
        EXPECT_STRNE(Text(cache, size - 1), "");
        keel_device_id picked = KEEL_DEVICE_NONE;
        EXPECT_OK(keel_device_set_pick(SetOf(cache, {Gpu(index)}).get(), false, &picked));
        EXPECT_EQ(picked, id);
        std::this_thread::yield();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(keel_device_cache_size(cache.get()), size_t{kNames});
  for (const auto& seen : ids) EXPECT_EQ(seen, ids[0]);
}

TEST(DeviceCache, RefusesNull) {
  const Cache owned = NewCache();
  keel_device_cache* cache = owned.get();
  keel_device_id id = Intern(owned, "/");
  const char* text;
  const keel_device_name* name;
  EXPECT_FAILS(keel_device_cache_new(nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_FAILS(keel_device_cache_intern(nullptr, "/", &id), KEEL_ERROR_ARGUMENT, "cache is NULL");
  EXPECT_FAILS(keel_device_cache_intern(cache, nullptr, &id), KEEL_ERROR_ARGUMENT, "text is NULL");
  EXPECT_FAILS(keel_device_cache_intern(cache, "gpu", nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_FAILS(keel_device_cache_text(nullptr, id, &text), KEEL_ERROR_ARGUMENT, "cache is NULL");
  EXPECT_FAILS(keel_device_cache_text(cache, id, nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_FAILS(keel_device_cache_name(nullptr, id, &name), KEEL_ERROR_ARGUMENT, "cache is NULL");
  EXPECT_FAILS(keel_device_cache_name(cache, id, nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_EQ(keel_device_cache_size(cache), 1u);
  EXPECT_EQ(keel_device_cache_size(nullptr), 0u);
  keel_device_cache_free(nullptr);
}

}  // namespace
