// Multiplies two matrices serially and through Keel, and compares the results and the times.
//
//   cc -O2 matmul.c -o matmul $(pkg-config --cflags --libs keel)
#define _POSIX_C_SOURCE 199309L

#include <keel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { N = 512, ROUNDS = 20 };

static float a[N][N], b[N][N], serial[N][N], parallel[N][N];

// Keel calls this for chunks of the rows, on any of its threads.
static int multiply_rows(int64_t begin, int64_t end, int slot, void* data) {
  (void)slot;  // It would pick this thread's scratch memory.
  float(*product)[N] = data;
  for (int64_t i = begin; i < end; i++) {
    float row[N] = {0};
    for (int k = 0; k < N; k++) {
      for (int j = 0; j < N; j++) row[j] += a[i][k] * b[k][j];
    }
    memcpy(product[i], row, sizeof row);
  }
  return 0;
}

static void multiply_serially(void) { multiply_rows(0, N, 0, serial); }

static void multiply_through_keel(void) {
  if (keel_parallel_for(NULL, 0, N, multiply_rows, parallel) != KEEL_OK) {
    fprintf(stderr, "the loop failed: %s\n", keel_last_error());
    exit(EXIT_FAILURE);
  }
}

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double best_ms(void (*multiply)(void)) {
  double best = 0;
  for (int round = 0; round < ROUNDS; round++) {
    const double start = now_ms();
    multiply();
    const double elapsed = now_ms() - start;
    if (round == 0 || elapsed < best) best = elapsed;
  }
  return best;
}

int main(void) {
  // Small integers keep every sum exact, so the two products must be identical.
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) {
      a[i][j] = (float)(rand() % 17 - 8);
      b[i][j] = (float)(rand() % 17 - 8);
    }
  }

  const double serial_ms = best_ms(multiply_serially);
  const double keel_ms = best_ms(multiply_through_keel);
  if (memcmp(serial, parallel, sizeof serial) != 0) {
    fprintf(stderr, "the results differ\n");
    return EXIT_FAILURE;
  }

  printf("%d x %d matrix product, best of %d\n", N, N, ROUNDS);
  printf("  serial  %7.2f ms\n", serial_ms);
  printf("  Keel    %7.2f ms  (threads: %d, speed-up: %.2f)\n", keel_ms,
         keel_parallel_num_threads(), serial_ms / keel_ms);
  printf("The results agree.\n");
  return EXIT_SUCCESS;
}
