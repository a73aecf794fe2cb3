.PHONY: soak test-valgrind sanitize test-musl test-aarch64

# Each suite's suite.toml says what it leaves out in each KEEL_TEST_MODE.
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

test-valgrind: ## Run the C suites under valgrind, for errors and leaks
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES) valgrind
	@mkdir -p $(TARGET_DIR)
	$(CC) $(WARNINGS) -fPIC -shared c_tests/support/forked_among_threads.c -o $(VALGRIND_PRELOAD)
	KEEL_TEST_MODE=valgrind KEEL_TEST_RUNNER='$(VALGRIND)' $(C_SUITES) -- $(SUITES)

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

sanitize: rust-source ## Run the C suites under ThreadSanitizer
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@mkdir -p $(TSAN_DIR)
	ln -sf $$(rustc --print target-libdir)/librustc-*_rt.tsan.a $(TSAN_DIR)/libtsan.a
	RUSTFLAGS=-Zsanitizer=thread CFLAGS='$(TSAN_CFLAGS)' CXXFLAGS='$(TSAN_CFLAGS)' \
	  TSAN_OPTIONS='halt_on_error=1 die_after_fork=0 atexit_sleep_ms=0' \
	  KEEL_TEST_MODE=tsan $(WITH_OWN_STD) --target $$(rustc --print host-tuple) -- $(SUITES)

AARCH64 := aarch64-unknown-linux-gnu
AARCH64_GTEST := $(TARGET_DIR)/$(AARCH64)/gtest
GTEST_SOURCE := /usr/src/googletest/googletest
QEMU := qemu-aarch64 -L /usr/aarch64-linux-gnu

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
	  KEEL_TEST_MODE=qemu KEEL_TEST_RUNNER='$(QEMU)' \
	  $(WITH_OWN_STD) --target $(AARCH64) --no-default-features -- $(SUITES)
