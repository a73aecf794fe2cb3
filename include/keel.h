// Keel: the host-side core of an ML framework.
// SPDX-License-Identifier: Apache-2.0
//
// Generated from src/ffi by `make header`; do not edit.
//
// Errors. A call that can fail returns a keel_status. On failure it leaves its outputs and all
//   state as they were, and keel_last_error() says why. Nothing aborts or prints on bad input. A
//   call that returns its value directly gives zero, false or NULL for a NULL handle.
// Memory. A call that cannot get memory returns KEEL_ERROR_SYSTEM. A launch or a loop completes all
//   the same, on its caller if need be, and freeing or reading never fails for want of memory.
//   Only keel_parallel_reduce needs memory, for a value of more than 16 bytes.
// Cancellation. No call is a cancellation point. pthread_cancel() takes effect after the call has
//   returned, even if a callback reaches a cancellation point.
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

// The most tasks that one launch can have.
#define KEEL_MAX_TASKS 1048576

// The most threads that one pool can have, counting those that barriers add.
#define KEEL_MAX_THREADS 4096

// The most bytes that `keel_group_run_copy` copies.
#define KEEL_GROUP_MAX_COPY 32

// The trace shows at most this many bytes of a label. A longer one is accepted, and cut.
#define KEEL_MAX_LABEL_BYTES 256

// Makes the cell an option: keel_config_find() and keel_config_list() know it, and its name must
// be one word that no other option has.
#define KEEL_CONFIG_REGISTER 1

// For a language that cannot be called on every thread: a non-NULL object that is given through
// this handle without a `release` goes to keel_config_next_released() when its time comes.
#define KEEL_CONFIG_QUEUE_RELEASES 2

// The size of a graph's fingerprint.
#define KEEL_GRAPH_FINGERPRINT_BYTES 16

// In a block shape, a dimension of size 1 that the kernel does not see.
#define KEEL_BLOCK_SPEC_SQUEEZED -1

// A set of PyTorch's caching-allocator settings. An apply takes effect all at once or not at all,
// and reads never wait.
typedef struct keel_allocator keel_allocator;

// A settings string as a hook sees it, borrowed until `parse` returns. It is well formed: each
// entry is a key, ":", then one word or a flat list from "[" to "]", and "," stands between
// entries. Keys are spelled as registered, "true" and "false" in any case are "True" and "False",
// and sizes under a key that ends in "_mb" have lost their "MiB" suffix.
typedef struct keel_allocator_tokens keel_allocator_tokens;

// An immutable block shape and index map: which block of an operand a kernel sees at each position
// of its grid. NULL stands for an absent spec.
typedef struct keel_block_spec keel_block_spec;

// A setting: a cell with a name, a type, one global value and at most one override in each thread.
typedef struct keel_config keel_config;

// All of a thread's overrides at one moment. It keeps their values alive.
typedef struct keel_config_overrides keel_config_overrides;

// A change to the calling thread's overrides that lasts until it is freed.
typedef struct keel_config_scope keel_config_scope;

// Numbers device names by their exact text. Any number of threads may use it at once, and only a
// name that it has not seen takes a lock.
typedef struct keel_device_cache keel_device_cache;

// A parsed device name, such as "/job:worker/replica:0/task:1/device:GPU:2". It never changes.
typedef struct keel_device_name keel_device_name;

// A set of one cache's devices.
typedef struct keel_device_set keel_device_set;

// A finished, immutable graph.
typedef struct keel_graph keel_graph;

// Builds a graph in program order.
typedef struct keel_graph_builder keel_graph_builder;

// A task group: jobs that are waited for, cancelled and ranked together.
typedef struct keel_group keel_group;

// A submitted job, to wait for.
typedef struct keel_job keel_job;

// A reference to a pool of threads. Wherever a call takes one, NULL means the calling thread's
// current pool, unless its comment says otherwise. In a forked child a pool restarts on demand.
typedef struct keel_pool keel_pool;

// `KEEL_OK` or one of the `KEEL_ERROR_` numbers. Later versions may add numbers.
typedef int keel_status;

// What the tasks of a launch share; it is valid until they have ended. The layout is TVM's.
typedef struct keel_parallel_env {
  // Keel's own.
  void *sync_handle;
  // How many tasks the launch has.
  int32_t num_task;
} keel_parallel_env;

// A task. It returns 0, or any other code to fail the launch.
typedef int (*keel_parallel_lambda)(int task_id, struct keel_parallel_env *env, void *cdata);

// How a loop's items reach its threads.
typedef int32_t keel_schedule;

// Where a launch, a loop or a job runs.
typedef struct keel_parallel_options {
  // `sizeof(keel_parallel_options)`.
  size_t size;
  // NULL means the calling thread's current pool. It is the tasks' current pool either way.
  const struct keel_pool *pool;
  // The most threads to use, counting the caller; 0 leaves it to the thread limits.
  int max_threads;
  // For loops: how items reach threads.
  keel_schedule schedule;
  // For loops: every chunk but the last is a multiple of this many items; 0 leaves it to Keel.
  int64_t grain;
  // The work's name in the trace. Any bytes are accepted, and they need last only for the call.
  // With NULL or "", the work takes the label of the task or job that it is nested in.
  const char *label;
} keel_parallel_options;

// Runs the items from `begin` up to `end`. `slot` is below the thread count, and no concurrent
// body of the same loop has it, so it can index scratch memory.
typedef int (*keel_range_body)(int64_t begin, int64_t end, int slot, void *data);

// Runs one tile. The two corners have an item for each dimension, and are valid for the call.
typedef int (*keel_tile_body)(const int64_t *begin, const int64_t *end, int slot, void *data);

// Folds the items from `begin` up to `end` into `value`, which starts as the identity.
typedef int (*keel_reduce_body)(int64_t begin, int64_t end, int slot, void *value, void *data);

// Folds `next`, the value of the following part, into `value`.
typedef int (*keel_reduce_combiner)(void *value, const void *next, void *data);

// Where a pool's threads run. The numbers are TVM's. Placement binds threads, not task ids.
typedef int32_t keel_placement;

// What a pool's threads do while they have nothing to run.
typedef int32_t keel_wait_policy;

// Runs on one of a pool's threads, with its `keel_pool_worker_index`. It must not use that pool.
// A barrier may be waiting for the thread, so it must not wait for anything that a launch's caller
// holds; a threaded call of an OpenBLAS that runs on Keel does.
typedef void (*keel_thread_callback)(int worker_index, void *data);

// Frees data that Keel was given. It is called once, on whichever thread lets go of the data last;
// that may be a worker, or a thread that is exiting. It is not called if the giving call fails.
typedef void (*keel_release)(void *data);

// How to make a pool.
typedef struct keel_pool_options {
  // `sizeof(keel_pool_options)`.
  size_t size;
  // How many threads a launch has, counting its caller; 0 means what suits the placement.
  int num_threads;
  // Where the workers run. A caller stays where it is.
  keel_placement placement;
  // What idle threads do.
  keel_wait_policy wait_policy;
  // The list for a placement that takes one.
  const uint32_t *cpus;
  // How many items `cpus` has.
  size_t cpu_count;
  // In bytes, from 128 KiB to 1 GiB; 0 means 8 MiB.
  size_t stack_size;
  // Workers are named `NAME-N`, with the name cut to fit; NULL means "keel".
  const char *name;
  // Runs on each thread before any task does.
  keel_thread_callback on_thread_start;
  // Runs on each thread as it exits.
  keel_thread_callback on_thread_exit;
  // For both callbacks.
  void *callback_data;
  // Gets `callback_data` once neither callback can run again. It may be NULL.
  keel_release callback_release;
} keel_pool_options;

// A job. It returns 0, or any other code to fail.
typedef int (*keel_job_function)(void *data);

// Which jobs a free thread takes first. A running job is never interrupted.
typedef int32_t keel_priority;

// How to make a group.
typedef struct keel_group_options {
  // `sizeof(keel_group_options)`.
  size_t size;
  // NULL means the calling thread's current pool. It is the jobs' current pool either way.
  const struct keel_pool *pool;
  // How urgent the jobs are.
  keel_priority priority;
  // The address of the variable that owns the group, or NULL. If that is a local variable of the
  // calling task or job, Keel takes it that you free the group before the variable ends. Threads
  // that wait for that task or job then help with the group from the start, and not only once
  // you wait for it.
  const void *owner;
} keel_group_options;

// A group's job. It returns 0, or any other code to fail.
typedef int (*keel_group_function)(struct keel_group *group, void *data);

// An object that a failed job passes to its group's waiter, such as an exception.
typedef struct keel_group_error {
  // Says what `object` is, since a group can have jobs in several languages. Keel does not read
  // it, and it must last as long as `object`.
  const char *type_name;
  // The object.
  void *object;
  // Frees the object. It may be NULL.
  keel_release release;
} keel_group_error;

// What a pool has done in this process. Subtract two readings for what happened between them. A
// launch is counted by the time that it returns, and a job by the time that it starts.
typedef struct keel_counters {
  // `sizeof(keel_counters)`.
  size_t size;
  // Launches, and loops that had any item.
  uint64_t launches;
  // Tasks that ran on the thread that launched them.
  uint64_t tasks_on_callers;
  // Tasks that ran on any other thread.
  uint64_t tasks_on_workers;
  // Launches that a thread limit or `max_threads` kept from using all of the pool's threads.
  uint64_t narrowed_by_limit;
  // Launches that had fewer tasks than the threads that they could have used.
  uint64_t narrowed_by_task_count;
  // Launches whose caller ran a worker's task because it got there first. The tasks were too
  // short to share, or the worker had lost its CPU.
  uint64_t missed_worker_late;
  // Launches whose caller ran a worker's task because the worker had other work.
  uint64_t missed_worker_busy;
  // Launches whose caller ran a worker's task because the worker had not woken yet.
  uint64_t missed_worker_asleep;
  // Launches whose caller ran a worker's task because the worker was standing back.
  uint64_t missed_worker_stood_back;
  // Launches whose caller ran a worker's task because the worker had not started, or because
  // the system had refused a thread or memory.
  uint64_t missed_worker_absent;
  // Jobs that a free thread of the pool took.
  uint64_t jobs_on_workers;
  // Jobs that a thread ran while it waited.
  uint64_t jobs_on_waiters;
  // Jobs that were dropped because their group had failed or was cancelled.
  uint64_t jobs_dropped;
  // How often a worker was woken, or a thread that had fallen asleep in a wait.
  uint64_t wake_ups;
  // Nanoseconds that threads spent spinning, idle or in a wait.
  uint64_t spin_ns;
  // Nanoseconds for which workers stood back from launches because their CPUs were wanted.
  uint64_t stand_back_ns;
  // Nanoseconds for which other threads and processes had the CPUs of the pool's threads. It is
  // a lower bound, since a thread looks only between tasks and in long waits.
  uint64_t preempted_ns;
  // Threads that were started beyond the pool's size, for barriers and for stuck jobs.
  uint64_t spare_threads;
  // How often the system refused to start a thread.
  uint64_t refused_threads;
  // OpenMP regions. Each also counts as a launch, and each of its members as a task.
  uint64_t regions;
  // Threads that were started for OpenMP regions.
  uint64_t region_threads;
} keel_counters;

// Something to ask about a CPU: one of the `KEEL_CPU_` numbers. CPUs with the same answer share
// that thing.
typedef int32_t keel_cpu_property;

// One of the `KEEL_CONFIG_TYPE_` numbers.
typedef int32_t keel_config_type;

// A setting's value.
//
// To give one, zero it, then set `type` and that type's fields. Keel copies a string. It owns an
// object once the call succeeds, and calls `release` once for each such call.
//
// One that Keel filled in keeps its string or object valid, whatever happens to the cell, until
// you pass it to keel_config_value_clear(). Meanwhile you may give it to any cell, which then
// shares the object instead of owning it a second time.
typedef struct keel_config_value {
  // Says which fields count.
  keel_config_type type;
  // A bool, an int or an enum's index.
  int64_t integer;
  // A double.
  double real;
  // A string, or text to parse.
  const char *string;
  // An object.
  void *object;
  // Frees `object`, under no lock. It may be NULL.
  keel_release release;
  // Keel's own; NULL in a value that you make.
  void *hold;
} keel_config_value;

// Returns non-zero to refuse `value`, which has the cell's type. It must not keep, store or clear
// it. It runs under no lock on the thread that sets, so on several at once.
typedef int (*keel_config_validator)(const struct keel_config_value *value, void *data);

// What a cell may have besides a name and a value.
typedef struct keel_config_options {
  // `sizeof(keel_config_options)`.
  size_t size;
  // `KEEL_CONFIG_REGISTER` and `KEEL_CONFIG_QUEUE_RELEASES`, joined with `|`.
  uint64_t flags;
  // What the setting means, in at most 64 KiB.
  const char *help;
  // An environment variable, read once by keel_config_new(), whose text replaces the initial
  // value. Blank counts as unset; a bad value gets one line on stderr and is ignored.
  const char *env;
  // An enum's names, which must differ by more than letter case.
  const char *const *choices;
  // How many choices there are, at most 4,096.
  size_t choice_count;
  // Sees each value before it is stored, the initial one included.
  keel_config_validator validator;
  // Passed to `validator`.
  void *validator_data;
  // Called on `validator_data` when the cell goes, unless keel_config_new() failed.
  keel_release validator_release;
} keel_config_options;

// The kinds of device that a pick tells apart: a `KEEL_DEVICE_CLASS_` number.
typedef int32_t keel_device_class;

// What a device name says. Its text is borrowed for as long as the name lives.
typedef struct keel_device_fields {
  // NULL if unset.
  const char *job;
  // NULL if unset.
  const char *type;
  // -1 if unset.
  int32_t replica;
  // -1 if unset.
  int32_t task;
  // -1 if unset.
  int32_t index;
  // The class of `type`.
  keel_device_class device_class;
} keel_device_fields;

// A name's number in its cache: 0, 1, 2... in the order of first sight.
typedef uint32_t keel_device_id;

// How a pick ended: a `KEEL_DEVICE_PICK_` number. Of several reasons, the lowest is given.
typedef int32_t keel_device_pick_reason;

// The outcome of `keel_device_set_maybe_pick`.
typedef struct keel_device_pick {
  // `KEEL_DEVICE_PICK_OK`, or why there is no device.
  keel_device_pick_reason reason;
  // The picked device, or `KEEL_DEVICE_NONE`.
  keel_device_id device;
  // Two devices that clash, one of unknown class first; or `KEEL_DEVICE_NONE` twice.
  keel_device_id clash[2];
} keel_device_pick;

// An input or a result. A builder numbers them from 0 in the order that they are added.
typedef uint32_t keel_graph_value;

// A node's attribute.
typedef struct keel_graph_attribute {
  // Its name.
  const char *name;
  // Text or any other bytes, compared exactly.
  const void *value;
  // How many bytes the value has.
  size_t value_size;
} keel_graph_attribute;

// What an effect does: `KEEL_GRAPH_READ` or `KEEL_GRAPH_WRITE`.
typedef int32_t keel_graph_access;

// What an effect acts on: one of the `KEEL_GRAPH_ON_` numbers.
typedef int32_t keel_graph_resource;

// A node's use of a resource. Two on one resource keep their order if either is a write.
typedef struct keel_graph_effect {
  // What the node does.
  keel_graph_access access;
  // What it does it to.
  keel_graph_resource on;
  // The position among the node's operands or among its results; 0 for the global resource.
  uint32_t index;
} keel_graph_effect;

// An operation. It is filled in like an options struct, but `op` is required. Each list has at
// most 2^20 items, and may be NULL if it has none.
typedef struct keel_graph_node {
  // `sizeof(keel_graph_node)`.
  size_t size;
  // The operation's name.
  const char *op;
  // Attributes with distinct names, in any order. Their values total at most 1 GiB.
  const struct keel_graph_attribute *attributes;
  // How many attributes there are.
  size_t attribute_count;
  // Earlier values.
  const keel_graph_value *operands;
  // How many operands there are.
  size_t operand_count;
  // The type of each result.
  const char *const *results;
  // How many results there are.
  size_t result_count;
  // Nested graphs, at most 256 deep. What they need from outside arrives through the operands.
  const struct keel_graph *const *regions;
  // How many regions there are.
  size_t region_count;
  // What the node and its regions do to resources outside them: each once, in any order.
  const struct keel_graph_effect *effects;
  // How many effects there are.
  size_t effect_count;
} keel_graph_node;

// A setting that `keel_allocator_get_uint64` reads.
typedef int32_t keel_allocator_uint64_key;

// A setting that `keel_allocator_get_bool` reads.
typedef int32_t keel_allocator_bool_key;

// A setting that `keel_allocator_get_double` reads.
typedef int32_t keel_allocator_double_key;

// The value of the `backend` key. Later versions may add numbers.
typedef int32_t keel_allocator_backend;

// One use of a back end's key, or an item of its value. It and all that it points to are borrowed
// until `parse` returns, and any thread may read them until then.
typedef struct keel_allocator_entry {
  // The key as it was registered. An item has the key of its list.
  const char *key;
  // The value without padding, such as "64", "[a,b:1]", or "b:1" for an item. It is never empty.
  // "true" and "false" in any case are "True" and "False", and sizes under a key that ends in
  // "_mb" have lost their "MiB" suffix.
  const char *value;
  // The byte of the applied string where the value starts.
  size_t offset;
  // Whether the value is a list, which may be empty.
  bool is_list;
  // A list's items, or the parts of an item such as "b:1". It is NULL if there are none.
  const struct keel_allocator_entry *items;
  // How many items there are. A single word has none.
  size_t item_count;
} keel_allocator_entry;

// A back end that is given its own keys, with their values. It is filled in like an options
// struct, and copied with its keys.
//
// Calls for one `keel_allocator` never overlap, and run on the thread that applies or registers.
// They may read settings, but not apply any, register a hook, or wait for a thread that does.
typedef struct keel_allocator_key_hook {
  // `sizeof(keel_allocator_key_hook)`.
  size_t size;
  // The back end's keys, made of ASCII letters, digits, '_', '-' and '.'.
  const char *const *keys;
  // How many keys there are: at most 256.
  size_t key_count;
  // Required. Gets the entries of these keys in the order typed, repeats included, from every
  // string whose built-in keys are valid; `count` is 0 if it has none. It sets its values aside
  // in place of any that it set aside before. Failing refuses the whole apply.
  int (*parse)(const struct keel_allocator_entry *entries, size_t count, void *data);
  // Follows each `parse`. If `applied`, the settings have changed and the values that were set
  // aside should take effect. A child forked by another thread during an apply misses this call.
  void (*finish)(bool applied, void *data);
  // Called when the settings are freed; not called if registering fails.
  keel_release release;
  // Passed to each of the three.
  void *data;
} keel_allocator_key_hook;

// A back end that reads the whole string as tokens. It is filled in like an options struct, and
// copied. `keel_allocator_key_hook` is simpler, unless it must see other keys than its own.
//
// Calls for one `keel_allocator` never overlap, and run on the thread that applies or registers.
// They may read settings, but not apply any, register a hook, or wait for a thread that does.
typedef struct keel_allocator_hook {
  // `sizeof(keel_allocator_hook)`.
  size_t size;
  // The back end's keys, made of ASCII letters, digits, '_', '-' and '.'.
  const char *const *keys;
  // How many keys there are: at most 256.
  size_t key_count;
  // Required. Gets every string whose built-in keys are valid, even an empty one. It skips the
  // keys that it does not own, and sets its own values aside in place of any that it set aside
  // before. Failing refuses the whole apply.
  int (*parse)(const struct keel_allocator_tokens *tokens, void *data);
  // Follows each `parse`. If `applied`, the settings have changed and the values that were set
  // aside should take effect. A child forked by another thread during an apply misses this call.
  void (*finish)(bool applied, void *data);
  // Called when the settings are freed; not called if registering fails.
  keel_release release;
  // Passed to each of the three.
  void *data;
} keel_allocator_hook;

// Fills in `block`, which has one zeroed item for each dimension of the block shape. `arguments`
// is the grid position followed by the prefetch arguments. Calls may be concurrent.
typedef int (*keel_block_spec_index_map)(const int64_t *arguments,
                                         size_t argument_count,
                                         int64_t *block,
                                         void *data);

// Hears of one library that uses OpenMP. `reason` is NULL if it runs on Keel, and otherwise says
// why it does not. Both strings are borrowed until the function returns.
typedef void (*keel_openmp_visitor)(const char *path, const char *reason, void *data);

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

// The operating system refused something, such as memory or a thread.
#define KEEL_ERROR_SYSTEM 8

// This build or this host lacks what the call needs.
#define KEEL_ERROR_UNSUPPORTED 9

// A bug in Keel.
#define KEEL_ERROR_INTERNAL 10

// Each slot starts on an equal share, and takes over from others when it runs out.
#define KEEL_SCHEDULE_DYNAMIC 0

// Each slot gets one chunk, in order.
#define KEEL_SCHEDULE_STATIC 1

// As the environment says; adaptive if it says nothing.
#define KEEL_WAIT_DEFAULT 0

// Spin only about as long as recent gaps between launches have been, if those were short.
#define KEEL_WAIT_ADAPTIVE 1

// Spin for 200 ms: the quickest start after a pause, paid for in CPU time.
#define KEEL_WAIT_ACTIVE 2

// Sleep at once.
#define KEEL_WAIT_PASSIVE 3

// Anywhere on the allowed CPUs. It is the default for a pool.
#define KEEL_PLACEMENT_UNBOUND 0

// Pinned to the faster cores.
#define KEEL_PLACEMENT_BIG 1

// Pinned to the slowest cores, or to any if all are alike.
#define KEEL_PLACEMENT_LITTLE -1

// Worker N is pinned to item N of the list; item 0 is left for the caller.
#define KEEL_PLACEMENT_ONE_PER_THREAD -2

// Every thread may run on any CPU of the list.
#define KEEL_PLACEMENT_SHARED -3

// After all other work.
#define KEEL_PRIORITY_LOW -1

// In turn with launches and single jobs.
#define KEEL_PRIORITY_NORMAL 0

// Before all other work.
#define KEEL_PRIORITY_HIGH 1

// Its physical core, counted from 0 among the allowed CPUs.
#define KEEL_CPU_CORE 0

// Its L3 cache, counted from 0 among the allowed CPUs. A socket with no L3 is one group.
#define KEEL_CPU_L3_GROUP 1

// The kernel's number for its nearest NUMA node.
#define KEEL_CPU_NUMA_NODE 2

// Its kind of core, counted from 0 for the slowest among the allowed CPUs. Kind 0 is little and
// the others are big; on a uniform machine every CPU is of kind 0.
#define KEEL_CPU_KIND 3

// No override. It differs from every value, and a cell's global value is never unset.
#define KEEL_CONFIG_TYPE_UNSET 0

// `integer` is 0 for false. Anything else is true, and comes back as 1.
#define KEEL_CONFIG_TYPE_BOOL 1

// The value is in `integer`.
#define KEEL_CONFIG_TYPE_INT 2

// The value is in `real`.
#define KEEL_CONFIG_TYPE_DOUBLE 3

// The value is in `string`, and is at most 64 KiB.
#define KEEL_CONFIG_TYPE_STRING 4

// `integer` is an index into the cell's choices.
#define KEEL_CONFIG_TYPE_ENUM 5

// The value is `object`, with its `release`. NULL is an object like any other.
#define KEEL_CONFIG_TYPE_OBJECT 6

// For setting only: `string` is text as a person typed it, to be read as the cell's own type. It
// may be padded or quoted, and a bool or a choice may be in any letter case.
#define KEEL_CONFIG_TYPE_TEXT 7

// A type other than CPU and GPU, or no type.
#define KEEL_DEVICE_CLASS_UNKNOWN 0

// The type "CPU".
#define KEEL_DEVICE_CLASS_CPU 1

// The type "GPU".
#define KEEL_DEVICE_CLASS_GPU 2

// A device was picked.
#define KEEL_DEVICE_PICK_OK 0

// The set is empty.
#define KEEL_DEVICE_PICK_EMPTY_SET 1

// No CPU name is at least as specific as all the others.
#define KEEL_DEVICE_PICK_MULTIPLE_CPU 2

// No GPU name is at least as specific as all the others.
#define KEEL_DEVICE_PICK_MULTIPLE_GPU 3

// Two names are of the unknown class.
#define KEEL_DEVICE_PICK_MULTIPLE_UNKNOWN 4

// The set has a name of the unknown class and a GPU.
#define KEEL_DEVICE_PICK_UNKNOWN_AND_GPU 5

// The set has a name of the unknown class and a CPU, and mixing is not allowed.
#define KEEL_DEVICE_PICK_UNKNOWN_AND_CPU 6

// An id that no cache gives.
#define KEEL_DEVICE_NONE 4294967295

// Depends on the resource's state.
#define KEEL_GRAPH_READ 1

// Changes the resource's state, and may depend on it.
#define KEEL_GRAPH_WRITE 2

// The one resource that is not a value: the outside world.
#define KEEL_GRAPH_ON_GLOBAL 1

// One of the node's operands.
#define KEEL_GRAPH_ON_OPERAND 2

// One of the node's results.
#define KEEL_GRAPH_ON_RESULT 3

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

// `garbage_collection_threshold`; 0 if it is off.
#define KEEL_ALLOCATOR_GARBAGE_COLLECTION_THRESHOLD 201

// `per_process_memory_fraction`.
#define KEEL_ALLOCATOR_PER_PROCESS_MEMORY_FRACTION 202

// `native`.
#define KEEL_ALLOCATOR_BACKEND_NATIVE 0

// `cudaMallocAsync` or `hipMallocAsync`.
#define KEEL_ALLOCATOR_BACKEND_MALLOC_ASYNC 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The `KEEL_VERSION` of the loaded library. It has all that any earlier header declares.
uint32_t keel_version(void);

// Frees text that Keel gave out as `char *`. NULL is ignored.
void keel_text_free(char *text);

// Whether `KEEL_VERBOSE` asks Keel to tell its decisions on stderr, for a binding that has some of
// its own to tell.
bool keel_is_verbose(void);

// The message of the calling thread's latest failure, or "" if it has had none. It is borrowed
// until the thread's next failure or its exit.
const char *keel_last_error(void);

// Gives a task's or another callback's failure a message, and returns `KEEL_ERROR_CALLBACK`:
// write `return keel_fail("why");`. The callback may return any other non-zero code instead. One
// that returns the status of a Keel call that failed passes on that call's message by itself.
keel_status keel_fail(const char *message);

// If the calling thread's latest failure came from a launch, a loop or a job in which a task
// failed, gives that task's id, the code that it returned and its message, and returns true. Of
// several it is the lowest id, and one that failed before the barrier broke outranks the rest.
// Any output may be NULL. The message is "" if the task gave none, and is borrowed as
// `keel_last_error`'s is.
bool keel_last_task_failure(int *task_id, int *code, const char **message);

// Calls `lambda` once for each id below `num_task`, on the caller and on its current pool, and
// returns when all calls have ended. 0 means `keel_parallel_num_threads()` tasks. Launches may
// nest and may be concurrent, and work in a forked child, from `atexit` and from constructors.
//
// Tasks are promised to be live together only once one of them reaches the barrier. They see the
// caller's floating-point mode, config overrides, current pool and thread limit, and what they
// change in these ends with them. A child that is forked inside a task must not return from it.
//
// If a task fails the others still run; the result is `KEEL_ERROR_CALLBACK`, and
// `keel_last_task_failure` has the details. It is `KEEL_ERROR_BARRIER` if the barrier broke first.
keel_status keel_parallel_launch(keel_parallel_lambda lambda, void *cdata, int num_task);

// `keel_parallel_launch` with options; that one has none so that its type is TVM's.
keel_status keel_parallel_launch_with(const struct keel_parallel_options *options,
                                      keel_parallel_lambda lambda,
                                      void *cdata,
                                      int num_task);

// Waits until every task of the launch has called this equally often; what they wrote before is
// visible after. A task calls it on its own thread, with the id and `env` that it was given.
//
// The barrier breaks if a task ends without arriving, or if there cannot be a thread for each
// task. Every call then fails at once with `KEEL_ERROR_BARRIER`, and so does the launch.
keel_status keel_parallel_barrier(int task_id, struct keel_parallel_env *env);

// How many threads the calling thread's launches have, counting the caller: the size of its
// current pool, its thread limit or the process's, whichever is lowest. The load has no part in it.
int keel_parallel_num_threads(void);

// Limits each of the calling thread's launches and loops to `limit` threads; 0 removes the limit.
// It starts and stops no thread. `previous`, unless it is NULL, gets the limit to restore.
keel_status keel_parallel_set_thread_limit(int limit, int *previous);

// The calling thread's own limit, or 0 if it has none. The process's limit has no part in it.
int keel_parallel_thread_limit(void);

// Limits each launch and loop that any thread begins from now on to `limit` threads; 0 removes the
// limit. If a thread has a limit of its own, the lower of the two holds. It starts and stops no
// thread, and a forked child keeps it. `previous`, unless it is NULL, gets the limit to restore.
//
// Raising it raises other threads' `keel_parallel_num_threads()` at any moment. So a loop whose
// scratch memory was sized by that count should be given the count as `max_threads`.
keel_status keel_parallel_set_process_thread_limit(int limit, int *previous);

// The process's thread limit, or 0 if it has none.
int keel_parallel_process_thread_limit(void);

// Whether the calling thread, a launch's caller included, is in a task, a loop's body or a job.
bool keel_parallel_in_task(void);

// The id of the innermost task that the calling thread is in; -1 outside any, and in a job.
int keel_parallel_task_id(void);

// Calls `body` for contiguous chunks that cover the indices from `begin` up to `end` once; an
// empty or reversed range has none. Bodies run as a launch's tasks do. After one fails no further
// chunk starts, and the task that `keel_last_task_failure` names is its slot.
keel_status keel_parallel_for(const struct keel_parallel_options *options,
                              int64_t begin,
                              int64_t end,
                              keel_range_body body,
                              void *data);

// Calls `body` once for each tile of the box from the origin to `extents`, in 1 to 16 dimensions.
// Tiles at the far edges are cut short, a tile size of 0 means the whole extent, and an extent of
// 0 or less means no tiles. Tiles are scheduled as the items of `keel_parallel_for`, with the last
// dimension changing fastest.
keel_status keel_parallel_for_tiles(const struct keel_parallel_options *options,
                                    const int64_t *extents,
                                    const int64_t *tile,
                                    size_t rank,
                                    keel_tile_body body,
                                    void *data);

// Reduces the indices from `begin` up to `end`. `value` holds the identity on entry and the result
// on success. It is `value_size` plain bytes, at most 64 KiB; Keel's copies are aligned to 16.
//
// The range is cut into at most 1,024 parts, `body` folds each, and the caller combines them from
// left to right. The parts depend only on the range and the grain, whose default here is the
// square root of the length, so the result is bit-identical for every thread count and schedule.
keel_status keel_parallel_reduce(const struct keel_parallel_options *options,
                                 int64_t begin,
                                 int64_t end,
                                 keel_reduce_body body,
                                 keel_reduce_combiner combine,
                                 void *data,
                                 void *value,
                                 size_t value_size);

// Makes a pool and starts its workers.
keel_status keel_pool_new(const struct keel_pool_options *options, struct keel_pool **pool);

// Gives up a reference; NULL is ignored. For the one that `keel_pool_new` gave, it first waits
// for the pool's jobs, queued ones included; inside the pool's own tasks, jobs or threads that is
// an error, and the handle stays valid. The workers are joined when the last reference goes, and
// being a thread's current pool counts as one. A forked child cannot give up the references of the
// threads and jobs that it lost, so there the workers of such a pool stay until it exits.
keel_status keel_pool_free(struct keel_pool *pool);

// Makes `pool` the calling thread's current pool, which its launches and TVM's kernels use; NULL
// means the default pool. `previous`, unless it is NULL, gets the pool to restore: NULL for the
// default pool, and otherwise a new reference for you to free.
keel_status keel_pool_set_current(const struct keel_pool *pool, struct keel_pool **previous);

// Gives a new reference to the calling thread's current pool, the default one included.
keel_status keel_pool_get_current(struct keel_pool **pool);

// Gives a new reference to `pool`, which keeps its workers until you pass it to `keel_pool_free`.
// References may be freed in any order.
keel_status keel_pool_share(const struct keel_pool *pool, struct keel_pool **shared);

// The pool's size: how many threads a launch can use, counting its caller, and how many jobs
// are sure to be able to run at once.
int keel_pool_num_threads(const struct keel_pool *pool);

// Which of the pool's workers the calling thread is, below the pool's size. It is -1 for every
// other thread: a launch's caller, a job's waiter, a spare thread, and a thread of OpenMP regions,
// which runs some launches too. Several of those can run tasks at once. Any worker may run any
// kind of work, so a table of per-thread data needs an entry for each index.
int keel_pool_worker_index(const struct keel_pool *pool);

// One line for people: how many threads the pool has, why, and where they run.
keel_status keel_pool_describe(const struct keel_pool *pool, char **text);

// Gives the calling thread a pool of its own as its current pool, and confines the thread to the
// same CPUs. `num_threads` counts the caller; 0 means what suits the mode. Mode 0 sets the count
// alone, and only modes -2 and -3 take a list. It can be called again, but not inside a task. A CPU
// that does not exist or is not allowed is an error. The pool goes when the thread exits.
keel_status keel_parallel_configure(keel_placement mode,
                                    int num_threads,
                                    const uint32_t *cpus,
                                    size_t cpu_count);

// Undoes `keel_parallel_configure`: the calling thread gets the default pool, and the CPUs that
// it had. It is an error inside a task.
keel_status keel_parallel_reset(void);

// The default thread count, or the size of the calling thread's current pool if that is larger.
// No thread limit lowers it.
int keel_parallel_max_concurrency(void);

// Queues `function` for one of the pool's workers, and returns at once. It runs even if the pool
// has one thread and the submitter blocks outside Keel. It sees the submitter's floating-point
// mode, config overrides and thread limit, and `pool` is its current pool. A forked child drops
// unfinished jobs. `job` gets a handle to wait with; pass NULL if nobody needs the outcome.
//
// If tasks keep all the free workers from the queue for half a second, a spare thread runs the job,
// since those tasks may be waiting for it. `keel_pool_worker_index` is -1 there.
keel_status keel_job_submit(const struct keel_pool *pool,
                            keel_job_function function,
                            void *data,
                            struct keel_job **job);

// `keel_job_submit` with options, which give the job its pool and its label. Their `max_threads`
// lowers the thread limit that the job inherits, and the fields for loops are ignored.
keel_status keel_job_submit_with(const struct keel_parallel_options *options,
                                 keel_job_function function,
                                 void *data,
                                 struct keel_job **job);

// Waits for the job, and reports its failure as that of a task 0. A job that no worker has started
// runs on the calling thread, so waiting is safe inside tasks and other jobs. A job can be waited
// for once, and not by work that it waits for itself. Not concurrent.
keel_status keel_job_wait(struct keel_job *job);

// Whether `keel_job_wait` would return at once: the job has ended, or has been waited for, or this
// is a forked child that dropped it. Unlike waiting, it never runs the job, so a job that polls
// another needs a second thread in the pool. Calls may be concurrent, but not with `keel_job_wait`.
bool keel_job_is_finished(const struct keel_job *job);

// Frees the handle. It neither waits for the job nor cancels it.
void keel_job_free(struct keel_job *job);

// Makes a group with no jobs. It keeps its pool's workers alive until it is freed.
keel_status keel_group_new(const struct keel_group_options *options, struct keel_group **group);

// Queues `function(group, data)` as a job of the group. Any thread may call this, and so may the group's
// own jobs. The job sees its submitter's floating-point mode, config overrides and thread limit.
// `label` is its name in the trace, or NULL.
//
// `release`, unless it is NULL, gets `data` exactly once: after the job has run, or in its place
// if the job is dropped. That happens before a wait for the group returns.
//
// The job never runs inside this call. A thread that queues tens of thousands of jobs of a few
// microseconds each is slowed to the workers' pace, so that memory stays flat. If the system
// refuses every worker, the jobs run when the group is waited for.
keel_status keel_group_run(struct keel_group *group,
                           keel_group_function function,
                           void *data,
                           keel_release release,
                           const char *label);

// `keel_group_run` for data that needs no release. Keel copies `size` bytes, at most
// `KEEL_GROUP_MAX_COPY`, and gives the job its copy, aligned as a pointer is. That spares you an
// allocation for each job.
keel_status keel_group_run_copy(struct keel_group *group,
                                keel_group_function function,
                                const void *data,
                                size_t size,
                                const char *label);

// Waits until the group has no unfinished job; the group can then be used again. Meanwhile the
// thread runs the group's jobs and what is nested in them, and nothing else, so it may hold locks
// that they do not need.
//
// If a job has failed, the result is `KEEL_ERROR_CALLBACK`, and `keel_last_task_failure` describes
// the first failure as that of a task 0. `error` then gets what `keel_group_fail` was given, which
// becomes yours to release, or zeros. Otherwise `was_cancelled` gets whether the group was cancelled.
// Either output may be NULL. Of several threads that wait at once, one gets the failure, and the
// others hear that the group was cancelled.
//
// The result is `KEEL_ERROR_STATE` inside the group's own jobs, and inside work that they wait for.
// Jobs of two different pools that wait for each other are not always detected, and then hang.
// A forked child drops the jobs that were unfinished at the fork. It gets that result once if there
// were any, or if the group had failed or was cancelled.
keel_status keel_group_wait(struct keel_group *group,
                            bool *was_cancelled,
                            struct keel_group_error *error);

// Drops the jobs that have not started, and those that are queued before the next wait ends.
// Running jobs go on, and can ask `keel_group_is_cancelled`. A job's failure does the same.
keel_status keel_group_cancel(struct keel_group *group);

// Whether the group has been cancelled, or a job has failed, since the last wait ended.
bool keel_group_is_cancelled(const struct keel_group *group);

// `keel_fail` for a job that has an object to pass to the group's waiter: write
// `return keel_group_fail(group, "why", &error);`. If this is the group's first failure,
// `keel_group_wait` hands the object over. Otherwise, or if nobody takes it, Keel releases it.
keel_status keel_group_fail(struct keel_group *group,
                            const char *message,
                            const struct keel_group_error *error);

// Waits for the group's jobs as `keel_group_wait` does, forgets their failure, and frees the group.
// The jobs may go on using the handle until they end. One of them may make this call, which then
// returns at once, and the group goes when its last job has ended.
void keel_group_free(struct keel_group *group);

// Fills in `counters`, whose `size` you have set. Fields that this library lacks become 0. Other
// threads may go on working, and the counters are then not all read at one moment. A forked child
// counts from zero.
keel_status keel_pool_counters(const struct keel_pool *pool, struct keel_counters *counters);

// Text for people, with a line for each counter that is not 0.
keel_status keel_counters_describe(const struct keel_counters *counters, char **text);

// Writes all that has been traced so far to this process's trace file, in place of what was
// written before. A process that exits normally does this by itself; a server, or a child that
// ends with `_exit`, calls it. It does nothing unless `KEEL_TRACE` is set. Other threads may go on
// working and may call it too, but a signal handler must not. If the file cannot be written, it
// stays as it was and the result is `KEEL_ERROR_SYSTEM`.
keel_status keel_trace_write(void);

// Lists the allowed CPUs: the main thread's mask, without the changes that Keel, OpenMP or TVM made
// to it. `*count` gets how many there are, and `cpus` the kernel's numbers for the first `capacity`
// of them, in ascending order. `cpus` may be NULL if `capacity` is 0.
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

// Lets go of a value that Keel filled in, and leaves it unset. Only strings and objects need it.
// NULL is ignored.
void keel_config_value_clear(struct keel_config_value *value);

// Makes a cell whose type and global value are those of `value`. The name, of at most 4 KiB, is
// only a label unless the cell is registered: two cells of one name are independent.
keel_status keel_config_new(const char *name,
                            const struct keel_config_value *value,
                            const struct keel_config_options *options,
                            struct keel_config **config);

// Frees a handle. With its last handle and scope a cell goes, and with it its name as an option,
// its global value and the calling thread's override. Another thread's override is released when
// that thread next changes any override, or exits.
void keel_config_free(struct keel_config *config);

// Gives a new handle to the option of that name, for you to free. Padding, quotes, letter case and
// `-` for `_` make no difference.
keel_status keel_config_find(const char *name, struct keel_config **config);

// Gives the names of all options in alphabetical order, each followed by a newline.
keel_status keel_config_list(char **names);

// The cell's name, borrowed for as long as the handle lives.
const char *keel_config_name(const struct keel_config *config);

// The cell's help text or "", borrowed for as long as the handle lives.
const char *keel_config_help(const struct keel_config *config);

// The type of the cell's values.
keel_config_type keel_config_type_of(const struct keel_config *config);

// The name of an enum's choice, borrowed for as long as the handle lives; NULL past the last.
const char *keel_config_choice(const struct keel_config *config, size_t index);

// Hands back an object that Keel has finished with, or NULL if none is waiting; see
// `KEEL_CONFIG_QUEUE_RELEASES`. Freeing the handle forgets those not yet handed back, and a forked
// child forgets those that were waiting.
void *keel_config_next_released(const struct keel_config *config);

// Gives the effective value, for you to clear: the calling thread's override if it has one,
// otherwise the global value. No read waits for another thread.
keel_status keel_config_get(const struct keel_config *config, struct keel_config_value *value);

// The effective value of a bool cell; false for any other type.
bool keel_config_get_bool(const struct keel_config *config);

// The effective value of an int or enum cell; 0 for any other type.
int64_t keel_config_get_int(const struct keel_config *config);

// The effective value of a double cell; 0 for any other type.
double keel_config_get_double(const struct keel_config *config);

// The effective object of an object cell; NULL for any other type. Unlike keel_config_get(), it
// does not keep the object alive, so it suits those that have no `release`.
void *keel_config_get_object(const struct keel_config *config);

// Gives the effective value as text, such as `false`, `0.5` or a choice's name. It fails for an
// object.
keel_status keel_config_get_text(const struct keel_config *config, char **text);

// Gives the global value, for you to clear.
keel_status keel_config_get_global(const struct keel_config *config,
                                   struct keel_config_value *value);

// Replaces the global value. Overrides keep winning.
keel_status keel_config_set_global(const struct keel_config *config,
                                   const struct keel_config_value *value);

// Gives the calling thread's override, or an unset value, for you to clear.
keel_status keel_config_get_local(const struct keel_config *config,
                                  struct keel_config_value *value);

// Sets the calling thread's override; an unset value removes it. The thread's launches and loops
// see it and new threads do not. It is released when the thread exits, or when the task that set
// it ends.
keel_status keel_config_set_local(const struct keel_config *config,
                                  const struct keel_config_value *value);

// keel_config_set_local() that also gives the previous override, or an unset value, for you to
// clear.
keel_status keel_config_swap_local(const struct keel_config *config,
                                   const struct keel_config_value *value,
                                   struct keel_config_value *previous);

// keel_config_set_local() until the scope is freed. The scope keeps the cell alive.
keel_status keel_config_scope_new(const struct keel_config *config,
                                  const struct keel_config_value *value,
                                  struct keel_config_scope **scope);

// Ends a scope: puts back what it replaced, or that there was nothing, without asking a validator.
// End scopes innermost first, in the task and on the thread that began them; on another thread
// this frees the scope and changes no override.
void keel_config_scope_free(struct keel_config_scope *scope);

// Captures the calling thread's overrides, for an executor of your own; Keel's launches and loops
// need no help. It takes the same time however many there are.
keel_status keel_config_overrides_new(struct keel_config_overrides **overrides);

// Makes `overrides` the calling thread's only ones until the scope is freed, which also undoes any
// that were set meanwhile. `overrides` may be freed first.
keel_status keel_config_overrides_apply(const struct keel_config_overrides *overrides,
                                        struct keel_config_scope **scope);

// Frees captured overrides.
void keel_config_overrides_free(struct keel_config_overrides *overrides);

// Parses a device name of at most 4 KiB. Its parts, in any order, are /job:NAME, /replica:N,
// /task:N and /device:TYPE:N, where * leaves a field unset. Spellings such as "GPU:0", "/gpu:0"
// and "cuda:0" mean "/device:GPU:0". A number above 2^31 - 1 and a part that contradicts an
// earlier one are refused, and the message gives the position. Free the result with
// `keel_device_name_free`.
keel_status keel_device_name_parse(const char *text, struct keel_device_name **out);

// Frees a name that `keel_device_name_parse` or `keel_device_name_merge` gave.
void keel_device_name_free(struct keel_device_name *name);

// Gives the name's fields and class.
keel_status keel_device_name_fields(const struct keel_device_name *name,
                                    struct keel_device_fields *out);

// Gives the canonical string: the set fields as "/job:J/replica:R/task:T/device:TYPE:I". A type
// with no index ends in ":*", and an index with no type is left out.
keel_status keel_device_name_to_string(const struct keel_device_name *name, char **out);

// Whether every field that is set in `general` has the same value in `specific`.
bool keel_device_name_is_specification(const struct keel_device_name *general,
                                       const struct keel_device_name *specific);

// Whether no field is set in both names to different values.
bool keel_device_name_is_compatible(const struct keel_device_name *a,
                                    const struct keel_device_name *b);

// Gives a new name with the fields of both; free it with `keel_device_name_free`. A clash is
// `KEEL_ERROR_CONFLICT`, and the message names the first of job, replica, task, type and index
// that clashes. With `soft`, clashing types unset the type and the index, and clashing indices
// unset the index.
keel_status keel_device_name_merge(const struct keel_device_name *a,
                                   const struct keel_device_name *b,
                                   bool soft,
                                   struct keel_device_name **out);

// Makes an empty cache, with room for 2^20 names.
keel_status keel_device_cache_new(struct keel_device_cache **out);

// Frees a cache. Its sets stay usable.
void keel_device_cache_free(struct keel_device_cache *cache);

// Gives the id of `text`, and adds it if it is new. Blank text is refused, and so is all that
// `keel_device_name_parse` refuses.
keel_status keel_device_cache_intern(struct keel_device_cache *cache,
                                     const char *text,
                                     keel_device_id *out);

// How many names the cache holds. Their ids are the numbers below this.
size_t keel_device_cache_size(const struct keel_device_cache *cache);

// Gives the text of `id` as it was interned, borrowed for as long as the cache lives. An id that
// the cache never gave is `KEEL_ERROR_NOT_FOUND`.
keel_status keel_device_cache_text(const struct keel_device_cache *cache,
                                   keel_device_id id,
                                   const char **out);

// Gives the parsed name of `id`, borrowed for as long as the cache lives. An id that the cache
// never gave is `KEEL_ERROR_NOT_FOUND`.
keel_status keel_device_cache_name(const struct keel_device_cache *cache,
                                   keel_device_id id,
                                   const struct keel_device_name **out);

// Makes an empty set of `cache`'s devices, present and future. It may outlive `cache`.
keel_status keel_device_set_new(const struct keel_device_cache *cache,
                                struct keel_device_set **out);

// Gives a new set with the same devices; free it with `keel_device_set_free`.
keel_status keel_device_set_copy(const struct keel_device_set *set, struct keel_device_set **out);

// Frees a set.
void keel_device_set_free(struct keel_device_set *set);

// Adds `id`. An id that the cache never gave is `KEEL_ERROR_NOT_FOUND`. Not concurrent.
keel_status keel_device_set_insert(struct keel_device_set *set, keel_device_id id);

// Takes out `id` if it is there. An id that the cache never gave is `KEEL_ERROR_NOT_FOUND`. Not
// concurrent.
keel_status keel_device_set_remove(struct keel_device_set *set, keel_device_id id);

// Adds the devices of `other` to `set`. Sets of different caches are `KEEL_ERROR_CONFLICT`. Not
// concurrent for `set`.
keel_status keel_device_set_union(struct keel_device_set *set, const struct keel_device_set *other);

// Keeps in `set` only the devices that are also in `other`. Sets of different caches are
// `KEEL_ERROR_CONFLICT`. Not concurrent for `set`.
keel_status keel_device_set_intersect(struct keel_device_set *set,
                                      const struct keel_device_set *other);

// Whether `id` is in the set.
bool keel_device_set_contains(const struct keel_device_set *set, keel_device_id id);

// How many devices the set holds.
size_t keel_device_set_size(const struct keel_device_set *set);

// Whether the sets have the same cache and the same devices.
bool keel_device_set_equal(const struct keel_device_set *a, const struct keel_device_set *b);

// Raises `*id` to the lowest id in the set that is not below it, or returns false if there is
// none. This visits a set in id order, and the body may stop early or change the set:
// `for (keel_device_id id = 0; keel_device_set_next(set, &id); ++id)`.
bool keel_device_set_next(const struct keel_device_set *set, keel_device_id *id);

// Gives the set as "[name,name]": each name as it was interned, in id order.
keel_status keel_device_set_to_string(const struct keel_device_set *set, char **out);

// Picks the set's GPU, or else its device of unknown class, or else its CPU. Several CPU names, or
// several GPU names, stand for the one that is at least as specific as all the others.
// `allow_mixing` lets a device of unknown class be picked over a CPU. The outcome depends on the
// names alone, not on their order. An empty set is `KEEL_ERROR_NOT_FOUND`; a clash is
// `KEEL_ERROR_CONFLICT`, and the message names two devices that clash.
keel_status keel_device_set_pick(const struct keel_device_set *set,
                                 bool allow_mixing,
                                 keel_device_id *out);

// Like `keel_device_set_pick`, but it also succeeds when there is no device to pick, and then
// gives the reason as a code and the devices that clash as ids.
keel_status keel_device_set_maybe_pick(const struct keel_device_set *set,
                                       bool allow_mixing,
                                       struct keel_device_pick *out);

// Makes an empty builder.
keel_status keel_graph_builder_new(struct keel_graph_builder **builder);

// Frees a builder. The graphs that it finished live on.
void keel_graph_builder_free(struct keel_graph_builder *builder);

// Adds the graph's next input. A type is any text of up to 1 MiB, compared exactly. Not concurrent.
keel_status keel_graph_builder_add_input(struct keel_graph_builder *builder,
                                         const char *value_type,
                                         keel_graph_value *value);

// Adds a constant of up to 1 GiB, which is copied and compares by its type and bits. Not concurrent.
keel_status keel_graph_builder_add_constant(struct keel_graph_builder *builder,
                                            const char *value_type,
                                            const void *bytes,
                                            size_t size,
                                            keel_graph_value *value);

// Adds a ref that lives outside the graph. Equal ids mean the same object, so an id that is added
// again gives the same value, and must have the same type. Not concurrent.
keel_status keel_graph_builder_add_extern(struct keel_graph_builder *builder,
                                          const char *value_type,
                                          const char *id,
                                          keel_graph_value *value);

// Adds a node, whose results are numbered upwards from `first_result`, which may be NULL. All that
// `node` points to is copied or shared, so its regions may be freed at once. Not concurrent.
keel_status keel_graph_builder_add_node(struct keel_graph_builder *builder,
                                        const struct keel_graph_node *node,
                                        keel_graph_value *first_result);

// Gives the graph with these outputs, to pass to `keel_graph_free`, and leaves the builder empty
// and ready for another. Not concurrent.
keel_status keel_graph_builder_finish(struct keel_graph_builder *builder,
                                      const keel_graph_value *outputs,
                                      size_t output_count,
                                      struct keel_graph **graph);

// Frees a graph. Builders and graphs that have it as a region keep their share of it.
void keel_graph_free(struct keel_graph *graph);

// Says whether two graphs are equal: the same but for unused or repeated pure nodes, and for any
// reordering that keeps each resource's writes in order with its other effects. It is exact.
keel_status keel_graph_equal(const struct keel_graph *a, const struct keel_graph *b, bool *equal);

// Gives a sentence that says where two graphs part and what differs there, or NULL if they are
// equal. It counts nodes, constants and outside refs together, from 0. Its wording may change.
keel_status keel_graph_explain(const struct keel_graph *a,
                               const struct keel_graph *b,
                               char **explanation);

// Writes the graph's `keel-graph-1` digest, of `KEEL_GRAPH_FINGERPRINT_BYTES` bytes. Equal graphs
// have the same one on every machine and in every release. It is not a cryptographic hash.
keel_status keel_graph_fingerprint(const struct keel_graph *graph, uint8_t *fingerprint);

// Writes out all of a graph and its regions, from which a builder can make it again. The manual's
// page on graphs gives the format, which will not change. `*size` gets how many bytes there are,
// and `bytes` gets them if `capacity` is at least that. `bytes` may be NULL if `capacity` is 0.
keel_status keel_graph_export(const struct keel_graph *graph,
                              uint8_t *bytes,
                              size_t capacity,
                              size_t *size);

// The process-wide settings, which last as long as the process. The first call reads the first of
// `PYTORCH_CUDA_ALLOC_CONF`, `PYTORCH_HIP_ALLOC_CONF` and `PYTORCH_ALLOC_CONF` that is set. What
// is wrong there goes to stderr at the first read or apply: a bad value leaves the defaults, and
// an unknown key is kept for a later hook.
struct keel_allocator *keel_allocator_global(void);

// Makes independent settings, with PyTorch's defaults.
keel_status keel_allocator_new(struct keel_allocator **allocator);

// Makes independent settings with the values of one moment, and no hooks. Read several values
// from a copy if no apply may fall between them.
keel_status keel_allocator_copy(const struct keel_allocator *allocator,
                                struct keel_allocator **copy);

// Frees settings and releases their hooks. The process-wide settings are ignored.
void keel_allocator_free(struct keel_allocator *allocator);

// Applies a string such as "max_split_size_mb:128,expandable_segments:True", of at most 64 KiB.
// As in PyTorch, `max_split_size_mb`, `max_non_split_rounding_mb`, `garbage_collection_threshold`
// and `roundup_power2_divisions` are reset if it omits them, and the rest are kept. Applies take
// turns, hooks included. An unknown key is `KEEL_ERROR_NOT_FOUND`, a hook's refusal is
// `KEEL_ERROR_CALLBACK`, and changing the process-wide `backend` is `KEEL_ERROR_CONFLICT`.
keel_status keel_allocator_apply(struct keel_allocator *allocator, const char *text);

// Gives the last string that was applied, byte for byte.
keel_status keel_allocator_last_applied(const struct keel_allocator *allocator, char **text);

// Gives the canonical string: the built-in settings that differ from the defaults, spelled so that
// PyTorch accepts them. Equal settings give equal strings.
keel_status keel_allocator_to_string(const struct keel_allocator *allocator, char **text);

// The value of an integer setting. Any other key gives 0 and sets `keel_last_error()`.
uint64_t keel_allocator_get_uint64(const struct keel_allocator *allocator,
                                   keel_allocator_uint64_key key);

// The value of a boolean setting. Any other key gives false and sets `keel_last_error()`.
bool keel_allocator_get_bool(const struct keel_allocator *allocator, keel_allocator_bool_key key);

// The value of a floating-point setting. Any other key gives 0 and sets `keel_last_error()`.
double keel_allocator_get_double(const struct keel_allocator *allocator,
                                 keel_allocator_double_key key);

// Which CUDA or HIP allocator the settings ask for.
keel_allocator_backend keel_allocator_get_backend(const struct keel_allocator *allocator);

// The `roundup_power2_divisions` entry for a request of `size` bytes. Entry k of the 16 serves
// sizes from 2^k up to 2^(k+1) MiB; the first also serves smaller ones, and the last larger ones
// and 0.
uint64_t keel_allocator_get_divisions(const struct keel_allocator *allocator, uint64_t size);

// Gives the bytes of address space that an expandable segment reserves on a device that has
// `device_bytes` of memory: the reserve of `class_name`, which may be NULL, or else
// `expandable_segments_reserve`, or else 0.
keel_status keel_allocator_get_reserve(const struct keel_allocator *allocator,
                                       const char *class_name,
                                       uint64_t device_bytes,
                                       uint64_t *bytes);

// What PyTorch's native CUDA allocator rounds a request of `size` bytes up to: at least 512, or 0
// if the result does not fit in 64 bits.
uint64_t keel_allocator_round_size(const struct keel_allocator *allocator, uint64_t size);

// Reads an entry's value as a whole number. An error names its key and its place, so a hook can
// return the status as it is; that holds for the next two calls too.
keel_status keel_allocator_entry_uint64(const struct keel_allocator_entry *entry, uint64_t *value);

// Reads an entry's value as a finite number.
keel_status keel_allocator_entry_double(const struct keel_allocator_entry *entry, double *value);

// Reads an entry's value as a boolean; "1" and "0" count too.
keel_status keel_allocator_entry_bool(const struct keel_allocator_entry *entry, bool *value);

// Returns `KEEL_ERROR_ARGUMENT`, with a message that gives the entry's key, its value, its place
// and what was `expected` there: write `return keel_allocator_entry_refuse(entry, "a list");`.
keel_status keel_allocator_entry_refuse(const struct keel_allocator_entry *entry,
                                        const char *expected);

// Makes a hook's keys known, and has it take part in every later apply, after the hooks before
// it. It must stay callable for as long as the settings live; they take at most 256. A key that
// is already known, in any letter case, is `KEEL_ERROR_CONFLICT`.
//
// If these are the process-wide settings and the environment has some of the keys, the hook gets
// those entries before this returns. Refusing them prints a warning and leaves it registered.
keel_status keel_allocator_register_keys(struct keel_allocator *allocator,
                                         const struct keel_allocator_key_hook *hook);

// Does what `keel_allocator_register_keys` does, under the same rules, for a hook that reads
// tokens. The two kinds take their turns in one order, and count towards one limit.
keel_status keel_allocator_register(struct keel_allocator *allocator,
                                    const struct keel_allocator_hook *hook);

// How many tokens there are.
size_t keel_allocator_tokens_count(const struct keel_allocator_tokens *tokens);

// Gives the token at `index`, borrowed until `parse` returns.
keel_status keel_allocator_tokens_text(const struct keel_allocator_tokens *tokens,
                                       size_t index,
                                       const char **text);

// Whether the token at `index` is `text`. Past the end it is false, and sets `keel_last_error()`.
bool keel_allocator_tokens_equals(const struct keel_allocator_tokens *tokens,
                                  size_t index,
                                  const char *text);

// Reads the token at `index` as a whole number. An error names its key and its place, so a hook
// can return the status as it is; that holds for the next two calls too.
keel_status keel_allocator_tokens_uint64(const struct keel_allocator_tokens *tokens,
                                         size_t index,
                                         uint64_t *value);

// Reads the token at `index` as a finite number.
keel_status keel_allocator_tokens_double(const struct keel_allocator_tokens *tokens,
                                         size_t index,
                                         double *value);

// Reads the token at `index` as a boolean; "1" and "0" count too.
keel_status keel_allocator_tokens_bool(const struct keel_allocator_tokens *tokens,
                                       size_t index,
                                       bool *value);

// Maps the `index` of a key to that of its value, or of its list's "]". The next key is two on.
keel_status keel_allocator_tokens_skip_key(const struct keel_allocator_tokens *tokens,
                                           size_t index,
                                           size_t *last);

// Makes a spec of up to 1,024 dimensions. With a NULL `index_map` it gives the first block at every
// grid position. If the call succeeds, `release` (which may be NULL) gets `data` once nothing can
// call `index_map` any more, on the thread that brought that about.
keel_status keel_block_spec_new(const int64_t *shape,
                                size_t rank,
                                keel_block_spec_index_map index_map,
                                void *data,
                                keel_release release,
                                const struct keel_block_spec **spec);

// The marker for an operand that has no blocks, which is not the same as an absent spec. It is
// always the same pointer, and freeing it does nothing.
const struct keel_block_spec *keel_block_spec_marker(void);

// Frees a spec. Those that were made from it live on.
void keel_block_spec_free(const struct keel_block_spec *spec);

// How many dimensions the block shape has. The marker has none.
size_t keel_block_spec_rank(const struct keel_block_spec *spec);

// The block shape, borrowed for as long as `spec` lives; NULL if it has no dimensions.
const int64_t *keel_block_spec_shape(const struct keel_block_spec *spec);

// Writes the position of the block that is seen at position `grid`, of up to 1,024 dimensions.
// `block_rank` is the room in `block`, and must be the spec's rank.
keel_status keel_block_spec_block_at(const struct keel_block_spec *spec,
                                     const int64_t *grid,
                                     size_t grid_rank,
                                     int64_t *block,
                                     size_t block_rank);

// Gives a spec whose index map gets `extra` after the grid position, and before any arguments that
// were bound earlier, up to 1,024 in all. NULL, the marker and a spec with no index map come back
// as the same pointer. Either way, pass `bound` to `keel_block_spec_free` as well as `spec`.
keel_status keel_block_spec_with_prefetch(const struct keel_block_spec *spec,
                                          const int64_t *extra,
                                          size_t extra_count,
                                          const struct keel_block_spec **bound);

// Stores NULL in both lists at each position where the spec is the marker, and leaves the rest:
// an absent spec keeps its value. The lists have one length, of at most 2^20. Nothing is freed.
keel_status keel_block_spec_filter(void **values,
                                   size_t value_count,
                                   const struct keel_block_spec **specs,
                                   size_t spec_count);

// `TVMBackendParallelLaunch`, to register with TVM beside `keel_parallel_barrier`; libkeel_tvm.so
// exports both under TVM's names. It is `keel_parallel_launch` with TVM's way to fail: it returns
// -1, and if TVM is loaded the calling thread has a raised error. That is the failed task's
// own, or else a `RuntimeError` with the text of `keel_last_error()`.
int keel_tvm_launch(keel_parallel_lambda lambda, void *cdata, int num_task);

// Moves the TVM modules that are already loaded from shared libraries to Keel, launch and barrier
// together. Their kernels may be running: a launch that has begun ends where it began. Modules that
// were compiled in memory cannot be found. `left`, unless it is NULL, gets the number of modules that
// were found but stay, because their barrier is another runtime's than that of those moved before.
keel_status keel_tvm_move_loaded_modules(size_t *left);

// Runs OpenBLAS's threaded calls on each caller's current pool, and lowers OpenBLAS's thread count
// to the size of the calling thread's. `library` is the soname or path of a loaded library that is
// or links a shared OpenBLAS; NULL means the program. A BLAS that is not OpenBLAS 0.3.29 or later,
// built for pthreads, gives `KEEL_ERROR_UNSUPPORTED`. After any failure it goes on with its own
// threads. Call it while no thread is in that OpenBLAS.
//
// It lasts for the rest of the process, unless the system refuses a thread, or LU factorisations
// keep OpenBLAS's own threads spinning. OpenBLAS then goes back to those until this is called again,
// and one line on stderr says why.
keel_status keel_openblas_install(const char *library);

// Runs the OpenMP regions of the program and its loaded libraries on Keel, in place of GNU OpenMP
// (libgomp). Libraries that share a copy of libgomp move together or not at all. A library that is
// loaded later follows its copy, but a new copy needs a new call. libkeel_openmp.so makes these
// calls for you.
//
// Libraries that have to stay are no failure. One line on stderr says why they stay, and so does
// `keel_openmp_report`. Calls may be concurrent. Make the first before any OpenMP code has run if
// you can, since values that libgomp's threads hold in `threadprivate` variables do not move.
keel_status keel_openmp_install(void);

// Says for people which OpenMP libraries run on Keel, which do not, and why, with a line for each
// runtime. Free `text` with `keel_text_free`.
keel_status keel_openmp_report(char **text);

// Calls `visit` on this thread for each library that `keel_openmp_report` would name.
keel_status keel_openmp_for_each_library(keel_openmp_visitor visit, void *data);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KEEL_H */
