#include <gtest/gtest.h>

#include <thread>

#include "allocations.h"
#include "keel.hpp"
#include "throws.h"

namespace {

using keel::detail::Relay;

struct Custom {
  int value;
};

TEST(Core, CheckThrowsTheStatusAndTheMessage) {
  EXPECT_NO_THROW(keel::check(KEEL_OK));
  EXPECT_ERROR(keel::check(keel_fail("why")), KEEL_ERROR_CALLBACK, "why");
}

void CountFree(int* frees) { ++*frees; }

TEST(Core, AMovedHandleIsFreedOnce) {
  int frees = 0;
  {
    keel::detail::Handle<int, CountFree> first(&frees);
    const auto second = std::move(first);
    EXPECT_EQ(frees, 0);
  }
  EXPECT_EQ(frees, 1);
}

TEST(Core, TextWithANulIsRefused) {
  EXPECT_EQ(keel::detail::c_text(std::string_view("abc", 2), "name"), "ab");
  EXPECT_ERROR(keel::detail::c_text(std::string_view("a\0c", 3), "name"), KEEL_ERROR_ARGUMENT,
               "name has a NUL at byte 1");
}

TEST(Relay, CarriesAnExceptionBetweenThreadsWithItsType) {
  Relay relay;
  keel_status status = KEEL_OK;
  std::thread([&] { status = relay.run([] { throw Custom{7}; }); }).join();
  EXPECT_EQ(status, KEEL_ERROR_CALLBACK);
  try {
    relay.check(status);
    FAIL() << "nothing was thrown";
  } catch (const Custom& custom) {
    EXPECT_EQ(custom.value, 7);
  }
  EXPECT_NO_THROW(relay.check(KEEL_OK));
}

TEST(Relay, GivesKeelTheMessage) {
  Relay().run([] { throw std::out_of_range("too far"); });
  EXPECT_STREQ(keel_last_error(), "too far");
}

TEST(Relay, KeepsTheLowestRankAndABrokenBarrierLast) {
  Relay relay;
  relay.run([] { throw keel::Error(KEEL_ERROR_BARRIER, "broken"); }, 0);
  relay.run([] { throw Custom{}; }, 2);
  relay.run([] { throw std::out_of_range("lowest"); }, 1);
  relay.run([] { throw Custom{}; }, 1);
  EXPECT_THROW(relay.check(KEEL_ERROR_CALLBACK), std::out_of_range);
}

TEST(Relay, ReportsAFailureThatNoCallbackCaused) {
  EXPECT_ERROR(Relay().check(keel_fail("other")), KEEL_ERROR_CALLBACK, "other");
}

TEST(Relay, AllocatesNothingOnSuccess) {
  const size_t before = AllocationCount();
  Relay relay;
  relay.check(relay.run([] {}));
  EXPECT_EQ(AllocationCount(), before);
  operator delete(operator new(1));
  EXPECT_EQ(AllocationCount(), before + 1);
}

}  // namespace
