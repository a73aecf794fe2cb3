// Owning pointers over the device API, and ways to make them that fail the test on an error.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/status.h"

struct Free {
  void operator()(keel_device_name* name) const { keel_device_name_free(name); }
  void operator()(keel_device_cache* cache) const { keel_device_cache_free(cache); }
  void operator()(keel_device_set* set) const { keel_device_set_free(set); }
};
using Name = std::unique_ptr<keel_device_name, Free>;
using Cache = std::unique_ptr<keel_device_cache, Free>;
using Set = std::unique_ptr<keel_device_set, Free>;

inline Name Parse(const std::string& text) {
  keel_device_name* name = nullptr;
  EXPECT_OK(keel_device_name_parse(text.c_str(), &name));
  return Name(name);
}

inline std::string Canonical(const keel_device_name* name) {
  char* text = nullptr;
  EXPECT_OK(keel_device_name_to_string(name, &text));
  return TakeText(text);
}

inline Cache NewCache() {
  keel_device_cache* cache = nullptr;
  EXPECT_OK(keel_device_cache_new(&cache));
  return Cache(cache);
}

inline keel_device_id Intern(const Cache& cache, const std::string& text) {
  keel_device_id id = KEEL_DEVICE_NONE;
  EXPECT_OK(keel_device_cache_intern(cache.get(), text.c_str(), &id));
  return id;
}

inline const char* Text(const Cache& cache, keel_device_id id) {
  const char* text = "";
  EXPECT_OK(keel_device_cache_text(cache.get(), id, &text));
  return text;
}

inline Set SetOf(const Cache& cache, const std::vector<std::string>& names) {
  keel_device_set* set = nullptr;
  EXPECT_OK(keel_device_set_new(cache.get(), &set));
  for (const std::string& name : names) EXPECT_OK(keel_device_set_insert(set, Intern(cache, name)));
  return Set(set);
}

inline std::string Gpu(int index) {
  return "/job:localhost/replica:0/task:0/device:GPU:" + std::to_string(index);
}
