// PyTorch's allocator settings, and back ends' keys. keel.h has the details.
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

// One use of a back end's key, or an item of its value. It and its text are borrowed until `parse`
// returns. keel_allocator_entry says how values are spelled.
class AllocatorEntry {
 public:
  explicit AllocatorEntry(const keel_allocator_entry& entry) noexcept : entry_(&entry) {}

  std::string_view key() const noexcept { return entry_->key; }
  std::string_view value() const noexcept { return entry_->value; }
  bool is_list() const noexcept { return entry_->is_list; }

  // A list's items, or the parts of an item such as "b:1". A single word has none.
  std::vector<AllocatorEntry> items() const {
    return std::vector<AllocatorEntry>(entry_->items, entry_->items + entry_->item_count);
  }

  // The value as a uint64_t, a double or a bool.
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

  // Throws an Error that gives the key, the value, its place and what was `expected` there.
  [[noreturn]] void refuse(std::string_view expected) const {
    detail::throw_last_error(
        keel_allocator_entry_refuse(entry_, detail::c_text(expected, "expected").c_str()));
  }

 private:
  const keel_allocator_entry* entry_;
};

// A settings string as a hook sees it. It and its text are borrowed until the hook returns.
class AllocatorTokens {
 public:
  explicit AllocatorTokens(const keel_allocator_tokens* tokens) noexcept : tokens_(tokens) {}

  size_t size() const noexcept { return keel_allocator_tokens_count(tokens_); }

  std::string_view operator[](size_t index) const {
    return detail::output_of<const char*>(keel_allocator_tokens_text, tokens_, index);
  }

  // The token at `index` as a uint64_t, a double or a bool.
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

  // Maps the index of a key to that of its value, or of its list's "]". The next key is two on.
  size_t skip_key(size_t index) const {
    return detail::output_of<size_t>(keel_allocator_tokens_skip_key, tokens_, index);
  }

 private:
  const keel_allocator_tokens* tokens_;
};

// The value of a back end's key, from AllocatorSettings::add_key. Any thread may read it.
template <class T>
class AllocatorKey {
 public:
  T get() const noexcept { return value_->load(std::memory_order_acquire); }

 private:
  friend class AllocatorSettings;
  explicit AllocatorKey(T initial) : value_(std::make_shared<std::atomic<T>>(initial)) {}

  std::shared_ptr<std::atomic<T>> value_;
};

class AllocatorSettings {
 public:
  // Independent settings: PyTorch's defaults, with `text` applied.
  explicit AllocatorSettings(std::string_view text = "")
      : handle_(detail::output_of<keel_allocator*>(keel_allocator_new)) {
    apply(text);
  }

  // The process-wide settings, which start from the environment.
  static AllocatorSettings global() { return AllocatorSettings(keel_allocator_global()); }

  // Independent settings with the values of one moment, and no hooks.
  AllocatorSettings copy() const {
    return AllocatorSettings(detail::output_of<keel_allocator*>(keel_allocator_copy, get()));
  }

  // Applies all of `text`, or throws and changes nothing.
  void apply(std::string_view text) {
    check(keel_allocator_apply(get(), detail::c_text(text, "the settings string").c_str()));
  }

  // Adds a uint64_t, double or bool key that is kept when a string omits it. `validate` sees each
  // new value, and throws to refuse the apply.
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

  // Adds a back end's keys. In every later apply `parse` gets their entries, as a
  // std::vector<AllocatorEntry>, and returns the new values or throws to refuse the apply. `commit`
  // gets those values if the apply takes effect, and must not throw. The settings own both
  // functions, and call them under the rules of a keel_allocator_key_hook.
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

  // Registers a keel_allocator_hook. `parse` throws to refuse an apply, which then throws an Error
  // with that message. `finish` must not throw.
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

  // Sizes are in bytes, and UINT64_MAX means no limit.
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

  // The roundup_power2_divisions entry for a request of `size` bytes.
  uint64_t divisions(uint64_t size) const noexcept {
    return keel_allocator_get_divisions(get(), size);
  }

  // What the native CUDA allocator rounds a request up to, or 0 if that overflows.
  uint64_t round_size(uint64_t size) const noexcept {
    return keel_allocator_round_size(get(), size);
  }

  // The address space of an expandable segment, if the class or the settings have a reserve.
  std::optional<uint64_t> reserve(uint64_t device_bytes, std::string_view class_name = "") const {
    const auto bytes = detail::output_of<uint64_t>(
        keel_allocator_get_reserve, get(), detail::c_text(class_name, "the class name").c_str(),
        device_bytes);
    return bytes ? std::optional(bytes) : std::nullopt;
  }

  std::string last_applied() const {
    return detail::take_text(detail::output_of<char*>(keel_allocator_last_applied, get()));
  }

  // The canonical string.
  std::string to_string() const {
    return detail::take_text(detail::output_of<char*>(keel_allocator_to_string, get()));
  }

  keel_allocator* get() const noexcept { return handle_.get(); }

 private:
  explicit AllocatorSettings(keel_allocator* handle) noexcept : handle_(handle) {}

  // Fills in the rest of `hook`, whose data is `calls`.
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
