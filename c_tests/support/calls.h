// One use of each call that allocates, calls back or asks the system for something. A suite makes
// the call under some hardship, and the use checks that it had all of its effect or none.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <functional>
#include <vector>

#include "support/status.h"

struct Hardship {
  // Makes the call, and says whether it succeeded.
  std::function<bool(const std::function<keel_status()>&)> attempt;
  bool denies_memory;

  template <class Function, class... Arguments>
  bool operator()(Function function, Arguments... arguments) const {
    return attempt([&] { return function(arguments...); });
  }
};

struct Use {
  const char* name;
  // If so, it is refused while memory is short. If not, it succeeds regardless.
  bool keeps_memory;
  void (*run)(const Hardship& hard);
};

inline void PrintTo(const Use& use, std::ostream* out) { *out << use.name; }

namespace uses {

// Every callback here reaches a cancellation point.
inline int Count(void* count) {
  usleep(1);
  ++*static_cast<std::atomic<int>*>(count);
  return 0;
}

inline void Release(void* count) { Count(count); }

inline int CountJob(keel_group*, void* count) { return Count(count); }

inline int CountTask(int, keel_parallel_env*, void* count) { return Count(count); }

// For a call whose last argument receives a handle or a text.
template <class T, class Free, class Function, class... Arguments>
void Make(const Hardship& hard, Free free, Function function, Arguments... arguments) {
  T* made = nullptr;
  const bool is_made = hard(function, arguments..., &made);
  EXPECT_EQ(made != nullptr, is_made);
  free(made);
}

template <class Function, class... Arguments>
void MakeText(const Hardship& hard, Function function, Arguments... arguments) {
  Make<char>(hard, keel_text_free, function, arguments...);
}

inline keel_config_value Text(const char* text) {
  keel_config_value value = {};
  value.type = KEEL_CONFIG_TYPE_STRING;
  value.string = text;
  return value;
}

// A registered string option.
struct Option {
  Option() {
    keel_config_options options = {};
    options.size = sizeof options;
    options.flags = KEEL_CONFIG_REGISTER | KEEL_CONFIG_IN_CACHE_KEY;
    const keel_config_value old = Text("old");
    EXPECT_OK(keel_config_new("option", &old, &options, &cell));
  }
  ~Option() { keel_config_free(cell); }

  void ExpectChanged(bool is_changed) const {
    char* text = nullptr;
    EXPECT_OK(keel_config_get_text(cell, &text));
    EXPECT_EQ(TakeText(text), is_changed ? "new" : "old");
  }

  keel_config* cell = nullptr;
  const keel_config_value next = Text("new");
};

// An object cell, whose releases are counted.
struct Object {
  Object() {
    value.type = KEEL_CONFIG_TYPE_OBJECT;
    value.object = &releases;
    value.release = Release;
  }

  std::atomic<int> releases{0};
  keel_config_value value = {};
};

// A cache whose next name makes its tables grow, and a set of all of its names.
struct Devices {
  static constexpr uint32_t kCount = 16383;

  Devices() {
    EXPECT_OK(keel_device_cache_new(&cache));
    EXPECT_OK(keel_device_set_new(cache, &all));
    EXPECT_OK(keel_device_set_new(cache, &none));
    for (uint32_t at = 0, id = 0; at < kCount; ++at) {
      keel_device_cache_intern(cache, ("/job:a/device:GPU:" + std::to_string(at)).c_str(), &id);
      keel_device_set_insert(all, id);
    }
  }
  ~Devices() {
    keel_device_set_free(all), keel_device_set_free(none), keel_device_cache_free(cache);
  }

  keel_device_cache* cache = nullptr;
  keel_device_set *all = nullptr, *none = nullptr;
};

// A graph in which each node uses the one before it. It is too large for Keel's headroom.
struct Chain {
  static constexpr uint32_t kNodes = 40000;

  explicit Chain(const char* last_op = "neg") {
    EXPECT_OK(keel_graph_builder_new(&builder));
    EXPECT_OK(keel_graph_builder_add_input(builder, type, &last));
    for (uint32_t at = 1; at <= kNodes; ++at) {
      const keel_graph_node node = Next(at == kNodes ? last_op : "neg");
      keel_graph_builder_add_node(builder, &node, &last);
    }
  }
  ~Chain() { keel_graph_builder_free(builder), keel_graph_free(graph); }

  keel_graph_node Next(const char* op) {
    keel_graph_node node = {};
    node.size = sizeof node;
    node.op = op;
    node.operands = &last, node.operand_count = 1;
    node.results = &type, node.result_count = 1;
    return node;
  }

  const keel_graph* Finish() {
    if (!graph) {
      EXPECT_OK(keel_graph_builder_finish(builder, &last, 1, &graph));
    }
    return graph;
  }

  // A refused call leaves no value, and nothing that would tell this graph from a fresh one.
  void ExpectAdded(bool is_added, keel_graph_value value) {
    EXPECT_EQ(value, is_added ? kNodes + 1 : 0);
    keel_graph_value next = 0;
    EXPECT_OK(keel_graph_builder_add_constant(builder, type, "", 0, &next));
    EXPECT_EQ(next, kNodes + 1 + is_added);
    if (is_added) return;
    bool equal = false;
    EXPECT_OK(keel_graph_equal(Finish(), Chain().Finish(), &equal));
    EXPECT_TRUE(equal);
  }

  const char* type = "f32[]";
  keel_graph_builder* builder = nullptr;
  keel_graph* graph = nullptr;
  keel_graph_value last = 0;
};

// Turns tracing on, in a process that has not used Keel yet. It removes the file afterwards.
struct Traced {
  Traced() { setenv("KEEL_TRACE", stem.c_str(), 1); }
  ~Traced() { unlink(path.c_str()); }

  std::string Text() const {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  const std::string stem = testing::TempDir() + "keel-calls";
  // Each use runs in a forked child.
  const std::string path = stem + "." + std::to_string(getpid());
};

inline const std::string kLongText(1 << 19, 'x');

inline const std::vector<Use> kAll = {
    {"Launch", false,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       hard(keel_parallel_launch, CountTask, &count, 5);
       EXPECT_EQ(count, 5);
     }},
    {"FailingLaunch", false,
     [](const Hardship& hard) {
       const auto task = [](int, keel_parallel_env*, void*) { return keel_fail("why"); };
       // A worker keeps its last error, which must not pass for a leak.
       const auto on_each_thread = [](int id, keel_parallel_env* env, void*) {
         keel_parallel_barrier(id, env);
         return keel_fail("why");
       };
       keel_parallel_launch(on_each_thread, nullptr, 0);
       hard([&] { return keel_parallel_launch(task, nullptr, 5) - KEEL_ERROR_CALLBACK; });
       EXPECT_STREQ(keel_last_error(), "task 0 failed with code 6: why");
     }},
    {"For", false,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       const auto body = [](int64_t begin, int64_t end, int, void* count) {
         while (begin++ < end) Count(count);
         return 0;
       };
       hard(keel_parallel_for, nullptr, 0, 20, body, &count);
       EXPECT_EQ(count, 20);
     }},
    {"Reduce", true,
     [](const Hardship& hard) {
       std::vector<int64_t> total(8192);
       const auto body = [](int64_t begin, int64_t end, int, void* value, void*) {
         return *static_cast<int64_t*>(value) += end - begin, 0;
       };
       const auto add = [](void* value, const void* next, void*) {
         return *static_cast<int64_t*>(value) += *static_cast<const int64_t*>(next), 0;
       };
       const bool ok = hard(keel_parallel_reduce, nullptr, 0, 1000, body, add, nullptr, &total[0],
                            8 * total.size());
       EXPECT_EQ(total[0], ok ? 1000 : 0);
     }},
    {"NumThreads", false,
     [](const Hardship& hard) { hard([] { return keel_parallel_num_threads() < 1; }); }},
    {"Submit", true,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       keel_job* job = nullptr;
       const bool ok = hard(keel_job_submit, nullptr, Count, &count, &job);
       EXPECT_EQ(job && keel_job_wait(job) == KEEL_OK, ok);
       EXPECT_EQ(count, ok);
       keel_job_free(job);
     }},
    {"SubmitWith", true,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       keel_parallel_options options = {};
       options.size = sizeof options;
       options.label = "job";
       keel_job* job = nullptr;
       const bool ok = hard(keel_job_submit_with, &options, Count, &count, &job);
       EXPECT_EQ(job && keel_job_wait(job) == KEEL_OK, ok);
       EXPECT_EQ(count, ok);
       keel_job_free(job);
     }},
    {"GroupNew", true,
     [](const Hardship& hard) {
       Make<keel_group>(hard, keel_group_free, keel_group_new, nullptr);
     }},
    {"GroupRun", true,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       keel_group* group = nullptr;
       ASSERT_OK(keel_group_new(nullptr, &group));
       const bool ok = hard(keel_group_run, group, CountJob, &count, Release, "job");
       keel_group_free(group);
       EXPECT_EQ(count, 2 * ok);
     }},
    {"GroupRunCopy", true,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       void* const address = &count;
       const auto job = [](keel_group*, void* copy) { return Count(*static_cast<void**>(copy)); };
       keel_group* group = nullptr;
       ASSERT_OK(keel_group_new(nullptr, &group));
       const bool ok = hard(keel_group_run_copy, group, job, &address, sizeof address, nullptr);
       keel_group_free(group);
       EXPECT_EQ(count, ok);
     }},
    {"GroupWaitCancelAndFree", false,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       keel_group* group = nullptr;
       ASSERT_OK(keel_group_new(nullptr, &group));
       for (int i = 0; i < 100; ++i)
         EXPECT_OK(keel_group_run(group, CountJob, &count, Release, nullptr));
       hard([&] {
         const keel_status status = keel_group_wait(group, nullptr, nullptr);
         EXPECT_EQ(count, 200);
         keel_group_cancel(group);
         const keel_group_error error = {"count", &count, Release};
         keel_group_fail(group, "why", &error);
         return keel_group_free(group), status;
       });
       EXPECT_EQ(count, 201);
     }},
    {"Counters", false,
     [](const Hardship& hard) {
       keel_counters counters = {};
       counters.size = sizeof counters;
       ASSERT_OK(
           keel_parallel_launch([](int, keel_parallel_env*, void*) { return 0; }, nullptr, 1));
       hard(keel_pool_counters, nullptr, &counters);
       EXPECT_GT(counters.launches, 0u);
     }},
    {"CountersDescribe", true,
     [](const Hardship& hard) {
       keel_counters counters = {};
       counters.size = sizeof counters;
       Make<char>(hard, keel_text_free, keel_counters_describe, &counters);
     }},
    {"TracedLaunch", false,
     [](const Hardship& hard) {
       const Traced traced;
       std::atomic<int> count{0};
       keel_parallel_options options = {};
       options.size = sizeof options;
       options.label = "not UTF-8: \xff";
       hard(keel_parallel_launch_with, &options, CountTask, &count, 1);
       EXPECT_EQ(count, 1);
     }},
    {"TraceWrite", true,
     [](const Hardship& hard) {
       const Traced traced;
       std::atomic<int> count{0};
       ASSERT_OK(keel_parallel_launch(CountTask, &count, 1));
       const bool ok = hard(keel_trace_write);
       EXPECT_EQ(traced.Text().find("\"launch\"") != std::string::npos, ok);
     }},
    {"Wait", false,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       keel_job* job = nullptr;
       ASSERT_OK(keel_job_submit(nullptr, Count, &count, &job));
       hard(keel_job_wait, job);
       EXPECT_EQ(count, 1);
       keel_job_free(job);
     }},
    {"PoolNew", true,
     [](const Hardship& hard) { Make<keel_pool>(hard, keel_pool_free, keel_pool_new, nullptr); }},
    {"PoolFree", false,
     [](const Hardship& hard) {
       keel_pool* pool = nullptr;
       ASSERT_OK(keel_pool_new(nullptr, &pool));
       hard(keel_pool_free, pool);
     }},
    {"PoolGetCurrent", true,
     [](const Hardship& hard) { Make<keel_pool>(hard, keel_pool_free, keel_pool_get_current); }},
    {"PoolShare", true,
     [](const Hardship& hard) { Make<keel_pool>(hard, keel_pool_free, keel_pool_share, nullptr); }},
    {"Describe", true, [](const Hardship& hard) { MakeText(hard, keel_pool_describe, nullptr); }},
    {"Configure", true,
     [](const Hardship& hard) {
       const bool ok = hard(keel_parallel_configure, KEEL_PLACEMENT_UNBOUND, 5, nullptr, 0);
       EXPECT_EQ(keel_parallel_num_threads() == 5, ok);
       EXPECT_OK(keel_parallel_reset());
     }},
    {"Reset", false,
     [](const Hardship& hard) {
       ASSERT_OK(keel_parallel_configure(KEEL_PLACEMENT_BIG, 5, nullptr, 0));
       hard(keel_parallel_reset);
       EXPECT_NE(keel_parallel_num_threads(), 5);
     }},
    {"RankShare", true,
     [](const Hardship& hard) {
       size_t count = 0;
       // hwloc does not check its own allocations.
       if (hard.denies_memory) keel_topology_rank_share(0, 1, nullptr, 0, &count), count = 0;
       const bool ok = hard(keel_topology_rank_share, 0, 1, nullptr, 0, &count);
       EXPECT_EQ(count > 0, ok);
     }},

    {"OpenmpInstall", true, [](const Hardship& hard) { hard(keel_openmp_install); }},
    {"OpenmpReport", true, [](const Hardship& hard) { MakeText(hard, keel_openmp_report); }},
    {"OpenmpForEachLibrary", true,
     [](const Hardship& hard) {
       std::atomic<int> count{0};
       const auto visit = [](const char*, const char*, void* count) { Count(count); };
       hard(keel_openmp_for_each_library, visit, &count);
       EXPECT_EQ(count, 0);
     }},
    {"IsVerbose", false,
     [](const Hardship& hard) { hard([] { return keel_status{keel_is_verbose()}; }); }},

    {"ConfigNew", true,
     [](const Hardship& hard) {
       const char* choices[] = {"a", "b"};
       keel_config_options options = {};
       options.size = sizeof options;
       options.flags = KEEL_CONFIG_REGISTER;
       options.choices = choices, options.choice_count = 2;
       keel_config_value value = {};
       value.type = KEEL_CONFIG_TYPE_ENUM;
       keel_config *cell = nullptr, *found = nullptr;
       const bool ok = hard(keel_config_new, "letter", &value, &options, &cell);
       EXPECT_EQ(keel_config_find("letter", &found) == KEEL_OK, ok);
       keel_config_free(cell), keel_config_free(found);
     }},
    {"ConfigFind", true,
     [](const Hardship& hard) {
       const Option option;
       Make<keel_config>(hard, keel_config_free, keel_config_find, "OPTION");
     }},
    {"ConfigList", true, [](const Hardship& hard) { Option(), MakeText(hard, keel_config_list); }},
    {"ConfigCacheKey", true,
     [](const Hardship& hard) { Option(), MakeText(hard, keel_config_cache_key); }},
    {"ConfigGet", false,
     [](const Hardship& hard) {
       const Option option;
       keel_config_value value = {};
       hard(keel_config_get, option.cell, &value);
       EXPECT_STREQ(value.string, "old");
       keel_config_value_clear(&value);
     }},
    {"ConfigGetText", true,
     [](const Hardship& hard) { MakeText(hard, keel_config_get_text, Option().cell); }},
    {"ConfigSetGlobal", true,
     [](const Hardship& hard) {
       const Option option;
       option.ExpectChanged(hard(keel_config_set_global, option.cell, &option.next));
     }},
    {"ConfigSetLocal", true,
     [](const Hardship& hard) {
       const Option option;
       option.ExpectChanged(hard(keel_config_set_local, option.cell, &option.next));
     }},
    {"ScopeNew", true,
     [](const Hardship& hard) {
       const Option option;
       keel_config_scope* scope = nullptr;
       option.ExpectChanged(hard(keel_config_scope_new, option.cell, &option.next, &scope));
       keel_config_scope_free(scope);
     }},
    {"ScopeFree", false,
     [](const Hardship& hard) {
       const Option option;
       const keel_config_value old = Text("old");
       keel_config_scope* scope = nullptr;
       ASSERT_OK(keel_config_set_local(option.cell, &option.next));
       ASSERT_OK(keel_config_scope_new(option.cell, &old, &scope));
       option.ExpectChanged(hard([&] { return keel_config_scope_free(scope), KEEL_OK; }));
     }},
    {"OverridesNew", true,
     [](const Hardship& hard) {
       Make<keel_config_overrides>(hard, keel_config_overrides_free, keel_config_overrides_new);
     }},
    {"ConfigNewObject", true,
     [](const Hardship& hard) {
       Object object;
       keel_config* cell = nullptr;
       const bool ok = hard(keel_config_new, "object", &object.value, nullptr, &cell);
       keel_config_free(cell);
       EXPECT_EQ(object.releases, ok);
     }},
    {"ConfigFreeObject", false,
     [](const Hardship& hard) {
       Object object;
       keel_config* cell = nullptr;
       ASSERT_OK(keel_config_new("object", &object.value, nullptr, &cell));
       hard([&] { return keel_config_free(cell), KEEL_OK; });
       EXPECT_EQ(object.releases, 1);
     }},

    {"AllocatorGlobal", false,
     [](const Hardship& hard) {
       // It looks for the nearest key, and a getter then complains on stderr.
       if (!hard.denies_memory) setenv("PYTORCH_ALLOC_CONF", "no_such_key:1", 1);
       hard([] {
         return keel_allocator_get_bool(keel_allocator_global(),
                                        KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS);
       });
     }},
    {"AllocatorNew", true,
     [](const Hardship& hard) {
       Make<keel_allocator>(hard, keel_allocator_free, keel_allocator_new);
     }},
    {"AllocatorCopy", true,
     [](const Hardship& hard) {
       Make<keel_allocator>(hard, keel_allocator_free, keel_allocator_copy,
                            keel_allocator_global());
     }},
    {"AllocatorToString", true,
     [](const Hardship& hard) {
       MakeText(hard, keel_allocator_to_string, keel_allocator_global());
     }},
    {"AllocatorRegisterAndApply", true,
     [](const Hardship& hard) {
       std::atomic<int> parses{0};
       const char* key = "mine";
       keel_allocator_hook hook = {};
       hook.size = sizeof hook;
       hook.keys = &key, hook.key_count = 1, hook.data = &parses;
       hook.parse = [](const keel_allocator_tokens*, void* parses) { return Count(parses); };
       keel_allocator* settings = nullptr;
       ASSERT_OK(keel_allocator_new(&settings));
       const bool ok = hard([&] {
         const keel_status status = keel_allocator_register(settings, &hook);
         return status ? status : keel_allocator_apply(settings, "mine:1,expandable_segments:True");
       });
       EXPECT_EQ(keel_allocator_get_bool(settings, KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS), ok);
       EXPECT_EQ(parses, ok);
       keel_allocator_free(settings);
     }},
    {"AllocatorRegisterKeysAndApply", true,
     [](const Hardship& hard) {
       std::atomic<int> parses{0};
       const char* key = "mine";
       keel_allocator_key_hook hook = {};
       hook.size = sizeof hook;
       hook.keys = &key, hook.key_count = 1, hook.data = &parses;
       hook.parse = [](const keel_allocator_entry* entries, size_t, void* parses) {
         uint64_t value = 0;
         const keel_status status = keel_allocator_entry_uint64(entries->items, &value);
         return status ? status : Count(parses);
       };
       keel_allocator* settings = nullptr;
       ASSERT_OK(keel_allocator_new(&settings));
       const bool ok = hard([&] {
         const keel_status status = keel_allocator_register_keys(settings, &hook);
         return status ? status : keel_allocator_apply(settings, "mine:[1],expandable_segments:1");
       });
       EXPECT_EQ(keel_allocator_get_bool(settings, KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS), ok);
       EXPECT_EQ(parses, ok);
       keel_allocator_free(settings);
     }},

    {"DeviceName", true,
     [](const Hardship& hard) {
       Make<keel_device_name>(hard, keel_device_name_free, keel_device_name_parse, "/job:a/gpu:1");
     }},
    {"DeviceCacheNew", true,
     [](const Hardship& hard) {
       Make<keel_device_cache>(hard, keel_device_cache_free, keel_device_cache_new);
     }},
    {"DeviceIntern", true,
     [](const Hardship& hard) {
       const Devices devices;
       keel_device_id id = 0;
       const bool ok = hard(keel_device_cache_intern, devices.cache, "cpu:0", &id);
       EXPECT_EQ(keel_device_cache_size(devices.cache), Devices::kCount + ok);
       EXPECT_OK(keel_device_cache_intern(devices.cache, "cpu:0", &id));
       EXPECT_EQ(id, Devices::kCount);
     }},
    {"DeviceSetUnion", true,
     [](const Hardship& hard) {
       const Devices devices;
       const bool ok = hard(keel_device_set_union, devices.none, devices.all);
       EXPECT_EQ(keel_device_set_size(devices.none), ok ? Devices::kCount : 0);
     }},
    {"DeviceSetCopy", true,
     [](const Hardship& hard) {
       Make<keel_device_set>(hard, keel_device_set_free, keel_device_set_copy, Devices().all);
     }},
    {"DeviceSetToString", true,
     [](const Hardship& hard) { MakeText(hard, keel_device_set_to_string, Devices().all); }},

    {"BuilderNew", true,
     [](const Hardship& hard) {
       Make<keel_graph_builder>(hard, keel_graph_builder_free, keel_graph_builder_new);
     }},
    {"AddInput", true,
     [](const Hardship& hard) {
       Chain chain;
       keel_graph_value value = 0;
       const bool ok = hard(keel_graph_builder_add_input, chain.builder, kLongText.c_str(), &value);
       chain.ExpectAdded(ok, value);
     }},
    {"AddConstant", true,
     [](const Hardship& hard) {
       Chain chain;
       keel_graph_value value = 0;
       const bool ok = hard(keel_graph_builder_add_constant, chain.builder, "u8[]",
                            kLongText.data(), kLongText.size(), &value);
       chain.ExpectAdded(ok, value);
     }},
    {"AddExtern", true,
     [](const Hardship& hard) {
       Chain chain;
       keel_graph_value value = 0;
       const bool ok =
           hard(keel_graph_builder_add_extern, chain.builder, kLongText.c_str(), "id", &value);
       chain.ExpectAdded(ok, value);
     }},
    {"AddNode", true,
     [](const Hardship& hard) {
       Chain chain, inner;
       const std::vector<const keel_graph*> regions(50000, inner.Finish());
       const keel_graph_effect effect = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_GLOBAL, 0};
       keel_graph_node node = chain.Next("case");
       node.regions = regions.data(), node.region_count = regions.size();
       node.effects = &effect, node.effect_count = 1;
       keel_graph_value value = 0;
       const bool ok = hard(keel_graph_builder_add_node, chain.builder, &node, &value);
       chain.ExpectAdded(ok, value);
     }},
    {"Finish", true,
     [](const Hardship& hard) {
       Chain chain;
       const std::vector<keel_graph_value> outputs(50000, chain.last);
       if (!hard(keel_graph_builder_finish, chain.builder, &outputs[0], 50000, &chain.graph)) {
         chain.ExpectAdded(false, 0);
       }
     }},
    {"Equal", true,
     [](const Hardship& hard) {
       bool equal = true;
       const bool ok = hard(keel_graph_equal, Chain().Finish(), Chain("abs").Finish(), &equal);
       EXPECT_EQ(equal, !ok);
     }},
    {"Explain", true,
     [](const Hardship& hard) {
       MakeText(hard, keel_graph_explain, Chain().Finish(), Chain("abs").Finish());
     }},
    {"Fingerprint", true,
     [](const Hardship& hard) {
       Chain chain;
       uint8_t first[KEEL_GRAPH_FINGERPRINT_BYTES] = {}, second[sizeof first], fresh[sizeof first];
       const bool ok = hard(keel_graph_fingerprint, chain.Finish(), first);
       EXPECT_OK(keel_graph_fingerprint(chain.Finish(), second));
       EXPECT_OK(keel_graph_fingerprint(Chain().Finish(), fresh));
       EXPECT_EQ(memcmp(first, fresh, sizeof first) == 0, ok);
       EXPECT_EQ(memcmp(second, fresh, sizeof first), 0);
     }},
    {"Export", true,
     [](const Hardship& hard) {
       size_t size = 0;
       const bool ok = hard(keel_graph_export, Chain().Finish(), nullptr, 0, &size);
       EXPECT_EQ(size > 0, ok);
     }},
    {"BlockSpecNew", true,
     [](const Hardship& hard) {
       std::atomic<int> releases{0};
       const int64_t shape[] = {8, 128};
       const keel_block_spec* spec = nullptr;
       const bool ok = hard(keel_block_spec_new, shape, 2, nullptr, &releases, Release, &spec);
       keel_block_spec_free(spec);
       EXPECT_EQ(releases, ok);
     }},
};

}  // namespace uses
