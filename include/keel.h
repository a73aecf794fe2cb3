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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KEEL_H */
