// Linked with library.c: one more import, chosen by a macro. `extra` uses it where that is
// possible.
#include <omp.h>

#include "openmp/check.h"

#if defined(CANCEL)
void extra(void) {
  int members = 0;
#pragma omp parallel num_threads(3)
  {
#pragma omp atomic
    ++members;
#pragma omp cancel parallel
  }
  CHECK_EQ(members, 3);
}

#elif defined(DOACROSS)
// It does for a caller what library.c's `orphan` does.
void extra_orphan(int* hits) {
#pragma omp for ordered(1) schedule(static, 1)
  for (int i = 0; i < 63; ++i) {
#pragma omp ordered depend(sink : i - 1)
#pragma omp atomic
    ++hits[i];
#pragma omp ordered depend(source)
  }
}

void run_with(void (*body)(int* hits));
void extra(void) { run_with(extra_orphan); }

#elif defined(TASK_REDUCTION)
void extra(void) {
  int sum = 0;
#pragma omp parallel num_threads(3) reduction(task, + : sum)
#pragma omp task in_reduction(+ : sum)
  sum += 2;
  CHECK_EQ(sum, 6);
}

#elif defined(DETACH)
void extra(void) {
  int runs = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  {
    omp_event_handle_t event;
#pragma omp task detach(event)
    ++runs;
    omp_fulfill_event(event);
  }
  CHECK_EQ(runs, 1);
}

#elif defined(TEAMS)
void extra(void) {
  int teams = 0;
#pragma omp teams num_teams(2) reduction(+ : teams)
  ++teams;
  CHECK_EQ(teams, 2);
}

#elif defined(TARGET)
void extra(void) {
  int runs = 0;
#pragma omp target map(runs)
  ++runs;
  CHECK_EQ(runs, 1);
}

#elif defined(WEAK)
// Nothing defines the name.
__attribute__((weak)) void WEAK(void);
void extra(void) { CHECK(!WEAK); }

#elif defined(ADDEND)
const char* volatile past_the_start = (const char*)omp_get_thread_num + 4;
void extra(void) { CHECK(past_the_start); }

#elif defined(FALLBACK)
// The loader prefers libgomp's, if that comes first.
__attribute__((weak)) void GOMP_doacross_post(long* counts) { (void)counts; }
void extra(void) { GOMP_doacross_post(NULL); }

#elif defined(CANCEL_FALLBACK)
// Unlike that name, this one gets an entry point of Keel's. It is built without library.c.
__attribute__((weak)) _Bool GOMP_cancellation_point(int kind) { return !kind; }
void extra(void) { CHECK(!GOMP_cancellation_point(1)); }

#elif defined(OWN_NAME)
// It only looks like a part of OpenMP.
int omp_helper(void) { return 7; }
void extra(void) { CHECK_EQ(omp_helper(), 7); }
#endif
