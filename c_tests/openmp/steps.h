// A program whose arguments are steps, each `name` or `name=argument` or `name=first,second`.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "keel.h"
#include "openmp/check.h"

static const char *first, *second;

static struct step {
  const char* name;
  void (*run)(void);
} steps[64];
static int step_count;

#define STEP(name)                                            \
  static void step_##name(void);                              \
  __attribute__((constructor)) static void add_##name(void) { \
    steps[step_count++] = (struct step){#name, step_##name};  \
  }                                                           \
  static void step_##name(void)

#define AWAIT(condition) \
  while (!(condition)) sched_yield()

static inline keel_counters counters(void) {
  keel_counters all = {.size = sizeof all};
  CHECK_EQ(keel_pool_counters(NULL, &all), KEEL_OK);
  return all;
}

static uint64_t regions_seen;

// How many regions have run on Keel since this was last asked.
static inline int new_regions(void) {
  const uint64_t before = regions_seen;
  regions_seen = counters().regions;
  return regions_seen - before;
}

static inline pthread_t start(void* (*body)(void*), intptr_t argument) {
  pthread_t thread;
  CHECK_EQ(pthread_create(&thread, NULL, body, (void*)argument), 0);
  return thread;
}

// Each gets its number.
static inline void on_threads(int count, void* (*body)(void*)) {
  pthread_t threads[count];
  for (int i = 0; i < count; ++i) threads[i] = start(body, i);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

STEP(install) { CHECK_EQ(keel_openmp_install(), KEEL_OK); }

STEP(regions) { CHECK_EQ(new_regions(), atoi(first)); }

static char** next_step;

// A child takes the steps up to `exit`, and the parent those after it.
STEP(fork) {
  fflush(stdout);
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    // An orphan would hold the test's output open.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    new_regions();
    return;
  }
  int status = -1;
  CHECK_EQ(waitpid(child, &status, 0), child);
  CHECK_EQ(status, 0);
  for (int depth = 1; depth > 0; ++next_step) {
    depth += !strcmp(*next_step, "fork") - !strcmp(*next_step, "exit");
  }
}

STEP(exit) { exit(0); }

int main(int count, char** arguments) {
  CHECK(count > 1);
  for (next_step = arguments + 1; *next_step;) {
    char* rest = *next_step++;
    const char* name = strsep(&rest, "=");
    first = strsep(&rest, ","), second = rest;
    int at = 0;
    while (at < step_count && strcmp(steps[at].name, name)) ++at;
    CHECK(at < step_count);
    steps[at].run();
  }
}
