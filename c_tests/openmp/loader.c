// Loads libraries that use OpenMP, and checks where they run. It does not use OpenMP itself.
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

#include "openmp/steps.h"

typedef void (*Body)(int* hits);

static void* load(const char* name, int flags) {
  void* library = dlopen(name, flags);
  if (!library) fprintf(stderr, "%s\n", dlerror());
  CHECK(library);
  return library;
}

// It leaves the library's count of users, and its lazy imports, as they are.
static void* find(const char* name, const char* symbol) {
  void* library = load(name, RTLD_LAZY | RTLD_NOLOAD);
  void* found = dlsym(library, symbol);
  CHECK(found);
  dlclose(library);
  return found;
}

static void call(const char* name, const char* symbol) { ((void (*)(void))find(name, symbol))(); }

static void run_with(const char* name, Body body) {
  ((void (*)(Body))find(name, "run_with"))(body);
}

static int default_team_size(const char* name) {
  return ((int (*)(void))find(name, "default_team_size"))();
}

static bool is_named(const char* path, const char* name) {
  const char* slash = strrchr(path, '/');
  return !strcmp(slash ? slash + 1 : path, name);
}

struct verdict {
  const char* name;
  int moved, stayed;
};

static void note(const char* path, const char* reason, void* data) {
  struct verdict* verdict = data;
  if (is_named(path, verdict->name)) ++*(reason ? &verdict->stayed : &verdict->moved);
}

// The region comes first, so that it cannot owe anything to the report's look at the libraries.
static void expect(const char* name, bool is_on_keel) {
  new_regions();
  call(name, "run");
  CHECK_EQ(new_regions(), is_on_keel);
  struct verdict verdict = {.name = name};
  CHECK_EQ(keel_openmp_for_each_library(note, &verdict), KEEL_OK);
  CHECK_EQ(verdict.moved, is_on_keel);
  CHECK_EQ(verdict.stayed, !is_on_keel);
}

STEP(now) { load(first, RTLD_NOW); }
STEP(lazy) { load(first, RTLD_LAZY); }
STEP(deep) { load(first, RTLD_NOW | RTLD_DEEPBIND); }
STEP(deep_lazy) { load(first, RTLD_LAZY | RTLD_DEEPBIND); }
STEP(global) { load(first, RTLD_NOW | RTLD_GLOBAL); }

STEP(unload) {
  void* library = load(first, RTLD_LAZY | RTLD_NOLOAD);
  dlclose(library), dlclose(library);
  CHECK(!dlopen(first, RTLD_LAZY | RTLD_NOLOAD));
}

STEP(absent) { CHECK(!dlopen(first, RTLD_LAZY | RTLD_NOLOAD)); }

STEP(moved) { expect(first, true); }
STEP(stays) { expect(first, false); }
STEP(extra) { call(first, "extra"); }

// A region of the first library around an orphaned loop of the second.
STEP(around) { run_with(first, find(second, "orphan")); }

static const char* late_symbol;

static void load_and_call(int* hits) {
  load(second, RTLD_NOW);
  ((Body)find(second, late_symbol))(hits);
}

// The same, but the second is loaded inside the region.
STEP(load_inside) { late_symbol = "orphan", run_with(first, load_and_call); }
STEP(load_extra_inside) { late_symbol = "extra_orphan", run_with(first, load_and_call); }

static void load_and_nest(int* hits) {
  load(second, RTLD_NOW);
  CHECK_EQ(default_team_size(second), 1);
  ((Body)find(first, "orphan"))(hits);
}

STEP(load_and_nest_inside) { run_with(first, load_and_nest); }

static void print_library(const char* path, const char* reason, void* out) {
  fprintf(out, "%s: %s\n", path, reason ? reason : "moved");
}

STEP(libraries) { CHECK_EQ(keel_openmp_for_each_library(print_library, stdout), KEEL_OK); }

STEP(report) {
  char* text = NULL;
  CHECK_EQ(keel_openmp_report(&text), KEEL_OK);
  fputs(text, stdout);
  keel_text_free(text);
}

STEP(verbose) { CHECK_EQ(keel_is_verbose(), atoi(first)); }

STEP(null_arguments) {
  CHECK_EQ(keel_openmp_report(NULL), KEEL_ERROR_ARGUMENT);
  CHECK_EQ(keel_openmp_for_each_library(NULL, NULL), KEEL_ERROR_ARGUMENT);
}

// As threadpoolctl does it.
static void (*set_num_threads)(int);
static int (*get_max_threads)(void);

STEP(fetch) {
  set_num_threads = find(first, "omp_set_num_threads");
  get_max_threads = find(first, "omp_get_max_threads");
}

STEP(set) {
  set_num_threads(atoi(first));
  CHECK_EQ(get_max_threads(), atoi(first));
}

STEP(size) { CHECK_EQ(default_team_size(first), atoi(second)); }

static const char* sealed_library;
static int changes_left;

// The pages of the first argument can change their protection only so many more times.
STEP(seal) { sealed_library = first, changes_left = atoi(second); }

int mprotect(void* address, size_t size, int protection) {
  Dl_info info;
  if (sealed_library && dladdr(address, &info) && is_named(info.dli_fname, sealed_library) &&
      changes_left-- <= 0) {
    return errno = EACCES, -1;
  }
  return syscall(SYS_mprotect, address, size, protection);
}

static atomic_int rounds[3];
static atomic_bool is_over;

static void* keep_running(void* number) {
  void (*run)(void) = find(first, "run");
  for (; !is_over; ++rounds[(intptr_t)number]) run();
  return NULL;
}

static void* keep_loading(void* number) {
  for (; !is_over; ++rounds[(intptr_t)number]) {
    void* library = load(second, rounds[(intptr_t)number] % 2 ? RTLD_LAZY : RTLD_NOW);
    run_with(first, dlsym(library, "orphan"));
    dlclose(library);
  }
  return NULL;
}

static void await_rounds(int more) {
  for (int i = 0; i < LENGTH(rounds); ++i) {
    const int goal = rounds[i] + more;
    AWAIT(rounds[i] >= goal);
  }
}

static void* install(void* unused) { return step_install(), unused; }

// Three threads install while two run the first library, and one loads and unloads the second.
STEP(install_in_a_crowd) {
  const pthread_t threads[] = {start(keep_running, 0), start(keep_running, 1),
                               start(keep_loading, 2)};
  await_rounds(2);
  CHECK_EQ(new_regions(), 0);
  on_threads(3, install);
  await_rounds(4);
  is_over = true;
  for (int i = 0; i < LENGTH(threads); ++i) pthread_join(threads[i], NULL);
  CHECK(new_regions() >= 3 * LENGTH(threads));
}

static void install_and_share(int* hits) {
  step_install();
  CHECK_EQ(default_team_size(first), 1);
  ((Body)find(first, "orphan"))(hits);
}

STEP(install_inside) { run_with(first, install_and_share); }
