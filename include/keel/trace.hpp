// The trace that KEEL_TRACE asks for. Options::label names the work in it.
#pragma once

#include "core.hpp"

namespace keel {

// Writes all that has been traced so far. See keel_trace_write.
inline void write_trace() { check(keel_trace_write()); }

}  // namespace keel
