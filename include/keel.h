// Keel: the host-side core of an ML framework.
// SPDX-License-Identifier: Apache-2.0
//
// Generated from src/ffi by `make header`; do not edit.
//
// Errors. A call that can fail returns a keel_status. On failure it leaves its outputs and all
//   state as they were, and keel_last_error() says why. Nothing aborts or prints on bad input. A
//   call that returns its value directly gives zero, false or NULL for a NULL handle.
// Handles. What a `_new` call gives is yours until you pass it to the matching `_free`, which
//   ignores NULL. No call may use a handle during or after its `_free`.
// Threads. Calls may be concurrent, except that a call whose comment says "not concurrent" needs
//   its handle to itself.
// Text. Text is NUL-terminated UTF-8. Keel copies the text that it is given. Text that comes out
//   as `const char *` is borrowed, for as long as the comment says; text that comes out as
//   `char *` is yours, to pass to keel_text_free().
// Options. An options struct starts with its own size, so that it can grow. Zero it, set `size`
//   to its `sizeof`, and fill in what you need; zero fields, or a NULL struct, mean the defaults.
// Callbacks. A callback fails by returning non-zero, best with `return keel_fail("why")`. It must
//   not throw, longjmp or end its thread. It may call Keel unless its comment says otherwise.
// Loading. No thread starts and no environment variable is read before first use. dlclose() leaves
//   the library and its state in place. A plugin that embeds libkeel.a must link with
//   `-z nodelete` too, and has its own pools and settings.

#ifndef KEEL_H
#define KEEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The major version of this header.
#define KEEL_VERSION_MAJOR 0

// The minor version of this header.
#define KEEL_VERSION_MINOR 1

// The patch version of this header.
#define KEEL_VERSION_PATCH 0

// The version of this header as one number that only grows.
#define KEEL_VERSION (((KEEL_VERSION_MAJOR * 1000000) + (KEEL_VERSION_MINOR * 1000)) + KEEL_VERSION_PATCH)

// `KEEL_OK` or one of the `KEEL_ERROR_` numbers. Later versions may add numbers.
typedef int keel_status;

// Something to ask about a CPU: one of the `KEEL_CPU_` numbers. CPUs with the same answer share
// that thing.
typedef int32_t keel_cpu_property;

// Success.
#define KEEL_OK 0

// An argument is NULL, malformed or out of range.
#define KEEL_ERROR_ARGUMENT 1

// An input is past one of the stated limits.
#define KEEL_ERROR_LIMIT 2

// Nothing has that name or id.
#define KEEL_ERROR_NOT_FOUND 3

// The inputs are valid alone, but clash with each other or with what exists.
#define KEEL_ERROR_CONFLICT 4

// The call is not allowed here or now.
#define KEEL_ERROR_STATE 5

// A task or another callback failed.
#define KEEL_ERROR_CALLBACK 6

// A launch's barrier broke.
#define KEEL_ERROR_BARRIER 7

// The operating system refused something.
#define KEEL_ERROR_SYSTEM 8

// This build or this host lacks what the call needs.
#define KEEL_ERROR_UNSUPPORTED 9

// A bug in Keel.
#define KEEL_ERROR_INTERNAL 10

// Its physical core, counted from 0 among the allowed CPUs.
#define KEEL_CPU_CORE 0

// Its L3 cache, counted from 0 among the allowed CPUs. A socket with no L3 is one group.
#define KEEL_CPU_L3_GROUP 1

// The kernel's number for its nearest NUMA node.
#define KEEL_CPU_NUMA_NODE 2

// Its kind of core, counted from 0 for the slowest among the allowed CPUs. Kind 0 is little and
// the others are big; on a uniform machine every CPU is of kind 0.
#define KEEL_CPU_KIND 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The `KEEL_VERSION` of the loaded library. It has all that any earlier header declares.
uint32_t keel_version(void);

// Frees text that Keel gave out as `char *`. NULL is ignored.
void keel_text_free(char *text);

// The message of the calling thread's latest failure, or "" if it has had none. It is borrowed
// until the thread's next failure or its exit.
const char *keel_last_error(void);

// Gives a task's or another callback's failure a message, and returns `KEEL_ERROR_CALLBACK`:
// write `return keel_fail("why");`. The callback may return any other non-zero code instead. One
// that returns the status of a Keel call that failed passes on that call's message by itself.
keel_status keel_fail(const char *message);

// Lists the allowed CPUs: the main thread's mask, as it was before Keel changed any. `*count` gets
// how many there are, and `cpus` the kernel's numbers for the first `capacity` of them, in
// ascending order. `cpus` may be NULL if `capacity` is 0.
keel_status keel_topology_cpus(uint32_t *cpus, size_t capacity, size_t *count);

// Gives one property of an allowed CPU. The first call that needs the machine's layout loads
// hwloc, which takes milliseconds; in a build without hwloc every CPU is a core and all are alike.
keel_status keel_topology_cpu_property(uint32_t cpu, keel_cpu_property property, uint32_t *value);

// Lists the share of the allowed CPUs for process `rank` out of `ranks` on this machine, in the
// manner of `keel_topology_cpus`. Processes with the same mask get disjoint shares, of whole cores
// if there are enough, which respect NUMA nodes and L3 groups where the numbers divide. There may
// be as many ranks as CPUs. Nothing is bound: pass the list to a pool.
keel_status keel_topology_rank_share(int rank,
                                     int ranks,
                                     uint32_t *cpus,
                                     size_t capacity,
                                     size_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KEEL_H */
