// Tracing, which the environment variable KEEL_TRACE turns on. To give work a name in the trace,
// use Options::label.
#pragma once

#include "core.hpp"

namespace keel {

// Writes everything that has been traced so far to the trace file. It does nothing unless
// KEEL_TRACE is set, and throws if the file cannot be written. See keel_trace_write.
inline void write_trace() { check(keel_trace_write()); }

}  // namespace keel
