// Prints what each construct does, as far as OpenMP or libgomp's ABI settles it.
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "openmp/compared.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

typedef unsigned long long ull;

enum { kItems = 37, kRounds = 300 };

// What a loop has done, by iteration.
static atomic_int hits[kItems];
static int owners[kItems], order[kItems], turns;

static void visit(ull index) {
  CHECK(index < kItems);
  ++hits[index];
  owners[index] = omp_get_thread_num();
}

static void print_loop(const char* name, bool has_fixed_owners) {
  printf("%s: ", name);
  for (int i = 0; i < kItems; ++i) printf("%d", hits[i]);
  if (has_fixed_owners) printf(" by ");
  for (int i = 0; i < kItems && has_fixed_owners; ++i) {
    if (hits[i]) printf("%d", owners[i]);
  }
  for (int i = 0; i < turns; ++i) printf(" %d", order[i]);
  printf("\n");
  memset(hits, 0, sizeof hits), turns = 0;
}

static bool is_static(const char* schedule) {
  omp_sched_t kind;
  int chunk;
  omp_get_schedule(&kind, &chunk);
  return strstr(schedule, "static") || (strstr(schedule, "runtime") && kind == omp_sched_static);
}

// The compiler must not know the bounds, or it would take the signed forms for both types.
static volatile long count, signed_start = -40;
static volatile ull unsigned_start = ULLONG_MAX - 200;

#define LOOP(type, start, is_ordered, ...)                                     \
  {                                                                            \
    const type low = start, high = low + 3 * count;                            \
    type last = 0;                                                             \
    PRAGMA(omp parallel) {                                                     \
      PRAGMA(omp for lastprivate(last) __VA_ARGS__)                            \
      for (type i = low; i < high; i += 3) {                                   \
        last = i - low, visit(last / 3);                                       \
        is_ordered(last / 3);                                                  \
      }                                                                        \
      PRAGMA(omp single) {                                                     \
        printf("last %d, ", count ? (int)last : 0);                            \
        print_loop("rising " #type " " #__VA_ARGS__, is_static(#__VA_ARGS__)); \
      }                                                                        \
      PRAGMA(omp for nowait __VA_ARGS__)                                       \
      for (type i = high; i > low; i -= 3) {                                   \
        visit((high - i) / 3);                                                 \
        is_ordered((high - i) / 3);                                            \
      }                                                                        \
    }                                                                          \
    print_loop("falling " #type " " #__VA_ARGS__, is_static(#__VA_ARGS__));    \
  }

static void unordered(int index) { (void)index; }

// Some iterations skip their turn.
static void in_order(int index) {
  if (index % 5 == 3) return;
#pragma omp ordered
  order[turns++] = index;
}

// Constant bounds make the compiler start the region and the loop in one call.
#define LOOPS(...)                                            \
  LOOP(long, signed_start, unordered, schedule(__VA_ARGS__))  \
  LOOP(ull, unsigned_start, unordered, schedule(__VA_ARGS__)) \
  PRAGMA(omp parallel for schedule(__VA_ARGS__))              \
  for (long i = 0; i < kItems; ++i) visit(i);                 \
  print_loop("combined " #__VA_ARGS__, is_static(#__VA_ARGS__));

#define ORDERED_LOOPS(...)                                          \
  LOOP(long, signed_start, in_order, ordered schedule(__VA_ARGS__)) \
  LOOP(ull, unsigned_start, in_order, ordered schedule(__VA_ARGS__))

static void fixed_schedules(void) {
  LOOPS(static);
  LOOPS(static, 4);
  LOOPS(dynamic);
  LOOPS(monotonic : dynamic, 5);
  LOOPS(guided);
  LOOPS(monotonic : guided, 3);
  ORDERED_LOOPS(static);
  ORDERED_LOOPS(static, 2);
  ORDERED_LOOPS(dynamic, 3);
  ORDERED_LOOPS(guided);
}

static void runtime_schedules(void) {
  LOOPS(runtime);
  LOOPS(monotonic : runtime);
  LOOPS(nonmonotonic : runtime);
  ORDERED_LOOPS(runtime);
}

static void loops(void) {
  const int counts[] = {kItems, 2, 0};
  for (int i = 0; i < LENGTH(counts); ++i) {
    count = counts[i];
    fixed_schedules();
    for (int kind = omp_sched_static; kind <= omp_sched_auto; ++kind) {
      for (int chunk = 0; chunk <= 3; chunk += 3) {
        omp_set_schedule(kind, chunk);
        runtime_schedules();
      }
    }
  }
}

// The others finish every construct before one member starts its first.
static void long_nowait_run(void) {
  atomic_int items = 0, singles = 0, sections = 0, finished = 0;
#pragma omp parallel
  {
    while (omp_get_thread_num() == 0 && finished < omp_get_num_threads() - 1) sched_yield();
    for (int round = 0; round < kRounds; ++round) {
#pragma omp for schedule(dynamic, 2) nowait
      for (int i = 0; i < round % 7; ++i) items += i + 1;
#pragma omp single nowait
      singles += round;
#pragma omp sections nowait
      {
        sections += 1;
#pragma omp section
        sections += 1000;
      }
    }
    ++finished;
  }
  printf("nowait: %d %d %d\n", items, singles, sections);
}

static void sections_and_singles(void) {
  int last = 0;
#pragma omp parallel sections
  {
    visit(0);
#pragma omp section
    visit(2);
#pragma omp section
    visit(4);
  }
  atomic_int copies = 0;
#pragma omp parallel
  {
#pragma omp sections lastprivate(last)
    {
      visit(10), last = 1;
#pragma omp section
      visit(11), last = 2;
    }
    for (int round = 0; round < 20; ++round) {
      int value = -1;
#pragma omp single copyprivate(value)
      value = round, visit(round + 15);
      copies += value == round;
    }
#pragma omp master
    visit(36);
  }
  printf("last %d, copies %d, ", last, copies);
  print_loop("sections and singles", false);
}

// Orphaned, these get their shared memory from the runtime.
static int latest[5];
static int chosen;

#define CONDITIONAL(at, type, start, ...)                       \
  PRAGMA(omp for lastprivate(conditional : chosen) __VA_ARGS__) \
  for (type i = start; i < start + kItems; ++i) {               \
    if ((i - start) % (at + 5) == 1) chosen = i - start;        \
  }                                                             \
  PRAGMA(omp single) latest[at] = chosen;

__attribute__((noinline)) static void assign_conditionally(long low, ull high) {
  CONDITIONAL(0, long, low, schedule(static));
  CONDITIONAL(1, ull, high, schedule(dynamic, 2));
  CONDITIONAL(2, long, low, ordered schedule(guided));
  CONDITIONAL(3, ull, high, ordered schedule(runtime));
#pragma omp sections lastprivate(conditional : chosen)
  {
    if (low < 0) chosen = 100;
#pragma omp section
    if (low < 0) chosen = 200;
#pragma omp section
    if (low > 0) chosen = 300;
  }
#pragma omp single
  latest[4] = chosen;
}

static void conditional_lastprivate(void) {
#pragma omp parallel
  assign_conditionally(signed_start, unsigned_start);
  printf("conditional: %d %d %d %d %d\n", latest[0], latest[1], latest[2], latest[3], latest[4]);
}

static void exclusion(void) {
  int plain = 0, named = 0, locked = 0;
  long double wide = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel
  for (int round = 0; round < kRounds; ++round) {
#pragma omp critical
    ++plain;
#pragma omp critical(name)
    ++named;
#pragma omp atomic
    wide += 1;
    omp_set_lock(&lock), ++locked, omp_unset_lock(&lock);
  }
  omp_destroy_lock(&lock);
  printf("exclusion: %d %d %d %d\n", plain, named, locked, (int)wide);
}

static void nest_locks(void) {
  omp_nest_lock_t lock;
  omp_init_nest_lock(&lock);
  atomic_int refusals = 0;
  int depth = 0, in_a_task = -1, total = 0;
#pragma omp parallel
  {
#pragma omp master
    {
      omp_set_nest_lock(&lock), omp_set_nest_lock(&lock);
      depth = omp_test_nest_lock(&lock);
      // The lock is a task's, and not its thread's.
#pragma omp task if (0) shared(in_a_task, lock)
      in_a_task = omp_test_nest_lock(&lock);
    }
#pragma omp barrier
    if (omp_get_thread_num() > 0) refusals += !omp_test_nest_lock(&lock);
#pragma omp barrier
#pragma omp master
    for (int i = 0; i < depth; ++i) omp_unset_nest_lock(&lock);
    omp_set_nest_lock(&lock);
    total += omp_test_nest_lock(&lock);
    omp_unset_nest_lock(&lock), omp_unset_nest_lock(&lock);
  }
  omp_destroy_nest_lock(&lock);
  printf("nest lock: %d %d %d %d\n", depth, in_a_task, refusals, total);
}

static int fibonacci(int n) {
  if (n < 2) return n;
  int a, b;
#pragma omp task shared(a) final(n < 6)
  a = fibonacci(n - 1);
#pragma omp task shared(b) untied mergeable if (n % 2)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void dependences(void) {
  unsigned value = 1, seen[20][3], exclusive = 0;
  omp_depend_t object;
#pragma omp depobj(object) depend(inout : value)
  for (int round = 0; round < 20; ++round) {
#pragma omp task depend(inout : value) shared(value)
    sched_yield(), value = 3 * value + round;
    for (int reader = 0; reader < 3; ++reader) {
#pragma omp task depend(in : value) shared(value, seen)
      seen[round][reader] = value;
    }
#pragma omp task depend(mutexinoutset : exclusive) shared(exclusive)
    {
      const unsigned before = exclusive;
      sched_yield();
      exclusive = before + round;
    }
#pragma omp task depend(depobj : object) shared(value) if (round % 4)
    value ^= 5;
  }
#pragma omp taskwait depend(in : value, exclusive)
  printf("depend: %u %u", value, exclusive);
#pragma omp taskwait
  for (int round = 0; round < 20; ++round) printf(" %u", seen[round][round % 3]);
  printf("\n");
}

static void groups_and_copies(void) {
  atomic_int grandchildren = 0, finals = 0, aligned_sum = 0;
  // An array of variable length needs a function to copy it.
  int varying[count + 3];
  _Alignas(128) int aligned = 0;
#pragma omp taskgroup
  for (int i = 0; i < 100; ++i) {
    varying[2] = aligned = i;
#pragma omp task shared(grandchildren, finals, aligned_sum) firstprivate(varying, aligned) \
    final(i % 4 == 0)
    {
      aligned_sum += varying[2] + aligned;
#pragma omp task shared(grandchildren, finals)
      {
#pragma omp taskyield
        ++grandchildren;
        finals += omp_in_final();
      }
    }
  }
  printf("taskgroup: %d %d %d %d\n", grandchildren, finals, aligned_sum, omp_in_final());
}

#define TASKLOOP(type, start, ...)                                        \
  {                                                                       \
    const type low = start;                                               \
    atomic_int tasks = 0;                                                 \
    bool is_first = true;                                                 \
    PRAGMA(omp taskloop firstprivate(is_first) shared(tasks) __VA_ARGS__) \
    for (type i = low + 2 * kItems; i > low; i -= 2) {                    \
      tasks += is_first;                                                  \
      is_first = false;                                                   \
      visit((i - low) / 2 - 1);                                           \
    }                                                                     \
    if (strstr(#__VA_ARGS__, "nogroup")) {                                \
      PRAGMA(omp taskwait)                                                \
    }                                                                     \
    printf("%d tasks, ", tasks);                                          \
    print_loop("taskloop " #type " " #__VA_ARGS__, false);                \
  }

static void tasks(void) {
  atomic_int at_barrier = 0, at_end = 0;
#pragma omp parallel
  {
#pragma omp single
    {
      printf("fibonacci: %d\n", fibonacci(12));
      dependences();
      groups_and_copies();
      TASKLOOP(long, signed_start, num_tasks(5));
      TASKLOOP(long, signed_start, num_tasks(100) nogroup);
      TASKLOOP(ull, unsigned_start, grainsize(strict : 8));
      TASKLOOP(ull, unsigned_start, grainsize(20) if (0));
      TASKLOOP(long, signed_start, num_tasks(3) final(1));
    }
    // GCC 12's libgomp can crash in a `taskwait` for tasks with priorities, so a barrier waits.
    for (int i = 0; i < 8; ++i) {
#pragma omp task priority(i)
      ++at_barrier;
    }
#pragma omp barrier
    CHECK_EQ(at_barrier, 8 * omp_get_num_threads());
#pragma omp task
    ++at_end;
  }
  printf("tasks left to the end: %d\n", at_end);
}

// gfortran passes arguments by address.
int omp_get_thread_num_(void), omp_get_num_threads_(void), omp_get_max_threads_(void),
    omp_in_parallel_(void), omp_in_final_(void), omp_get_level_(void), omp_get_active_level_(void),
    omp_get_dynamic_(void), omp_get_nested_(void), omp_get_max_active_levels_(void),
    omp_get_proc_bind_(void), omp_get_place_num_(void), omp_get_partition_num_places_(void),
    omp_get_ancestor_thread_num_(const int*), omp_get_ancestor_thread_num_8_(const int64_t*),
    omp_get_team_size_(const int*), omp_get_team_size_8_(const int64_t*);
void omp_set_num_threads_(const int*), omp_set_num_threads_8_(const int64_t*),
    omp_set_dynamic_(const int*), omp_set_dynamic_8_(const int64_t*), omp_set_nested_(const int*),
    omp_set_nested_8_(const int64_t*), omp_set_max_active_levels_(const int*),
    omp_set_max_active_levels_8_(const int64_t*), omp_set_schedule_(const int*, const int*),
    omp_set_schedule_8_(const int*, const int64_t*), omp_get_schedule_(int*, int*),
    omp_get_schedule_8_(int*, int64_t*);

// Programs still call the routines for nesting.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define BOTH(name) printf(" " #name " %d/%d", omp_##name(), omp_##name##_())

static void print_routines(const char* after) {
  printf("%s:", after);
  BOTH(get_thread_num), BOTH(get_num_threads), BOTH(get_max_threads), BOTH(in_parallel);
  BOTH(in_final), BOTH(get_level), BOTH(get_active_level), BOTH(get_dynamic), BOTH(get_nested);
  BOTH(get_max_active_levels), BOTH(get_proc_bind), BOTH(get_place_num);
  BOTH(get_partition_num_places);
  for (int level = -1; level <= 4; ++level) {
    const int64_t wide = level;
    printf(" [%d/%d/%d of %d/%d/%d]", omp_get_ancestor_thread_num(level),
           omp_get_ancestor_thread_num_(&level), omp_get_ancestor_thread_num_8_(&wide),
           omp_get_team_size(level), omp_get_team_size_(&level), omp_get_team_size_8_(&wide));
  }
  omp_sched_t kind;
  int chunk, kinds[2], narrow;
  int64_t wide;
  omp_get_schedule(&kind, &chunk);
  omp_get_schedule_(&kinds[0], &narrow), omp_get_schedule_8_(&kinds[1], &wide);
  printf(" schedule %x,%d/%x,%d/%x,%d\n", kind, chunk, kinds[0], narrow, kinds[1], (int)wide);
}

#define AFTER(call) call, print_routines(#call)

static void change_settings(void) {
  AFTER(omp_set_num_threads(-3));
  AFTER(omp_set_num_threads_(&(int){5}));
  AFTER(omp_set_num_threads_8_(&(int64_t){1LL << 40}));
  AFTER(omp_set_dynamic(7));
  AFTER(omp_set_dynamic_(&(int){0}));
  AFTER(omp_set_dynamic_8_(&(int64_t){1LL << 32}));
  AFTER(omp_set_nested(1));
  AFTER(omp_set_nested_(&(int){0}));
  AFTER(omp_set_nested_8_(&(int64_t){1}));
  AFTER(omp_set_max_active_levels(-1));
  AFTER(omp_set_max_active_levels(0));
  AFTER(omp_set_max_active_levels_(&(int){3}));
  AFTER(omp_set_max_active_levels_8_(&(int64_t){1LL << 40}));
  AFTER(omp_set_schedule(omp_sched_guided | omp_sched_monotonic, -2));
  AFTER(omp_set_schedule(9, 9));
  AFTER(omp_set_schedule_(&(int){omp_sched_static}, &(int){6}));
  AFTER(omp_set_schedule_8_(&(int){omp_sched_auto}, &(int64_t){8}));
}

static void routines(void) {
  for (int levels = 1; levels <= 2; ++levels) {
    omp_set_max_active_levels(levels);
#pragma omp parallel num_threads(3)
    {
      if (omp_get_thread_num() == 2) {
        AFTER(omp_set_num_threads(2));
#pragma omp parallel if (0)
#pragma omp parallel
        if (omp_get_thread_num() == omp_get_num_threads() - 1) change_settings();
        print_routines("the inner regions");
#pragma omp task if (0)
        AFTER(omp_set_num_threads(9));
        print_routines("the task");
      }
#pragma omp barrier
#pragma omp master
      AFTER(omp_set_schedule(omp_sched_dynamic, 11));
    }
    print_routines("the outer region");
  }
  omp_set_max_active_levels(1);
}

// What GCC emitted before 4.9, where the caller runs its own part between two calls.
typedef void Block(void*);
void GOMP_parallel_start(Block*, void*, unsigned), GOMP_parallel_end(void),
    GOMP_parallel_sections_start(Block*, void*, unsigned, unsigned),
    GOMP_parallel_loop_static_start(Block*, void*, unsigned, long, long, long, long),
    GOMP_parallel_loop_dynamic_start(Block*, void*, unsigned, long, long, long, long),
    GOMP_parallel_loop_guided_start(Block*, void*, unsigned, long, long, long, long),
    GOMP_parallel_loop_runtime_start(Block*, void*, unsigned, long, long, long),
    GOMP_loop_end_nowait(void), GOMP_sections_end_nowait(void);
typedef bool Next(long*, long*);
Next GOMP_loop_static_next, GOMP_loop_dynamic_next, GOMP_loop_guided_next, GOMP_loop_runtime_next;
unsigned GOMP_sections_next(void);

static void take_chunks(void* next) {
  for (long from, to; ((Next*)next)(&from, &to);) {
    while (from < to) visit(from++);
  }
  GOMP_loop_end_nowait();
}

static void take_sections(void* unused) {
  (void)unused;
  for (unsigned section; (section = GOMP_sections_next());) visit(section);
  GOMP_sections_end_nowait();
}

static void nest_once(void* is_outer) {
  visit(10 * omp_get_level() + omp_get_ancestor_thread_num(1));
  if (is_outer) GOMP_parallel_start(nest_once, NULL, 2), nest_once(NULL), GOMP_parallel_end();
}

#define OLD_LOOP(kind, ...)                                                                \
  GOMP_parallel_loop_##kind##_start(take_chunks, GOMP_loop_##kind##_next, 0, __VA_ARGS__); \
  take_chunks(GOMP_loop_##kind##_next), GOMP_parallel_end();                               \
  print_loop("old " #kind, is_static(#kind))

static void old_forms(void) {
  GOMP_parallel_start(nest_once, hits, 0), nest_once(hits), GOMP_parallel_end();
  print_loop("old region", false);
  GOMP_parallel_sections_start(take_sections, NULL, 0, 5), take_sections(NULL), GOMP_parallel_end();
  print_loop("old sections", false);
  omp_set_schedule(omp_sched_static, 2);
  OLD_LOOP(static, 1, kItems, 1, 0);
  OLD_LOOP(static, 1, kItems, 1, 5);
  OLD_LOOP(dynamic, 2, kItems, 1, 4);
  OLD_LOOP(guided, 3, kItems, 1, 2);
  OLD_LOOP(runtime, 4, kItems, 1);
}

int main(void) {
  const int sizes[] = {1, 2, 5};
  for (int i = 0; i < LENGTH(sizes); ++i) {
    printf("teams of %d\n", sizes[i]);
    omp_set_num_threads(sizes[i]);
    loops();
    long_nowait_run();
    sections_and_singles();
    conditional_lastprivate();
    exclusion();
    nest_locks();
    tasks();
    old_forms();
  }
  routines();
  print_regions_on_keel();
}
