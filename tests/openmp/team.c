// A library that uses OpenMP, and with STAYS also a construct that Keel lacks.

int sum_to(int last) {
  int sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
  for (int i = 1; i <= last; i++) sum += i;
  return sum;
}

#ifdef STAYS
void offload(int* value) {
#pragma omp target map(value[:1])
  *value = 1;
}
#endif
