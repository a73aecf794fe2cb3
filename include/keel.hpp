// Keel for C++17: owning handles, lambdas and exceptions over keel.h. Header-only.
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
