// Parses device names, gives them ids, and picks one device from a set. keel.h has the details.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core.hpp"

namespace keel {

using DeviceId = keel_device_id;

enum class DeviceClass : keel_device_class {
  unknown = KEEL_DEVICE_CLASS_UNKNOWN,
  cpu = KEEL_DEVICE_CLASS_CPU,
  gpu = KEEL_DEVICE_CLASS_GPU,
};

// A parsed device name, which never changes. Copies share it, and the views that job() and type()
// return are valid for as long as any copy lives.
class DeviceName {
 public:
  // Parses `text` as keel_device_name_parse does, and throws an Error if it is not a device name.
  explicit DeviceName(std::string_view text)
      : DeviceName(own(detail::output_of<keel_device_name*>(
            keel_device_name_parse, detail::c_text(text, "the device name").c_str()))) {}

  std::optional<std::string_view> job() const { return if_set(fields().job); }
  std::optional<int32_t> replica() const { return if_set(fields().replica); }
  std::optional<int32_t> task() const { return if_set(fields().task); }
  std::optional<std::string_view> type() const { return if_set(fields().type); }
  std::optional<int32_t> index() const { return if_set(fields().index); }
  DeviceClass device_class() const { return DeviceClass{fields().device_class}; }

  // Returns the name in its canonical spelling, such as "/job:worker/device:GPU:0".
  std::string to_string() const {
    return detail::take_text(detail::output_of<char*>(keel_device_name_to_string, get()));
  }

  // Returns whether every field that is set in this name has the same value in `specific`.
  bool is_specification(const DeviceName& specific) const noexcept {
    return keel_device_name_is_specification(get(), specific.get());
  }

  // Returns whether every field that is set in both names has the same value in both.
  bool is_compatible(const DeviceName& other) const noexcept {
    return keel_device_name_is_compatible(get(), other.get());
  }

  // Returns a name that has every field that is set in either name. Throws an Error if they set a
  // field to different values. If `soft` is true, different types instead leave the type and the
  // index unset, and different indices leave the index unset.
  DeviceName merge(const DeviceName& other, bool soft = false) const {
    return DeviceName(own(
        detail::output_of<keel_device_name*>(keel_device_name_merge, get(), other.get(), soft)));
  }

  friend bool operator==(const DeviceName& a, const DeviceName& b) noexcept {
    return a.is_specification(b) && b.is_specification(a);
  }
  friend bool operator!=(const DeviceName& a, const DeviceName& b) noexcept { return !(a == b); }

  const keel_device_name* get() const noexcept { return name_.get(); }

 private:
  friend class DeviceCache;
  using Shared = std::shared_ptr<const keel_device_name>;

  explicit DeviceName(Shared name) : name_(std::move(name)) {}

  static Shared own(keel_device_name* name) { return {name, keel_device_name_free}; }

  static std::optional<std::string_view> if_set(const char* word) {
    if (!word) return std::nullopt;
    return word;
  }

  static std::optional<int32_t> if_set(int32_t number) {
    if (number < 0) return std::nullopt;
    return number;
  }

  keel_device_fields fields() const {
    return detail::output_of<keel_device_fields>(keel_device_name_fields, get());
  }

  Shared name_;
};

// Gives each device name an id, going by its exact text. Any number of threads may use it at once.
// Copies share one cache.
class DeviceCache {
 public:
  DeviceCache()
      : cache_(detail::output_of<keel_device_cache*>(keel_device_cache_new),
               keel_device_cache_free) {}

  // Returns the id of `text`, and first adds the name if the cache does not have it. Throws an
  // Error if the text is blank or is not a device name, or if the cache is full.
  DeviceId intern(const char* text) {
    return detail::output_of<DeviceId>(keel_device_cache_intern, get(), text);
  }
  DeviceId intern(std::string_view text) {
    return intern(detail::c_text(text, "the device name").c_str());
  }

  // Returns the text that was passed to intern(), which is valid for as long as any copy of the
  // cache lives. Throws an Error if the cache has no such id.
  std::string_view text(DeviceId id) const {
    return detail::output_of<const char*>(keel_device_cache_text, get(), id);
  }

  // Returns the parsed name, which may outlive the cache. Throws an Error if there is no such id.
  DeviceName name(DeviceId id) const {
    return DeviceName(DeviceName::Shared(
        cache_, detail::output_of<const keel_device_name*>(keel_device_cache_name, get(), id)));
  }

  size_t size() const noexcept { return keel_device_cache_size(get()); }

  keel_device_cache* get() const noexcept { return cache_.get(); }

 private:
  std::shared_ptr<keel_device_cache> cache_;
};

// DeviceSet::pick() throws this when the set is empty or its devices clash. After a clash, what()
// names two of the devices.
class PickError : public Error {
 public:
  PickError(const Error& error, const keel_device_pick& pick) : Error(error), pick_(pick) {}

  // Returns why no device was picked, as one of the KEEL_DEVICE_PICK_ numbers.
  keel_device_pick_reason reason() const noexcept { return pick_.reason; }

  // Returns two devices that clash. Both are KEEL_DEVICE_NONE if the set is empty.
  std::array<DeviceId, 2> clash() const noexcept { return {pick_.clash[0], pick_.clash[1]}; }

 private:
  keel_device_pick pick_;
};

// A set of device ids from one cache. The set may outlive the cache. Any number of threads may call
// its const functions at once, but any other call needs the set to itself.
class DeviceSet {
 public:
  // Visits the ids in rising order. It stays valid when ids are inserted or removed.
  class iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = DeviceId;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = DeviceId;

    iterator() = default;
    DeviceId operator*() const noexcept { return id_; }
    iterator& operator++() noexcept { return *this = iterator(set_, id_ + 1); }
    iterator operator++(int) noexcept { return std::exchange(*this, iterator(set_, id_ + 1)); }
    friend bool operator==(iterator a, iterator b) noexcept { return a.id_ == b.id_; }
    friend bool operator!=(iterator a, iterator b) noexcept { return a.id_ != b.id_; }

   private:
    friend class DeviceSet;

    iterator(const keel_device_set* set, DeviceId from) noexcept : set_(set) {
      if (keel_device_set_next(set, &from)) id_ = from;
    }

    const keel_device_set* set_ = nullptr;
    DeviceId id_ = KEEL_DEVICE_NONE;
  };

  explicit DeviceSet(const DeviceCache& cache, std::initializer_list<DeviceId> ids = {})
      : set_(detail::output_of<keel_device_set*>(keel_device_set_new, cache.get())) {
    for (DeviceId id : ids) insert(id);
  }
  DeviceSet(const DeviceSet& other)
      : set_(detail::output_of<keel_device_set*>(keel_device_set_copy, other.get())) {}
  DeviceSet(DeviceSet&&) noexcept = default;
  DeviceSet& operator=(const DeviceSet& other) { return *this = DeviceSet(other); }
  DeviceSet& operator=(DeviceSet&&) noexcept = default;

  void insert(DeviceId id) { check(keel_device_set_insert(get(), id)); }
  void remove(DeviceId id) { check(keel_device_set_remove(get(), id)); }
  bool contains(DeviceId id) const noexcept { return keel_device_set_contains(get(), id); }
  size_t size() const noexcept { return keel_device_set_size(get()); }
  bool empty() const noexcept { return begin() == end(); }
  iterator begin() const noexcept { return {get(), 0}; }
  iterator end() const noexcept { return {}; }

  DeviceSet& operator|=(const DeviceSet& other) {
    check(keel_device_set_union(get(), other.get()));
    return *this;
  }
  DeviceSet& operator&=(const DeviceSet& other) {
    check(keel_device_set_intersect(get(), other.get()));
    return *this;
  }
  friend DeviceSet operator|(DeviceSet a, const DeviceSet& b) { return std::move(a |= b); }
  friend DeviceSet operator&(DeviceSet a, const DeviceSet& b) { return std::move(a &= b); }
  friend bool operator==(const DeviceSet& a, const DeviceSet& b) noexcept {
    return keel_device_set_equal(a.get(), b.get());
  }
  friend bool operator!=(const DeviceSet& a, const DeviceSet& b) noexcept { return !(a == b); }

  // Returns the set as "[name,name]", with the names in order of id.
  std::string to_string() const {
    return detail::take_text(detail::output_of<char*>(keel_device_set_to_string, get()));
  }

  // Returns the set's GPU if it has one, otherwise its device of unknown class, and otherwise its
  // CPU. Throws a PickError if the set is empty or its devices clash. keel_device_set_pick says
  // which devices clash, and what `allow_mixing` allows.
  DeviceId pick(bool allow_mixing = false) const {
    DeviceId id = KEEL_DEVICE_NONE;
    const keel_status status = keel_device_set_pick(get(), allow_mixing, &id);
    if (status == KEEL_OK) return id;
    const Error error(status, keel_last_error());
    throw PickError(error, outcome(allow_mixing));
  }

  // Does what pick() does, but returns std::nullopt instead of throwing a PickError.
  std::optional<DeviceId> maybe_pick(bool allow_mixing = false) const {
    const keel_device_pick picked = outcome(allow_mixing);
    if (picked.reason != KEEL_DEVICE_PICK_OK) return std::nullopt;
    return picked.device;
  }

  keel_device_set* get() noexcept { return set_.get(); }
  const keel_device_set* get() const noexcept { return set_.get(); }

 private:
  keel_device_pick outcome(bool allow_mixing) const {
    return detail::output_of<keel_device_pick>(keel_device_set_maybe_pick, get(), allow_mixing);
  }

  detail::Handle<keel_device_set, keel_device_set_free> set_;
};

}  // namespace keel
