// Overrides follow work into Keel's threads, and do not stay there.

#include <future>

#include "cells.h"

namespace {

// The barrier puts each task on a thread of its own.
template <class Body>
void OnThreads(int count, Body body) {
  const auto task = [](int id, keel_parallel_env* env, void* body) {
    const keel_status status = keel_parallel_barrier(id, env);
    (*static_cast<Body*>(body))(id);
    return status;
  };
  ASSERT_OK(keel_parallel_launch(task, &body, count));
}

TEST(Launches, NestedTasksSeeOverridesWhichAreGoneAfterwards) {
  Cell outer(String("global")), inner(Int(-1));
  std::atomic<int> checked{0};
  for (int round = 0; round < 50; ++round) {
    {
      Scope scope = Enter(outer, String("caller"));
      OnThreads(3, [&](int id) {
        EXPECT_EQ(keel_config_get_int(inner), -1);
        EXPECT_OK(keel_config_set_local(inner, Int(id)));
        OnThreads(2, [&](int) {
          EXPECT_STREQ(outer.Get().string, "caller");
          EXPECT_EQ(keel_config_get_int(inner), id);
          EXPECT_OK(keel_config_set_local(outer, Unset()));
          ++checked;
        });
        EXPECT_STREQ(outer.Get().string, "caller");
      });
      EXPECT_EQ(keel_config_get_int(inner), -1);
    }
    OnThreads(6, [&](int) {
      EXPECT_STREQ(outer.Get().string, "global");
      EXPECT_EQ(keel_config_get_int(inner), -1);
      ++checked;
    });
  }
  EXPECT_EQ(checked, 50 * 12);
}

TEST(Launches, ATasksObjectsAreReleasedBeforeTheLaunchReturns) {
  Releases lent{0}, left{0};
  Cell cell(Object(nullptr, nullptr));
  Scope scope = Enter(cell, Counted(lent));
  OnThreads(4, [&](int) { EXPECT_OK(keel_config_set_local(cell, Counted(left))); });
  EXPECT_EQ(left, 4);
  EXPECT_EQ(lent, 0);
  scope.reset();
  EXPECT_EQ(lent, 1);
}

TEST(Launches, OverridesCapturedInATaskOutliveTheLaunch) {
  Releases releases{0};
  Cell cell(Object(nullptr, nullptr));
  keel_config_overrides* overrides = nullptr;
  {
    Scope scope = Enter(cell, Counted(releases));
    OnThreads(2, [&](int id) { EXPECT_OK(id ? keel_config_overrides_new(&overrides) : KEEL_OK); });
  }
  EXPECT_EQ(releases, 0);
  keel_config_overrides_free(overrides);
  EXPECT_EQ(releases, 1);
}

TEST(Launches, AJobKeepsItsSubmittersOverridesAfterTheirScopeEnds) {
  struct Work {
    Cell cell{String("global")};
    std::promise<void> scope_ended;
    std::future<void> has_ended = scope_ended.get_future();
    std::string seen;
  } work;
  const auto run = [](void* data) {
    Work& work = *static_cast<Work*>(data);
    work.has_ended.wait();
    work.seen = work.cell.AsText();
    return 0;
  };
  keel_pool* pool;
  ASSERT_OK(keel_pool_new(nullptr, &pool));
  {
    Scope scope = Enter(work.cell, String("submitter"));
    ASSERT_OK(keel_job_submit(pool, run, &work, nullptr));
  }
  work.scope_ended.set_value();
  ASSERT_OK(keel_pool_free(pool));
  EXPECT_EQ(work.seen, "submitter");
}

}  // namespace
