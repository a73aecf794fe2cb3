.PHONY: soak test-valgrind sanitize test-musl test-aarch64

C_SUITES = $(CARGO) test $(RELEASE) --test c_tests
# As in `make test-valgrind SUITES=config`.
SUITES ?=

SOAK_SECONDS ?= 600
SOAK_SEED ?= $(shell date +%s)

soak: ## Run a random mix of pool work; takes SOAK_SECONDS and SOAK_SEED
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	KEEL_TEST_SOAK_SECONDS=$(SOAK_SECONDS) KEEL_TEST_SOAK_SEED=$(SOAK_SEED) $(C_SUITES) soak:: -- --nocapture

VALGRIND_PRELOAD := $(TARGET_DIR)/forked_among_threads.so

# Fair scheduling lets a thread run while another spins for it. Programs that count allocations keep
# their own malloc or operator new. "Possibly lost" means held by a pointer into the block, as a
# published `Arc` and a live thread's thread-locals are.
VALGRIND := env LD_PRELOAD=$(VALGRIND_PRELOAD) valgrind --quiet --error-exitcode=97 --fair-sched=yes \
  --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect \
  --soname-synonyms=somalloc=nouserintercepts

# Valgrind has no flush-to-zero mode.
VALGRIND_SKIP := *.TasksGetTheCallersFlushToZero
WITHOUT_FLUSH_TO_ZERO := --skip openmp::flush_to_zero
# Valgrind has room for 500 threads.
WITHOUT_WIDEST := --skip rule_2_a_barrier_works_at_the_thread_limit
# Neither valgrind nor qemu can work within a program's limit on address space.
WITHOUT_STARVATION := --skip calls_without_memory
# Valgrind runs one thread at a time, so further sizes and policies would take long and show little.
FEWER_POOLS := --skip suite_on_1 --skip suite_on_2 --skip suite_on_8 --skip suite_on_64 --skip passive \
  --skip a_million_jobs
# These start a program for each row of a table, and valgrind takes over a second to start one.
FEWER_PROGRAMS := $(addprefix --skip openmp::,a_malformed an_import_that_keel_lacks every_way_of_binding \
  regions_nest_as stacks_and_schedules)
# It abandons a region, with all that the region holds.
WITHOUT_ABANDONING := --skip openmp::leaving_a_region_by_force

test-valgrind: ## Run the C suites under valgrind, for errors and leaks
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) valgrind
	@mkdir -p $(TARGET_DIR)
	$(CC) $(WARNINGS) -fPIC -shared c_tests/support/forked_among_threads.c -o $(VALGRIND_PRELOAD)
	KEEL_TEST_RUNNER='$(VALGRIND)' KEEL_TEST_SKIP='$(VALGRIND_SKIP)' \
	  $(C_SUITES) -- $(WITHOUT_WIDEST) $(WITHOUT_STARVATION) $(WITHOUT_FLUSH_TO_ZERO) \
	  $(FEWER_POOLS) $(FEWER_PROGRAMS) $(WITHOUT_ABANDONING) $(SUITES)

# The last three targets build the standard library from its source: rustup's if it is installed, and
# otherwise conda-forge's, which needs micromamba.
RUST_SOURCE_PATH := lib/rustlib/src/rust/library
RUST_SOURCE = $(firstword $(wildcard $(shell rustc --print sysroot)/$(RUST_SOURCE_PATH)) \
  $(TARGET_DIR)/rust-src-$(RUST_VERSION)/$(RUST_SOURCE_PATH))
RUST_VERSION = $(word 2,$(shell rustc --version))
OWN_STD = RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$(RUST_SOURCE)
WITH_OWN_STD = $(OWN_STD) $(C_SUITES) -Zbuild-std

.PHONY: rust-source
rust-source:
	@test -d $(RUST_SOURCE) || micromamba create -q -y -c conda-forge --no-deps \
	  -p $(TARGET_DIR)/rust-src-$(RUST_VERSION) rust-src=$(RUST_VERSION) || \
	  { echo "This needs the standard library's source: rustup component add rust-src" >&2; exit 1; }

test-musl: rust-source ## Check that a build for musl stops with a clear message
	$(OWN_STD) $(CARGO) check --locked --no-default-features -Zbuild-std \
	  --target x86_64-unknown-linux-musl 2>&1 | grep -m1 '^error' | grep 'Keel needs Linux with glibc'

# One process has one runtime, and gcc's is too old for rustc's code, so gcc is given rustc's.
TSAN_DIR := $(TARGET_DIR)/tsan
TSAN_CFLAGS := -fsanitize=thread -static-libtsan -L$(TSAN_DIR) -rdynamic
# Those programs replace or measure malloc, which the runtime must own.
WITHOUT_OWN_MALLOC := $(addprefix --skip ,allocates_nothing without_memory many_options a_million_jobs)
# libgomp is not instrumented, so its barriers and locks would look like races.
WITHOUT_LIBGOMP := --skip openmp::

sanitize: rust-source ## Run the C suites under ThreadSanitizer
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@mkdir -p $(TSAN_DIR)
	ln -sf $$(rustc --print target-libdir)/librustc-*_rt.tsan.a $(TSAN_DIR)/libtsan.a
	RUSTFLAGS=-Zsanitizer=thread CFLAGS='$(TSAN_CFLAGS)' CXXFLAGS='$(TSAN_CFLAGS)' \
	  TSAN_OPTIONS='halt_on_error=1 die_after_fork=0 atexit_sleep_ms=0' \
	  $(WITH_OWN_STD) --target $$(rustc --print host-tuple) -- $(WITHOUT_OWN_MALLOC) \
	  $(WITHOUT_LIBGOMP) $(SUITES)

AARCH64 := aarch64-unknown-linux-gnu
AARCH64_GTEST := $(TARGET_DIR)/$(AARCH64)/gtest
GTEST_SOURCE := /usr/src/googletest/googletest
QEMU := qemu-aarch64 -L /usr/aarch64-linux-gnu
# qemu 7.2 itself aborts or hangs when a child that was forked among threads starts one.
QEMU_SKIP := Binding.* Signals.* Rule9Fork.* Rule7Cpus.*Fork* Jobs.*Fork* GroupFork.* Counters.*Fork* Placement.*Fork* Ranks.*Fork*
WITHOUT_OPENMP_FORKS := --skip openmp::fork_
WITHOUT_SOAK := --skip soak::

$(AARCH64_GTEST)/libgtest.a: GTEST_FILE := gtest-all
$(AARCH64_GTEST)/libgtest_main.a: GTEST_FILE := gtest_main
$(AARCH64_GTEST)/%.a:
	@$(NEED) $(TEST_PACKAGES) g++-aarch64-linux-gnu
	@mkdir -p $(@D)
	aarch64-linux-gnu-g++ -I$(GTEST_SOURCE) -c $(GTEST_SOURCE)/src/$(GTEST_FILE).cc -o $(@:.a=.o)
	aarch64-linux-gnu-ar rcs $@ $(@:.a=.o)

test-aarch64: rust-source $(AARCH64_GTEST)/libgtest.a $(AARCH64_GTEST)/libgtest_main.a ## Run the C suites for AArch64 under qemu
	@$(NEED) $(TEST_PACKAGES) g++-aarch64-linux-gnu qemu-user
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	  CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER='$(QEMU)' CXXFLAGS=-L$(AARCH64_GTEST) \
	  KEEL_TEST_RUNNER='$(QEMU)' KEEL_TEST_SKIP='$(QEMU_SKIP)' \
	  $(WITH_OWN_STD) --target $(AARCH64) --no-default-features -- $(WITHOUT_SOAK) $(WITHOUT_STARVATION) \
	  $(WITHOUT_OPENMP_FORKS) $(SUITES)
