// Times device names, the cache and the pick through libkeel.so.
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>

#include "keel.h"
#include "timing.h"

namespace {

void Require(bool condition) {
  if (condition) return;
  std::fprintf(stderr, "a call gave the wrong result; last error: %s\n", keel_last_error());
  std::exit(1);
}

template <typename Operation>
void Report(const char* what, Operation operation) {
  std::printf("%-42s %6.1f ns\n", what, NsPerCall(100000, operation));
}

keel_device_id Intern(keel_device_cache* cache, const char* text) {
  keel_device_id id;
  Require(keel_device_cache_intern(cache, text, &id) == KEEL_OK);
  return id;
}

void ReportPick(const char* what, keel_device_cache* cache,
                std::initializer_list<const char*> names, keel_status expected) {
  keel_device_set* set;
  Require(keel_device_set_new(cache, &set) == KEEL_OK);
  for (const char* name : names)
    Require(keel_device_set_insert(set, Intern(cache, name)) == KEEL_OK);
  keel_device_id id;
  Report(what, [&] { Require(keel_device_set_pick(set, false, &id) == expected); });
  keel_device_set_free(set);
}

}  // namespace

int main() {
  const char* cpu = "/job:localhost/replica:0/task:0/device:CPU:0";
  const char* gpu = "/job:localhost/replica:0/task:0/device:GPU:0";
  const char* other_gpu = "/job:localhost/replica:0/task:0/device:GPU:1";
  Report("parse and free a five-field name", [&] {
    keel_device_name* name;
    Require(keel_device_name_parse(gpu, &name) == KEEL_OK);
    keel_device_name_free(name);
  });

  keel_device_cache* cache;
  Require(keel_device_cache_new(&cache) == KEEL_OK);
  ReportPick("pick of a CPU and a GPU", cache, {cpu, gpu}, KEEL_OK);
  ReportPick("pick of a full and a partial GPU name", cache, {gpu, "/device:GPU:0"}, KEEL_OK);
  ReportPick("failing pick, with its message", cache, {gpu, other_gpu}, KEEL_ERROR_CONFLICT);
  Report("cache hit", [&] { Keep(Intern(cache, gpu)); });

  std::vector<std::string> names;
  for (int index = 0; index < 800; ++index) {
    names.push_back("/job:worker/replica:0/task:" + std::to_string(index / 8) +
                    "/device:GPU:" + std::to_string(index % 8));
    Intern(cache, names.back().c_str());
  }
  size_t turn = 0;
  Report("cache hit, 800 names in turn", [&] { Keep(Intern(cache, names[turn++ % 800].c_str())); });
  keel_device_cache_free(cache);
}
