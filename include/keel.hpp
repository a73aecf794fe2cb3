// Keel for C++17. These headers wrap keel.h, and need nothing to be built or linked but Keel
// itself. Their classes own the C handles, their functions take lambdas, and a call that fails
// throws keel::Error. The glossary and the comments in keel.h apply here too.
// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "keel/allocator.hpp"
#include "keel/config.hpp"
#include "keel/core.hpp"
#include "keel/device.hpp"
#include "keel/future.hpp"
#include "keel/graph.hpp"
#include "keel/group.hpp"
#include "keel/parallel.hpp"
#include "keel/pool.hpp"
#include "keel/topology.hpp"
#include "keel/trace.hpp"
