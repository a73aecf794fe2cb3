// Prints what the `OMP_` variables have made of three levels of regions.
#include <pthread.h>
#include <sched.h>

#include "openmp/compared.h"

static void describe(void) {
  omp_sched_t kind;
  int chunk, places[CPU_SETSIZE];
  omp_get_schedule(&kind, &chunk);
  printf("level %d (%d active), member %d of %d: next %d, limit %d, levels %d, schedule %x/%d",
         omp_get_level(), omp_get_active_level(), omp_get_thread_num(), omp_get_num_threads(),
         omp_get_max_threads(), omp_get_thread_limit(), omp_get_max_active_levels(), kind, chunk);
  printf(", dynamic %d, binding %d, place %d of", omp_get_dynamic(), omp_get_proc_bind(),
         omp_get_place_num());
  omp_get_partition_place_nums(places);
  for (int i = 0; i < omp_get_partition_num_places(); ++i) printf(" %d", places[i]);
  cpu_set_t cpus;
  if (omp_get_place_num() >= 0 && sched_getaffinity(0, sizeof cpus, &cpus) == 0) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &cpus)) printf(", CPU %d", cpu);
    }
  }
  if (omp_get_thread_num() > 0) {
    pthread_attr_t attributes;
    size_t size;
    CHECK_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    printf(", stack %zu MiB", size >> 20);
  }
  printf("\n");
}

// Only one member goes deeper, so that no two teams compete for the thread limit.
static void descend(int levels) {
#pragma omp parallel
  {
    int owners[12];
    int* shared = owners;
#pragma omp for ordered schedule(static, 1)
    for (int i = 0; i < omp_get_num_threads(); ++i) {
#pragma omp ordered
      describe();
    }
#pragma omp single copyprivate(shared)
    shared = owners;
#pragma omp for schedule(runtime)
    for (int i = 0; i < LENGTH(owners); ++i) shared[i] = omp_get_thread_num();
    if (omp_get_thread_num() == omp_get_num_threads() - 1) {
      omp_sched_t kind;
      int chunk;
      omp_get_schedule(&kind, &chunk);
      if ((kind & ~omp_sched_monotonic) == omp_sched_static) {
        printf("owners ");
        for (int i = 0; i < LENGTH(owners); ++i) printf("%d", shared[i]);
        printf("\n");
      }
      if (levels > 1) descend(levels - 1);
    }
#pragma omp barrier
  }
}

int main(void) {
  describe();
  if (omp_get_dynamic()) {
    // libgomp goes by the machine's load, so only the bounds can be compared.
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members = omp_get_dynamic();
    CHECK(members >= 1 && members <= omp_get_max_threads() && members <= omp_get_num_procs());
  } else {
    descend(3);
  }
  print_regions_on_keel();
}
