// Values, scopes and the life of objects.

#include <cmath>
#include <thread>

#include "cells.h"

namespace {

TEST(Cell, HoldsEachType) {
  Cell flag(Integer(KEEL_CONFIG_TYPE_BOOL, 256)), count(Int(INT64_MIN)), ratio(Double(-0.0));
  Cell mode(Enum(1), EnumOptions()), object(Object(nullptr, nullptr));
  EXPECT_TRUE(keel_config_get_bool(flag));
  EXPECT_EQ(flag.Get().integer, 1);
  EXPECT_EQ(keel_config_get_int(count), INT64_MIN);
  EXPECT_TRUE(std::signbit(keel_config_get_double(ratio)));
  EXPECT_EQ(keel_config_get_int(mode), 1);
  EXPECT_EQ(keel_config_type_of(mode), KEEL_CONFIG_TYPE_ENUM);
  EXPECT_STREQ(keel_config_choice(mode, 2), "deny");
  EXPECT_EQ(keel_config_choice(mode, 3), nullptr);
  EXPECT_EQ(object.Get().type, KEEL_CONFIG_TYPE_OBJECT);
  EXPECT_STREQ(keel_config_name(flag), "cell");
  EXPECT_STREQ(keel_config_help(flag), "");

  EXPECT_EQ(keel_config_get_int(flag), 0);
  EXPECT_EQ(keel_config_get_double(mode), 0);
  EXPECT_FALSE(keel_config_get_bool(count));
  EXPECT_EQ(keel_config_get_object(count), nullptr);
}

TEST(Cell, CopiesAStringAsItIs) {
  char text[] = " 'é' ";
  Cell cell(String(text));
  text[0] = 'x';
  EXPECT_STREQ(cell.Get().string, " 'é' ");
}

TEST(Cell, AnOverrideWinsUntilItIsUnset) {
  Cell cell(Int(1)), namesake(Int(7));
  EXPECT_EQ(cell.Local().type, KEEL_CONFIG_TYPE_UNSET);
  ASSERT_OK(keel_config_set_local(cell, Int(0)));
  ASSERT_OK(keel_config_set_global(cell, Int(3)));
  EXPECT_EQ(keel_config_get_int(cell), 0);
  EXPECT_EQ(cell.Get().integer, 0);
  EXPECT_EQ(cell.Local().type, KEEL_CONFIG_TYPE_INT);
  EXPECT_EQ(cell.Global().integer, 3);
  EXPECT_EQ(keel_config_get_int(namesake), 7);
  std::thread([&] { EXPECT_EQ(keel_config_get_int(cell), 3); }).join();
  ASSERT_OK(keel_config_set_local(cell, Unset()));
  EXPECT_EQ(keel_config_get_int(cell), 3);
}

TEST(Cell, SwapGivesThePreviousOverrideEvenInPlace) {
  Cell cell(String("global"));
  Value value = String("first");
  ASSERT_OK(keel_config_swap_local(cell, value, value));
  EXPECT_EQ(value.type, KEEL_CONFIG_TYPE_UNSET);
  ASSERT_OK(keel_config_swap_local(cell, Unset(), value));
  EXPECT_STREQ(value.string, "first");
  EXPECT_STREQ(cell.Get().string, "global");
}

TEST(Scopes, NestAndRestoreOnlyTheirOwnCell) {
  Cell cell(Int(0)), other(Int(0));
  {
    Scope outer = Enter(cell, Int(1));
    {
      Scope inner = Enter(cell, Unset());
      EXPECT_EQ(keel_config_get_int(cell), 0);
      ASSERT_OK(keel_config_set_local(cell, Int(2)));
      ASSERT_OK(keel_config_set_local(other, Int(5)));
    }
    EXPECT_EQ(keel_config_get_int(cell), 1);
  }
  EXPECT_EQ(cell.Local().type, KEEL_CONFIG_TYPE_UNSET);
  EXPECT_EQ(keel_config_get_int(other), 5);
}

TEST(Scopes, ChangeNothingOnAnotherThread) {
  Cell cell(Int(0));
  Scope scope(nullptr, keel_config_scope_free);
  std::thread([&] { scope = Enter(cell, Int(1)); }).join();
  std::thread([&] {
    ASSERT_OK(keel_config_set_local(cell, Int(2)));
    scope.reset();
    EXPECT_EQ(keel_config_get_int(cell), 2);
  }).join();
}

TEST(Scopes, CapturedOverridesReplaceAnotherThreadsForAWhile) {
  Cell captured(Int(0)), own(Int(0));
  keel_config_overrides* overrides;
  {
    Scope scope = Enter(captured, Int(1));
    ASSERT_OK(keel_config_overrides_new(&overrides));
  }
  std::thread([&] {
    ASSERT_OK(keel_config_set_local(own, Int(2)));
    keel_config_scope* scope;
    ASSERT_OK(keel_config_overrides_apply(overrides, &scope));
    keel_config_overrides_free(overrides);
    EXPECT_EQ(keel_config_get_int(captured), 1);
    EXPECT_EQ(keel_config_get_int(own), 0);
    ASSERT_OK(keel_config_set_local(captured, Int(3)));
    keel_config_scope_free(scope);
    EXPECT_EQ(keel_config_get_int(captured), 0);
    EXPECT_EQ(keel_config_get_int(own), 2);
  }).join();
}

TEST(Objects, AreReleasedAsSoonAsNothingHoldsThem) {
  Releases first{0}, second{0}, local{0};
  Cell cell(Counted(first));
  Value held = cell.Get();
  ASSERT_OK(keel_config_set_global(cell, Counted(second)));
  EXPECT_EQ(first, 0);
  keel_config_value_clear(held);
  keel_config_value_clear(held);
  EXPECT_EQ(first, 1);

  ASSERT_OK(keel_config_set_local(cell, Counted(local)));
  cell.Free();
  EXPECT_EQ(second, 1);
  EXPECT_EQ(local, 1);
}

TEST(Objects, OneThatWasReadIsSharedWhenGivenBack) {
  Releases releases{0}, edited{0};
  {
    Cell cell(Counted(releases)), other(cell.Get());
    ASSERT_OK(keel_config_set_local(cell, cell.Get()));
    ASSERT_OK(keel_config_set_global(cell, cell.Get()));
    EXPECT_EQ(other.Get().object, &releases);

    Value value = cell.Get();
    value.object = &edited;
    ASSERT_OK(keel_config_set_global(other, value));
    EXPECT_EQ(other.Get().object, &edited);
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
  EXPECT_EQ(edited, 1);
}

TEST(Objects, StayTheCallersWhenACallFails) {
  Releases releases{0};
  Cell number(Int(0), Options(KEEL_CONFIG_REGISTER), "taken");
  keel_config_options options = Options(KEEL_CONFIG_REGISTER);
  options.validator_data = &releases;
  options.validator_release = CountRelease;
  keel_config* config;
  EXPECT_FAILS(keel_config_new("taken", Counted(releases), &options, &config), KEEL_ERROR_CONFLICT,
               "taken");
  EXPECT_FAILS(keel_config_set_global(number, Counted(releases)), KEEL_ERROR_ARGUMENT, "object");
  EXPECT_FAILS(keel_config_set_local(number, Counted(releases)), KEEL_ERROR_ARGUMENT, "object");
  EXPECT_EQ(releases, 0);
}

TEST(Objects, AThreadsOverridesAreReleasedWhenItExits) {
  Releases global{0}, local{0};
  Cell cell(Counted(global));
  std::thread([&] { ASSERT_OK(keel_config_set_local(cell, Counted(local))); }).join();
  EXPECT_EQ(local, 1);
}

TEST(Objects, AFreedCellsOverrideGoesAtTheThreadsNextChange) {
  Releases global{0}, local{0};
  Cell cell(Counted(global));
  ASSERT_OK(keel_config_set_local(cell, Counted(local)));
  std::thread([&] { cell.Free(); }).join();
  EXPECT_EQ(global, 1);
  Cell fresh(Object(nullptr, nullptr));
  EXPECT_EQ(fresh.Local().type, KEEL_CONFIG_TYPE_UNSET);
  ASSERT_OK(keel_config_set_local(fresh, Unset()));
  EXPECT_EQ(local, 1);
}

TEST(Objects, AReleaseMayUseTheSameCellEvenAtThreadExit) {
  static Releases releases;
  releases = 0;
  Cell cell(Object(nullptr, nullptr));
  const auto set_again = [](void* cell) {
    EXPECT_OK(keel_config_set_global(static_cast<keel_config*>(cell), Counted(releases)));
    EXPECT_OK(keel_config_set_local(static_cast<keel_config*>(cell), Counted(releases)));
  };
  ASSERT_OK(keel_config_set_local(cell, Object(cell, set_again)));
  ASSERT_OK(keel_config_set_local(cell, Unset()));
  EXPECT_EQ(cell.Local().object, &releases);
  ASSERT_OK(keel_config_set_global(cell, Object(cell, set_again)));
  ASSERT_OK(keel_config_set_global(cell, Object(nullptr, nullptr)));
  EXPECT_EQ(cell.Global().object, &releases);
  std::thread([&] { ASSERT_OK(keel_config_set_local(cell, Object(cell, set_again))); }).join();
  cell.Free();
  EXPECT_EQ(releases, 6);
}

TEST(Objects, CanBeQueuedInsteadOfReleased) {
  char first, second;
  Cell cell(Object(&first, nullptr), Options(KEEL_CONFIG_QUEUE_RELEASES));
  EXPECT_EQ(keel_config_next_released(cell), nullptr);
  std::thread([&] {
    ASSERT_OK(keel_config_set_local(cell, Object(nullptr, nullptr)));
    ASSERT_OK(keel_config_set_local(cell, Object(&second, nullptr)));
    EXPECT_EQ(keel_config_get_object(cell), &second);
  }).join();
  EXPECT_EQ(keel_config_get_object(cell), &first);
  ASSERT_OK(keel_config_set_global(cell, Object(nullptr, nullptr)));
  EXPECT_EQ(keel_config_next_released(cell), &second);
  EXPECT_EQ(keel_config_next_released(cell), &first);
  EXPECT_EQ(keel_config_next_released(cell), nullptr);
}

}  // namespace
