// Like a program that uses TVM, this never names the launch function where the linker can see it.
#define _GNU_SOURCE

#include <dlfcn.h>
#include <keel.h>

static int mark(int task_id, keel_parallel_env* env, void* ran) {
  ((int*)ran)[task_id] = env->num_task;
  return 0;
}

int main(void) {
  int (*launch)(keel_parallel_lambda, void*, int) = dlsym(RTLD_DEFAULT, "TVMBackendParallelLaunch");
  int ran[2] = {0};
  return !(launch && launch(mark, ran, 2) == 0 && ran[0] == 2 && ran[1] == 2);
}
