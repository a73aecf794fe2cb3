// A group's memory and stack follow the jobs that are queued at once, and not those that it has
// had.
#include <malloc.h>
#include <stdatomic.h>

#include "check.h"
#include "keel.h"

enum { kMillion = 1000000, kWave = 1000, kChain = 100000, kTreeDepth = 19 };

static atomic_long runs, releases;
static atomic_size_t most_heap;

static size_t HeapInUse(void) {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static int Count(keel_group* group, void* data) {
  (void)group, (void)data;
  if (++runs % 10000 == 0 && HeapInUse() > most_heap) most_heap = HeapInUse();
  return 0;
}

static void Release(void* data) { (void)data, ++releases; }

static int Tree(keel_group* group, void* depth) {
  const int below = *(int*)depth - 1;
  for (int i = 0; i < 2 && below >= 0; ++i) {
    CHECK(keel_group_run_copy(group, Tree, &below, sizeof below, NULL) == KEEL_OK);
  }
  return Count(group, NULL);
}

static int Chain(keel_group* group, void* data) {
  static _Thread_local char* first_frame;
  char* const frame = __builtin_frame_address(0);
  if (!first_frame) first_frame = frame;
  CHECK(labs(first_frame - frame) < 16384);
  return ++runs < kChain ? keel_group_run(group, Chain, data, Release, NULL) : 0;
}

static void Finish(keel_group* group, long expected_runs, long expected_releases) {
  CHECK(keel_group_wait(group, NULL, NULL) == KEEL_OK);
  CHECK(atomic_exchange(&runs, 0) == expected_runs);
  CHECK(atomic_exchange(&releases, 0) == expected_releases);
}

int main(void) {
  keel_group* group = NULL;
  CHECK(keel_group_new(NULL, &group) == KEEL_OK);
  CHECK(keel_group_run(group, Chain, NULL, Release, NULL) == KEEL_OK);
  Finish(group, kChain, kChain);
  const size_t before = HeapInUse();

  for (int i = 1; i <= kMillion; ++i) {
    CHECK(keel_group_run(group, Count, NULL, Release, NULL) == KEEL_OK);
    if (i % kWave == 0) CHECK(keel_group_wait(group, NULL, NULL) == KEEL_OK);
  }
  Finish(group, kMillion, kMillion);
  const int depth = kTreeDepth;
  CHECK(keel_group_run_copy(group, Tree, &depth, sizeof depth, NULL) == KEEL_OK);
  Finish(group, (2 << kTreeDepth) - 1, 0);
  CHECK(most_heap < before + (1 << 20));

  // How far these pile up depends on the workers' pace, but all of it is given back.
  for (int i = 0; i < kMillion; ++i)
    CHECK(keel_group_run(group, Count, NULL, Release, NULL) == KEEL_OK);
  Finish(group, kMillion, kMillion);
  CHECK(HeapInUse() < before + (1 << 20));
  keel_group_free(group);
}
