#include "allocations.h"

#include <dlfcn.h>

#include <new>

static thread_local size_t count = 0;

size_t AllocationCount() { return count; }

// It passes on to the usual operator new, so that the usual operator delete still matches.
void* operator new(size_t size) {
  static const auto next = reinterpret_cast<void* (*)(size_t)>(dlsym(RTLD_NEXT, "_Znwm"));
  ++count;
  return next(size);
}
