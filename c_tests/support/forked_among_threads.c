// Preloaded under valgrind. A child has only the thread that forked, so whatever the others held is
// lost to it, in any program. Such a child is checked for errors, but not for leaks.
#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <valgrind/valgrind.h>

static __thread bool has_company;

static void before_fork(void) {
  // The directory has two links, and one more for each thread.
  struct stat tasks;
  has_company = stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;
}

static void in_child(void) {
  if (has_company) VALGRIND_CLO_CHANGE("--leak-check=no");
}

__attribute__((constructor)) static void watch(void) {
  pthread_atfork(before_fork, NULL, in_child);
}
