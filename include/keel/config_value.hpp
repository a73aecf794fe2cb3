// Converts between a T and a keel_config_value. Only keel::Config<T> uses this header.
#pragma once

#include <limits>
#include <type_traits>

#include "core.hpp"

namespace keel::detail {

template <class T>
void delete_as(void* object) noexcept {
  delete static_cast<T*>(object);
}

template <class T>
class ConfigCodec {
 public:
  static constexpr keel_config_type type = std::is_same_v<T, bool>       ? KEEL_CONFIG_TYPE_BOOL
                                           : std::is_integral_v<T>       ? KEEL_CONFIG_TYPE_INT
                                           : std::is_enum_v<T>           ? KEEL_CONFIG_TYPE_ENUM
                                           : std::is_floating_point_v<T> ? KEEL_CONFIG_TYPE_DOUBLE
                                           : std::is_same_v<T, std::string>
                                               ? KEEL_CONFIG_TYPE_STRING
                                               : KEEL_CONFIG_TYPE_OBJECT;

  // Converts `value` to a keel_config_value and passes that to `store`, which returns a
  // keel_status. Throws if `store` fails. Keel takes over an object only if `store` succeeds.
  template <class Store>
  void give(T value, Store store) const {
    keel_config_value given{};
    given.type = type;
    if constexpr (type == KEEL_CONFIG_TYPE_OBJECT) {
      auto object = std::make_unique<T>(std::move(value));
      given.object = object.get();
      given.release = release_;
      check(store(&given));
      object.release();
    } else {
      if constexpr (type == KEEL_CONFIG_TYPE_STRING) {
        value = c_text(value, "value");
        given.string = value.c_str();
      } else if constexpr (type == KEEL_CONFIG_TYPE_DOUBLE) {
        given.real = static_cast<double>(value);
      } else {
        given.integer = static_cast<int64_t>(value);
        if (std::is_unsigned_v<T> && given.integer < 0) {
          throw Error(KEEL_ERROR_ARGUMENT, "value does not fit in a signed 64-bit integer");
        }
      }
      check(store(&given));
    }
  }

  T decode(const keel_config_value& value) const {
    if constexpr (type == KEEL_CONFIG_TYPE_OBJECT) {
      if (value.release != release_) {
        throw Error(KEEL_ERROR_CONFLICT, "the setting holds an object of another type");
      }
      return *static_cast<const T*>(value.object);
    } else if constexpr (type == KEEL_CONFIG_TYPE_STRING) {
      return value.string;
    } else if constexpr (type == KEEL_CONFIG_TYPE_DOUBLE) {
      return static_cast<T>(value.real);
    } else {
      return from_integer(value.integer);
    }
  }

  static T from_integer(int64_t integer) {
    if constexpr (type == KEEL_CONFIG_TYPE_INT) {
      if (static_cast<int64_t>(static_cast<T>(integer)) != integer ||
          (std::is_unsigned_v<T> && integer < 0)) {
        throw Error(KEEL_ERROR_ARGUMENT,
                    "expected an integer from " + std::to_string(std::numeric_limits<T>::min()) +
                        " to " + std::to_string(std::numeric_limits<T>::max()) + ", got " +
                        std::to_string(integer));
      }
    }
    return static_cast<T>(integer);
  }

 private:
  // decode() recognises an object of type T by its release function. The function's address is
  // stored because each shared library may have its own copy of delete_as<T>.
  keel_release release_ = delete_as<T>;
};

}  // namespace keel::detail
