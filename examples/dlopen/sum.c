// Loads Keel at run time and sums an array in parallel. keel.h gives only types and constants.
//
//   cc sum.c -o sum $(pkg-config --cflags keel) -ldl
//   ./sum [path/to/libkeel.so.0]
#include <dlfcn.h>
#include <keel.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000000, TASKS = 8 };

static int values[COUNT];

static int sum_share(int task_id, keel_parallel_env* env, void* sums) {
  const int begin = COUNT * task_id / env->num_task, end = COUNT * (task_id + 1) / env->num_task;
  long long sum = 0;
  for (int i = begin; i < end; i++) sum += values[i];
  ((long long*)sums)[task_id] = sum;
  return 0;
}

static void fail(const char* why) {
  fprintf(stderr, "%s\n", why);
  exit(EXIT_FAILURE);
}

static void* loaded(void* result) {
  if (!result) fail(dlerror());
  return result;
}

// Declares a pointer that has the type which keel.h gives the function.
#define LOAD(library, pointer, function) \
  __typeof__(function)* pointer = (__typeof__(function)*)loaded(dlsym(library, #function))

int main(int argc, char** argv) {
  void* keel = loaded(dlopen(argc > 1 ? argv[1] : "libkeel.so.0", RTLD_NOW | RTLD_LOCAL));
  LOAD(keel, version, keel_version);
  if (version() < KEEL_VERSION) fail("this libkeel is older than keel.h");
  LOAD(keel, launch, keel_parallel_launch);
  LOAD(keel, last_error, keel_last_error);

  for (int i = 0; i < COUNT; i++) values[i] = i;
  long long sums[TASKS] = {0}, total = 0;
  if (launch(sum_share, sums, TASKS) != KEEL_OK) fail(last_error());
  for (int task = 0; task < TASKS; task++) total += sums[task];

  // This is safe though the workers are still alive.
  dlclose(keel);

  if (total != (long long)COUNT * (COUNT - 1) / 2) fail("the sum is wrong");
  printf("%d tasks summed to %lld.\nThe results agree.\n", TASKS, total);
  return EXIT_SUCCESS;
}
