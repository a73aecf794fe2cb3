#include "keel/config.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

#include "throws.h"

namespace {

enum class Precision { kLow, kHigh };

template <class T>
void ExpectBehavesAsACell(T first, T second, keel::ConfigOptions<T> options = {}) {
  const keel::Config<T> config("cell", first, options);
  EXPECT_EQ(config.get(), first);
  EXPECT_FALSE(config.swap_local(second).has_value());
  EXPECT_EQ(config.get(), second);
  EXPECT_EQ(config.get_global(), first);
  EXPECT_EQ(*config.swap_local(std::nullopt), second);
  config.set_global(second);
  EXPECT_EQ(config.get(), second);
  EXPECT_FALSE(config.get_local().has_value());
}

TEST(Config, HoldsEachKindOfType) {
  ExpectBehavesAsACell(true, false);
  ExpectBehavesAsACell<size_t>(1, 2);
  ExpectBehavesAsACell(0.5f, 2.0f);
  ExpectBehavesAsACell<std::string>("a", "");
  ExpectBehavesAsACell(Precision::kLow, Precision::kHigh, {"", "", {"low", "high"}});
  ExpectBehavesAsACell<std::vector<int>>({1, 2}, {});
}

TEST(Config, ScopesNestAndUnwind) {
  const keel::Config<std::string> name("name", "global");
  const auto outer = name.scope("outer");
  try {
    const auto inner = name.scope(std::nullopt);
    throw std::runtime_error(name.get());
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "global");
  }
  EXPECT_EQ(name.get(), "outer");
}

TEST(Config, CapturedOverridesTravel) {
  const keel::Config<int> depth("depth", 0);
  const auto scope = depth.scope(1);
  const std::function<void()> job = [&, overrides = keel::ConfigOverrides::capture()] {
    {
      const auto applied = overrides.apply();
      EXPECT_EQ(depth.get(), 1);
    }
    EXPECT_EQ(depth.get(), 0);
  };
  std::thread(job).join();
}

TEST(Config, ObjectsAndValidatorsAreDestroyedEvenWhenRefused) {
  using Shared = std::shared_ptr<int>;
  const Shared good = std::make_shared<int>(1), bad = std::make_shared<int>(2);
  {
    keel::ConfigOptions<Shared> options;
    options.validator = [good](const Shared& value) {
      if (value != good) throw std::invalid_argument("not that one");
    };
    EXPECT_ERROR(keel::Config<Shared>("shared", bad, options), KEEL_ERROR_CALLBACK, "not that one");
    const keel::Config<Shared> config("shared", good, options);
    EXPECT_ERROR(config.set_local(bad), KEEL_ERROR_CALLBACK, "not that one");
    config.set_local(good);
  }
  EXPECT_EQ(good.use_count(), 1);
  EXPECT_EQ(bad.use_count(), 1);
}

TEST(Config, OptionsAreFoundListedAndSetFromText) {
  setenv("KEEL_TEST_PRECISION", " 'HIGH' ", 1);
  const auto precision = keel::Config<Precision>::option(
      "precision", Precision::kLow, {"Of products.", "KEEL_TEST_PRECISION", {"low", "high"}});
  EXPECT_EQ(precision.get(), Precision::kHigh);
  EXPECT_EQ(keel::AnyConfig::list(), std::vector<std::string>{"precision"});

  const auto found = keel::AnyConfig::find("Precision");
  EXPECT_STREQ(found.name(), "precision");
  EXPECT_STREQ(found.help(), "Of products.");
  found.set_global_text("Low");
  EXPECT_EQ(found.text(), "low");
  EXPECT_EQ(keel::Config<Precision>::find("precision").get(), Precision::kLow);
  EXPECT_ERROR(keel::Config<int>::find("precision"), KEEL_ERROR_ARGUMENT, "another type");
}

TEST(Config, MarkedOptionsMakeTheCacheKey) {
  keel::ConfigOptions<int> marked;
  marked.in_cache_key = true;
  const auto level = keel::Config<int>::option("level", 1, marked);
  const auto verbosity = keel::Config<int>::option("verbosity", 1);
  const auto scope = level.scope(2);
  EXPECT_EQ(keel::AnyConfig::cache_key(), "level int 2\n");
  EXPECT_ERROR(keel::Config<int>("plain", 1, marked), KEEL_ERROR_ARGUMENT, "registered option");
}

TEST(Config, NothingIsSilentlyCutOrMisread) {
  const keel::Config<uint8_t> small("small", 1);
  EXPECT_ERROR(small.set_global_text("256"), KEEL_ERROR_CALLBACK, "from 0 to 255, got 256");
  const keel::Config<uint64_t> large("large", 1);
  EXPECT_ERROR(large.set_global_text("-1"), KEEL_ERROR_CALLBACK, "got -1");
  EXPECT_ERROR(large.set_global(UINT64_MAX), KEEL_ERROR_ARGUMENT, "does not fit");
  EXPECT_ERROR(keel::Config<std::string>("a", std::string("a\0b", 3)), KEEL_ERROR_ARGUMENT, "NUL");

  const keel::Config<std::vector<int>> list("list", {});
  keel_config_value foreign{};
  foreign.type = KEEL_CONFIG_TYPE_OBJECT;
  keel::check(keel_config_set_global(list.handle(), &foreign));
  EXPECT_ERROR(list.get(), KEEL_ERROR_CONFLICT, "another type");
}

}  // namespace
