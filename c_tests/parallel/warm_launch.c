// A warm launch allocates nothing, on any thread.
#include <errno.h>
#include <stdatomic.h>

#include "check.h"
#include "keel.h"

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static atomic_long allocations;

void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}
void* calloc(size_t count, size_t size) {
  ++allocations;
  return __libc_calloc(count, size);
}
void* realloc(void* block, size_t size) {
  ++allocations;
  return __libc_realloc(block, size);
}

int posix_memalign(void** block, size_t alignment, size_t size) {
  ++allocations;
  *block = __libc_memalign(alignment, size);
  return *block ? 0 : ENOMEM;
}

static int count(int id, keel_parallel_env* env, void* runs) {
  (void)id, (void)env;
  ++*(atomic_long*)runs;
  return 0;
}

static int meet(int id, keel_parallel_env* env, void* unused) {
  (void)unused;
  return keel_parallel_barrier(id, env);
}

static int nest(int id, keel_parallel_env* env, void* runs) {
  (void)env;
  return id == 0 ? keel_parallel_launch(count, runs, 3) : 0;
}

// The barrier makes every worker take part.
static void launch_each_kind(const keel_pool* pool) {
  const keel_parallel_options options = {.size = sizeof options, .pool = pool};
  atomic_long runs = 0;
  CHECK(keel_parallel_launch_with(&options, meet, NULL, 0) == KEEL_OK);
  CHECK(keel_parallel_launch_with(&options, count, &runs, 1) == KEEL_OK);
  CHECK(keel_parallel_launch_with(&options, count, &runs, 500) == KEEL_OK);
  CHECK(keel_parallel_launch_with(&options, nest, &runs, 2) == KEEL_OK);
  CHECK(runs == 504);
}

static void check_pool(const keel_pool* pool) {
  const long cold = allocations;
  launch_each_kind(pool);
  const long warm = allocations;
  CHECK(warm > cold);
  for (int i = 0; i < 100; ++i) launch_each_kind(pool);
  CHECK(allocations == warm);
}

int main(void) {
  check_pool(NULL);
  keel_pool* pool;
  CHECK(keel_pool_new(NULL, &pool) == KEEL_OK);
  check_pool(pool);
  CHECK(keel_pool_free(pool) == KEEL_OK);
  return 0;
}
