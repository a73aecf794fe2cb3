#include <utility>

#include "fixture.h"

namespace {

using Strings = std::vector<std::string>;

// The value, then its items in braces if it is a list and in parentheses if not.
std::string Shape(const keel_allocator_entry& entry) {
  std::string items;
  EXPECT_EQ(entry.items == nullptr, entry.item_count == 0);
  for (size_t i = 0; i < entry.item_count; ++i) {
    EXPECT_STREQ(entry.items[i].key, entry.key);
    items += (i ? "|" : "") + Shape(entry.items[i]);
  }
  return entry.value + (entry.is_list ? "{" + items + "}" : items.empty() ? "" : "(" + items + ")");
}

TEST_F(Allocator, AKeyHookGetsItsOwnEntriesInTheOrderTyped) {
  ASSERT_OK(npu.Register(allocator));
  ASSERT_OK(xpu.Register(allocator));
  ASSERT_OK(
      Apply("' XPU_ANY = big one ;; npu_pool_mb:3, xpu_mb: 64 MiB, xpu_any=TRUE,"
            "expandable_segments_reserve_by_class:[xpu_mb:1], xpu_any:-DN=1,'"));
  EXPECT_EQ(xpu.values, (Strings{"xpu_Any=big one", "xpu_mb=64", "xpu_Any=True", "xpu_Any=-DN=1"}));
  EXPECT_EQ(npu.value, 3u);
}

TEST_F(Allocator, AKeyHookIsToldWhenNoneOfItsKeysIsPresent) {
  ASSERT_OK(xpu.Register(allocator));
  for (const char* without : {"", "max_split_size_mb:64"}) {
    ASSERT_OK(Apply("xpu_mb:1"));
    ASSERT_OK(Apply(without));
    EXPECT_EQ(xpu.values, Strings{});
  }
  EXPECT_EQ(xpu.outcomes, "++++");
}

TEST_F(Allocator, AListComesWithItsItems) {
  Strings shapes;
  xpu.on_entry = [&](auto& entry) { return shapes.push_back(Shape(entry)), 0; };
  ASSERT_OK(xpu.Register(allocator));
  ASSERT_OK(Apply("xpu_any:a, xpu_any:[ ], xpu_any:[a], xpu_mb:[1MB, 2,], xpu_any:[a : 1:b, c d]"));
  EXPECT_EQ(shapes,
            (Strings{"a", "[]{}", "[a]{a}", "[1,2]{1|2}", "[a:1:b,c d]{a:1:b(a|1|b)|c d}"}));
}

TEST_F(Allocator, TheLongestListArrivesWhole) {
  size_t items = 0;
  xpu.on_entry = [&](auto& entry) { return items = entry.item_count, 0; };
  ASSERT_OK(xpu.Register(allocator));
  std::string list;
  while (list.size() < 65526) list += "1,";
  ASSERT_OK(Apply("xpu_any:[" + list + "]"));
  EXPECT_EQ(items, 32763u);
}

TEST_F(Allocator, AMalformedEntryReachesNoKeyHook) {
  ASSERT_OK(xpu.Register(allocator));
  EXPECT_FAILS(Apply("xpu_mb:1,xpu_any"), KEEL_ERROR_ARGUMENT, "xpu_any: expected ':' and a value");
  EXPECT_FAILS(Apply("xpu_any:,xpu_mb:1"), KEEL_ERROR_ARGUMENT, "xpu_any: expected a value");
  EXPECT_FAILS(Apply("xpu_any:1 xpu_mb:1"), KEEL_ERROR_ARGUMENT, "expected ',' after the value");
  EXPECT_FAILS(Apply("xpu_any:[1,[2]]"), KEEL_ERROR_ARGUMENT, "expected an item");
  EXPECT_EQ(xpu.outcomes, "");
}

TEST_F(Allocator, AKeyHookChangesOnlyWithAWholeApply) {
  ASSERT_OK(npu.Register(allocator));
  ASSERT_OK(xpu.Register(allocator));
  ASSERT_OK(tpu.Register(allocator));
  EXPECT_FAILS(Apply("xpu_mb:1,tpu_streams:x"), KEEL_ERROR_CALLBACK, "tpu_streams");
  xpu.on_entry = [](auto& entry) { return keel_allocator_entry_refuse(&entry, "16 or more"); };
  EXPECT_FAILS(Apply("npu_pool_mb:1,max_split_size_mb:64,xpu_mb: 8"), KEEL_ERROR_CALLBACK,
               "xpu_mb: expected 16 or more at byte 43, not \"8\"");
  xpu.on_entry = [](auto&) { return keel_fail("no XPU here"); };
  EXPECT_FAILS(Apply("xpu_mb:1"), KEEL_ERROR_CALLBACK, "no XPU here");
  xpu.on_entry = [&](auto&) { return Apply(""); };
  EXPECT_FAILS(Apply("xpu_mb:1"), KEEL_ERROR_CALLBACK, "from an allocator hook");
  EXPECT_EQ(xpu.outcomes, "----");
  EXPECT_EQ(xpu.values, Strings{});
  EXPECT_EQ(npu.value, 0u);
  EXPECT_EQ(Canonical(allocator) + LastApplied(allocator), "");
}

TEST_F(Allocator, AnEntryReadsAsEachKindAndRefusesTheRest) {
  uint64_t integer = 0;
  double number = 0;
  bool flag = false;
  const auto refuses = [&](const keel_allocator_entry* entry, const char* why) {
    EXPECT_FAILS(keel_allocator_entry_uint64(entry, &integer), KEEL_ERROR_ARGUMENT, why);
    EXPECT_FAILS(keel_allocator_entry_double(entry, &number), KEEL_ERROR_ARGUMENT, why);
    EXPECT_FAILS(keel_allocator_entry_bool(entry, &flag), KEEL_ERROR_ARGUMENT, why);
    EXPECT_FAILS(keel_allocator_entry_refuse(entry, "more"), KEEL_ERROR_ARGUMENT, why);
  };
  xpu.on_entry = [&](const keel_allocator_entry& list) {
    const keel_allocator_entry *on = &list.items[0], *pair = &list.items[1];
    EXPECT_OK(keel_allocator_entry_bool(on, &flag));
    EXPECT_OK(keel_allocator_entry_uint64(&pair->items[0], &integer));
    EXPECT_OK(keel_allocator_entry_double(&pair->items[1], &number));
    refuses(&list, "at byte 8, not \"[on,+12:-.25,6 4]\"");
    refuses(pair, "at byte 13, not \"+12:-.25\"");
    refuses(&list.items[2], "xpu_Any: expected");
    EXPECT_FAILS(keel_allocator_entry_uint64(on, nullptr), KEEL_ERROR_ARGUMENT, "value is NULL");
    EXPECT_FAILS(keel_allocator_entry_double(on, nullptr), KEEL_ERROR_ARGUMENT, "value is NULL");
    EXPECT_FAILS(keel_allocator_entry_bool(on, nullptr), KEEL_ERROR_ARGUMENT, "value is NULL");
    EXPECT_FAILS(keel_allocator_entry_refuse(on, nullptr), KEEL_ERROR_ARGUMENT, "expected is NULL");
    EXPECT_FAILS(keel_allocator_entry_refuse(on, "\xff"), KEEL_ERROR_ARGUMENT, "UTF-8");
    EXPECT_FAILS(keel_allocator_entry_refuse(on, std::string(4097, 'a').c_str()), KEEL_ERROR_LIMIT,
                 "4096");
    return 0;
  };
  ASSERT_OK(xpu.Register(allocator));
  ASSERT_OK(Apply("xpu_any:[on, +12:-.25, 6 4]"));
  refuses(nullptr, "entry is NULL");
  keel_allocator_entry made{};
  refuses(&made, "entry.key is NULL");
  made.key = "key", made.value = "\xff";
  refuses(&made, "entry.value is not UTF-8");
  EXPECT_TRUE(flag);
  EXPECT_EQ(integer, 12u);
  EXPECT_EQ(number, -0.25);
}

TEST_F(Allocator, OnlyAKeyHookThatWasRegisteredIsReleased) {
  ASSERT_OK(npu.Register(allocator));
  const auto with_keys = [&](std::vector<const char*> keys) {
    keys.insert(keys.begin(), "xpu_mb");
    xpu.keys = keys;
    return xpu.Register(allocator);
  };
  EXPECT_FAILS(with_keys({"NPU_pool_mb"}), KEEL_ERROR_CONFLICT, "already a key");
  EXPECT_FAILS(with_keys({"a b"}), KEEL_ERROR_ARGUMENT, "cannot be a key");
  EXPECT_FAILS(with_keys({nullptr}), KEEL_ERROR_ARGUMENT, "NULL");
  EXPECT_FAILS(with_keys({"\xff"}), KEEL_ERROR_ARGUMENT, "UTF-8");
  EXPECT_FAILS(with_keys({std::string(4097, 'a').c_str()}), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(with_keys(std::vector<const char*>(256, "a")), KEEL_ERROR_LIMIT, "256");

  const auto add = keel_allocator_register_keys;
  keel_allocator_key_hook hook = xpu.Hook();
  EXPECT_FAILS(add(nullptr, &hook), KEEL_ERROR_ARGUMENT, "allocator is NULL");
  EXPECT_FAILS(add(allocator, nullptr), KEEL_ERROR_ARGUMENT, "hook is NULL");
  hook.keys = nullptr, hook.key_count = 1;
  EXPECT_FAILS(add(allocator, &hook), KEEL_ERROR_ARGUMENT, "keys is NULL");
  hook.parse = nullptr;
  EXPECT_FAILS(add(allocator, &hook), KEEL_ERROR_ARGUMENT, "parse is NULL");
  hook.size = 0;
  EXPECT_FAILS(add(allocator, &hook), KEEL_ERROR_ARGUMENT, "sizeof");
  EXPECT_FAILS(Apply("xpu_mb:1"), KEEL_ERROR_NOT_FOUND, "unknown key");

  ASSERT_OK(with_keys({}));
  EXPECT_EQ(xpu.releases, 0);
  keel_allocator_free(std::exchange(allocator, nullptr));
  EXPECT_EQ(xpu.releases, 1);
}

}  // namespace
