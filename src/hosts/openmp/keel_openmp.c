// libkeel_openmp.so: runs a process's OpenMP libraries on Keel. Preload it, or link it.

#include <stdio.h>
#include <unistd.h>

#include "keel.h"

extern char** environ;

static bool has_started;

static void install(void) {
  if (keel_openmp_install() != KEEL_OK) {
    dprintf(STDERR_FILENO, "keel: OpenMP stays on its own runtime: %s\n", keel_last_error());
  }
}

__attribute__((constructor)) static void start(void) {
  has_started = true;
  install();
}

// Every library's start-up code calls this profiling hook, if anything defines it, after the loader
// has bound the library and before its constructors run. So a copy of libgomp moves as it arrives.
void __gmon_start__(void) {
  // A library that does not need the C library can be started before it.
  if (has_started || environ != NULL) install();
}
