// State that outlives a task, or that a task's end sets loose.
#include <fenv.h>

#include <cstring>

#include "harness.h"

namespace {

keel_config* number;

keel_config_value Integer(int64_t integer) {
  keel_config_value value{};
  value.type = KEEL_CONFIG_TYPE_INT;
  value.integer = integer;
  return value;
}

void ChangeTheThreadsState(void*) {
  const keel_config_value eight = Integer(8);
  EXPECT_OK(keel_config_set_local(number, &eight));
  EXPECT_OK(keel_pool_set_current(nullptr, nullptr));
  EXPECT_FAILS(keel_parallel_reset(), KEEL_ERROR_STATE, "inside a task");
}

}  // namespace

CHILD_TEST(Rule5Inheritance, WhatAReleaseCallbackChangesEndsWithTheTask) {
  keel_config* cell;
  keel_config_value object{};
  object.type = KEEL_CONFIG_TYPE_OBJECT;
  const keel_config_value zero = Integer(0), seven = Integer(7);
  ASSERT_OK(keel_config_new("object", &object, nullptr, &cell));
  ASSERT_OK(keel_config_new("number", &zero, nullptr, &number));
  ASSERT_OK(keel_config_set_local(number, &seven));
  ASSERT_OK(keel_pool_set_current(NewPool(5).get(), nullptr));
  object.object = &object;
  object.release = ChangeTheThreadsState;
  const auto install = [&](int, Env) {
    EXPECT_EQ(keel_config_get_int(number), 7);
    return keel_config_set_local(cell, &object);
  };
  EXPECT_OK(LaunchOn(nullptr, 3, install, 1));
  EXPECT_EQ(keel_config_get_int(number), 7);
  EXPECT_EQ(keel_parallel_num_threads(), 5);
  keel_pool_set_current(nullptr, nullptr);
  keel_config_free(cell);
  keel_config_free(number);
}

CHILD_TEST(Rule5Inheritance, AFlagThatAnEarlierTaskRaisedNeverTraps) {
  const Pool pool = NewPool(2);
  const auto divide = [](int) {
    volatile long double value = 0;
    value = 1 / value;
  };
  Together(2, divide, pool.get());
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_DIVBYZERO);
  const int traps = fegetexcept();
  Together(
      2, [&](int) { EXPECT_EQ(fegetexcept(), traps); }, pool.get());
}

CHILD_TEST(Jobs, FreeingAPoolWaitsForAJobThatItsWaiterRuns) {
  Pool pool = NewPool(1);
  auto busy = std::make_unique<BusyWorkers>(pool.get());
  Flag started{false}, freeing{false}, finished{false};
  const auto slow = [&] {
    started = true;
    Await(freeing);
    Linger();
    finished = true;
    return 0;
  };
  Job job(slow, pool.get());
  std::thread waiter([&] { EXPECT_OK(job.Wait()); });
  Await(started);
  busy.reset();
  freeing = true;
  pool.reset();
  EXPECT_TRUE(finished);
  waiter.join();
}

CHILD_TEST(Jobs, WhatAJobReleasesCannotFreeItsPoolAndWaitForItself) {
  const Pool pool = NewPool(1);
  const BusyWorkers busy(pool.get());
  keel_config* cell;
  keel_config_scope* scope;
  keel_config_value object{};
  object.type = KEEL_CONFIG_TYPE_OBJECT;
  ASSERT_OK(keel_config_new("object", &object, nullptr, &cell));
  static keel_status freed = KEEL_OK;
  object.object = pool.get();
  object.release = [](void* own) { freed = keel_pool_free(static_cast<keel_pool*>(own)); };
  ASSERT_OK(keel_config_scope_new(cell, &object, &scope));
  Job job([] { return 0; }, pool.get());
  keel_config_scope_free(scope);
  EXPECT_OK(job.Wait());
  EXPECT_EQ(freed, KEEL_ERROR_STATE);
  keel_config_free(cell);
}

CHILD_TEST(Rule9Fork, AChildOfANestedTaskNeverReadsTheStackOfALostThread) {
  const Pool pool = NewPool(3);
  const auto reuse_stacks_and_free_a_pool = [] {
    Counter filled{0};
    OnThreads(4, [&](int) {
      char junk[1 << 16];
      memset(junk, 0x41, sizeof junk);
      asm volatile("" : : "r"(junk) : "memory");
      ++filled;
      Await([&] { return filled == 4; });
    });
    NewPool(1);
  };
  Flag done{false};
  const auto launch = [&] {
    Together(2, [&](int id) { id == 1 ? InChild(reuse_stacks_and_free_a_pool) : void(); });
    done = true;
    return 0;
  };
  Job job(launch, pool.get());
  Await(done);
}
