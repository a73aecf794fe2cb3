// dlclose is safe while Keel's threads are in its code. Usage: unload LIBRARY
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#include "check.h"
#include "keel.h"

#define FIND(library, function) ((__typeof__(&function))dlsym(library, #function))

static sem_t started, closed, ended;

static int meet(int id, keel_parallel_env* env, void* library) {
  return FIND(library, keel_parallel_barrier)(id, env);
}

static int outlast_dlclose(void* unused) {
  (void)unused;
  return sem_post(&started) || sem_wait(&closed) || sem_post(&ended);
}

// The thread ends after dlclose, with a message for Keel to free.
static void* use_and_close(void* path) {
  void* library = dlopen(path, RTLD_NOW);
  CHECK(library);
  CHECK(FIND(library, keel_parallel_launch)(meet, library, 4) == KEEL_OK);
  CHECK(FIND(library, keel_parallel_launch)(NULL, NULL, 0) == KEEL_ERROR_ARGUMENT);
  CHECK(FIND(library, keel_job_submit)(NULL, outlast_dlclose, NULL, NULL) == KEEL_OK);
  CHECK(sem_wait(&started) == 0);
  CHECK(dlclose(library) == 0);
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 2 && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
  CHECK(!sem_init(&started, 0, 0) && !sem_init(&closed, 0, 0) && !sem_init(&ended, 0, 0));
  for (int i = 0; i < 10; ++i) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, use_and_close, argv[1]) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    CHECK(sem_post(&closed) == 0 && sem_wait(&ended) == 0);
  }
  return 0;
}
