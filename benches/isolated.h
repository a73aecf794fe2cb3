// Taking one figure in a process of its own.
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

// What `measure` returns in a forked child; infinity if the child fails or takes ten seconds.
template <typename Measure>
double InChild(Measure measure) {
  static auto* const figure = static_cast<double*>(
      mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  *figure = INFINITY;
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    *figure = measure();
    _exit(0);
  }
  waitpid(child, nullptr, 0);
  return *figure;
}
