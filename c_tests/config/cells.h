// Values, cells and counted objects for the config tests.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <utility>

#include "support/status.h"

// Converts to the pointer that the calls take, and clears what Keel filled in.
struct Value : keel_config_value {
  explicit Value(keel_config_type tag = KEEL_CONFIG_TYPE_UNSET) : keel_config_value{} {
    type = tag;
  }
  Value(Value&& other) : keel_config_value(other) { other.hold = nullptr; }
  ~Value() { keel_config_value_clear(this); }
  operator keel_config_value*() { return this; }
};

inline Value Integer(keel_config_type type, int64_t integer) {
  Value value(type);
  value.integer = integer;
  return value;
}
inline Value Bool(bool flag) { return Integer(KEEL_CONFIG_TYPE_BOOL, flag); }
inline Value Int(int64_t integer) { return Integer(KEEL_CONFIG_TYPE_INT, integer); }
inline Value Enum(int64_t index) { return Integer(KEEL_CONFIG_TYPE_ENUM, index); }
inline Value Unset() { return Value(); }

inline Value Double(double real) {
  Value value(KEEL_CONFIG_TYPE_DOUBLE);
  value.real = real;
  return value;
}

inline Value String(const char* string, keel_config_type type = KEEL_CONFIG_TYPE_STRING) {
  Value value(type);
  value.string = string;
  return value;
}
inline Value Text(const char* text) { return String(text, KEEL_CONFIG_TYPE_TEXT); }

inline Value Object(void* object, keel_release release) {
  Value value(KEEL_CONFIG_TYPE_OBJECT);
  value.object = object;
  value.release = release;
  return value;
}

// An object that counts its releases.
using Releases = std::atomic<int>;
inline void CountRelease(void* releases) { ++*static_cast<Releases*>(releases); }
inline Value Counted(Releases& releases) { return Object(&releases, CountRelease); }

inline keel_config_options Options(uint64_t flags = 0) {
  keel_config_options options{};
  options.size = sizeof options;
  options.flags = flags;
  return options;
}

inline keel_config_options EnumOptions() {
  static const char* const kChoices[] = {"allow", "Warn", "deny"};
  keel_config_options options = Options();
  options.choices = kChoices;
  options.choice_count = 3;
  return options;
}

class Cell {
 public:
  explicit Cell(Value value, keel_config_options options = Options(), const char* name = "cell") {
    EXPECT_OK(keel_config_new(name, value, &options, &config_));
  }
  Cell(const Cell&) = delete;
  ~Cell() { Free(); }
  operator keel_config*() const { return config_; }

  void Free() { keel_config_free(std::exchange(config_, nullptr)); }
  Value Get() const { return Read(keel_config_get); }
  Value Global() const { return Read(keel_config_get_global); }
  Value Local() const { return Read(keel_config_get_local); }

  std::string AsText() const {
    char* text = nullptr;
    EXPECT_OK(keel_config_get_text(config_, &text));
    return TakeText(text);
  }

 private:
  Value Read(decltype(keel_config_get) get) const {
    Value value;
    EXPECT_OK(get(config_, value));
    return value;
  }

  keel_config* config_ = nullptr;
};

using Scope = std::unique_ptr<keel_config_scope, decltype(&keel_config_scope_free)>;

inline Scope Enter(const keel_config* config, Value value) {
  keel_config_scope* scope = nullptr;
  EXPECT_OK(keel_config_scope_new(config, value, &scope));
  return {scope, keel_config_scope_free};
}
