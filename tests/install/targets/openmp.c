// It never asks for Keel, and only checks afterwards that its region ran there.

#include <keel.h>

int main(void) {
  int members = 0;
#pragma omp parallel num_threads(3) reduction(+ : members)
  members++;
  keel_counters counters = {.size = sizeof counters};
  return !(members == 3 && keel_pool_counters(NULL, &counters) == KEEL_OK && counters.regions == 1);
}
