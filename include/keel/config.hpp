// Settings that have a global value, and that each thread can override. keel.h has the details.
//
//   keel::Config<int> depth("depth", 1);
//   const auto scope = depth.scope(2);  // This thread, its launches and its loops now see 2.
#pragma once

#include <functional>
#include <optional>
#include <sstream>
#include <type_traits>
#include <vector>

#include "config_value.hpp"
#include "core.hpp"

namespace keel {

// A change to the calling thread's overrides, which the destructor undoes. Destroy the innermost
// scope first, on the thread and in the task that made it.
class [[nodiscard]] ConfigScope {
 public:
  explicit ConfigScope(keel_config_scope* scope) noexcept : scope_(scope) {}
  ConfigScope(ConfigScope&&) noexcept = default;
  // Assignment is deleted because it would end the outer scope before the inner one.
  ConfigScope& operator=(ConfigScope&&) = delete;

 private:
  detail::Handle<keel_config_scope, keel_config_scope_free> scope_;
};

// The overrides that a thread had at one moment. Capture them on one thread and apply them on
// another to carry them into an executor of your own. Copies share the captured values.
class ConfigOverrides {
 public:
  // Captures all of the calling thread's overrides.
  static ConfigOverrides capture() {
    return ConfigOverrides(detail::output_of<keel_config_overrides*>(keel_config_overrides_new));
  }

  // Replaces all of the calling thread's overrides with these, until the scope is destroyed.
  ConfigScope apply() const {
    return ConfigScope(
        detail::output_of<keel_config_scope*>(keel_config_overrides_apply, overrides_.get()));
  }

 private:
  explicit ConfigOverrides(keel_config_overrides* overrides)
      : overrides_(overrides, keel_config_overrides_free) {}

  std::shared_ptr<keel_config_overrides> overrides_;
};

// A handle to a cell of any type, which reads and sets the value as text. Use it to handle a
// command line or to print help.
class AnyConfig {
 public:
  // Looks up an option by name as keel_config_find does, and throws an Error if there is none.
  static AnyConfig find(std::string_view name) {
    return AnyConfig(
        detail::output_of<keel_config*>(keel_config_find, detail::c_text(name, "name").c_str()));
  }

  // Returns the names of all options, in alphabetical order.
  static std::vector<std::string> list() {
    std::istringstream lines(detail::take_text(detail::output_of<char*>(keel_config_list)));
    std::vector<std::string> names;
    for (std::string name; std::getline(lines, name);) names.push_back(name);
    return names;
  }

  // The calling thread's values of the options that are in_cache_key, as text that can be stored.
  static std::string cache_key() {
    return detail::take_text(detail::output_of<char*>(keel_config_cache_key));
  }

  const char* name() const noexcept { return keel_config_name(handle()); }
  const char* help() const noexcept { return keel_config_help(handle()); }

  // Returns what Config::get() would, as text. Throws an Error if the cell holds an object.
  std::string text() const {
    return detail::take_text(detail::output_of<char*>(keel_config_get_text, handle()));
  }

  // Parses text as a person typed it, and makes the result the global value. Throws an Error if the
  // text does not parse or the validator refuses the value.
  void set_global_text(std::string_view text) const {
    const std::string copy = detail::c_text(text, "text");
    keel_config_value value{};
    value.type = KEEL_CONFIG_TYPE_TEXT;
    value.string = copy.c_str();
    check(keel_config_set_global(handle(), &value));
  }

  const keel_config* handle() const noexcept { return config_.get(); }

 protected:
  explicit AnyConfig(keel_config* config) noexcept : config_(config) {}

 private:
  detail::Handle<keel_config, keel_config_free> config_;
};

// What a cell may have besides a name and a value. keel_config_options has the details.
template <class T>
struct ConfigOptions {
  std::string help = {};
  // The name of an environment variable. It is read once, when the cell is made, and its value
  // replaces the initial value.
  std::string env = {};
  // If T is an enum, these are the names of its values 0, 1, 2 and so on.
  std::vector<std::string> choices = {};
  // Checks each value before the cell stores it, and throws to refuse it. The call that gave the
  // value then throws an Error that includes the exception's message.
  std::function<void(const T&)> validator = {};
  // Makes it part of AnyConfig::cache_key(). Only for option(), and not for an object.
  bool in_cache_key = false;
};

// A handle to a cell that holds a T. T may be bool, an integer, a floating-point type, std::string
// or an enum that has choices. Any other copyable type is stored as an object. Reads return a copy,
// so keep a large value in a shared_ptr. Any number of threads may use it at once.
template <class T>
class Config : public AnyConfig {
 public:
  // Makes a cell whose global value is `initial`. The name is only a label, and need not be unique.
  Config(std::string_view name, T initial, ConfigOptions<T> options = {})
      : AnyConfig(define(name, std::move(initial), std::move(options), 0)) {}

  // Makes a cell and registers it as an option, so that find() and list() know it for as long as it
  // lives. Throws an Error if another option has that name.
  static Config option(std::string_view name, T initial, ConfigOptions<T> options = {}) {
    return Config(define(name, std::move(initial), std::move(options), KEEL_CONFIG_REGISTER));
  }

  // Looks up an option by name. Throws an Error if there is none, or if its type does not match T.
  static Config find(std::string_view name) {
    static_assert(Codec::type != KEEL_CONFIG_TYPE_OBJECT, "an object's type cannot be checked");
    AnyConfig found = AnyConfig::find(name);
    if (keel_config_type_of(found.handle()) != Codec::type) {
      throw Error(KEEL_ERROR_ARGUMENT, "option \"" + std::string(name) + "\" has another type");
    }
    return Config(std::move(found));
  }

  // Returns the calling thread's override if it has one, and otherwise the global value.
  T get() const {
    if constexpr (std::is_same_v<T, bool>) {
      return keel_config_get_bool(handle());
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return Codec::from_integer(keel_config_get_int(handle()));
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(keel_config_get_double(handle()));
    } else {
      return *read(keel_config_get);
    }
  }

  T get_global() const { return *read(keel_config_get_global); }

  // Replaces the global value. A thread that has an override goes on reading its override.
  void set_global(T value) const {
    codec_.give(std::move(value),
                [&](auto given) { return keel_config_set_global(handle(), given); });
  }

  // Returns the calling thread's override, or std::nullopt if it has none.
  std::optional<T> get_local() const { return read(keel_config_get_local); }

  // Sets the calling thread's override, or removes it if `value` is std::nullopt.
  void set_local(std::optional<T> value) const {
    give_local(std::move(value),
               [&](auto given) { return keel_config_set_local(handle(), given); });
  }

  // Does what set_local() does, and returns the override that it replaces.
  std::optional<T> swap_local(std::optional<T> value) const {
    std::optional<T> previous = get_local();
    set_local(std::move(value));
    return previous;
  }

  // Does what set_local() does, and restores the previous override when the scope is destroyed.
  ConfigScope scope(std::optional<T> value) const {
    keel_config_scope* scope = nullptr;
    give_local(std::move(value),
               [&](auto given) { return keel_config_scope_new(handle(), given, &scope); });
    return ConfigScope(scope);
  }

 private:
  using Codec = detail::ConfigCodec<T>;
  using Validator = std::function<void(const T&)>;

  explicit Config(keel_config* config) noexcept : AnyConfig(config) {}
  explicit Config(AnyConfig config) noexcept : AnyConfig(std::move(config)) {}

  static keel_config* define(std::string_view name, T initial, ConfigOptions<T> options,
                             uint64_t flags) {
    const std::string c_name = detail::c_text(name, "name");
    const std::string help = detail::c_text(options.help, "help");
    const std::string env = detail::c_text(options.env, "env");
    std::vector<const char*> choices;
    for (std::string& choice : options.choices) {
      choice = detail::c_text(choice, "a choice");
      choices.push_back(choice.c_str());
    }
    auto validator = std::make_unique<Validator>(std::move(options.validator));

    keel_config_options c_options{};
    c_options.size = sizeof c_options;
    c_options.flags = flags | (options.in_cache_key ? KEEL_CONFIG_IN_CACHE_KEY : 0);
    c_options.help = help.c_str();
    c_options.env = env.empty() ? nullptr : env.c_str();
    c_options.choices = choices.data();
    c_options.choice_count = choices.size();
    // An integer cell always has a validator, because decoding checks the range. Otherwise text
    // could set a value that T cannot hold.
    c_options.validator = *validator || std::is_integral_v<T> ? validate : nullptr;
    c_options.validator_data = validator.get();
    c_options.validator_release = detail::delete_as<Validator>;

    keel_config* config = nullptr;
    Codec().give(std::move(initial), [&](auto given) {
      return keel_config_new(c_name.c_str(), given, &c_options, &config);
    });
    validator.release();
    return config;
  }

  static int validate(const keel_config_value* value, void* data) noexcept {
    return detail::Relay().run([&] {
      const T decoded = Codec().decode(*value);
      if (const Validator& validator = *static_cast<Validator*>(data)) validator(decoded);
    });
  }

  template <class Store>
  void give_local(std::optional<T> value, Store store) const {
    if (value) return codec_.give(std::move(*value), store);
    const keel_config_value unset{};
    check(store(&unset));
  }

  std::optional<T> read(decltype(keel_config_get) get) const {
    keel_config_value value{};
    check(get(handle(), &value));
    const detail::Handle<keel_config_value, keel_config_value_clear> held(&value);
    if (value.type == KEEL_CONFIG_TYPE_UNSET) return std::nullopt;
    return std::optional<T>(std::in_place, codec_.decode(value));
  }

  Codec codec_;
};

}  // namespace keel
