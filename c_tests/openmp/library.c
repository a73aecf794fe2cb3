// A library that uses OpenMP. The suite builds it in several ways.
#include <omp.h>

#include "openmp/check.h"

enum { kMembers = 3, kItems = 60 };

#ifdef POINTERS
// One is in writable data, and one in data that the loader seals.
static int (*volatile thread_number)(void) = omp_get_thread_num;
int (*const sealed[])(void) = {omp_get_num_threads};
static int (*const* volatile size_getter)(void) = sealed;
#define team_size (*size_getter)
#else
#define thread_number omp_get_thread_num
#define team_size omp_get_num_threads
#endif

// If any of its calls reaches another runtime than the region's, a count comes out wrong.
static void share(int* hits) {
  CHECK_EQ(team_size(), kMembers);
#pragma omp atomic
  ++hits[kItems + thread_number()];
#pragma omp for schedule(dynamic)
  for (int i = 0; i < kItems; ++i) {
#pragma omp atomic
    ++hits[i];
  }
}

void orphan(int* hits) { share(hits); }

// One region, in which every member calls `body`.
void run_with(void (*body)(int* hits)) {
  int hits[kItems + kMembers] = {0};
#pragma omp parallel num_threads(kMembers)
  body(hits);
  for (int i = 0; i < LENGTH(hits); ++i) CHECK_EQ(hits[i], 1);
}

void run(void) { run_with(share); }

int default_team_size(void) {
  int members = 0;
#pragma omp parallel reduction(+ : members)
  members = 1;
  return members;
}

#ifdef CONSTRUCTOR
__attribute__((constructor)) static void run_at_once(void) { run_with(share); }
#endif
