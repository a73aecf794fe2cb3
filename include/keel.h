// Keel: the host-side core of an ML framework.
// SPDX-License-Identifier: Apache-2.0
//
// This header is the reference for Keel's C API. The glossary and the conventions below apply to
// all of it, and after them each section can be read by itself.
//
// `make header` generates this file from cbindgen.toml and src/ffi. Edit those instead.
//
// CONTENTS
//
//   1. Parallel work
//      1.1. Launches and the barrier
//      1.2. Options for launches, loops and jobs
//      1.3. Loops and reductions
//      1.4. Thread counts and limits
//      1.5. Pools
//      1.6. Single jobs
//      1.7. Groups of jobs
//      1.8. Configuring a thread's pool as TVM does
//      1.9. Counting what a pool does
//   2. Errors
//   3. The library's version, and small helpers
//   4. Tracing
//   5. The machine's CPUs
//   6. Running OpenBLAS, OpenMP and TVM on Keel
//   7. Settings
//      7.1. Values
//      7.2. Making and finding cells
//      7.3. Reading and writing a cell
//      7.4. Scopes and captured overrides
//   8. Allocator settings
//      8.1. Making and changing allocator settings
//      8.2. Reading allocator settings
//      8.3. The values of a back end's keys
//      8.4. Adding a back end's keys
//   9. Devices
//      9.1. Device names
//      9.2. Numbering device names
//      9.3. Sets of devices
//      9.4. Picking one device
//   10. Graphs
//   11. Block specs
//
// GLOSSARY
//
//   launch     One call that runs a function several times in parallel, and returns when all of
//              those runs have ended. The thread that makes the call is the launch's caller.
//   task       One run of a launch's function. The tasks of a launch are numbered from 0.
//   loop body  The function that a parallel loop calls for each piece of its range. A loop is a
//              launch whose tasks call the body, so what holds inside a task holds inside a body.
//   slot       The number of the task that is calling a loop body. No two calls that run at the
//              same time in one loop have the same slot, so it can index scratch memory.
//   job        One call of a function that is queued to run later, while the thread that queued
//              it goes on.
//   group      A set of jobs that are waited for and cancelled together, and have one priority.
//   pool       A set of threads that runs tasks and jobs. Each thread of the program has a current
//              pool, which is the process's default pool until the thread chooses another.
//   worker     One of the threads that a pool starts and keeps. A launch's caller runs tasks too,
//              and so may a spare thread, which a pool adds for a while if its workers are too few.
//   cell       One setting. It has a name, a type and a global value.
//   override   A value that one thread gives a cell. That thread reads it in place of the global
//              value, and so do the tasks and jobs that the thread starts.
//   scope      A handle for a temporary change to a thread's overrides. Freeing it undoes the
//              change.
//
//   The "job" and "task" fields of a device name are TensorFlow's words, and are unrelated.
//
// CONVENTIONS
//
// Errors. A call that can fail returns a `keel_status`, which is `KEEL_OK` on success. After a
//   failure, `keel_last_error` says why. A call that fails leaves its outputs and Keel's state as
//   they were, unless its comment says otherwise. No call aborts or prints because of a bad
//   argument. A call that returns its value directly returns zero, false or NULL if you give it a
//   NULL handle, except that a NULL pool means the current pool.
//
// Handles. The handle that a `_new` call gives you is yours until you pass it to the matching
//   `_free` call, which ignores NULL. No call may use a handle during or after its `_free`.
//
// Threads. Any threads may call Keel at the same time, even with the same handle. The exceptions
//   are the calls whose comments say "not concurrent": while one of those runs, no other call may
//   use its handle.
//
// Text. All text is UTF-8 and ends with a NUL. Keel copies the text that you pass in. Text that you
//   get as `char *` is yours, and you free it with `keel_text_free`. Text that you get as
//   `const char *` still belongs to Keel, and the call's comment says how long it is valid.
//
// Options. An options struct starts with its own size, so that later versions can add fields. Zero
//   the struct, set `size` to its `sizeof`, and fill in the fields that you need. A field that is
//   zero takes its default. Pass NULL in place of the struct to take every default.
//
// Callbacks. A callback that returns an int returns 0 for success, and any other code to fail.
//   Write `return keel_fail("why");` to fail with a message. A callback must not throw, call
//   longjmp() or end its thread. It may call Keel, unless its comment says otherwise.
//
// Memory. A call that cannot get the memory that it needs returns `KEEL_ERROR_SYSTEM`. Launches and
//   loops complete without memory, on their caller alone if they must. The one exception is
//   `keel_parallel_reduce`, which needs memory for a value of more than 16 bytes. Freeing a handle
//   never fails for lack of memory. Neither does a read, unless it gives you text or a new handle,
//   or asks about the machine's CPUs.
//
// Thread cancellation. No call is a cancellation point. A pthread_cancel() takes effect after the
//   call has returned, even if one of its callbacks reaches a cancellation point.
//
// Loading. Keel starts no thread and reads no environment variable until you first use it.
//   dlclose() leaves the library and its state in place. A plugin that embeds libkeel.a must be
//   linked with `-z nodelete` so that it stays in place too, and it has its own pools and settings.

#ifndef KEEL_H
#define KEEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// =================================================================================================
// 1. Parallel work
//
// A launch is the basic way to run code on several threads, and loops are built on it. Both return
// when their work has ended. Jobs and groups run while the thread that queued them goes on. They
// all share the threads of a pool. You need not make one, since Keel starts a default pool when it
// is first needed.
//
// Tasks and jobs inherit three things from the thread that starts them: its floating-point mode,
// its overrides and its thread limit. Their current pool is the pool that they run on. If a task
// or a job changes any of these four, the change ends when it does.
// =================================================================================================

// -------------------------------------------------------------------------------------------------
// 1.1. Launches and the barrier
// -------------------------------------------------------------------------------------------------

// The most tasks that one launch can have.
#define KEEL_MAX_TASKS 1048576

// What every task of a launch is told about that launch. It belongs to Keel, and is valid until
// the tasks have ended. It has the same layout as TVM's struct for this purpose.
typedef struct keel_parallel_env {
  // This field is private to Keel.
  void *sync_handle;
  // How many tasks the launch has.
  int32_t num_task;
} keel_parallel_env;

// The function that a launch runs once for each task, on several threads at once. `cdata` is the
// pointer that the launch was given. Return 0 for success, or any other code to fail the launch.
typedef int (*keel_parallel_lambda)(int task_id, struct keel_parallel_env *env, void *cdata);

// The result of a call that can fail. It is `KEEL_OK`, which is 0, or one of the `KEEL_ERROR_`
// numbers. Later versions may add numbers, so treat any that you do not know as a failure.
typedef int keel_status;

// Calls `lambda` once for each task id from 0 to `num_task` - 1, and returns when all of those
// calls have ended. The tasks run on the calling thread and on the threads of its current pool. If
// `num_task` is 0, there are `keel_parallel_num_threads()` tasks. Keel does not use `cdata` after
// the launch has returned.
//
// Tasks may run one after another, so they must not wait for each other except at the barrier.
// Once any task has reached the barrier, each task gets a thread of its own.
//
// Any number of threads may launch at once, and a task may launch too. Launches also work in a
// forked child, in an `atexit` handler and in a library's constructor. If a task forks, the child
// must not return from that task.
//
// If a task fails, the other tasks still run. The launch then returns `KEEL_ERROR_CALLBACK`, and
// `keel_last_task_failure` has the details. If the barrier broke before any task had failed, the
// launch returns `KEEL_ERROR_BARRIER` instead.
keel_status keel_parallel_launch(keel_parallel_lambda lambda, void *cdata, int num_task);

// Waits until every task of the launch has called the barrier as many times as this task has.
// Whatever a task wrote before its call is visible to all the tasks after theirs.
//
// Call it on the task's own thread, with the `task_id` and `env` that the task was given. If
// launches are nested, those must belong to the innermost one. Other values give
// `KEEL_ERROR_ARGUMENT`, and a call from outside a task gives `KEEL_ERROR_STATE`.
//
// The barrier breaks if a task ends while others still need it to arrive, or if Keel cannot get a
// thread for each task. From then on, every call returns `KEEL_ERROR_BARRIER` at once, and the
// launch fails.
keel_status keel_parallel_barrier(int task_id, struct keel_parallel_env *env);

// Returns whether the calling thread is inside a task, a loop body or a job. That includes a task
// that runs on its launch's caller.
bool keel_parallel_in_task(void);

// Returns the id of the innermost task that the calling thread is running. In a loop body, that is
// the slot. It returns -1 outside any task, and in a job.
int keel_parallel_task_id(void);

// -------------------------------------------------------------------------------------------------
// 1.2. Options for launches, loops and jobs
// -------------------------------------------------------------------------------------------------

// How a loop divides its range among its slots. It is one of the `KEEL_SCHEDULE_` numbers.
typedef int32_t keel_schedule;

// Each slot starts on an equal share of the range. A slot that finishes its share takes over part
// of another's. This is the default.
#define KEEL_SCHEDULE_DYNAMIC 0

// Each slot gets one contiguous chunk of the range: slot 0 gets the first, slot 1 the second, and
// so on.
#define KEEL_SCHEDULE_STATIC 1

// Says where and how a launch, a loop or a job runs. Keel reads it only during the call that it is
// passed to.
typedef struct keel_parallel_options {
  // Set this to `sizeof(keel_parallel_options)`.
  size_t size;
  // The pool to run on, or NULL for the calling thread's current pool.
  const struct keel_pool *pool;
  // The most threads to use, counting the caller, or 0 for no limit of this kind. The pool's
  // size and the thread limits apply as well.
  int max_threads;
  // How a loop divides its range. Launches and jobs ignore it.
  keel_schedule schedule;
  // Every chunk of a loop except the last has a multiple of this many indices. With 0, Keel
  // chooses. Launches and jobs ignore it.
  int64_t grain;
  // The name that the work has in the trace. It need not be UTF-8, and it has to stay valid only
  // during the call. If it is NULL or "", the work takes the label of the task or job that it is
  // nested in.
  const char *label;
} keel_parallel_options;

// Does what `keel_parallel_launch` does, with options. It is a separate function because
// `keel_parallel_launch` must have the same type as TVM's launch function.
keel_status keel_parallel_launch_with(const struct keel_parallel_options *options,
                                      keel_parallel_lambda lambda,
                                      void *cdata,
                                      int num_task);

// -------------------------------------------------------------------------------------------------
// 1.3. Loops and reductions
//
// A loop is a launch in which Keel divides a range of indices among the tasks. Every range
// includes `begin` and excludes `end`. A loop returns when all calls of its body have ended, and
// does not use `data` after that. Loops may nest, and any number of threads may run loops at once.
//
// If a call of the body fails, no further call starts, and the loop returns `KEEL_ERROR_CALLBACK`.
// `keel_last_task_failure` then gives that call's slot as the task id.
// -------------------------------------------------------------------------------------------------

// A loop body that processes one chunk: the indices from `begin` up to `end`. `slot` is at least 0
// and below the loop's thread count. No other call that is running in the same loop has that slot,
// so you can use it to index scratch memory. Return 0 for success, or any other code to fail.
typedef int (*keel_range_body)(int64_t begin, int64_t end, int slot, void *data);

// Cuts the indices from `begin` up to `end` into contiguous chunks, and calls `body` for the
// chunks in parallel. Each index is in exactly one chunk. If `end` is not above `begin`, the loop
// succeeds without calling `body`.
keel_status keel_parallel_for(const struct keel_parallel_options *options,
                              int64_t begin,
                              int64_t end,
                              keel_range_body body,
                              void *data);

// A loop body that processes one tile. In dimension d, the tile has the indices from `begin[d]` up
// to `end[d]`. Both arrays are valid only during the call. `slot` and the result are as for
// `keel_range_body`.
typedef int (*keel_tile_body)(const int64_t *begin, const int64_t *end, int slot, void *data);

// Cuts a box of `rank` dimensions into tiles, and calls `body` once for each tile, in parallel.
// `rank` is from 1 to 16, and `extents` and `tile` each have that many items.
//
// In dimension d, the box has the indices from 0 up to `extents[d]`, and a tile has `tile[d]` of
// them. The last tile in a dimension is smaller if the sizes do not divide. A tile size of 0 means
// the whole extent, and a negative one is an error. If any extent is 0 or less, there are no
// tiles.
//
// The tiles are numbered with the last dimension changing fastest, and those numbers are scheduled
// like the indices of `keel_parallel_for`. So the grain counts tiles.
keel_status keel_parallel_for_tiles(const struct keel_parallel_options *options,
                                    const int64_t *extents,
                                    const int64_t *tile,
                                    size_t rank,
                                    keel_tile_body body,
                                    void *data);

// A loop body that reduces one part of the range. `value` points to a copy of the identity.
// Accumulate the indices from `begin` up to `end` into it. `slot` and the result are as for
// `keel_range_body`.
typedef int (*keel_reduce_body)(int64_t begin, int64_t end, int slot, void *value, void *data);

// Joins the results of a reduction's parts. `value` is the result of the parts so far, and `next`
// is that of the part which follows them. Store their combination in `value`. Return 0 for
// success, or any other code to fail.
typedef int (*keel_reduce_combiner)(void *value, const void *next, void *data);

// Reduces the indices from `begin` up to `end` to one value, such as a sum. Put the identity, such
// as 0, in `value` before the call. On success `value` holds the result, which is the identity if
// the range is empty. Keel copies the value as `value_size` plain bytes, at most 64 KiB, and
// aligns its copies to 16 bytes.
//
// Keel cuts the range into at most 1,024 parts, and calls `body` for the parts in parallel. It
// then calls `combine` on the calling thread to join their results from left to right. A failure
// of `combine` is reported as a failure of task 0.
//
// The parts depend only on the range and the grain, so the result is the same, bit for bit, with
// every thread count and schedule. The default grain here is the square root of the range's
// length.
keel_status keel_parallel_reduce(const struct keel_parallel_options *options,
                                 int64_t begin,
                                 int64_t end,
                                 keel_reduce_body body,
                                 keel_reduce_combiner combine,
                                 void *data,
                                 void *value,
                                 size_t value_size);

// -------------------------------------------------------------------------------------------------
// 1.4. Thread counts and limits
//
// A limit makes launches and loops use fewer of their pool's threads. Each thread can have a limit
// of its own, and the process can have one for all threads. If both are set, the lower one
// applies. Setting a limit neither starts nor stops any thread.
// -------------------------------------------------------------------------------------------------

// Returns how many threads a launch from the calling thread can use, counting the caller. That is
// the lowest of its current pool's size, its own limit and the process's limit. It does not depend
// on how busy the pool or the machine is.
int keel_parallel_num_threads(void);

// Limits each launch and loop of the calling thread to `limit` threads. A limit of 0 removes the
// limit. Unless `previous` is NULL, it gets the old limit, so that you can restore it.
keel_status keel_parallel_set_thread_limit(int limit, int *previous);

// Returns the calling thread's own limit, or 0 if it has none. It ignores the process's limit.
int keel_parallel_thread_limit(void);

// Limits each launch and loop that any thread begins from now on to `limit` threads. A limit of 0
// removes the limit. Unless `previous` is NULL, it gets the old limit, so that you can restore it.
// A forked child keeps the limit.
//
// One thread can raise this limit just after another has read `keel_parallel_num_threads()`. So if
// you size a loop's scratch memory by that count, also pass the count as the loop's `max_threads`.
keel_status keel_parallel_set_process_thread_limit(int limit, int *previous);

// Returns the process's thread limit, or 0 if it has none.
int keel_parallel_process_thread_limit(void);

// -------------------------------------------------------------------------------------------------
// 1.5. Pools
//
// Make a pool if some work needs threads of its own, or needs them on certain CPUs. A pool of size
// N starts N - 1 workers, because a launch's caller runs tasks too. Its first job starts one more.
// -------------------------------------------------------------------------------------------------

// A reference to a pool. One pool can have several. Wherever a call takes a pool, NULL means the
// calling thread's current pool, unless the call's comment says otherwise. A forked child can go
// on using a pool, which starts new threads there when it needs them.
typedef struct keel_pool keel_pool;

// The most threads that one pool can have, counting the spare threads that it adds for barriers.
#define KEEL_MAX_THREADS 4096

// Which CPUs a pool's threads run on. It is one of the `KEEL_PLACEMENT_` numbers, which are the
// same as TVM's. A placement binds threads and not tasks, so a task id may run on a different CPU
// in each launch. Threads that outnumber their CPUs share them instead of being pinned.
typedef int32_t keel_placement;

// The threads may run on any of the allowed CPUs, which `keel_topology_cpus` lists. This is the
// default.
#define KEEL_PLACEMENT_UNBOUND 0

// Each worker is pinned to one CPU, starting with the fastest cores.
#define KEEL_PLACEMENT_BIG 1

// Each worker is pinned to one CPU, starting with the slowest cores. If all cores are alike, this
// is the same as `KEEL_PLACEMENT_BIG`.
#define KEEL_PLACEMENT_LITTLE -1

// Each worker is pinned to one CPU from a list that you give, in which no CPU may appear twice.
// The first worker gets item 1, the second item 2, and so on. Item 0 is left for a launch's
// caller, and for the extra worker that the first job starts.
#define KEEL_PLACEMENT_ONE_PER_THREAD -2

// Every thread may run on any CPU of a list that you give.
#define KEEL_PLACEMENT_SHARED -3

// What a pool's threads do while they have nothing to run. It is one of the `KEEL_WAIT_` numbers.
typedef int32_t keel_wait_policy;

// The environment chooses, through `KEEL_WAIT_POLICY` or `TVM_THREAD_POOL_SPIN_COUNT`. If it does
// not, the policy is adaptive.
#define KEEL_WAIT_DEFAULT 0

// Idle workers spin for a few times as long as the recent gaps between launches, up to 1.4 ms, and
// then sleep. If the gaps are longer than that, they hardly spin at all.
#define KEEL_WAIT_ADAPTIVE 1

// Threads spin for 200 ms before they sleep. A launch after a pause starts soonest this way, at a
// cost in CPU time.
#define KEEL_WAIT_ACTIVE 2

// Threads sleep at once.
#define KEEL_WAIT_PASSIVE 3

// A function that each of a pool's threads calls as it starts or exits. Several threads may be in
// it at once. `worker_index` is the thread's `keel_pool_worker_index`, so it is -1 on a thread
// that is not a worker.
//
// The function must not use that pool. It also must not wait for anything that a launch's caller
// may hold, because that launch's barrier may be waiting for this thread. That rules out a
// threaded call of an OpenBLAS that runs on Keel, since such calls wait for each other.
typedef void (*keel_thread_callback)(int worker_index, void *data);

// A function of yours that frees data which you gave to Keel. Keel calls it once, on whichever
// thread is the last to use the data. That may be a worker, or a thread that is exiting. If the
// call that gives Keel the data fails, Keel does not call this function, and the data is still
// yours.
typedef void (*keel_release)(void *data);

// The options of `keel_pool_new`. The struct, `cpus` and `name` have to stay valid only during
// that call.
typedef struct keel_pool_options {
  // Set this to `sizeof(keel_pool_options)`.
  size_t size;
  // The pool's size, which is how many threads a launch can use, counting its caller. With 0, a
  // placement that has a list gets a thread for each listed CPU, and any other gets the default
  // thread count for its cores.
  int num_threads;
  // Which CPUs the workers run on. It does not move a launch's caller.
  keel_placement placement;
  // What the threads do while they are idle.
  keel_wait_policy wait_policy;
  // The kernel's numbers of the CPUs for `KEEL_PLACEMENT_ONE_PER_THREAD` or
  // `KEEL_PLACEMENT_SHARED`. The other placements take no list.
  const uint32_t *cpus;
  // How many items `cpus` has.
  size_t cpu_count;
  // The size of each worker's stack in bytes, from 128 KiB to 1 GiB. The default is 8 MiB.
  size_t stack_size;
  // The workers are named `NAME-1`, `NAME-2` and so on, with this name shortened if the whole
  // would not fit in a thread's name. The default is "keel".
  const char *name;
  // Each thread calls this before it runs any task or job. It may be NULL.
  keel_thread_callback on_thread_start;
  // Each thread calls this as it exits. It may be NULL.
  keel_thread_callback on_thread_exit;
  // Keel passes this to both callbacks.
  void *callback_data;
  // Keel calls this with `callback_data` once neither callback can run again. It may be NULL.
  keel_release callback_release;
} keel_pool_options;

// Makes a pool and starts its workers. `pool` gets the first reference to it, for you to pass to
// `keel_pool_free`. The call succeeds even if the system refuses to start a worker. Launches then
// run on the threads that there are, and `keel_pool_describe` reports the refusal.
keel_status keel_pool_new(const struct keel_pool_options *options, struct keel_pool **pool);

// Frees one reference to a pool. NULL is ignored.
//
// If this is the reference that `keel_pool_new` gave, or the last one, the call first waits for
// all of the pool's jobs, including those that are still queued. It cannot do that from one of the
// pool's own tasks, jobs or threads. There it returns `KEEL_ERROR_STATE`, and the handle stays
// valid.
//
// The workers are stopped and joined when the last reference goes. Besides your handles, a
// reference is held by each of the pool's groups and unfinished jobs, and by each thread whose
// current pool it is. A forked child cannot free the references of the threads and jobs that the
// fork left behind, so the workers of such a pool stay until the child exits.
keel_status keel_pool_free(struct keel_pool *pool);

// Makes `pool` the calling thread's current pool, so that the thread's launches, loops, jobs and
// TVM kernels run there. Here NULL means the default pool. The thread takes a reference of its
// own, so you may free yours.
//
// Unless `previous` is NULL, it gets the pool that was current before, so that you can restore it.
// That is NULL for the default pool, and otherwise a new reference that you must free.
keel_status keel_pool_set_current(const struct keel_pool *pool, struct keel_pool **previous);

// Gives you a new reference to the calling thread's current pool, even if that is the default
// pool. Free it with `keel_pool_free`.
keel_status keel_pool_get_current(struct keel_pool **pool);

// Gives you a new reference to `pool`, which keeps the pool's workers alive until you pass it to
// `keel_pool_free`. You may free a pool's references in any order.
keel_status keel_pool_share(const struct keel_pool *pool, struct keel_pool **shared);

// Returns the pool's size. A launch can use that many threads, counting its caller, and at least
// that many jobs can run at once.
int keel_pool_num_threads(const struct keel_pool *pool);

// Returns the calling thread's index among the pool's workers, which is at least 0 and below the
// pool's size. Any worker may run any kind of work, so a table of per-worker data needs an entry
// for every index.
//
// It returns -1 on any other thread, and several such threads can be running the pool's work at
// once. They are your own threads as they launch or wait for a job, spare threads, and the threads
// of OpenMP regions, which run some launches too.
int keel_pool_worker_index(const struct keel_pool *pool);

// Gives you one line of text for people to read. It says how many threads the pool has, why it has
// that many, and where they run. Free `text` with `keel_text_free`.
keel_status keel_pool_describe(const struct keel_pool *pool, char **text);

// -------------------------------------------------------------------------------------------------
// 1.6. Single jobs
// -------------------------------------------------------------------------------------------------

// A handle to a submitted job, through which you can wait for it and learn whether it failed.
typedef struct keel_job keel_job;

// The function that a single job runs. Return 0 for success, or any other code to fail.
typedef int (*keel_job_function)(void *data);

// Queues the call `function(data)` for one of the pool's workers, and returns at once. `data` is
// still yours, and must stay valid until the job has ended. `job` gets a handle, for you to pass
// to `keel_job_free`. Pass NULL for `job` if you do not need the outcome. The call returns
// `KEEL_ERROR_SYSTEM` if there is no memory for the job, or if the pool cannot start any worker.
//
// The job runs even if the pool's size is 1 and the submitting thread blocks outside Keel. It also
// runs if tasks are waiting for it. When tasks have kept all the free workers from the queue for
// half a second, Keel starts a spare thread to run the job. `keel_pool_worker_index` is -1 on that
// thread.
//
// A forked child drops the jobs that were unfinished at the fork.
keel_status keel_job_submit(const struct keel_pool *pool,
                            keel_job_function function,
                            void *data,
                            struct keel_job **job);

// Does what `keel_job_submit` does, with the pool and the label that `options` gives. If
// `max_threads` is set, it lowers the thread limit that the job inherits. The fields for loops are
// ignored.
keel_status keel_job_submit_with(const struct keel_parallel_options *options,
                                 keel_job_function function,
                                 void *data,
                                 struct keel_job **job);

// Waits until the job has ended. If no worker has started the job yet, the calling thread runs it,
// so it is safe to wait inside a task or another job. If the job failed, the result is
// `KEEL_ERROR_CALLBACK`, and `keel_last_task_failure` describes the failure with a task id of 0.
//
// A job gives its outcome once, and you must still free the handle. The result is
// `KEEL_ERROR_STATE`, and nothing changes, if the outcome has been given, if the call comes from the
// job itself or from work that the job is waiting for, or if this is a forked child that dropped
// the job. Keel does not always detect jobs on two different pools that wait for each other, and
// those waits then hang. Not concurrent.
keel_status keel_job_wait(struct keel_job *job);

// Returns whether `keel_job_wait` would return at once. That is so if the job has ended, or if this
// is a forked child that dropped it.
//
// Unlike waiting, this never runs the job. So one job can poll another only in a pool of size 2 or
// more. Several threads may poll a job at once, but not while one is in `keel_job_wait` for it.
bool keel_job_is_finished(const struct keel_job *job);

// Frees the handle. This neither waits for the job nor cancels it, so an unfinished job still
// runs.
void keel_job_free(struct keel_job *job);

// -------------------------------------------------------------------------------------------------
// 1.7. Groups of jobs
//
// Make a group, queue any number of jobs in it, and wait for them all with one call. One job's
// failure cancels the jobs that have not started.
// -------------------------------------------------------------------------------------------------

// A handle to a group. Any thread may use it, and so may the group's own jobs.
typedef struct keel_group keel_group;

// How urgent a group's jobs are. It is one of the `KEEL_PRIORITY_` numbers. A free thread takes
// the most urgent work first, but a job that is running is never interrupted.
typedef int32_t keel_priority;

// The jobs are taken after all other work.
#define KEEL_PRIORITY_LOW -1

// The jobs take turns with launches and single jobs. This is the default.
#define KEEL_PRIORITY_NORMAL 0

// The jobs are taken before all other work.
#define KEEL_PRIORITY_HIGH 1

// The options of `keel_group_new`.
typedef struct keel_group_options {
  // Set this to `sizeof(keel_group_options)`.
  size_t size;
  // The pool that runs the jobs, or NULL for the calling thread's current pool.
  const struct keel_pool *pool;
  // How urgent the jobs are.
  keel_priority priority;
  // The address of the variable that holds the group's handle, or NULL. It matters only if that
  // is a local variable of the task or job that makes the group. You then promise to free the
  // group before that variable ends. In return, threads that are waiting for that task or job
  // help to run the group's jobs from the start. Otherwise they help only while you wait for the
  // group.
  const void *owner;
} keel_group_options;

// Makes a group that has no jobs, for you to pass to `keel_group_free`. The group holds a
// reference to its pool until then, so the pool's workers stay alive.
keel_status keel_group_new(const struct keel_group_options *options, struct keel_group **group);

// The function that a group's job runs. It gets its own group, so that it can queue more jobs or
// ask whether it should stop. Return 0 for success, or any other code to fail.
typedef int (*keel_group_function)(struct keel_group *group, void *data);

// Queues the call `function(group, data)` as a job of the group. The job never runs inside this
// call. `label` is the job's name in the trace, as in `keel_parallel_options`, and may be NULL.
//
// `data` must stay valid until the job has ended or has been dropped. Keel then calls
// `release(data)` exactly once, unless `release` is NULL, and does so before a wait for the group
// returns. If this call fails, as it does without memory, `release` is not called and `data` is
// still yours.
//
// The call usually returns at once. But if a thread has queued tens of thousands of jobs that take
// a few microseconds each, Keel slows it to the workers' pace so that the queue stops growing. If
// the system refuses to start any worker, the jobs run when you wait for the group.
keel_status keel_group_run(struct keel_group *group,
                           keel_group_function function,
                           void *data,
                           keel_release release,
                           const char *label);

// The most bytes that `keel_group_run_copy` copies.
#define KEEL_GROUP_MAX_COPY 32

// Does what `keel_group_run` does, but gives the job a copy of the `size` bytes at `data`, which
// saves you an allocation for each job. Use it for plain data that needs no release. `size` is at
// most `KEEL_GROUP_MAX_COPY`. The copy has the alignment of a pointer, and is valid until the job
// returns.
keel_status keel_group_run_copy(struct keel_group *group,
                                keel_group_function function,
                                const void *data,
                                size_t size,
                                const char *label);

// An object, such as an exception, that a failing job passes to the thread that waits for its
// group.
typedef struct keel_group_error {
  // A name that tells the waiting thread what type `object` has, since one group can have jobs
  // in several languages. Keel neither reads nor copies it, so it must stay valid as long as
  // `object`.
  const char *type_name;
  // The object, which Keel only passes on.
  void *object;
  // The function that frees `object`. It may be NULL.
  keel_release release;
} keel_group_error;

// Fails a job as `keel_fail` does, and also passes an object to the thread that waits for the
// group. In the job, write `return keel_group_fail(group, "why", &error);`.
//
// The result is `KEEL_ERROR_CALLBACK`, and Keel then owns the object. If this is the group's first
// failure, `keel_group_wait` hands the object to its caller. If it is a later failure, or if no
// wait takes the object, Keel releases it. With any other result, the object is still yours.
keel_status keel_group_fail(struct keel_group *group,
                            const char *message,
                            const struct keel_group_error *error);

// Waits until the group has no unfinished job. You can then use the group again. While it waits,
// the calling thread runs the group's jobs and the work that is nested in them. It runs nothing
// else, so it may hold locks that this work does not need.
//
// If no job failed, the result is `KEEL_OK`, and `was_cancelled` gets whether the group was
// cancelled. If any did, the result is `KEEL_ERROR_CALLBACK`, and `keel_last_task_failure`
// describes the first failure with a task id of 0. `error` then gets what that job passed to
// `keel_group_fail`, or zeros if it passed nothing, and you must release the object. Either output
// may be NULL. If several threads wait at once, one gets the failure, and the others are told that
// the group was cancelled.
//
// A wait from one of the group's own jobs, or from work that those jobs are waiting for, could
// never end, so it returns `KEEL_ERROR_STATE`. Keel does not always detect this when jobs on two
// different pools wait for each other, and those waits then hang.
//
// A forked child drops the jobs that were unfinished at the fork. If there were any, or if the
// group had failed or been cancelled, the child's first wait returns `KEEL_ERROR_STATE`.
keel_status keel_group_wait(struct keel_group *group,
                            bool *was_cancelled,
                            struct keel_group_error *error);

// Cancels the group. Keel drops the jobs that have not started, and any that are queued from now
// until the next wait ends. Jobs that are running go on, and can call `keel_group_is_cancelled` to
// learn that they may stop. A job's failure has the same effect.
keel_status keel_group_cancel(struct keel_group *group);

// Returns whether the group has been cancelled, or one of its jobs has failed, since the last wait
// ended.
bool keel_group_is_cancelled(const struct keel_group *group);

// Waits for the group's jobs as `keel_group_wait` does, discards any failure, and frees the group.
// As an exception to the rule for handles, the jobs may go on using the handle until they end. One
// of the jobs may even make this call. It then returns at once, and Keel frees the group when its
// last job has ended. The same happens to a call from work on the same pool that the jobs are
// waiting for.
void keel_group_free(struct keel_group *group);

// -------------------------------------------------------------------------------------------------
// 1.8. Configuring a thread's pool as TVM does
//
// These calls are a shorter way to make a pool and choose it, for programs that are used to TVM's.
// -------------------------------------------------------------------------------------------------

// Makes a new pool with the placement `mode`, and makes it the calling thread's current pool. You
// get no handle to free: the thread lets go of the pool when it exits or chooses another. You may
// call this again to replace the pool.
//
// `num_threads`, `cpus` and `cpu_count` mean what they do in `keel_pool_options`. So `num_threads`
// counts the caller, 0 lets Keel choose, and only `KEEL_PLACEMENT_ONE_PER_THREAD` and
// `KEEL_PLACEMENT_SHARED` take a list.
//
// The call also confines the calling thread to the pool's CPUs, except that
// `KEEL_PLACEMENT_UNBOUND` sets only the count. If `TVM_BIND_THREADS` is 0 in the environment, no
// thread is bound.
//
// A CPU that does not exist or is not allowed gives `KEEL_ERROR_ARGUMENT`. A call from inside a
// task or a job gives `KEEL_ERROR_STATE`.
keel_status keel_parallel_configure(keel_placement mode,
                                    int num_threads,
                                    const uint32_t *cpus,
                                    size_t cpu_count);

// Undoes `keel_parallel_configure`. The default pool becomes the calling thread's current pool,
// and the thread may again run on the CPUs that it had before. A call from inside a task or a job
// gives `KEEL_ERROR_STATE`.
keel_status keel_parallel_reset(void);

// Returns the size of the default pool or of the calling thread's current pool, whichever is
// larger. Thread limits do not lower it.
int keel_parallel_max_concurrency(void);

// -------------------------------------------------------------------------------------------------
// 1.9. Counting what a pool does
// -------------------------------------------------------------------------------------------------

// Totals of what a pool has done in this process. To learn what happened during some period,
// subtract a reading at its start from one at its end. A launch has been counted by the time that
// it returns, and a job by the time that it starts.
typedef struct keel_counters {
  // Set this to `sizeof(keel_counters)`.
  size_t size;
  // Launches, including loops whose range was not empty.
  uint64_t launches;
  // Tasks that ran on the thread that launched them.
  uint64_t tasks_on_callers;
  // Tasks that ran on any other thread.
  uint64_t tasks_on_workers;
  // Launches that a thread limit or `max_threads` kept from using all of the pool's threads.
  uint64_t narrowed_by_limit;
  // Launches that used fewer threads than they were allowed, because they had too few tasks.
  uint64_t narrowed_by_task_count;
  // Launches whose caller ran a task that was meant for a worker, because the caller reached it
  // first. Either the tasks were too short to share, or the worker had lost its CPU.
  uint64_t missed_worker_late;
  // Launches whose caller ran such a task because the worker had other work.
  uint64_t missed_worker_busy;
  // Launches whose caller ran such a task because the worker had not woken yet.
  uint64_t missed_worker_asleep;
  // Launches whose caller ran such a task because the worker was standing back. A worker stands
  // back, which means that it stays out of launches, while other threads want its CPU so much
  // that it would slow those launches down.
  uint64_t missed_worker_stood_back;
  // Launches whose caller ran such a task because the worker had not started, or because the
  // system had refused a thread or memory.
  uint64_t missed_worker_absent;
  // Jobs that a free thread of the pool took.
  uint64_t jobs_on_workers;
  // Jobs that a thread ran while it waited.
  uint64_t jobs_on_waiters;
  // Jobs that were dropped because their group had failed or was cancelled.
  uint64_t jobs_dropped;
  // How many times Keel woke a sleeping thread: an idle worker, or a thread that was waiting.
  uint64_t wake_ups;
  // Nanoseconds that threads spent spinning, while they were idle or waiting.
  uint64_t spin_ns;
  // Nanoseconds that workers spent standing back.
  uint64_t stand_back_ns;
  // Nanoseconds for which the pool's threads lost their CPUs to other threads and processes. The
  // true figure may be higher, since a thread checks only between tasks and during long waits.
  uint64_t preempted_ns;
  // Spare threads that the pool started, for barriers and for jobs that no worker could take.
  uint64_t spare_threads;
  // How many times the system refused to start a thread.
  uint64_t refused_threads;
  // OpenMP regions. Each also counts as a launch, and each of its members as a task.
  uint64_t regions;
  // Threads that were started for OpenMP regions.
  uint64_t region_threads;
} keel_counters;

// Reads the pool's counters into `counters`. Set its `size` before the call. If your header is
// newer than the library, the fields that the library lacks get 0. Other threads may go on using
// the pool, but the counters are then not all from the same moment. A forked child counts from
// zero.
keel_status keel_pool_counters(const struct keel_pool *pool, struct keel_counters *counters);

// Gives you the counters as text for people to read, with a line for each counter that is not 0.
// Free `text` with `keel_text_free`.
keel_status keel_counters_describe(const struct keel_counters *counters, char **text);

// =================================================================================================
// 2. Errors
//
// A call that fails returns one of the statuses below, and leaves a message on the calling thread.
// A call that succeeds does not clear that message.
// =================================================================================================

// The call succeeded.
#define KEEL_OK 0

// An argument is NULL, malformed or out of range.
#define KEEL_ERROR_ARGUMENT 1

// An input exceeds one of the limits that this header states.
#define KEEL_ERROR_LIMIT 2

// Nothing has that name or id.
#define KEEL_ERROR_NOT_FOUND 3

// Each input is valid, but they conflict with each other or with something that already exists.
#define KEEL_ERROR_CONFLICT 4

// The call is not allowed from this place or at this time.
#define KEEL_ERROR_STATE 5

// A task or another callback failed.
#define KEEL_ERROR_CALLBACK 6

// A launch's barrier broke.
#define KEEL_ERROR_BARRIER 7

// The operating system refused something, such as memory or a thread.
#define KEEL_ERROR_SYSTEM 8

// This build of Keel, or another library that the call works with, lacks what the call needs.
#define KEEL_ERROR_UNSUPPORTED 9

// The call ran into a bug in Keel.
#define KEEL_ERROR_INTERNAL 10

// Returns the message of the calling thread's latest failure, or "" if it has had none. The text
// belongs to Keel, and is valid until the thread's next failure or its exit.
const char *keel_last_error(void);

// Lets a task or another callback fail with a message: write `return keel_fail("why");`. It copies
// `message`, which may be NULL, and returns `KEEL_ERROR_CALLBACK`. To fail with a code of your
// own, call this and then return that code, which must not be 0.
//
// A callback does not need this to pass on the failure of a Keel call. If it returns that call's
// status, Keel passes on the call's message too.
keel_status keel_fail(const char *message);

// Tells you which task made a launch, a loop, or a wait for a job or a group fail. If the calling
// thread's latest failure was of that kind, this returns true and gives you the task's id, the
// code that it returned and its message. Otherwise it returns false. Any output may be NULL.
//
// If several tasks failed, you get the one with the lowest id, except that a task that failed
// before the barrier broke comes before any that failed afterwards. The message is "" if the task
// gave none. It belongs to Keel, and is valid for as long as the text of `keel_last_error` is.
bool keel_last_task_failure(int *task_id, int *code, const char **message);

// =================================================================================================
// 3. The library's version, and small helpers
// =================================================================================================

// The major version of this header.
#define KEEL_VERSION_MAJOR 0

// The minor version of this header.
#define KEEL_VERSION_MINOR 1

// The patch version of this header.
#define KEEL_VERSION_PATCH 1

// The version of this header as one number, which is higher in each release.
#define KEEL_VERSION (((KEEL_VERSION_MAJOR * 1000000) + (KEEL_VERSION_MINOR * 1000)) + KEEL_VERSION_PATCH)

// Returns the `KEEL_VERSION` of the library that is loaded. If that is at least your header's
// `KEEL_VERSION`, the library has everything that your header declares.
uint32_t keel_version(void);

// Frees text that Keel gave you as `char *`. NULL is ignored.
void keel_text_free(char *text);

// Returns whether the environment variable `KEEL_VERBOSE` asks Keel to report its decisions on
// stderr. A language binding can use this to report its own decisions at the same times.
bool keel_is_verbose(void);

// =================================================================================================
// 4. Tracing
//
// If the environment variable `KEEL_TRACE` names a file, Keel records each thread's tasks, jobs,
// waits and sleeps. It writes them to that file in the Chrome trace format, which Perfetto opens.
// To give work a name there, set `label` in `keel_parallel_options`.
// =================================================================================================

// The trace shows at most this many bytes of a label. A longer label is not an error.
#define KEEL_MAX_LABEL_BYTES 256

// Writes everything that has been traced so far to this process's trace file, and replaces what
// the file held. It does nothing unless `KEEL_TRACE` is set. Keel writes the trace by itself when
// the process exits normally, so you need this only in a process that does not, such as a server
// or a child that ends with `_exit`.
//
// Other threads may go on working meanwhile, and may call this too. A signal handler must not call
// it. If the file cannot be written, it stays as it was, and the result is `KEEL_ERROR_SYSTEM`.
keel_status keel_trace_write(void);

// =================================================================================================
// 5. The machine's CPUs
//
// These calls describe the allowed CPUs, which are those that the user gave the process. They are
// the CPUs in the main thread's affinity mask, except that changes which Keel, OpenMP or TVM made
// to that mask do not count. A CPU is always named by the kernel's number for it.
// =================================================================================================

// Lists the allowed CPUs in ascending order. `count` gets how many there are, and `cpus` gets the
// first `capacity` of them. To learn only the count, pass NULL for `cpus` and 0 for `capacity`.
keel_status keel_topology_cpus(uint32_t *cpus, size_t capacity, size_t *count);

// A property of a CPU. It is one of the `KEEL_CPU_` numbers. Two CPUs have the same value for a
// property if they have that core, cache, node or kind in common.
typedef int32_t keel_cpu_property;

// The CPU's physical core. The cores of the allowed CPUs are numbered from 0.
#define KEEL_CPU_CORE 0

// The CPU's L3 cache. The caches of the allowed CPUs are numbered from 0. A socket that has no L3
// cache counts as having one.
#define KEEL_CPU_L3_GROUP 1

// The kernel's number for the NUMA node that is nearest to the CPU.
#define KEEL_CPU_NUMA_NODE 2

// The CPU's kind of core. The kinds of the allowed CPUs are numbered from 0, slowest first. Cores
// of kind 0 are called little, and all others big. If all cores are alike, they are of kind 0.
#define KEEL_CPU_KIND 3

// Gives you one property of `cpu`. A CPU that is not allowed gives `KEEL_ERROR_ARGUMENT`. The
// first call that needs the machine's layout reads it through hwloc, which takes milliseconds. If
// Keel was built without hwloc, each CPU counts as a core of its own, and all are alike.
keel_status keel_topology_cpu_property(uint32_t cpu, keel_cpu_property property, uint32_t *value);

// Divides the allowed CPUs among `ranks` processes on this machine, and lists the share of the
// process with the number `rank`, counted from 0. `ranks` may be from 1 to the number of allowed
// CPUs. `cpus`, `capacity` and `count` work as in `keel_topology_cpus`.
//
// Processes that have the same allowed CPUs get shares that do not overlap. The shares are made of
// whole cores if there are enough cores, and follow the boundaries of NUMA nodes and L3 caches
// where the numbers divide evenly. This call binds no thread. To use the share, make a pool with
// it.
keel_status keel_topology_rank_share(int rank,
                                     int ranks,
                                     uint32_t *cpus,
                                     size_t capacity,
                                     size_t *count);

// =================================================================================================
// 6. Running OpenBLAS, OpenMP and TVM on Keel
//
// Each of these normally starts threads of its own, which compete with Keel's for the CPUs. The
// calls here make them run their parallel work on Keel instead.
// =================================================================================================

// Makes OpenBLAS run each threaded call on the current pool of the thread that makes that call. It
// also lowers OpenBLAS's thread count to the size of the calling thread's current pool, if the
// count was higher. Call this while no thread is inside that OpenBLAS.
//
// `library` is the soname or path of a loaded library that either is a shared OpenBLAS or links
// one. NULL means the program itself. A library that is not loaded gives `KEEL_ERROR_NOT_FOUND`. A
// BLAS other than OpenBLAS 0.3.29 or later, built for pthreads, gives `KEEL_ERROR_UNSUPPORTED`.
// After any failure, the BLAS goes on using its own threads.
//
// OpenBLAS then stays on Keel for the life of the process, unless the system refuses a thread, or
// LU factorisations keep OpenBLAS's own threads spinning. In those two cases, it goes back to its
// own threads until you call this again, and one line on stderr says why.
keel_status keel_openblas_install(const char *library);

// Makes the program and its loaded libraries run their OpenMP regions on Keel in place of GNU
// OpenMP (libgomp). Libraries that share a copy of libgomp move to Keel together or not at all. A
// library that is loaded later runs wherever its copy of libgomp does, but if it brings a new
// copy, you must call this again to move it. libkeel_openmp.so makes these calls for you.
//
// The call succeeds even if some libraries cannot move. One line on stderr then says why, and so
// does `keel_openmp_report`. Several threads may call this at once. If you can, make the first
// call before any OpenMP code has run, because the values that libgomp's threads hold in
// `threadprivate` variables do not move to Keel's threads.
keel_status keel_openmp_install(void);

// Gives you text for people to read that says which OpenMP libraries run on Keel, which do not,
// and why. It has a line for each OpenMP runtime. Free `text` with `keel_text_free`.
keel_status keel_openmp_report(char **text);

// A function that is told about one library that uses OpenMP. `reason` is NULL if the library runs
// on Keel, and otherwise says why it does not. Both strings are valid only during the call.
typedef void (*keel_openmp_visitor)(const char *path, const char *reason, void *data);

// Calls `visit` once for each library that `keel_openmp_report` would name, and passes it `data`.
// The calls are made on the calling thread, before this returns.
keel_status keel_openmp_for_each_library(keel_openmp_visitor visit, void *data);

// Keel's version of `TVMBackendParallelLaunch`. Register it with TVM, and register
// `keel_parallel_barrier` too, because TVM's own barrier cannot work in Keel's launch.
// libkeel_tvm.so exports both under TVM's names.
//
// It does what `keel_parallel_launch` does, but reports a failure as TVM expects. It returns -1,
// and if TVM is loaded, it raises a TVM error on the calling thread. That is the error that the
// failed task raised, or else a `RuntimeError` with the text of `keel_last_error()`.
int keel_tvm_launch(keel_parallel_lambda lambda, void *cdata, int num_task);

// Makes the TVM modules that are already loaded from shared libraries use Keel's launch and
// barrier. Their kernels may be running meanwhile: a launch that has begun finishes on the runtime
// that began it. Keel cannot find modules that were compiled in memory, so those do not move.
//
// All the modules that move must have used the same runtime's barrier. A module stays where it is
// if its barrier differs from that of a module which has already moved. Unless `left` is NULL, it
// gets the number of modules that stay for this reason.
keel_status keel_tvm_move_loaded_modules(size_t *left);

// =================================================================================================
// 7. Settings
//
// A cell holds one setting, such as a flag that turns on 64-bit arithmetic. It has one global
// value, and each thread may give it an override, which that thread then reads in place of the
// global value. Tasks and jobs see the overrides of the thread that started them, wherever they
// run. A new thread has no overrides.
//
// Make a cell with `keel_config_new`, and read it with `keel_config_get_bool` or the getter for
// its type. Change it for the whole process with `keel_config_set_global`, or for a stretch of
// code on one thread with `keel_config_scope_new`. Any number of threads may read and set a cell
// at once, and a read never waits for another thread.
// =================================================================================================

// -------------------------------------------------------------------------------------------------
// 7.1. Values
//
// A `keel_config_value` carries a value of any type into or out of a cell. You fill one in to make
// or set a cell. Keel fills one in when you call a getter such as `keel_config_get`, and you pass
// that one to `keel_config_value_clear` when you have finished with it.
// -------------------------------------------------------------------------------------------------

// The type of a value or of a cell: one of the `KEEL_CONFIG_TYPE_` numbers.
typedef int32_t keel_config_type;

// There is no value. Set this to remove an override; you get it when you read an override that
// does not exist. It differs from every value, including a NULL object. A cell's global value is
// never unset.
#define KEEL_CONFIG_TYPE_UNSET 0

// The value is a bool in `integer`, where 0 is false. Any other number is true, and reads back as
// 1.
#define KEEL_CONFIG_TYPE_BOOL 1

// The value is an integer in `integer`.
#define KEEL_CONFIG_TYPE_INT 2

// The value is a double in `real`.
#define KEEL_CONFIG_TYPE_DOUBLE 3

// The value is a string of at most 64 KiB in `string`.
#define KEEL_CONFIG_TYPE_STRING 4

// The value is one of the cell's choices, and `integer` is its index among them.
#define KEEL_CONFIG_TYPE_ENUM 5

// The value is a pointer of yours in `object`, and `release` is the function that frees it. NULL
// is a valid object, and Keel treats it like any other.
#define KEEL_CONFIG_TYPE_OBJECT 6

// `string` holds text as a person typed it, which Keel parses as the cell's own type. The text may
// have white space or quotes around it, and a bool or a choice may be in any letter case. Use this
// type only to set a cell that exists: `keel_config_new` refuses it, and no getter gives it.
#define KEEL_CONFIG_TYPE_TEXT 7

// A value that you give to a cell or read from one.
//
// To give a value, zero the struct, then set `type` and the fields that the type uses. Keel copies
// a string. It takes over an object if the call succeeds, and calls `release` once it no longer
// needs the object. Every successful call leads to one call of `release`, even if you give the
// same pointer twice. If the call fails, the object is still yours.
//
// When Keel fills in the struct, its string or object stays valid until you pass the struct to
// `keel_config_value_clear`, even if the cell is changed or freed first. Until then you may also
// give the struct to any cell. That cell shares the object, so `release` is still called only
// once.
typedef struct keel_config_value {
  // The value's type, which says which of the other fields are used.
  keel_config_type type;
  // The value of a bool or an int, or the index of an enum's choice.
  int64_t integer;
  // The value of a double.
  double real;
  // The value of a string, or the text to parse.
  const char *string;
  // The value of an object.
  void *object;
  // The function that frees `object`, or NULL. Keel may call it on any thread, and holds no lock
  // while it does.
  keel_release release;
  // Keel uses this to keep a string or an object alive. Leave it NULL in a value that you make.
  void *hold;
} keel_config_value;

// Tells Keel that you have finished with a value that it filled in, and leaves the value unset. Do
// not use its string or object afterwards. A value of any other type holds nothing, so clearing it
// is optional. A NULL `value` is ignored.
void keel_config_value_clear(struct keel_config_value *value);

// -------------------------------------------------------------------------------------------------
// 7.2. Making and finding cells
//
// `keel_config_new` makes a cell and gives you a handle to it. A cell that you register is called
// an option: other code can look it up by name with `keel_config_find`, for example to set it from
// a command line. The other calls here list the options and describe a cell.
// -------------------------------------------------------------------------------------------------

// A handle to a cell. A cell is one setting: it has a name, a type, one global value and at most
// one override in each thread.
typedef struct keel_config keel_config;

// A flag that registers the cell as an option, so that `keel_config_find` finds it and
// `keel_config_list` lists it. Its name must be one word without quotes. If another option has
// that name, as `keel_config_find` compares names, `keel_config_new` fails with
// `KEEL_ERROR_CONFLICT`.
#define KEEL_CONFIG_REGISTER 1

// A flag that lets you choose when and on which thread your objects are freed. Keel calls an
// object's `release` on whichever thread uses the object last, which some language runtimes do not
// allow. With this flag, give your objects with a NULL `release`. When Keel no longer needs such
// an object it puts it in a queue, and you collect it with `keel_config_next_released`.
//
// The flag covers only objects that you give through the handle from `keel_config_new`, including
// the initial value. A NULL object is never queued, and neither is one that has a `release`.
#define KEEL_CONFIG_QUEUE_RELEASES 2

// A flag that makes the option's value part of the text that `keel_config_cache_key` gives. It needs
// `KEEL_CONFIG_REGISTER` too. An object cell cannot have it, because an object has no form that is
// the same in another process.
#define KEEL_CONFIG_IN_CACHE_KEY 4

// Checks a value before a cell stores it. Return 0 to accept the value. Return non-zero to refuse
// it, and the call that gave the value fails with `KEEL_ERROR_CALLBACK`.
//
// `value` has the cell's type, and is borrowed until you return: do not keep it, store it in a
// cell or clear it. The validator runs on the thread that sets the value and Keel holds no lock
// meanwhile, so it may run on several threads at once.
typedef int (*keel_config_validator)(const struct keel_config_value *value, void *data);

// The options of `keel_config_new`.
typedef struct keel_config_options {
  // `sizeof(keel_config_options)`.
  size_t size;
  // Any of `KEEL_CONFIG_REGISTER`, `KEEL_CONFIG_QUEUE_RELEASES` and `KEEL_CONFIG_IN_CACHE_KEY`,
  // joined with `|`.
  uint64_t flags;
  // Text of at most 64 KiB that says what the setting means, or NULL.
  const char *help;
  // The name of an environment variable, or NULL. `keel_config_new` reads the variable once, and
  // its value replaces the initial value. A blank variable counts as unset. If its value does
  // not parse or the validator refuses it, Keel prints one line on stderr and keeps the initial
  // value. An object cell cannot have a variable.
  const char *env;
  // The names of an enum's choices, which must differ by more than letter case. An enum needs at
  // least one, and no other type may have any.
  const char *const *choices;
  // How many choices there are, at most 4,096.
  size_t choice_count;
  // A function that checks each value before the cell stores it, including the initial value. It
  // may be NULL.
  keel_config_validator validator;
  // Keel passes this to `validator` as `data`.
  void *validator_data;
  // A function that Keel calls on `validator_data` when the cell is destroyed, or NULL. If
  // `keel_config_new` fails, it is not called and the data is still yours.
  keel_release validator_release;
} keel_config_options;

// Makes a cell, and gives a handle to it that you free with `keel_config_free`. `value` becomes
// the cell's global value and fixes its type, so it cannot be unset or text to parse. `options`
// may be NULL.
//
// `name` has at most 4 KiB. Unless you register the cell, the name is only a label, and two cells
// with the same name are independent.
keel_status keel_config_new(const char *name,
                            const struct keel_config_value *value,
                            const struct keel_config_options *options,
                            struct keel_config **config);

// Frees a handle. The cell is destroyed once all of its handles and scopes have been freed. Keel
// then releases its global value and the calling thread's override, and if it was an option, its
// name can be used again. Another thread's override of the cell is released when that thread next
// changes any override, or when it exits.
void keel_config_free(struct keel_config *config);

// Looks up an option by name, and gives a new handle to it that you free with `keel_config_free`.
// The lookup ignores letter case and any white space or quotes around the name, and treats `-` as
// `_`. It fails with `KEEL_ERROR_NOT_FOUND` if there is no such option.
keel_status keel_config_find(const char *name, struct keel_config **config);

// Gives the names of all options in alphabetical order, each followed by a newline. Free the text
// with `keel_text_free`.
keel_status keel_config_list(char **names);

// Gives text that stands for the settings in force, to use as part of a compile cache's key. Free
// it with `keel_text_free`. It has a line for each option that was made with
// `KEEL_CONFIG_IN_CACHE_KEY`, in alphabetical order, with the value that the calling thread reads.
//
// Two keys are the same text exactly when their options have the same names, types and bits. That
// holds between processes and between releases. If another thread changes options meanwhile, the
// key may have some of its changes and not others.
keel_status keel_config_cache_key(char **key);

// Returns the cell's name, which is valid until you free the handle.
const char *keel_config_name(const struct keel_config *config);

// Returns the cell's help text, or "" if it has none. The text is valid until you free the handle.
const char *keel_config_help(const struct keel_config *config);

// Returns the type of the cell's values.
keel_config_type keel_config_type_of(const struct keel_config *config);

// Returns the name of an enum's choice number `index`, counting from 0, or NULL if the cell has no
// such choice. The name is valid until you free the handle.
const char *keel_config_choice(const struct keel_config *config, size_t index);

// Takes one object out of the queue that `KEEL_CONFIG_QUEUE_RELEASES` describes, and returns it
// for you to free. Returns NULL if the queue is empty, or if this handle was not made with that
// flag.
//
// Once you free the handle, you cannot collect the objects that are still queued or still in use.
// In a forked child the queue starts empty, so the child never gets the objects that were waiting
// in the parent.
void *keel_config_next_released(const struct keel_config *config);

// -------------------------------------------------------------------------------------------------
// 7.3. Reading and writing a cell
//
// A cell's effective value is the calling thread's override if it has one, and otherwise the
// global value. Most code reads it with `keel_config_get_bool`, `keel_config_get_int` or
// `keel_config_get_double`, which return it directly. The calls that end in `_global` work on the
// global value alone, and those that end in `_local` on the calling thread's override.
//
// A call that sets a value fails with `KEEL_ERROR_ARGUMENT` if the value does not fit the cell's
// type, and with `KEEL_ERROR_CALLBACK` if the cell's validator refuses it.
// -------------------------------------------------------------------------------------------------

// Gives the effective value of a cell of any type: the calling thread's override if it has one,
// and otherwise the global value. Pass `value` to `keel_config_value_clear` when you have finished
// with it.
keel_status keel_config_get(const struct keel_config *config, struct keel_config_value *value);

// Returns the effective value of a bool cell, or false if the cell has another type.
bool keel_config_get_bool(const struct keel_config *config);

// Returns the effective value of an int cell, or the index of an enum cell's effective choice.
// Returns 0 if the cell has another type.
int64_t keel_config_get_int(const struct keel_config *config);

// Returns the effective value of a double cell, or 0 if the cell has another type.
double keel_config_get_double(const struct keel_config *config);

// Returns the effective value of an object cell, or NULL if the cell has another type.
//
// This call does not keep the object alive, so another thread that replaces the value can cause it
// to be released while you use it. It suits objects that have no `release` and that you keep alive
// yourself. Read other objects with `keel_config_get`.
void *keel_config_get_object(const struct keel_config *config);

// Gives the effective value as text, such as `false`, `0.5` or the name of a choice. Free the text
// with `keel_text_free`. An object has no text, so the call fails with `KEEL_ERROR_ARGUMENT` for
// an object cell.
keel_status keel_config_get_text(const struct keel_config *config, char **text);

// Gives the global value, even if the calling thread has an override. Pass `value` to
// `keel_config_value_clear` when you have finished with it.
keel_status keel_config_get_global(const struct keel_config *config,
                                   struct keel_config_value *value);

// Replaces the global value with `value`, which cannot be unset. A thread that has an override
// goes on reading its override.
keel_status keel_config_set_global(const struct keel_config *config,
                                   const struct keel_config_value *value);

// Gives the calling thread's override, or an unset value if it has none. Pass `value` to
// `keel_config_value_clear` when you have finished with it.
keel_status keel_config_get_local(const struct keel_config *config,
                                  struct keel_config_value *value);

// Sets the calling thread's override, or removes it if `value` is unset. The launches, loops and
// jobs that this thread starts see the override, but a thread that it creates does not.
//
// The override lasts until you change it or the thread exits. If you set it inside a task or a
// job, it ends when that task or job does.
keel_status keel_config_set_local(const struct keel_config *config,
                                  const struct keel_config_value *value);

// Sets the calling thread's override as `keel_config_set_local` does, and gives the override that
// it replaces, or an unset value if there was none. Pass `previous` to `keel_config_value_clear`
// when you have finished with it.
keel_status keel_config_swap_local(const struct keel_config *config,
                                   const struct keel_config_value *value,
                                   struct keel_config_value *previous);

// -------------------------------------------------------------------------------------------------
// 7.4. Scopes and captured overrides
//
// A scope changes the calling thread's overrides, and undoes the change when you free it. Begin
// one with `keel_config_scope_new` and end it with `keel_config_scope_free`.
//
// Keel carries a thread's overrides into its launches, loops and jobs for you. To carry them to a
// thread of your own, capture them with `keel_config_overrides_new`, and call
// `keel_config_overrides_apply` on the other thread.
// -------------------------------------------------------------------------------------------------

// A change to one thread's overrides, which lasts until you free the scope.
typedef struct keel_config_scope keel_config_scope;

// The overrides that a thread had at one moment. Their values stay alive for as long as this
// handle does, and the thread's later changes do not affect it.
typedef struct keel_config_overrides keel_config_overrides;

// Sets the calling thread's override as `keel_config_set_local` does, and gives a scope. Pass the
// scope to `keel_config_scope_free` to restore the previous override. The scope keeps the cell
// alive, so you may free `config` first.
keel_status keel_config_scope_new(const struct keel_config *config,
                                  const struct keel_config_value *value,
                                  struct keel_config_scope **scope);

// Ends a scope and frees it. The overrides that the scope replaced come back, and an override that
// replaced nothing is removed. No validator is called, so this cannot fail.
//
// End the innermost scope first, and end each scope on the thread and in the task that began it.
// On any other thread, this call frees the scope but changes no override.
void keel_config_scope_free(struct keel_config_scope *scope);

// Captures all of the calling thread's overrides, so that you can apply them on another thread.
// Free the result with `keel_config_overrides_free`. The call takes the same time however many
// overrides there are. You need it only for threads of your own, and not for Keel's launches,
// loops and jobs.
keel_status keel_config_overrides_new(struct keel_config_overrides **overrides);

// Replaces all of the calling thread's overrides with the captured ones, and gives a scope.
// Passing the scope to `keel_config_scope_free` restores exactly the overrides that the thread had
// before, so it also undoes any that the thread set in between. You may free `overrides` before
// the scope.
keel_status keel_config_overrides_apply(const struct keel_config_overrides *overrides,
                                        struct keel_config_scope **scope);

// Frees captured overrides. Scopes that were made from them are not affected.
void keel_config_overrides_free(struct keel_config_overrides *overrides);

// =================================================================================================
// 8. Allocator settings
//
// Keel parses the settings string of PyTorch's caching allocator, the one in
// `PYTORCH_CUDA_ALLOC_CONF`, and holds the values for your own allocator to read. It allocates no
// device memory, and does not affect a PyTorch in the same process.
//
// Get the process-wide settings from `keel_allocator_global`, change them with
// `keel_allocator_apply`, and read them with `keel_allocator_get_uint64` and the other getters. A
// back end, which is the allocator for one kind of device, can add keys of its own with
// `keel_allocator_register_keys`.
// =================================================================================================

// -------------------------------------------------------------------------------------------------
// 8.1. Making and changing allocator settings
//
// Most programs use the process-wide settings, which start from the environment.
// `keel_allocator_new` makes settings that are independent of those. You change either kind by
// passing a string to `keel_allocator_apply`, and one such call is known as an apply.
// -------------------------------------------------------------------------------------------------

// One set of values for PyTorch's allocator keys. Any number of threads may read and apply at
// once. An apply takes effect all at once or not at all, and a read never waits for one.
typedef struct keel_allocator keel_allocator;

// Returns the process-wide settings. They last as long as the process, so you need not free them.
//
// The first call takes their values from the environment. It looks at `PYTORCH_CUDA_ALLOC_CONF`,
// `PYTORCH_HIP_ALLOC_CONF` and `PYTORCH_ALLOC_CONF` in that order, and uses the first that is set,
// even if it is empty.
//
// If that string is malformed or has a bad value, every setting keeps its default. Two mistakes
// are only skipped: an unknown key, and a bad value for `expandable_segments_reserve` or
// `expandable_segments_reserve_by_class`. A back end that adds the unknown key later still gets
// its value.
//
// Keel reports these problems on stderr when the settings are first read or applied to.
struct keel_allocator *keel_allocator_global(void);

// Makes independent settings that have PyTorch's defaults and ignore the environment. Free them
// with `keel_allocator_free`.
keel_status keel_allocator_new(struct keel_allocator **allocator);

// Makes independent settings that have the values that `allocator` has now, but none of its hooks.
// Free them with `keel_allocator_free`. To read several values without another thread's apply
// coming between them, read them from a copy.
keel_status keel_allocator_copy(const struct keel_allocator *allocator,
                                struct keel_allocator **copy);

// Frees settings, and calls the `release` of each of their hooks. It does nothing if you pass it
// the process-wide settings.
void keel_allocator_free(struct keel_allocator *allocator);

// Changes the settings as `text` says, or fails and changes nothing. The text has at most 64 KiB,
// and looks like "max_split_size_mb:128,expandable_segments:True".
//
// As in PyTorch, four keys go back to their defaults if the text omits them: `max_split_size_mb`,
// `max_non_split_rounding_mb`, `garbage_collection_threshold` and `roundup_power2_divisions`.
// Every other built-in key keeps its value. If several threads apply to the same settings at once,
// each waits until the one before it has finished, including its calls to hooks.
//
// The call fails with `KEEL_ERROR_ARGUMENT` for a malformed string or a bad value, with
// `KEEL_ERROR_NOT_FOUND` for an unknown key, and with `KEEL_ERROR_CALLBACK` if a hook refuses.
// Only the environment can choose the `backend` of the process-wide settings, so an attempt to
// change it fails with `KEEL_ERROR_CONFLICT`.
keel_status keel_allocator_apply(struct keel_allocator *allocator, const char *text);

// Gives the last string that was applied successfully, byte for byte, or "" if there has been
// none. Free it with `keel_text_free`.
keel_status keel_allocator_last_applied(const struct keel_allocator *allocator, char **text);

// Gives the settings as their canonical string, which you free with `keel_text_free`. It lists the
// built-in keys whose values differ from the defaults, in a spelling that PyTorch accepts, and
// leaves out the keys of back ends. Equal settings give equal strings.
keel_status keel_allocator_to_string(const struct keel_allocator *allocator, char **text);

// -------------------------------------------------------------------------------------------------
// 8.2. Reading allocator settings
//
// Each type of setting has a getter and a list of constants that name its keys, as in
// `keel_allocator_get_uint64(settings, KEEL_ALLOCATOR_MAX_SPLIT_SIZE)`. The string gives sizes in
// MiB, but the getters return bytes. Any thread may call them at any time, and they never wait for
// an apply.
// -------------------------------------------------------------------------------------------------

// Names an integer setting, for `keel_allocator_get_uint64`.
typedef int32_t keel_allocator_uint64_key;

// `large_segment_size_mb`, in bytes.
#define KEEL_ALLOCATOR_LARGE_SEGMENT_SIZE 1

// `max_split_size_mb`, in bytes; `UINT64_MAX` if there is no limit.
#define KEEL_ALLOCATOR_MAX_SPLIT_SIZE 2

// `max_non_split_rounding_mb`, in bytes.
#define KEEL_ALLOCATOR_MAX_NON_SPLIT_ROUNDING_SIZE 3

// `pinned_max_round_threshold_mb`, in bytes; `UINT64_MAX` if there is no limit.
#define KEEL_ALLOCATOR_PINNED_MAX_ROUND_THRESHOLD 4

// `pinned_max_cached_size_mb`, in bytes; `UINT64_MAX` if there is no limit.
#define KEEL_ALLOCATOR_PINNED_MAX_CACHED_SIZE 5

// `pinned_reserve_segment_size_mb`, in bytes.
#define KEEL_ALLOCATOR_PINNED_RESERVE_SEGMENT_SIZE 6

// `pinned_num_register_threads`.
#define KEEL_ALLOCATOR_PINNED_NUM_REGISTER_THREADS 7

// Names a boolean setting, for `keel_allocator_get_bool`.
typedef int32_t keel_allocator_bool_key;

// `expandable_segments`.
#define KEEL_ALLOCATOR_EXPANDABLE_SEGMENTS 101

// `pinned_use_background_threads`.
#define KEEL_ALLOCATOR_PINNED_USE_BACKGROUND_THREADS 102

// `release_lock_on_cudamalloc` or `release_lock_on_hipmalloc`.
#define KEEL_ALLOCATOR_RELEASE_LOCK_ON_MALLOC 103

// `pinned_use_cuda_host_register` or `pinned_use_hip_host_register`.
#define KEEL_ALLOCATOR_PINNED_USE_HOST_REGISTER 104

// `graph_capture_record_stream_reuse`.
#define KEEL_ALLOCATOR_GRAPH_CAPTURE_RECORD_STREAM_REUSE 105

// `pinned_free_catch_all`.
#define KEEL_ALLOCATOR_PINNED_FREE_CATCH_ALL 106

// `throw_on_cudamalloc_oom`.
#define KEEL_ALLOCATOR_THROW_ON_MALLOC_OOM 107

// Names a floating-point setting, for `keel_allocator_get_double`.
typedef int32_t keel_allocator_double_key;

// `garbage_collection_threshold`; 0 if it is off.
#define KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD 201

// `per_process_memory_fraction`.
#define KEEL_ALLOCATOR_PER_PROCESS_MEMORY_FRACTION 202

// The value of the `backend` key: one of the `KEEL_ALLOCATOR_BACKEND_` numbers. Later versions may
// add numbers.
typedef int32_t keel_allocator_backend;

// `native`.
#define KEEL_ALLOCATOR_BACKEND_NATIVE 0

// `cudaMallocAsync` or `hipMallocAsync`.
#define KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC 1

// Returns the value of an integer setting. If `key` does not name one, it returns 0 and
// `keel_last_error` says so.
uint64_t keel_allocator_get_uint64(const struct keel_allocator *allocator,
                                   keel_allocator_uint64_key key);

// Returns the value of a boolean setting. If `key` does not name one, it returns false and
// `keel_last_error` says so.
bool keel_allocator_get_bool(const struct keel_allocator *allocator, keel_allocator_bool_key key);

// Returns the value of a floating-point setting. If `key` does not name one, it returns 0 and
// `keel_last_error` says so.
double keel_allocator_get_double(const struct keel_allocator *allocator,
                                 keel_allocator_double_key key);

// Returns which CUDA or HIP allocator the `backend` key asks for.
keel_allocator_backend keel_allocator_get_backend(const struct keel_allocator *allocator);

// Returns the number of divisions that `roundup_power2_divisions` sets for a request of `size`
// bytes, or 0 if it sets none.
//
// That setting is a table of 16 numbers. Number k, counting from 0, is for sizes from 2^k MiB up
// to but not including 2^(k+1) MiB. Smaller sizes use the first number, and larger sizes use the
// last. As in PyTorch, a size of 0 also uses the last.
uint64_t keel_allocator_get_divisions(const struct keel_allocator *allocator, uint64_t size);

// Gives how many bytes of address space an expandable segment should reserve on a device that has
// `device_bytes` of memory.
//
// The answer comes from the entry for `class_name` in `expandable_segments_reserve_by_class`. If
// `class_name` is NULL or has no entry there, it comes from `expandable_segments_reserve`. If that
// is not set either, the answer is 0.
keel_status keel_allocator_get_reserve(const struct keel_allocator *allocator,
                                       const char *class_name,
                                       uint64_t device_bytes,
                                       uint64_t *bytes);

// Returns the size to which PyTorch's native CUDA allocator would round up a request of `size`
// bytes under these settings. The result is at least 512. If it does not fit in 64 bits, the call
// returns 0 and `keel_last_error` says so.
uint64_t keel_allocator_round_size(const struct keel_allocator *allocator, uint64_t size);

// -------------------------------------------------------------------------------------------------
// 8.3. The values of a back end's keys
//
// You need these calls only if you add keys of your own with `keel_allocator_register_keys`. The
// `parse` function of your hook gets one entry for each `key:value` in the settings string that
// has one of your keys. The calls here convert an entry's value to a number or a boolean, or
// refuse it with a message that tells the user where the mistake is.
// -------------------------------------------------------------------------------------------------

// One `key:value` of a settings string, or one item inside such a value. The entry and everything
// that it points to belong to Keel. They are valid until your `parse` function returns, and any
// thread may read them until then.
typedef struct keel_allocator_entry {
  // The key, spelled as you registered it. An item has the key of the list that it is in.
  const char *key;
  // The value without the white space around its words, such as "64" or "[a,b:1]", or "b:1" for
  // an item of that list. It is never empty. Keel respells "true" and "false" in any letter case
  // as "True" and "False". If the key ends in "_mb", it removes a unit of "M", "MB" or "MiB"
  // from a size.
  const char *value;
  // The offset in bytes at which the value starts in the string that was applied.
  size_t offset;
  // Whether the value is a list, which may be empty.
  bool is_list;
  // The items of a list, or the parts of an item such as "b:1", which are "b" and "1". It is
  // NULL if there are none.
  const struct keel_allocator_entry *items;
  // How many items there are. A single word has none.
  size_t item_count;
} keel_allocator_entry;

// Reads an entry's value as a whole number. If it is not one, the call fails with
// `KEEL_ERROR_ARGUMENT` and a message that gives the key and the value's position. Return that
// status from `parse` to pass the message on to the caller of `keel_allocator_apply`.
keel_status keel_allocator_entry_uint64(const struct keel_allocator_entry *entry, uint64_t *value);

// Reads an entry's value as a finite number. It fails as `keel_allocator_entry_uint64` does.
keel_status keel_allocator_entry_double(const struct keel_allocator_entry *entry, double *value);

// Reads an entry's value as a boolean. It accepts true and false, t and f, yes and no, y and n, on
// and off, and 1 and 0, in any letter case. It fails as `keel_allocator_entry_uint64` does.
keel_status keel_allocator_entry_bool(const struct keel_allocator_entry *entry, bool *value);

// Makes the error for a value that your `parse` function does not accept, and returns
// `KEEL_ERROR_ARGUMENT`. The message gives the entry's key, its value, its position and what you
// `expected` there. Write `return keel_allocator_entry_refuse(entry, "a list");`.
keel_status keel_allocator_entry_refuse(const struct keel_allocator_entry *entry,
                                        const char *expected);

// -------------------------------------------------------------------------------------------------
// 8.4. Adding a back end's keys
//
// A back end adds keys to the settings string by registering a hook, which then takes part in
// every apply. Start with `keel_allocator_register_keys`, whose hook gets only its own keys and
// their values. A hook that must see the whole string uses `keel_allocator_register` and the
// `keel_allocator_tokens_` calls instead.
//
// An apply has two steps, so that it changes everything or nothing. First Keel checks the built-in
// keys and calls each hook's `parse`, which checks the hook's values and saves them as pending.
// The first `parse` that fails ends this step. Then Keel calls `finish` for each hook whose
// `parse` it called, to say whether the pending values should take effect.
//
// The hooks of one `keel_allocator` run one at a time, in the order that they were registered, on
// the thread that applies or registers. A hook may read settings. It must not wait for a thread
// that is applying settings or registering a hook, and if it tries either itself, that call fails
// with `KEEL_ERROR_STATE`.
// -------------------------------------------------------------------------------------------------

// A hook that gets a back end's own keys and their values. Zero the struct, set `size` and fill in
// the rest, as for an options struct. `keel_allocator_register_keys` copies the struct and the
// keys. The rules at the start of "Adding a back end's keys" say when its functions run and what
// they may do.
typedef struct keel_allocator_key_hook {
  // `sizeof(keel_allocator_key_hook)`.
  size_t size;
  // The back end's keys. Each is made of ASCII letters, digits, '_', '-' and '.'.
  const char *const *keys;
  // How many keys there are: at most 256.
  size_t key_count;
  // Checks the back end's values in a string that is being applied. This function is required.
  // Keel calls it for every string whose built-in keys are valid, unless an earlier hook has
  // refused the string.
  //
  // It gets one entry for each use of the back end's keys, in the order typed, so a key that is
  // repeated has several. `count` is 0 if the string has none of the keys. Save the new values
  // as pending, overwriting those from any earlier call, and do not use them until `finish` says
  // so. Return non-zero to refuse the string, which makes the whole apply fail.
  int (*parse)(const struct keel_allocator_entry *entries, size_t count, void *data);
  // Keel calls this after each call of `parse`, even one that failed. It may be NULL. If
  // `applied` is true, the built-in settings have changed, and you should put your pending
  // values into effect. If it is false, keep your old values. If another thread forks during an
  // apply, the child does not get this call.
  void (*finish)(bool applied, void *data);
  // A function that Keel calls on `data` when the settings are freed, or NULL. If registering
  // fails, it is not called and the data is still yours.
  keel_release release;
  // Keel passes this to `parse`, `finish` and `release`.
  void *data;
} keel_allocator_key_hook;

// A settings string that has been split into tokens for a `keel_allocator_hook`. It belongs to
// Keel, and is valid until the hook's `parse` returns.
//
// Keel has already checked the syntax. Each entry is a key, then ":", then a value, and there is a
// "," between entries. A value is either one word, or a list that runs from "[" to "]" and has no
// list inside it.
//
// Keys are spelled as they were registered. Keel respells "true" and "false" in any letter case as
// "True" and "False". If a key ends in "_mb", it removes a unit of "M", "MB" or "MiB" from the
// key's sizes.
typedef struct keel_allocator_tokens keel_allocator_tokens;

// A hook that gets the whole settings string as tokens. `keel_allocator_key_hook` is simpler, so
// use this one only if the back end must see keys other than its own.
//
// Zero the struct, set `size` and fill in the rest, as for an options struct.
// `keel_allocator_register` copies the struct and the keys. The rules at the start of "Adding a
// back end's keys" say when its functions run and what they may do.
typedef struct keel_allocator_hook {
  // `sizeof(keel_allocator_hook)`.
  size_t size;
  // The back end's keys. Each is made of ASCII letters, digits, '_', '-' and '.'.
  const char *const *keys;
  // How many keys there are: at most 256.
  size_t key_count;
  // Checks the back end's values in a string that is being applied. This function is required.
  // Keel calls it for every string whose built-in keys are valid, even an empty string, unless
  // an earlier hook has refused it.
  //
  // Step over the keys that are not yours with `keel_allocator_tokens_skip_key`. Save your new
  // values as pending, overwriting those from any earlier call, and do not use them until
  // `finish` says so. Return non-zero to refuse the string, which makes the whole apply fail.
  int (*parse)(const struct keel_allocator_tokens *tokens, void *data);
  // Keel calls this after each call of `parse`, even one that failed. It may be NULL. If
  // `applied` is true, the built-in settings have changed, and you should put your pending
  // values into effect. If it is false, keep your old values. If another thread forks during an
  // apply, the child does not get this call.
  void (*finish)(bool applied, void *data);
  // A function that Keel calls on `data` when the settings are freed, or NULL. If registering
  // fails, it is not called and the data is still yours.
  keel_release release;
  // Keel passes this to `parse`, `finish` and `release`.
  void *data;
} keel_allocator_hook;

// Adds a hook's keys to those that the settings accept, and calls the hook in every later apply,
// after the hooks that were registered before it. A hook cannot be removed, so its functions must
// stay callable for as long as the settings live.
//
// The call fails with `KEEL_ERROR_CONFLICT` if one of the keys is already known, in any letter
// case. It fails with `KEEL_ERROR_LIMIT` if the settings already have 256 hooks.
//
// If these are the process-wide settings and their environment variable has any of the hook's
// keys, Keel calls `parse` with those entries, and then `finish`, before this call returns. If
// `parse` refuses them, Keel prints a warning on stderr, but the hook is still registered.
keel_status keel_allocator_register_keys(struct keel_allocator *allocator,
                                         const struct keel_allocator_key_hook *hook);

// Registers a hook that reads tokens, under the same rules as `keel_allocator_register_keys`.
// Hooks of both kinds run in the one order in which they were registered, and together count
// towards the limit of 256.
keel_status keel_allocator_register(struct keel_allocator *allocator,
                                    const struct keel_allocator_hook *hook);

// Returns how many tokens the string has.
size_t keel_allocator_tokens_count(const struct keel_allocator_tokens *tokens);

// Gives the text of the token at `index`, which is valid until `parse` returns. The call fails
// with `KEEL_ERROR_ARGUMENT` if there is no such token.
keel_status keel_allocator_tokens_text(const struct keel_allocator_tokens *tokens,
                                       size_t index,
                                       const char **text);

// Returns whether the token at `index` is exactly `text`. If there is no such token, it returns
// false and `keel_last_error` says so.
bool keel_allocator_tokens_equals(const struct keel_allocator_tokens *tokens,
                                  size_t index,
                                  const char *text);

// Reads the token at `index` as a whole number. If it is not one, the call fails with
// `KEEL_ERROR_ARGUMENT` and a message that gives the token's key and position. Return that status
// from `parse` to pass the message on to the caller of `keel_allocator_apply`.
keel_status keel_allocator_tokens_uint64(const struct keel_allocator_tokens *tokens,
                                         size_t index,
                                         uint64_t *value);

// Reads the token at `index` as a finite number. It fails as `keel_allocator_tokens_uint64` does.
keel_status keel_allocator_tokens_double(const struct keel_allocator_tokens *tokens,
                                         size_t index,
                                         double *value);

// Reads the token at `index` as a boolean, in any spelling that `keel_allocator_entry_bool`
// accepts. It fails as `keel_allocator_tokens_uint64` does.
keel_status keel_allocator_tokens_bool(const struct keel_allocator_tokens *tokens,
                                       size_t index,
                                       bool *value);

// Steps over one entry. Given the `index` of a key, it gives the index of the entry's last token,
// which is its value or the "]" that closes its list. The next key, if there is one, is at
// `*last + 2`. The call fails with `KEEL_ERROR_ARGUMENT` if the token at `index` is not a key.
keel_status keel_allocator_tokens_skip_key(const struct keel_allocator_tokens *tokens,
                                           size_t index,
                                           size_t *last);

// =================================================================================================
// 9. Devices
//
// These calls help a framework decide which device an operation runs on. They work on device names
// in TensorFlow's grammar, such as "/job:worker/device:GPU:1", and never touch a real device. The
// "job" and "task" in such a name are TensorFlow's words, and have nothing to do with Keel's jobs
// and tasks.
//
// To choose one device for work whose parts ask for several, make a cache with
// `keel_device_cache_new` and get an id for each name from `keel_device_cache_intern`. Put the ids
// in a set, and call `keel_device_set_pick`.
// =================================================================================================

// -------------------------------------------------------------------------------------------------
// 9.1. Device names
//
// A device name has five fields, each of which may be unset: job, replica, task, type and index.
// Parse one with `keel_device_name_parse`. You can then read its fields, print it, compare it with
// another name or merge the two.
// -------------------------------------------------------------------------------------------------

// A parsed device name, such as "/job:worker/replica:0/task:1/device:GPU:2". It never changes, so
// any number of threads may use it at once.
typedef struct keel_device_name keel_device_name;

// The class of a device, which is one of the `KEEL_DEVICE_CLASS_` numbers. `keel_device_set_pick`
// chooses between devices by their class.
typedef int32_t keel_device_class;

// The name has no type, or a type other than "CPU" and "GPU".
#define KEEL_DEVICE_CLASS_UNKNOWN 0

// The name's type is "CPU".
#define KEEL_DEVICE_CLASS_CPU 1

// The name's type is "GPU".
#define KEEL_DEVICE_CLASS_GPU 2

// The fields of a device name. The strings belong to the name, and are valid for as long as it is.
typedef struct keel_device_fields {
  // The name's job, or NULL if it is unset.
  const char *job;
  // The device's type, such as "GPU", or NULL if it is unset.
  const char *type;
  // The name's replica, or -1 if it is unset.
  int32_t replica;
  // The name's task, or -1 if it is unset.
  int32_t task;
  // The device's index, or -1 if it is unset.
  int32_t index;
  // The class that `type` belongs to.
  keel_device_class device_class;
} keel_device_fields;

// Parses `text`, which has at most 4 KiB, and gives a name that you free with
// `keel_device_name_free`.
//
// A name is made of the parts /job:NAME, /replica:N, /task:N and /device:TYPE:N. They may come in
// any order, and each may be left out. Writing `*` for a NAME, a TYPE or an N leaves that field
// unset. Common spellings such as "GPU:0", "/gpu:0" and "cuda:0" all mean "/device:GPU:0".
//
// The call fails with `KEEL_ERROR_ARGUMENT` if the text is malformed, if a part contradicts an
// earlier one, or if a number is above 2^31 - 1. The message gives the position of the mistake.
keel_status keel_device_name_parse(const char *text, struct keel_device_name **out);

// Frees a name that `keel_device_name_parse` or `keel_device_name_merge` gave. Do not pass it a
// name from `keel_device_cache_name`, which belongs to its cache.
void keel_device_name_free(struct keel_device_name *name);

// Fills in `out` with the name's fields and its class.
keel_status keel_device_name_fields(const struct keel_device_name *name,
                                    struct keel_device_fields *out);

// Gives the name in its canonical spelling, "/job:J/replica:R/task:T/device:TYPE:I", without the
// fields that are unset. If the name has a type but no index, the text ends in ":*". If it has an
// index but no type, the index is left out. Free the text with `keel_text_free`.
keel_status keel_device_name_to_string(const struct keel_device_name *name, char **out);

// Returns whether every field that is set in `general` has the same value in `specific`. If so,
// `specific` is said to be at least as specific as `general`, as "/job:a/gpu:0" is for "/gpu:0".
bool keel_device_name_is_specification(const struct keel_device_name *general,
                                       const struct keel_device_name *specific);

// Returns whether the two names could mean the same device: every field that is set in both has
// the same value in both.
bool keel_device_name_is_compatible(const struct keel_device_name *a,
                                    const struct keel_device_name *b);

// Gives a new name that has every field that is set in `a` or in `b`. Free it with
// `keel_device_name_free`.
//
// If the names set a field to different values, the call fails with `KEEL_ERROR_CONFLICT`. The
// message names the first such field, in the order job, replica, task, type, index.
//
// If `soft` is true, the type and the index may differ. Different types leave both the type and
// the index unset in the result, and different indices leave only the index unset.
keel_status keel_device_name_merge(const struct keel_device_name *a,
                                   const struct keel_device_name *b,
                                   bool soft,
                                   struct keel_device_name **out);

// -------------------------------------------------------------------------------------------------
// 9.2. Numbering device names
//
// A cache parses each device name once and gives it a small number, its id. Sets of devices hold
// these ids. Make a cache with `keel_device_cache_new`, and get ids from
// `keel_device_cache_intern`. A cache never forgets a name, so an id keeps its meaning.
// -------------------------------------------------------------------------------------------------

// A table that gives each device name an id. It goes by the exact text, so "/gpu:0" and "cuda:0"
// get different ids.
//
// Any number of threads may use a cache at once. Only adding a new name takes a lock, so a forked
// child must not add to a cache that another thread was adding to at the fork.
typedef struct keel_device_cache keel_device_cache;

// The id of a name in one cache. A cache numbers names from 0, in the order that it first sees
// them.
typedef uint32_t keel_device_id;

// Makes an empty cache, which can hold up to 2^20 names. Free it with `keel_device_cache_free`.
keel_status keel_device_cache_new(struct keel_device_cache **out);

// Frees a cache. You can go on using the sets that were made from it.
void keel_device_cache_free(struct keel_device_cache *cache);

// Gives the id of the device name `text`, and first adds the name if the cache does not have it.
// The call fails if the text is blank or if `keel_device_name_parse` would refuse it. It fails
// with `KEEL_ERROR_LIMIT` if the name is new and the cache is full.
keel_status keel_device_cache_intern(struct keel_device_cache *cache,
                                     const char *text,
                                     keel_device_id *out);

// Returns how many names the cache holds. Every number below that count is the id of one of them.
size_t keel_device_cache_size(const struct keel_device_cache *cache);

// Gives the text of the name with this id, exactly as it was passed to `keel_device_cache_intern`.
// The text is valid until you free the cache. The call fails with `KEEL_ERROR_NOT_FOUND` if the
// cache has no such id.
keel_status keel_device_cache_text(const struct keel_device_cache *cache,
                                   keel_device_id id,
                                   const char **out);

// Gives the parsed name with this id. The name belongs to the cache: do not free it, and do not
// use it after you free the cache. The call fails with `KEEL_ERROR_NOT_FOUND` if the cache has no
// such id.
keel_status keel_device_cache_name(const struct keel_device_cache *cache,
                                   keel_device_id id,
                                   const struct keel_device_name **out);

// -------------------------------------------------------------------------------------------------
// 9.3. Sets of devices
//
// A set holds ids from one cache, such as those of the devices that the parts of an operation ask
// for. Make one with `keel_device_set_new`, and fill it with `keel_device_set_insert`. Any number
// of threads may read a set at once, but while a call changes a set, no other call may use that
// set.
// -------------------------------------------------------------------------------------------------

// A set of device ids that all come from one cache.
typedef struct keel_device_set keel_device_set;

// Makes an empty set, which you free with `keel_device_set_free`. It can hold any id of `cache`,
// including those that the cache gives later. You may free the cache before the set.
keel_status keel_device_set_new(const struct keel_device_cache *cache,
                                struct keel_device_set **out);

// Gives a new set that has the same cache and the same devices. Free it with
// `keel_device_set_free`.
keel_status keel_device_set_copy(const struct keel_device_set *set, struct keel_device_set **out);

// Frees a set.
void keel_device_set_free(struct keel_device_set *set);

// Adds `id` to the set, if it is not there already. The call fails with `KEEL_ERROR_NOT_FOUND` if
// the set's cache has no such id. Not concurrent.
keel_status keel_device_set_insert(struct keel_device_set *set, keel_device_id id);

// Removes `id` from the set, if it is there. The call fails with `KEEL_ERROR_NOT_FOUND` if the
// set's cache has no such id. Not concurrent.
keel_status keel_device_set_remove(struct keel_device_set *set, keel_device_id id);

// Adds every device of `other` to `set`. The call fails with `KEEL_ERROR_CONFLICT` if the sets
// have different caches. Not concurrent for `set`; other threads may read `other` meanwhile.
keel_status keel_device_set_union(struct keel_device_set *set, const struct keel_device_set *other);

// Removes from `set` every device that is not in `other`. The call fails with
// `KEEL_ERROR_CONFLICT` if the sets have different caches. Not concurrent for `set`; other threads
// may read `other` meanwhile.
keel_status keel_device_set_intersect(struct keel_device_set *set,
                                      const struct keel_device_set *other);

// Returns whether `id` is in the set.
bool keel_device_set_contains(const struct keel_device_set *set, keel_device_id id);

// Returns how many devices the set holds.
size_t keel_device_set_size(const struct keel_device_set *set);

// Returns whether the sets have the same cache and the same devices.
bool keel_device_set_equal(const struct keel_device_set *a, const struct keel_device_set *b);

// Finds the lowest id in the set that is at least `*id`, stores it in `*id` and returns true. If
// there is none, it returns false and leaves `*id` as it was.
//
// This loop visits a set in order of id, and its body may stop early or change the set:
// `for (keel_device_id id = 0; keel_device_set_next(set, &id); ++id)`.
bool keel_device_set_next(const struct keel_device_set *set, keel_device_id *id);

// Gives the set as text of the form "[name,name]". The names are in order of id, each spelled as
// it was passed to `keel_device_cache_intern`. Free the text with `keel_text_free`.
keel_status keel_device_set_to_string(const struct keel_device_set *set, char **out);

// -------------------------------------------------------------------------------------------------
// 9.4. Picking one device
//
// A pick chooses the one device of a set that the work should run on, and prefers a GPU. It fails
// if the set is empty or its names clash. Call `keel_device_set_pick` if such a failure is an
// error that you will report, or `keel_device_set_maybe_pick` if your code will act on the reason.
// -------------------------------------------------------------------------------------------------

// Says whether a pick found a device, and if not, why: one of the `KEEL_DEVICE_PICK_` numbers. If
// several reasons apply, you get the one with the lowest number.
typedef int32_t keel_device_pick_reason;

// A device was picked.
#define KEEL_DEVICE_PICK_OK 0

// The set is empty.
#define KEEL_DEVICE_PICK_EMPTY_SET 1

// The set has several CPU names, and none of them is at least as specific as all the others.
#define KEEL_DEVICE_PICK_MULTIPLE_CPU 2

// The set has several GPU names, and none of them is at least as specific as all the others.
#define KEEL_DEVICE_PICK_MULTIPLE_GPU 3

// The set has more than one name of unknown class, even if they all mean the same device.
#define KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN 4

// The set has both a name of unknown class and a GPU.
#define KEEL_DEVICE_PICK_UNKNOWN_AND_GPU 5

// The set has both a name of unknown class and a CPU, and `allow_mixing` is false.
#define KEEL_DEVICE_PICK_UNKNOWN_AND_CPU 6

// Stands for no device. No cache ever gives this id.
#define KEEL_DEVICE_NONE 4294967295

// The outcome of `keel_device_set_maybe_pick`.
typedef struct keel_device_pick {
  // `KEEL_DEVICE_PICK_OK` if a device was picked, and otherwise the reason why none was.
  keel_device_pick_reason reason;
  // The device that was picked, or `KEEL_DEVICE_NONE` if none was.
  keel_device_id device;
  // Two devices that clash. If only one of them is of unknown class, it comes first. Both are
  // `KEEL_DEVICE_NONE` if a device was picked or the set is empty.
  keel_device_id clash[2];
} keel_device_pick;

// Picks one device from the set, and gives its id. It picks the GPU if the set has one, otherwise
// the device of unknown class, and otherwise the CPU. The outcome depends only on the names, and
// not on the order in which they were added.
//
// Several GPU names count as one device if one of them is at least as specific as all the others,
// and that name is the one picked. The same holds for CPU names. A device of unknown class clashes
// with a GPU and with any other name of unknown class. It also clashes with a CPU, unless
// `allow_mixing` is true.
//
// The call fails with `KEEL_ERROR_NOT_FOUND` if the set is empty. It fails with
// `KEEL_ERROR_CONFLICT` if devices clash, and the message names two that do.
keel_status keel_device_set_pick(const struct keel_device_set *set,
                                 bool allow_mixing,
                                 keel_device_id *out);

// Picks a device as `keel_device_set_pick` does, but returns `KEEL_OK` even if the set is empty or
// its devices clash. `out` gets either the device, or the reason why there is none and the ids of
// two devices that clash.
keel_status keel_device_set_maybe_pick(const struct keel_device_set *set,
                                       bool allow_mixing,
                                       struct keel_device_pick *out);

// =================================================================================================
// 10. Graphs
//
// Keel tells whether two dataflow graphs are the same program, whatever order their nodes were
// added in. A compiler can use that to find code that it has already compiled. Keel never runs a
// graph: operations, types and attributes are only bytes to compare.
//
// Make a builder with `keel_graph_builder_new`, add your program's inputs and nodes in program
// order, and call `keel_graph_builder_finish`. Then compare two graphs with `keel_graph_equal`,
// ask how they differ with `keel_graph_explain`, or get a cache key from `keel_graph_fingerprint`.
// =================================================================================================

// Collects the inputs and nodes of a graph, which you add in program order. Only one thread at a
// time may use a builder.
typedef struct keel_graph_builder keel_graph_builder;

// A finished graph. It never changes, so any number of threads may use it at once.
typedef struct keel_graph keel_graph;

// Identifies a value in the graph that is being built: an input, a constant, an outside ref or one
// result of a node. A builder numbers values from 0 in the order that they are added.
typedef uint32_t keel_graph_value;

// What an effect does to its resource: `KEEL_GRAPH_READ` or `KEEL_GRAPH_WRITE`.
typedef int32_t keel_graph_access;

// The node depends on the resource's state, and does not change it.
#define KEEL_GRAPH_READ 1

// The node changes the resource's state, and may also depend on it.
#define KEEL_GRAPH_WRITE 2

// Which resource an effect acts on: one of the `KEEL_GRAPH_ON_` numbers.
typedef int32_t keel_graph_resource;

// The effect acts on the outside world, as printing does. This global resource is the only one
// that is not a value of the graph.
#define KEEL_GRAPH_ON_GLOBAL 1

// The effect acts on one of the node's operands, as storing to a ref does.
#define KEEL_GRAPH_ON_OPERAND 2

// The effect acts on one of the node's results, as creating a ref does.
#define KEEL_GRAPH_ON_RESULT 3

// How many bytes a graph's fingerprint has.
#define KEEL_GRAPH_FINGERPRINT_BYTES 16

// Says that a node reads or writes a resource, which is something with state, such as a mutable
// ref. The order of two effects matters only if they are on the same resource and at least one of
// them is a write. A node that has no effects is called pure.
typedef struct keel_graph_effect {
  // Whether the node reads or writes the resource.
  keel_graph_access access;
  // Whether the resource is an operand, a result or the global resource.
  keel_graph_resource on;
  // Which of the node's operands or results the resource is, counting from 0. It must be 0 for
  // the global resource.
  uint32_t index;
} keel_graph_effect;

// A named parameter of a node that is not a value of the graph, such as the axis of a sum.
typedef struct keel_graph_attribute {
  // The attribute's name, of at most 4 KiB.
  const char *name;
  // The attribute's value, which may be text or any other bytes. Keel compares it byte for byte.
  const void *value;
  // How many bytes the value has.
  size_t value_size;
} keel_graph_attribute;

// Describes one operation to `keel_graph_builder_add_node`. Zero the struct, set `size` and fill
// in what you need, as for an options struct. `op` is required. Each array has at most 2^20 items,
// and may be NULL if its count is 0.
typedef struct keel_graph_node {
  // `sizeof(keel_graph_node)`.
  size_t size;
  // The operation's name, of at most 4 KiB.
  const char *op;
  // The node's attributes, in any order. No two may have the same name, and their values may
  // total at most 1 GiB.
  const struct keel_graph_attribute *attributes;
  // How many attributes there are.
  size_t attribute_count;
  // The values that the node takes. Each must already have been added to this builder.
  const keel_graph_value *operands;
  // How many operands there are.
  size_t operand_count;
  // The type of each result.
  const char *const *results;
  // How many results there are.
  size_t result_count;
  // The node's regions, which are finished graphs nested inside it, such as the body of a loop.
  // Regions may nest at most 256 deep. A region cannot refer to the values of the graph around
  // it, so pass what it needs as operands of the node.
  const struct keel_graph *const *regions;
  // How many regions there are.
  size_t region_count;
  // The node's effects, in any order. Include what its regions do to resources outside them.
  // List each resource only once, as a write if it is both read and written.
  const struct keel_graph_effect *effects;
  // How many effects there are.
  size_t effect_count;
} keel_graph_node;

// Makes an empty builder, which you free with `keel_graph_builder_free`.
keel_status keel_graph_builder_new(struct keel_graph_builder **builder);

// Frees a builder. The graphs that it has finished stay valid.
void keel_graph_builder_free(struct keel_graph_builder *builder);

// Adds the graph's next input, and gives its value. `value_type` is the input's type. A type is
// any text of at most 1 MiB, and Keel compares types byte for byte. Not concurrent.
keel_status keel_graph_builder_add_input(struct keel_graph_builder *builder,
                                         const char *value_type,
                                         keel_graph_value *value);

// Adds a constant, and gives its value. Keel copies the `size` bytes at `bytes`, which may be at
// most 1 GiB. Two constants are equal if they have the same type and the same bytes.
// Not concurrent.
keel_status keel_graph_builder_add_constant(struct keel_graph_builder *builder,
                                            const char *value_type,
                                            const void *bytes,
                                            size_t size,
                                            keel_graph_value *value);

// Adds an outside ref, and gives its value. An outside ref stands for an object that lives outside
// the graph, such as a global counter. `id` names that object in at most 4 KiB, and refs with
// equal ids mean the same object.
//
// If you add an id again, you get the same value as before. The type must be the same too, or the
// call fails with `KEEL_ERROR_CONFLICT`. Not concurrent.
keel_status keel_graph_builder_add_extern(struct keel_graph_builder *builder,
                                          const char *value_type,
                                          const char *id,
                                          keel_graph_value *value);

// Adds a node. Its results are consecutive values, and the first of them is stored in
// `*first_result`, unless `first_result` is NULL. Keel copies or shares everything that `node`
// points to, so you may free all of it, including the regions, as soon as the call returns.
//
// A malformed node fails with `KEEL_ERROR_ARGUMENT`, and leaves the builder as it was.
// Not concurrent.
keel_status keel_graph_builder_add_node(struct keel_graph_builder *builder,
                                        const struct keel_graph_node *node,
                                        keel_graph_value *first_result);

// Finishes the graph, with the values in `outputs` as its outputs. Free the graph with
// `keel_graph_free`. The builder is left empty, and you may build another graph with it.
// Not concurrent.
keel_status keel_graph_builder_finish(struct keel_graph_builder *builder,
                                      const keel_graph_value *outputs,
                                      size_t output_count,
                                      struct keel_graph **graph);

// Frees a graph. Builders and other graphs that use it as a region are not affected.
void keel_graph_free(struct keel_graph *graph);

// Sets `*equal` to whether two graphs are the same program. The answer is exact, and never rests
// on a hash.
//
// The order in which nodes were added does not matter, except between two effects on one resource
// of which at least one is a write. Pure nodes whose results are unused are ignored, and computing
// a pure value twice is the same as computing it once. Every other difference counts, so `a*b` is
// not equal to `b*a`.
keel_status keel_graph_equal(const struct keel_graph *a, const struct keel_graph *b, bool *equal);

// Gives a sentence that says where two graphs differ and how, which you free with
// `keel_text_free`. If the graphs are equal, it gives NULL.
//
// The sentence numbers nodes from 0 in the order that they were added, and counts constants and
// outside refs as nodes. It is meant for people, and its wording may change.
keel_status keel_graph_explain(const struct keel_graph *a,
                               const struct keel_graph *b,
                               char **explanation);

// Writes the graph's fingerprint to `fingerprint`, which must have room for
// `KEEL_GRAPH_FINGERPRINT_BYTES` bytes. Equal graphs have the same fingerprint on every machine
// and in every release. The manual's page on graphs gives the algorithm, `keel-graph-1`.
//
// It is not a cryptographic hash. If someone could craft a collision, confirm a match with
// `keel_graph_equal`.
keel_status keel_graph_fingerprint(const struct keel_graph *graph, uint8_t *fingerprint);

// Writes a graph and its regions as bytes that hold all that you need to build it again. The
// manual's page on graphs gives the format, which will not change.
//
// The call stores the number of bytes in `*size`, and writes them to `bytes` only if `capacity` is
// at least that number. It returns `KEEL_OK` even if they do not fit. To learn the size, call it
// first with a NULL `bytes` and a `capacity` of 0.
keel_status keel_graph_export(const struct keel_graph *graph,
                              uint8_t *bytes,
                              size_t capacity,
                              size_t *size);

// =================================================================================================
// 11. Block specs
//
// A kernel that runs over a grid, as in JAX's Pallas, sees one block of each operand at each
// position of the grid. A block spec says which block. It has the shape of a block, and an index
// map: a function of yours that turns a grid position into a block position.
//
// Make a spec with `keel_block_spec_new`, and ask it for a block with `keel_block_spec_block_at`.
// In place of a spec, an operand may have NULL, which means that its spec is absent, or the marker
// from `keel_block_spec_marker`, which means that it has no blocks.
// =================================================================================================

// A block shape and an index map, which together say which block of an operand a kernel sees at
// each position of its grid. A spec never changes, so any number of threads may use it at once. A
// NULL pointer stands for an absent spec.
typedef struct keel_block_spec keel_block_spec;

// Put this in a block shape for a dimension of size 1 that the kernel does not see.
#define KEEL_BLOCK_SPEC_SQUEEZED -1

// Works out which block a kernel sees at one position of its grid. `arguments` holds the grid
// position, followed by any arguments that `keel_block_spec_with_prefetch` has bound. Write the
// block's position to `block`, which has one item for each dimension of the block shape and starts
// as all zeros. Return 0, or non-zero to fail. Several threads may call the map at once.
typedef int (*keel_block_spec_index_map)(const int64_t *arguments,
                                         size_t argument_count,
                                         int64_t *block,
                                         void *data);

// Makes a spec, which you free with `keel_block_spec_free`. `shape` gives the block's size in each
// of `rank` dimensions, of which there are at most 1,024. Each size is 0 or more, or is
// `KEEL_BLOCK_SPEC_SQUEEZED`. If `index_map` is NULL, the spec gives the first block at every grid
// position.
//
// Keel passes `data` to `index_map`, and takes it over if this call succeeds. Unless `release` is
// NULL, Keel calls it on `data` once this spec and all that were made from it have been freed, on
// the thread that frees the last one. If `index_map` is NULL, Keel calls it before this call
// returns.
keel_status keel_block_spec_new(const int64_t *shape,
                                size_t rank,
                                keel_block_spec_index_map index_map,
                                void *data,
                                keel_release release,
                                const struct keel_block_spec **spec);

// Returns the marker, a special spec which says that an operand has no blocks. That is not the
// same as an absent spec. The marker is always the same pointer, so you can test for it with `==`,
// and freeing it does nothing.
const struct keel_block_spec *keel_block_spec_marker(void);

// Frees a spec. Specs that `keel_block_spec_with_prefetch` made from it stay valid.
void keel_block_spec_free(const struct keel_block_spec *spec);

// Returns how many dimensions the block shape has, which is 0 for the marker.
size_t keel_block_spec_rank(const struct keel_block_spec *spec);

// Returns the block shape, or NULL if it has no dimensions. The array is valid until you free
// `spec`.
const int64_t *keel_block_spec_shape(const struct keel_block_spec *spec);

// Writes to `block` the position of the block that the kernel sees at the position `grid`. `grid`
// has `grid_rank` items, at most 1,024. `block` has room for `block_rank` items, which must equal
// `keel_block_spec_rank` of the spec.
//
// The call fails with `KEEL_ERROR_CALLBACK` if the index map fails, and with `KEEL_ERROR_ARGUMENT`
// if `spec` is NULL or the marker.
keel_status keel_block_spec_block_at(const struct keel_block_spec *spec,
                                     const int64_t *grid,
                                     size_t grid_rank,
                                     int64_t *block,
                                     size_t block_rank);

// Gives a spec like `spec` whose index map also gets the prefetch arguments in `extra`. The map
// gets the grid position first, then `extra`, then any arguments that were already bound to
// `spec`. A spec can have at most 1,024 prefetch arguments in all.
//
// If `spec` is NULL, is the marker or has no index map, there is nothing to bind, and `*bound` is
// the same pointer as `spec`. Even then, pass both `spec` and `*bound` to `keel_block_spec_free`.
keel_status keel_block_spec_with_prefetch(const struct keel_block_spec *spec,
                                          const int64_t *extra,
                                          size_t extra_count,
                                          const struct keel_block_spec **bound);

// Blanks out the operands that have no blocks. `values` holds one pointer of yours for each spec
// in `specs`. Wherever `specs[i]` is the marker, the call sets both `specs[i]` and `values[i]` to
// NULL. It leaves every other position as it is, including those whose spec is absent, and it
// frees nothing. The two counts must be equal, and at most 2^20.
keel_status keel_block_spec_filter(void **values,
                                   size_t value_count,
                                   const struct keel_block_spec **specs,
                                   size_t spec_count);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // KEEL_H
