// The key of the marked options. Callers store it, so its text is pinned here.

#include <thread>

#include "cells.h"

namespace {

constexpr uint64_t kMarked = KEEL_CONFIG_REGISTER | KEEL_CONFIG_IN_CACHE_KEY;

std::string Key() {
  char* key = nullptr;
  EXPECT_OK(keel_config_cache_key(&key));
  return TakeText(key);
}

TEST(CacheKey, HasEachLiveMarkedOptionInAlphabeticalOrder) {
  EXPECT_EQ(Key(), "");
  keel_config_options choices = EnumOptions();
  choices.flags = kMarked;
  Cell x64(Bool(true), Options(kMarked), "x64"), mode(Enum(1), choices, "Mode");
  Cell scale(Double(-0.0), Options(kMarked), "scale"), level(Int(-3), Options(kMarked), "level");
  Cell path(String("\t'é\\"), Options(kMarked), "path");
  Cell unmarked(Int(0), Options(KEEL_CONFIG_REGISTER), "unmarked");
  EXPECT_EQ(Key(), R"(level int -3
Mode enum "Warn"
path string "\t\'\xc3\xa9\\"
scale double 8000000000000000
x64 bool true
)");
  mode.Free(), path.Free(), scale.Free();
  EXPECT_EQ(Key(), "level int -3\nx64 bool true\n");
}

TEST(CacheKey, HasTheCallersOverrides) {
  Cell level(Int(1), Options(kMarked), "level");
  Scope scope = Enter(level, Int(2));
  EXPECT_EQ(Key(), "level int 2\n");
  std::thread([] { EXPECT_EQ(Key(), "level int 1\n"); }).join();
  scope.reset();
  EXPECT_EQ(Key(), "level int 1\n");
}

TEST(CacheKey, AStringCannotPassForAnotherOption) {
  Cell a(String("1\"\nb string \"2"), Options(kMarked), "a");
  const std::string one_option = Key();
  ASSERT_OK(keel_config_set_global(a, String("1")));
  Cell b(String("2"), Options(kMarked), "b");
  EXPECT_NE(Key(), one_option);
}

TEST(CacheKey, RefusesObjectsPlainCellsAndNull) {
  keel_config* config = nullptr;
  Releases releases{0};
  const keel_config_options marked = Options(kMarked), plain = Options(KEEL_CONFIG_IN_CACHE_KEY);
  EXPECT_FAILS(keel_config_new("mesh", Counted(releases), &marked, &config), KEEL_ERROR_ARGUMENT,
               "\"mesh\": an object has no stable form");
  EXPECT_EQ(releases, 0);
  EXPECT_FAILS(keel_config_new("level", Int(0), &plain, &config), KEEL_ERROR_ARGUMENT,
               "\"level\": only a registered option");
  EXPECT_FAILS(keel_config_cache_key(nullptr), KEEL_ERROR_ARGUMENT, "key is NULL");
  EXPECT_EQ(Key(), "");
}

}  // namespace
