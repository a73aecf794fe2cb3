#include <utility>

#include "fixture.h"

namespace {

TEST_F(Allocator, HooksSeeTheCanonicalSpelling) {
  ASSERT_OK(npu.Register(allocator));
  ASSERT_OK(tpu.Register(allocator));
  ASSERT_OK(
      Apply("', NPU_POOL_MB = 64 MiB;; Expandable_Segments=1; tpu_streams:2,"
            "release_lock_on_hipmalloc:false, roundup_power2_divisions=[ 064M:2.0, ];'"));
  EXPECT_EQ(npu.seen,
            "npu_pool_mb:64,expandable_segments:True,tpu_streams:2,"
            "release_lock_on_cudamalloc:False,roundup_power2_divisions:[64:2]");
  EXPECT_EQ(tpu.seen, npu.seen);
  EXPECT_EQ(npu.value, 64u);
  EXPECT_EQ(tpu.value, 2u);
  ASSERT_OK(Apply(" "));
  EXPECT_EQ(npu.seen, "");
  EXPECT_EQ(npu.outcomes, "++");
}

TEST_F(Allocator, ARefusedApplyChangesNoBackEnd) {
  ASSERT_OK(npu.Register(allocator));
  ASSERT_OK(tpu.Register(allocator));
  EXPECT_FAILS(Apply("npu_pool_mb:1,max_split_size_mb:64,tpu_streams:2MB"), KEEL_ERROR_CALLBACK,
               "tpu_streams: expected a whole number from 0 to 2^64 - 1 at byte 47, not \"2MB\"");
  EXPECT_FAILS(Apply("npu_pool_mb:32GB,tpu_streams:2"), KEEL_ERROR_CALLBACK, "\"32GB\"");
  EXPECT_FAILS(Apply("npu_pool_mb:1,max_split_size_mb:1"), KEEL_ERROR_ARGUMENT, "max_split");
  tpu.on_parse = [](auto) { return keel_fail("no TPU here"); };
  EXPECT_FAILS(Apply("npu_pool_mb:1"), KEEL_ERROR_CALLBACK, "no TPU here");
  tpu.on_parse = [](auto) { return -7; };
  EXPECT_FAILS(Apply("npu_pool_mb:1"), KEEL_ERROR_CALLBACK, "code -7");
  EXPECT_EQ(npu.outcomes, "----");
  EXPECT_EQ(tpu.outcomes, "---");
  EXPECT_EQ(npu.value + tpu.value, 0u);
  EXPECT_EQ(Canonical(allocator) + LastApplied(allocator), "");
}

TEST_F(Allocator, HooksMayReadButNotWrite) {
  std::vector<std::string> read;
  npu.on_finish = [&] {
    read.push_back(Canonical(allocator));
    EXPECT_FAILS(Apply(""), KEEL_ERROR_STATE, "from an allocator hook");
    EXPECT_FAILS(tpu.Register(allocator), KEEL_ERROR_STATE, "from an allocator hook");
  };
  npu.on_parse = [&](auto) { return npu.on_finish(), 0; };
  ASSERT_OK(npu.Register(allocator));
  ASSERT_OK(Apply("max_split_size_mb:64"));
  EXPECT_EQ(read, (std::vector<std::string>{"", "max_split_size_mb:64"}));
  EXPECT_OK(tpu.Register(allocator));
}

TEST_F(Allocator, TheTokenizerReadsEachKindAndRefusesTheRest) {
  const char* keys[] = {"npu_flag", "npu_list"};
  keel_allocator_hook hook = npu.Hook();
  hook.keys = keys;
  hook.key_count = 2;
  npu.on_parse = [](const keel_allocator_tokens* tokens) {
    EXPECT_EQ(keel_allocator_tokens_count(tokens), 13u);
    size_t last = 0;
    uint64_t integer = 0;
    double number = 0;
    bool flag = false;
    const char* text = nullptr;
    EXPECT_TRUE(keel_allocator_tokens_equals(tokens, 2, "True"));
    EXPECT_FALSE(keel_allocator_tokens_equals(tokens, 2, "true"));
    EXPECT_OK(keel_allocator_tokens_bool(tokens, 2, &flag));
    EXPECT_OK(keel_allocator_tokens_text(tokens, 7, &text));
    EXPECT_OK(keel_allocator_tokens_double(tokens, 9, &number));
    EXPECT_OK(keel_allocator_tokens_uint64(tokens, 11, &integer));
    EXPECT_OK(keel_allocator_tokens_skip_key(tokens, 4, &last));

    const auto refuses = [&](const keel_allocator_tokens* from, size_t index, const char* why) {
      EXPECT_FAILS(keel_allocator_tokens_uint64(from, index, &integer), KEEL_ERROR_ARGUMENT, why);
      EXPECT_FAILS(keel_allocator_tokens_double(from, index, &number), KEEL_ERROR_ARGUMENT, why);
      EXPECT_FAILS(keel_allocator_tokens_bool(from, index, &flag), KEEL_ERROR_ARGUMENT, why);
      EXPECT_FAILS(keel_allocator_tokens_skip_key(from, index, &last), KEEL_ERROR_ARGUMENT, why);
      EXPECT_FALSE(keel_allocator_tokens_equals(from, index, "]"));
    };
    refuses(tokens, 7, "\"a=b\"");
    refuses(tokens, 13, "no token 13; there are 13");
    refuses(tokens, SIZE_MAX, "there are 13");
    refuses(nullptr, 0, "tokens is NULL");
    EXPECT_FAILS(keel_allocator_tokens_text(tokens, 13, &text), KEEL_ERROR_ARGUMENT, "no token");
    EXPECT_FAILS(keel_allocator_tokens_text(nullptr, 0, &text), KEEL_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILS(keel_allocator_tokens_text(tokens, 0, nullptr), KEEL_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILS(keel_allocator_tokens_uint64(tokens, 11, nullptr), KEEL_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILS(keel_allocator_tokens_double(tokens, 9, nullptr), KEEL_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILS(keel_allocator_tokens_bool(tokens, 2, nullptr), KEEL_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILS(keel_allocator_tokens_skip_key(tokens, 0, nullptr), KEEL_ERROR_ARGUMENT, "NULL");
    EXPECT_FALSE(keel_allocator_tokens_equals(tokens, 0, nullptr));
    EXPECT_FALSE(keel_allocator_tokens_equals(tokens, 0, "\xff"));
    EXPECT_FALSE(keel_allocator_tokens_equals(tokens, 0, std::string(65537, 'a').c_str()));
    EXPECT_EQ(keel_allocator_tokens_count(nullptr), 0u);

    EXPECT_TRUE(flag);
    EXPECT_STREQ(text, "a=b");
    EXPECT_EQ(number, -0.25);
    EXPECT_EQ(integer, 12u);
    EXPECT_EQ(last, 12u);
    return 0;
  };
  ASSERT_OK(keel_allocator_register(allocator, &hook));
  ASSERT_OK(Apply("npu_flag=TRUE,npu_list:[a=b:-.25,+12]"));
  EXPECT_EQ(npu.outcomes, "+");
}

TEST_F(Allocator, AKeyInsideAListIsNoKey) {
  npu.on_parse = [](const keel_allocator_tokens* tokens) {
    size_t last = 0;
    EXPECT_FAILS(keel_allocator_tokens_skip_key(tokens, 7, &last), KEEL_ERROR_ARGUMENT,
                 "\"4\", is not a key");
    return 0;
  };
  ASSERT_OK(npu.Register(allocator));
  ASSERT_OK(Apply("roundup_power2_divisions:[1:2,4:8]"));
}

TEST_F(Allocator, ARefusedRegistrationLeavesNoTrace) {
  ASSERT_OK(tpu.Register(allocator));
  const auto with_keys = [&](std::vector<const char*> keys) {
    keys.insert(keys.begin(), npu.key);
    keel_allocator_hook hook = npu.Hook();
    hook.keys = keys.data();
    hook.key_count = keys.size();
    return keel_allocator_register(allocator, &hook);
  };
  for (const char* known : {"backend", "release_lock_on_hipmalloc", "TPU_streams", npu.key}) {
    EXPECT_FAILS(with_keys({known}), KEEL_ERROR_CONFLICT, "already a key") << known;
  }
  for (const char* bad : {"", "a b", "a:b", "a=b"}) {
    EXPECT_FAILS(with_keys({bad}), KEEL_ERROR_ARGUMENT, "cannot be a key") << bad;
  }
  EXPECT_FAILS(with_keys({nullptr}), KEEL_ERROR_ARGUMENT, "NULL");
  EXPECT_FAILS(with_keys({"\xff"}), KEEL_ERROR_ARGUMENT, "UTF-8");
  EXPECT_FAILS(with_keys({std::string(4097, 'a').c_str()}), KEEL_ERROR_LIMIT, "4096");
  EXPECT_FAILS(with_keys(std::vector<const char*>(256, "a")), KEEL_ERROR_LIMIT, "256");

  keel_allocator_hook hook = npu.Hook();
  EXPECT_FAILS(keel_allocator_register(nullptr, &hook), KEEL_ERROR_ARGUMENT, "allocator is NULL");
  EXPECT_FAILS(keel_allocator_register(allocator, nullptr), KEEL_ERROR_ARGUMENT, "hook is NULL");
  hook.keys = nullptr;
  EXPECT_FAILS(keel_allocator_register(allocator, &hook), KEEL_ERROR_ARGUMENT, "keys is NULL");
  hook.parse = nullptr;
  EXPECT_FAILS(keel_allocator_register(allocator, &hook), KEEL_ERROR_ARGUMENT, "parse is NULL");
  hook.size = 0;
  EXPECT_FAILS(keel_allocator_register(allocator, &hook), KEEL_ERROR_ARGUMENT, "sizeof");

  EXPECT_FAILS(Apply("npu_pool_mb:1"), KEEL_ERROR_NOT_FOUND, "unknown key");
  keel_allocator_free(std::exchange(allocator, nullptr));
  EXPECT_EQ(npu.releases, 0);
  EXPECT_EQ(tpu.releases, 1);
}

TEST_F(Allocator, HooksNeedOnlyParseAndAreLimitedInNumber) {
  int calls = 0;
  keel_allocator_hook hook{};
  hook.size = sizeof hook;
  hook.data = &calls;
  hook.parse = [](const keel_allocator_tokens*, void* count) {
    ++*static_cast<int*>(count);
    return 0;
  };
  for (int i = 0; i < 256; ++i) ASSERT_OK(keel_allocator_register(allocator, &hook));
  EXPECT_FAILS(keel_allocator_register(allocator, &hook), KEEL_ERROR_LIMIT, "256");
  ASSERT_OK(Apply(""));
  EXPECT_EQ(calls, 256);
}

}  // namespace
