// Fresh settings for each test, and a back end that records what it is told.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/status.h"

constexpr uint64_t kMiB = 1 << 20;

inline std::string Canonical(const keel_allocator* allocator) {
  char* text = nullptr;
  EXPECT_OK(keel_allocator_to_string(allocator, &text));
  return TakeText(text);
}

inline std::string LastApplied(const keel_allocator* allocator) {
  char* text = nullptr;
  EXPECT_OK(keel_allocator_last_applied(allocator, &text));
  return TakeText(text);
}

// Owns one integer key, which is kept when omitted.
struct Backend {
  explicit Backend(const char* key) : key(key) {}

  keel_allocator_hook Hook() {
    keel_allocator_hook hook{};
    hook.size = sizeof hook;
    hook.keys = &key;
    hook.key_count = 1;
    hook.data = this;
    hook.parse = [](const keel_allocator_tokens* tokens, void* self) {
      return static_cast<Backend*>(self)->Parse(tokens);
    };
    hook.finish = [](bool applied, void* self) { static_cast<Backend*>(self)->Finish(applied); };
    hook.release = [](void* self) { ++static_cast<Backend*>(self)->releases; };
    return hook;
  }

  keel_status Register(keel_allocator* allocator) {
    const keel_allocator_hook hook = Hook();
    return keel_allocator_register(allocator, &hook);
  }

  int Parse(const keel_allocator_tokens* tokens) {
    const size_t count = keel_allocator_tokens_count(tokens);
    seen.clear();
    for (size_t i = 0; i < count; ++i) {
      const char* text = "";
      EXPECT_OK(keel_allocator_tokens_text(tokens, i, &text));
      seen += text;
    }
    pending = value;
    for (size_t i = 0; i < count; i += 2) {
      if (keel_allocator_tokens_equals(tokens, i, key)) {
        if (int status = keel_allocator_tokens_uint64(tokens, i + 2, &pending)) return status;
      }
      EXPECT_OK(keel_allocator_tokens_skip_key(tokens, i, &i));
    }
    return on_parse ? on_parse(tokens) : 0;
  }

  void Finish(bool applied) {
    if (applied) value = pending;
    outcomes += applied ? '+' : '-';
    if (on_finish) on_finish();
  }

  const char* key;
  uint64_t value = 0, pending = 0;
  std::string seen;      // The tokens of the last parse, joined.
  std::string outcomes;  // '+' for each apply that took effect, '-' for each that did not.
  int releases = 0;
  std::function<int(const keel_allocator_tokens*)> on_parse;
  std::function<void()> on_finish;
};

// Owns two keys, and is given their entries.
struct KeyBackend {
  keel_allocator_key_hook Hook() {
    keel_allocator_key_hook hook{};
    hook.size = sizeof hook;
    hook.keys = keys.data();
    hook.key_count = keys.size();
    hook.data = this;
    hook.parse = [](const keel_allocator_entry* entries, size_t count, void* data) {
      KeyBackend& self = *static_cast<KeyBackend*>(data);
      self.pending.clear();
      for (size_t i = 0; i < count; ++i) {
        self.pending.push_back(std::string(entries[i].key) + "=" + entries[i].value);
        if (int status = self.on_entry ? self.on_entry(entries[i]) : 0) return status;
      }
      return 0;
    };
    hook.finish = [](bool applied, void* data) {
      KeyBackend& self = *static_cast<KeyBackend*>(data);
      if (applied) self.values = self.pending;
      self.outcomes += applied ? '+' : '-';
    };
    hook.release = [](void* self) { ++static_cast<KeyBackend*>(self)->releases; };
    return hook;
  }

  keel_status Register(keel_allocator* allocator) {
    const keel_allocator_key_hook hook = Hook();
    return keel_allocator_register_keys(allocator, &hook);
  }

  std::vector<const char*> keys = {"xpu_mb", "xpu_Any"};
  std::vector<std::string> values, pending;  // Each is "key=value".
  std::string outcomes;
  int releases = 0;
  std::function<int(const keel_allocator_entry&)> on_entry;
};

class Allocator : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(keel_allocator_new(&allocator)); }
  void TearDown() override { keel_allocator_free(allocator); }

  keel_status Apply(const std::string& text) {
    return keel_allocator_apply(allocator, text.c_str());
  }
  uint64_t Get(keel_allocator_uint64_key key) { return keel_allocator_get_uint64(allocator, key); }

  keel_allocator* allocator = nullptr;
  Backend npu{"npu_pool_mb"}, tpu{"tpu_streams"};
  KeyBackend xpu;
};
