// Holds the settings of PyTorch's caching allocator, and lets a back end add keys of its own.
// keel.h has the details.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core.hpp"

namespace keel {

// One `key:value` of a settings string, or one item inside such a value. The entry and its text are
// valid until your `parse` function returns. keel_allocator_entry says how values are spelled.
class AllocatorEntry {
 public:
  explicit AllocatorEntry(const keel_allocator_entry& entry) noexcept : entry_(&entry) {}

  std::string_view key() const noexcept { return entry_->key; }
  std::string_view value() const noexcept { return entry_->value; }
  bool is_list() const noexcept { return entry_->is_list; }

  // Returns the items of a list, or the parts of an item such as "b:1". A single word has none.
  std::vector<AllocatorEntry> items() const {
    return std::vector<AllocatorEntry>(entry_->items, entry_->items + entry_->item_count);
  }

  // Returns the value as a T, which must be uint64_t, double or bool. If the value is not a T, it
  // throws an Error that gives the key and the value's position.
  template <class T>
  T as() const {
    if constexpr (std::is_same_v<T, bool>) {
      return detail::output_of<T>(keel_allocator_entry_bool, entry_);
    } else if constexpr (std::is_same_v<T, double>) {
      return detail::output_of<T>(keel_allocator_entry_double, entry_);
    } else {
      static_assert(std::is_same_v<T, uint64_t>, "a value reads as uint64_t, double or bool");
      return detail::output_of<T>(keel_allocator_entry_uint64, entry_);
    }
  }

  // Refuses the value by throwing an Error. The message gives the key, the value, its position and
  // what you `expected` there.
  [[noreturn]] void refuse(std::string_view expected) const {
    detail::throw_last_error(
        keel_allocator_entry_refuse(entry_, detail::c_text(expected, "expected").c_str()));
  }

 private:
  const keel_allocator_entry* entry_;
};

// A settings string that has been split into tokens, as keel_allocator_tokens describes. The tokens
// and their text are valid until your `parse` function returns.
class AllocatorTokens {
 public:
  explicit AllocatorTokens(const keel_allocator_tokens* tokens) noexcept : tokens_(tokens) {}

  size_t size() const noexcept { return keel_allocator_tokens_count(tokens_); }

  std::string_view operator[](size_t index) const {
    return detail::output_of<const char*>(keel_allocator_tokens_text, tokens_, index);
  }

  // Returns the token at `index` as a T, which must be uint64_t, double or bool. If the token is
  // not a T, it throws an Error that gives the token's key and position.
  template <class T>
  T as(size_t index) const {
    if constexpr (std::is_same_v<T, bool>) {
      return detail::output_of<T>(keel_allocator_tokens_bool, tokens_, index);
    } else if constexpr (std::is_same_v<T, double>) {
      return detail::output_of<T>(keel_allocator_tokens_double, tokens_, index);
    } else {
      static_assert(std::is_same_v<T, uint64_t>, "a token reads as uint64_t, double or bool");
      return detail::output_of<T>(keel_allocator_tokens_uint64, tokens_, index);
    }
  }

  // Given the index of a key, returns the index of that entry's last token, which is its value or
  // the "]" that closes its list. Add 2 to the result to reach the next key.
  size_t skip_key(size_t index) const {
    return detail::output_of<size_t>(keel_allocator_tokens_skip_key, tokens_, index);
  }

 private:
  const keel_allocator_tokens* tokens_;
};

// Holds the current value of a key that AllocatorSettings::add_key added. Any thread may read it at
// any time.
template <class T>
class AllocatorKey {
 public:
  T get() const noexcept { return value_->load(std::memory_order_acquire); }

 private:
  friend class AllocatorSettings;
  explicit AllocatorKey(T initial) : value_(std::make_shared<std::atomic<T>>(initial)) {}

  std::shared_ptr<std::atomic<T>> value_;
};

// One set of allocator settings. Any number of threads may read and apply at once.
class AllocatorSettings {
 public:
  // Makes independent settings that start from PyTorch's defaults, and applies `text` to them.
  explicit AllocatorSettings(std::string_view text = "")
      : handle_(detail::output_of<keel_allocator*>(keel_allocator_new)) {
    apply(text);
  }

  // Returns a handle to the process-wide settings, which start from the environment.
  static AllocatorSettings global() { return AllocatorSettings(keel_allocator_global()); }

  // Returns independent settings that have the values that these have now, but none of their hooks.
  AllocatorSettings copy() const {
    return AllocatorSettings(detail::output_of<keel_allocator*>(keel_allocator_copy, get()));
  }

  // Applies all of `text` as keel_allocator_apply does, or throws an Error and changes nothing.
  void apply(std::string_view text) {
    check(keel_allocator_apply(get(), detail::c_text(text, "the settings string").c_str()));
  }

  // Adds one key of type uint64_t, double or bool, and returns an object from which to read its
  // value. The value starts as `initial`, and stays as it is when a string omits the key.
  // `validate`, if you give it, checks each new value and throws to refuse the whole apply.
  template <class T>
  AllocatorKey<T> add_key(std::string_view name, std::common_type_t<T> initial,
                          std::function<void(std::common_type_t<T>)> validate = nullptr) {
    const AllocatorKey<T> key(initial);
    const auto pending = std::make_shared<T>();
    auto parse = [=, name = std::string(name)](const AllocatorTokens& tokens) {
      *pending = key.get();
      for (size_t at = 0; at < tokens.size(); at = tokens.skip_key(at) + 2) {
        if (tokens[at] != name) continue;
        *pending = tokens.as<T>(at + 2);
        if (validate) validate(*pending);
      }
    };
    add_hook({name}, std::move(parse), [=](bool applied) {
      if (applied) key.value_->store(*pending, std::memory_order_release);
    });
    return key;
  }

  // Adds a back end's keys. In every later apply, `parse` gets the entries that have those keys as
  // a std::vector<AllocatorEntry>. It returns the back end's new values, or throws to refuse the
  // whole apply. If the apply takes effect, `commit` gets what `parse` returned, and must not
  // throw.
  //
  // The settings own both functions, and call them under the rules that keel.h gives for hooks.
  template <class Parse, class Commit>
  void add_keys(const std::vector<std::string_view>& keys, Parse parse, Commit commit) {
    using Entries = std::vector<AllocatorEntry>;
    using Values = std::decay_t<std::invoke_result_t<Parse&, Entries>>;
    static_assert(!std::is_void_v<Values>, "parse returns the values that commit takes");
    struct Calls {
      Parse parse;
      Commit commit;
      std::optional<Values> pending;
    };
    keel_allocator_key_hook hook{};
    hook.parse = [](const keel_allocator_entry* entries, size_t count, void* data) noexcept {
      Calls& calls = *static_cast<Calls*>(data);
      return detail::Relay().run(
          [&] { calls.pending.emplace(calls.parse(Entries(entries, entries + count))); });
    };
    hook.finish = [](bool applied, void* data) noexcept {
      Calls& calls = *static_cast<Calls*>(data);
      if (applied) calls.commit(std::move(*calls.pending));
      calls.pending.reset();
    };
    register_hook(keel_allocator_register_keys, hook, keys,
                  Calls{std::move(parse), std::move(commit), std::nullopt});
  }

  // Adds a back end's keys with a hook that reads the whole string as tokens, as
  // keel_allocator_hook describes. `parse` throws to refuse a string, and apply() then throws an
  // Error with the same message. `finish` is told whether the apply took effect, and must not
  // throw.
  void add_hook(const std::vector<std::string_view>& keys,
                std::function<void(const AllocatorTokens&)> parse,
                std::function<void(bool applied)> finish = nullptr) {
    struct Calls {
      std::function<void(const AllocatorTokens&)> parse;
      std::function<void(bool)> finish;
    };
    keel_allocator_hook hook{};
    hook.parse = [](const keel_allocator_tokens* tokens, void* data) noexcept {
      return detail::Relay().run(
          [&] { static_cast<Calls*>(data)->parse(AllocatorTokens(tokens)); });
    };
    hook.finish = [](bool applied, void* data) noexcept {
      if (const auto& call = static_cast<Calls*>(data)->finish) call(applied);
    };
    register_hook(keel_allocator_register, hook, keys, Calls{std::move(parse), std::move(finish)});
  }

  // These return the built-in settings. Sizes are in bytes, and UINT64_MAX means no limit.
  uint64_t large_segment_size() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE);
  }
  uint64_t max_split_size() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_MAX_SPLIT_SIZE);
  }
  uint64_t max_non_split_rounding_size() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_MAX_NON_SPLIT_ROUNDING_SIZE);
  }
  uint64_t pinned_max_round_threshold() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_PINNED_MAX_ROUND_THRESHOLD);
  }
  uint64_t pinned_max_cached_size() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE);
  }
  uint64_t pinned_reserve_segment_size() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_PINNED_RESERVE_SEGMENT_SIZE);
  }
  uint64_t pinned_num_register_threads() const noexcept {
    return keel_allocator_get_uint64(get(), KEEL_ALLOCATOR_PINNED_NUM_REGISTER_THREADS);
  }

  double garbage_collection_threshold() const noexcept {
    return keel_allocator_get_double(get(), KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD);
  }
  double per_process_memory_fraction() const noexcept {
    return keel_allocator_get_double(get(), KEEL_ALLOCATOR_PER_PROCESS_MEMORY_FRACTION);
  }

  bool expandable_segments() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS);
  }
  bool pinned_use_background_threads() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_PINNED_USE_BACKGROUND_THREADS);
  }
  bool release_lock_on_malloc() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_RELEASE_LOCK_ON_MALLOC);
  }
  bool pinned_use_host_register() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_PINNED_USE_HOST_REGISTER);
  }
  bool graph_capture_record_stream_reuse() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_GRAPH_CAPTURE_RECORD_STREAM_REUSE);
  }
  bool pinned_free_catch_all() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_PINNED_FREE_CATCH_ALL);
  }
  bool throw_on_malloc_oom() const noexcept {
    return keel_allocator_get_bool(get(), KEEL_ALLOCATOR_THROW_ON_MALLOC_OOM);
  }

  keel_allocator_backend backend() const noexcept { return keel_allocator_get_backend(get()); }

  // Returns the number of divisions that roundup_power2_divisions sets for a request of `size`
  // bytes, or 0 if it sets none.
  uint64_t divisions(uint64_t size) const noexcept {
    return keel_allocator_get_divisions(get(), size);
  }

  // Returns the size to which PyTorch's native CUDA allocator would round up a request of `size`
  // bytes, or 0 if that does not fit in 64 bits.
  uint64_t round_size(uint64_t size) const noexcept {
    return keel_allocator_round_size(get(), size);
  }

  // Returns how many bytes of address space an expandable segment should reserve on a device that
  // has `device_bytes` of memory. It uses the reserve of `class_name` if that class has one, and
  // otherwise the general reserve. It returns std::nullopt if neither is set.
  std::optional<uint64_t> reserve(uint64_t device_bytes, std::string_view class_name = "") const {
    const auto bytes = detail::output_of<uint64_t>(
        keel_allocator_get_reserve, get(), detail::c_text(class_name, "the class name").c_str(),
        device_bytes);
    return bytes ? std::optional(bytes) : std::nullopt;
  }

  // Returns the last string that was applied successfully, byte for byte.
  std::string last_applied() const {
    return detail::take_text(detail::output_of<char*>(keel_allocator_last_applied, get()));
  }

  // Returns the built-in settings that differ from the defaults, as a string that PyTorch accepts.
  std::string to_string() const {
    return detail::take_text(detail::output_of<char*>(keel_allocator_to_string, get()));
  }

  keel_allocator* get() const noexcept { return handle_.get(); }

 private:
  explicit AllocatorSettings(keel_allocator* handle) noexcept : handle_(handle) {}

  // Fills in the size, keys, data and release of `hook`, and registers it by calling `add`. If that
  // succeeds, the settings own `calls`, which the hook's functions get as their data.
  template <class Register, class Hook, class Calls>
  void register_hook(Register add, Hook hook, const std::vector<std::string_view>& keys,
                     Calls calls) {
    auto owned = std::make_unique<Calls>(std::move(calls));
    std::vector<std::string> names;
    std::vector<const char*> pointers;
    for (const std::string_view key : keys) names.push_back(detail::c_text(key, "a key"));
    for (const std::string& name : names) pointers.push_back(name.c_str());
    hook.size = sizeof hook;
    hook.keys = pointers.data();
    hook.key_count = pointers.size();
    hook.release = [](void* data) noexcept { delete static_cast<Calls*>(data); };
    hook.data = owned.get();
    check(add(get(), &hook));
    owned.release();
  }

  detail::Handle<keel_allocator, keel_allocator_free> handle_;
};

}  // namespace keel
