// For programs that do not link Keel, and whose output on Keel must equal that on libgomp.
#pragma once

#include <dlfcn.h>
#include <omp.h>

#include "keel.h"
#include "openmp/check.h"

// It is the only line that may differ.
static inline void print_regions_on_keel(void) {
  __typeof__(&keel_pool_counters) read = dlsym(RTLD_DEFAULT, "keel_pool_counters");
  keel_counters all = {.size = sizeof all};
  if (read) CHECK_EQ(read(NULL, &all), KEEL_OK);
  printf("regions on Keel: %llu\n", (unsigned long long)all.regions);
}
