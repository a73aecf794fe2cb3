#pragma once

#include <cstddef>

// How often the calling thread has called operator new.
size_t AllocationCount();
