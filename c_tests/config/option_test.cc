// Options, text, the environment, and what is refused.

#include <cstdlib>
#include <vector>

#include "cells.h"

namespace {

void ExpectReads(const Cell& cell, std::vector<std::pair<const char*, const char*>> cases) {
  for (const auto& [typed, clean] : cases) {
    EXPECT_OK(keel_config_set_global(cell, Text(typed)));
    EXPECT_EQ(cell.AsText(), clean) << typed;
  }
}

void ExpectRefuses(const Cell& cell, const char* why, std::vector<const char*> cases) {
  const std::string before = cell.AsText();
  for (const char* typed : cases) {
    EXPECT_FAILS(keel_config_set_global(cell, Text(typed)), KEEL_ERROR_ARGUMENT, why) << typed;
  }
  EXPECT_EQ(cell.AsText(), before);
}

TEST(TypedText, ReadsAsTheCleanFormOrIsRefused) {
  Cell flag(Bool(true)), count(Int(0)), ratio(Double(0)), path(String(""));
  Cell mode(Enum(0), EnumOptions());
  ExpectReads(flag, {{"false", "false"}, {" ON\r\n", "true"}, {"'No'", "false"}, {"1", "true"}});
  ExpectRefuses(flag, "true or false", {"", "2", "flase", "\"true"});
  ExpectReads(count, {{" +12 ", "12"}, {"\"-1_000\"", "-1000"}, {"010", "10"}});
  ExpectRefuses(count, "decimal integer",
                {"", "0x10", "1,000", "1 2", "1.5", "4k", "_1", "1__0", "9223372036854775808"});
  ExpectReads(ratio, {{".5", "0.5"}, {"'1E-3'", "0.001"}, {"2", "2.0"}, {"-Inf", "-inf"}});
  ExpectRefuses(ratio, "a number", {"", "0,5", "50%", "1e999"});
  ExpectReads(mode, {{"warn", "Warn"}, {" \"DENY\" ", "deny"}});
  ExpectRefuses(mode, "\"cell\": expected one of allow, Warn, deny", {"", "1", "den"});
  ExpectReads(path, {{" \"/My Files\" ", "/My Files"}, {"", ""}});

  Scope scope = Enter(mode, Text("Allow"));
  EXPECT_EQ(mode.AsText(), "allow");
}

keel_status RefuseOdd(const keel_config_value* value, void*) {
  return value->integer % 2 ? keel_fail("must be even") : KEEL_OK;
}

// What an even int cell holds and prints when its variable is `text`.
std::pair<int64_t, std::string> FromEnvironment(const char* text) {
  keel_config_options options = Options();
  options.env = "KEEL_TEST_DEPTH";
  options.validator = RefuseOdd;
  setenv(options.env, text, 1);
  testing::internal::CaptureStderr();
  Cell cell(Int(2), options);
  setenv(options.env, "100", 1);
  return {keel_config_get_int(cell), testing::internal::GetCapturedStderr()};
}

TEST(Environment, ReplacesTheDefaultOnceUnlessItIsBlankOrBad) {
  using Seen = std::pair<int64_t, std::string>;
  const std::string warning = "keel: ignoring KEEL_TEST_DEPTH: setting \"cell\": ";
  EXPECT_EQ(FromEnvironment(" '8' "), Seen(8, ""));
  EXPECT_EQ(FromEnvironment(" "), Seen(2, ""));
  EXPECT_EQ(FromEnvironment("7"), Seen(2, warning + "must be even\n"));
  EXPECT_EQ(FromEnvironment("a\nb"),
            Seen(2, warning + "expected a decimal integer that fits in 64 bits, got \"a\\nb\"\n"));
}

TEST(Validator, GuardsEveryWayIn) {
  keel_config_options options = Options();
  options.validator = RefuseOdd;
  Cell cell(Int(0), options);
  keel_config* config = nullptr;
  keel_config_scope* scope = nullptr;
  Value previous = Int(9);
  for (const keel_status status :
       {keel_config_new("odd", Int(1), &options, &config), keel_config_set_global(cell, Int(1)),
        keel_config_set_global(cell, Text("1")), keel_config_set_local(cell, Int(1)),
        keel_config_swap_local(cell, Int(1), previous),
        keel_config_scope_new(cell, Int(1), &scope)}) {
    EXPECT_FAILS(status, KEEL_ERROR_CALLBACK, "must be even");
  }
  EXPECT_TRUE(!config && !scope && previous.integer == 9);
  EXPECT_EQ(keel_config_get_int(cell), 0);
}

TEST(Validator, CannotStopAScopeFromEndingAndItsDataIsReleased) {
  Releases refusing{0};
  keel_config_options options = Options();
  options.validator = [](auto, void* data) { return static_cast<Releases*>(data)->load(); };
  options.validator_data = &refusing;
  options.validator_release = CountRelease;
  Cell cell(Int(0), options);
  ASSERT_OK(keel_config_set_local(cell, Int(1)));
  Scope scope = Enter(cell, Int(2));
  refusing = 40;
  EXPECT_FAILS(keel_config_set_local(cell, Int(3)), KEEL_ERROR_CALLBACK, "code 40");
  scope.reset();
  EXPECT_EQ(keel_config_get_int(cell), 1);
  cell.Free();
  EXPECT_EQ(refusing, 41);
}

std::string Listing() {
  char* names = nullptr;
  EXPECT_OK(keel_config_list(&names));
  return TakeText(names);
}

TEST(Registry, FindsAndListsOptionsWhileTheyLive) {
  keel_config_options options = Options(KEEL_CONFIG_REGISTER);
  options.help = "Use 64-bit types.";
  Cell x64(Bool(false), options, "enable_x64"), debug(Int(0), options, "Debug"), plain(Int(0));
  EXPECT_EQ(Listing(), "Debug\nenable_x64\n");

  keel_config* found = nullptr;
  EXPECT_FAILS(keel_config_new("ENABLE_X64", Int(0), &options, &found), KEEL_ERROR_CONFLICT,
               "already an option \"enable_x64\"");
  EXPECT_FAILS(keel_config_find("cell", &found), KEEL_ERROR_NOT_FOUND, "no option \"cell\"");
  EXPECT_FAILS(keel_config_find("enabel_x64", &found), KEEL_ERROR_NOT_FOUND,
               "did you mean \"enable_x64\"?");
  ASSERT_OK(keel_config_find(" 'Enable-X64' ", &found));
  EXPECT_STREQ(keel_config_help(found), options.help);
  ASSERT_OK(keel_config_set_global(found, Text("yes")));
  EXPECT_TRUE(keel_config_get_bool(x64));

  x64.Free();
  EXPECT_TRUE(keel_config_get_bool(found));
  keel_config_free(found);
  EXPECT_EQ(Listing(), "Debug\n");
  EXPECT_FAILS(keel_config_find("enable_x64", &found), KEEL_ERROR_NOT_FOUND, "enable_x64");
  Cell again(Int(1), options, "enable_x64");
}

#define EXPECT_BAD(call, fragment) EXPECT_FAILS(call, KEEL_ERROR_ARGUMENT, fragment)

TEST(Refusals, Null) {
  Cell cell(Int(0));
  keel_config* config;
  keel_config_scope* scope;
  keel_config_overrides* overrides;
  char* text;
  EXPECT_BAD(keel_config_new(nullptr, Int(0), nullptr, &config), "name is NULL");
  EXPECT_BAD(keel_config_new("a", nullptr, nullptr, &config), "value is NULL");
  EXPECT_BAD(keel_config_new("a", Int(0), nullptr, nullptr), "config is NULL");
  EXPECT_BAD(keel_config_find(nullptr, &config), "name is NULL");
  EXPECT_BAD(keel_config_find("a", nullptr), "config is NULL");
  EXPECT_BAD(keel_config_list(nullptr), "names is NULL");
  for (const auto get : {keel_config_get, keel_config_get_global, keel_config_get_local}) {
    EXPECT_BAD(get(nullptr, Value()), "config is NULL");
    EXPECT_BAD(get(cell, nullptr), "value is NULL");
  }
  for (const auto set : {keel_config_set_global, keel_config_set_local}) {
    EXPECT_BAD(set(nullptr, Int(1)), "config is NULL");
    EXPECT_BAD(set(cell, nullptr), "value is NULL");
  }
  EXPECT_BAD(keel_config_get_text(nullptr, &text), "config is NULL");
  EXPECT_BAD(keel_config_get_text(cell, nullptr), "text is NULL");
  EXPECT_BAD(keel_config_swap_local(nullptr, Int(1), Value()), "config is NULL");
  EXPECT_BAD(keel_config_swap_local(cell, nullptr, Value()), "value is NULL");
  EXPECT_BAD(keel_config_swap_local(cell, Int(1), nullptr), "previous is NULL");
  EXPECT_BAD(keel_config_scope_new(nullptr, Int(1), &scope), "config is NULL");
  EXPECT_BAD(keel_config_scope_new(cell, nullptr, &scope), "value is NULL");
  EXPECT_BAD(keel_config_scope_new(cell, Int(1), nullptr), "scope is NULL");
  EXPECT_BAD(keel_config_overrides_new(nullptr), "overrides is NULL");
  EXPECT_BAD(keel_config_overrides_apply(nullptr, &scope), "overrides is NULL");
  ASSERT_OK(keel_config_overrides_new(&overrides));
  EXPECT_BAD(keel_config_overrides_apply(overrides, nullptr), "scope is NULL");
  keel_config_overrides_free(overrides);
  EXPECT_EQ(keel_config_get_int(cell), 0);

  EXPECT_FALSE(keel_config_name(nullptr) || keel_config_help(nullptr) ||
               keel_config_choice(nullptr, 0) || keel_config_type_of(nullptr) ||
               keel_config_get_bool(nullptr) || keel_config_get_int(nullptr) ||
               keel_config_get_double(nullptr) || keel_config_get_object(nullptr) ||
               keel_config_next_released(nullptr));
  keel_config_free(nullptr);
  keel_config_scope_free(nullptr);
  keel_config_overrides_free(nullptr);
  keel_config_value_clear(nullptr);
}

void ExpectEverySetterRefuses(const Cell& cell, Value value, keel_status status, const char* why) {
  keel_config_scope* scope;
  EXPECT_FAILS(keel_config_set_global(cell, value), status, why);
  EXPECT_FAILS(keel_config_set_local(cell, value), status, why);
  EXPECT_FAILS(keel_config_swap_local(cell, value, Value()), status, why);
  EXPECT_FAILS(keel_config_scope_new(cell, value, &scope), status, why);
}

TEST(Refusals, Values) {
  Cell string(String("kept")), mode(Enum(0), EnumOptions()), object(Object(nullptr, nullptr));
  const std::string longest(64 << 10, 'x'), too_long = longest + "x";
  const keel_status bad = KEEL_ERROR_ARGUMENT;
  for (const keel_config_type type : {KEEL_CONFIG_TYPE_STRING, KEEL_CONFIG_TYPE_TEXT}) {
    ExpectEverySetterRefuses(string, String(nullptr, type), bad, "value.string is NULL");
    ExpectEverySetterRefuses(string, String("a\xff", type), bad, "not UTF-8 at byte 1");
    ExpectEverySetterRefuses(string, String(too_long.c_str(), type), KEEL_ERROR_LIMIT, "65536");
  }
  ExpectEverySetterRefuses(string, Value(8), bad, "value.type is 8");
  ExpectEverySetterRefuses(string, Value(-1), bad, "value.type is -1");
  ExpectEverySetterRefuses(string, Int(1), bad, "expected a string, got an int");
  ExpectEverySetterRefuses(mode, Enum(3), bad, "from 0 to 2, got 3");
  ExpectEverySetterRefuses(mode, Enum(-1), bad, "from 0 to 2, got -1");
  ExpectEverySetterRefuses(object, Text("1"), bad, "no text form");
  EXPECT_BAD(keel_config_set_global(string, Unset()), "unset");
  char* text;
  EXPECT_BAD(keel_config_get_text(object, &text), "no text form");
  EXPECT_EQ(string.AsText(), "kept");
  EXPECT_OK(keel_config_set_global(string, String(longest.c_str())));
}

keel_status Define(const char* name, Value value, keel_config_options options = Options()) {
  keel_config* config = nullptr;
  const keel_status status = keel_config_new(name, value, &options, &config);
  EXPECT_EQ(config != nullptr, status == KEEL_OK);
  keel_config_free(config);
  return status;
}

template <class Field, class T>
keel_config_options With(Field field, T value, keel_config_options options = Options()) {
  options.*field = value;
  return options;
}

TEST(Refusals, Definitions) {
  using O = keel_config_options;
  const std::string long_name(4097, 'x'), long_help(65537, 'x');
  keel_config* config;
  EXPECT_BAD(Define("\xff", Int(0)), "name is not UTF-8");
  EXPECT_BAD(keel_config_find("\xff", &config), "name is not UTF-8");
  EXPECT_FAILS(Define(long_name.c_str(), Int(0)), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(keel_config_find(long_name.c_str(), &config), KEEL_ERROR_LIMIT, "4096");
  EXPECT_BAD(Define("two words", Int(0), Options(KEEL_CONFIG_REGISTER)), "one word");
  EXPECT_BAD(Define("", Int(0), Options(KEEL_CONFIG_REGISTER)), "one word");
  EXPECT_BAD(Define("a", Unset()), "unset");
  EXPECT_BAD(Define("a", Text("1")), "cannot be text");
  EXPECT_BAD(Define("a", Value(8)), "value.type is 8");
  EXPECT_BAD(Define("a", String("\xff")), "not UTF-8");
  EXPECT_BAD(Define("a", Int(0), Options(8)), "unknown bits 0x8");
  EXPECT_BAD(Define("a", Int(0), With(&O::size, 0)), "options.size");
  EXPECT_BAD(Define("a", Int(0), With(&O::help, "\xff")), "options.help is not UTF-8");
  EXPECT_FAILS(Define("a", Int(0), With(&O::help, long_help.c_str())), KEEL_ERROR_LIMIT, "help");
  EXPECT_BAD(Define("a", Int(0), With(&O::env, "\xff")), "options.env is not UTF-8");
  EXPECT_BAD(Define("a", Int(0), With(&O::env, "A=1")), "cannot name");
  EXPECT_FAILS(Define("a", Int(0), With(&O::env, long_name.c_str())), KEEL_ERROR_LIMIT, "env");
  EXPECT_BAD(Define("a", Object(nullptr, nullptr), With(&O::env, "A")), "environment");

  EXPECT_BAD(Define("a", Enum(0)), "needs choices");
  EXPECT_BAD(Define("a", Int(0), EnumOptions()), "no other type");
  EXPECT_BAD(Define("a", Enum(3), EnumOptions()), "from 0 to 2");
  EXPECT_BAD(Define("a", Enum(0), With(&O::choice_count, 1)), "options.choices is NULL");
  EXPECT_FAILS(Define("a", Enum(0), With(&O::choice_count, SIZE_MAX, EnumOptions())),
               KEEL_ERROR_LIMIT, "4096");
  const auto with_choice = [](const char* choice) {
    const char* const choices[] = {"a", "b", choice};
    return Define("a", Enum(0), With(&O::choices, +choices, EnumOptions()));
  };
  EXPECT_BAD(with_choice(nullptr), "a choice is NULL");
  EXPECT_BAD(with_choice("\xff"), "not UTF-8");
  EXPECT_BAD(with_choice(" c"), "padded");
  EXPECT_FAILS(with_choice(long_name.c_str()), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(with_choice("A"), KEEL_ERROR_CONFLICT, "twice");
}

}  // namespace
