#include <thread>

#include "support/status.h"

TEST(Library, VersionMatchesTheHeader) {
  EXPECT_EQ(keel_version(), static_cast<uint32_t>(KEEL_VERSION));
}

TEST(Library, EachThreadHasItsOwnLastError) {
  EXPECT_FAILS(keel_fail("mine"), KEEL_ERROR_CALLBACK, "mine");
  std::thread([] {
    EXPECT_STREQ(keel_last_error(), "");
    keel_fail("theirs");
  }).join();
  EXPECT_STREQ(keel_last_error(), "mine");
}

TEST(Library, FailTakesAnyMessage) {
  keel_fail("caf\xe9");
  keel_fail(keel_last_error());
  EXPECT_STREQ(keel_last_error(), "caf\xef\xbf\xbd");
  EXPECT_EQ(keel_fail(nullptr), KEEL_ERROR_CALLBACK);
  EXPECT_STREQ(keel_last_error(), "");
}
