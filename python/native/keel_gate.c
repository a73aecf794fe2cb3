// The part of the Python package that has to work without the GIL: it stands between Keel and each
// callback, so that a launch can be stopped and the interpreter can exit around it.

#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "keel.h"

// It needs the types of keel.h.
#include "keel_gate.h"

// Ten times as long as a busy thread keeps the GIL, and still too short for a person to notice.
static const int64_t POLL_INTERVAL_NS = 50 * 1000 * 1000;

static void sleep_for_good(void* unused) {
  (void)unused;
  for (;;) pause();
}

// While it exits, Python calls `pthread_exit` on any other thread that wants the GIL. Keel's frames
// cannot be unwound, so the thread stops here.
#define WITHOUT_EXIT(statement)               \
  pthread_cleanup_push(sleep_for_good, NULL); \
  statement;                                  \
  pthread_cleanup_pop(0)

static void poll_if_due(gate* self) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const int64_t now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
  if (now < self->poll_at) return;
  // The first body only starts the clock.
  if (self->poll_at != 0) self->poll();
  self->poll_at = now + POLL_INTERVAL_NS;
}

static bool is_open(gate* self) {
  if (self->poll && self->poller == (unsigned long)pthread_self()) poll_if_due(self);
  return !__atomic_load_n(&self->is_stopped, __ATOMIC_RELAXED);
}

#define PASS(type, function, ...)                                                          \
  gate* const self = data;                                                                 \
  volatile int code = KEEL_ERROR_CALLBACK;                                                 \
  WITHOUT_EXIT(if (is_open(self)) code = ((type)self->function)(__VA_ARGS__, self->data)); \
  return code

int gate_task(int id, keel_parallel_env* env, void* data) {
  PASS(keel_parallel_lambda, body, id, env);
}

int gate_range(int64_t begin, int64_t end, int slot, void* data) {
  PASS(keel_range_body, body, begin, end, slot);
}

int gate_tile(const int64_t* begin, const int64_t* end, int slot, void* data) {
  PASS(keel_tile_body, body, begin, end, slot);
}

int gate_fold(int64_t begin, int64_t end, int slot, void* value, void* data) {
  PASS(keel_reduce_body, body, begin, end, slot, value);
}

int gate_combine(void* value, const void* next, void* data) {
  PASS(keel_reduce_combiner, combine, value, next);
}

void gate_visit(const char* path, const char* reason, void* data) {
  gate* const self = data;
  WITHOUT_EXIT(((keel_openmp_visitor)self->body)(path, reason, self->data));
}
