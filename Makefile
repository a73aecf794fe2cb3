# `make` builds the libraries into target/release; `make help` lists the other targets.
# Targets install the Debian packages that they need, unless KEEL_SKIP_INSTALL=1.

CARGO ?= cargo
TARGET_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))
OUT := $(TARGET_DIR)/release
WARNINGS := -Wall -Wextra -Werror
LINK_KEEL := -L$(OUT) -lkeel -Wl,-rpath,'$$ORIGIN'
RELEASE := --release --locked --features capi
NEED := scripts/need
export KEEL_SKIP_INSTALL

# HWLOC=0 builds libraries that need nothing but the C library.
HWLOC ?= 1
USES_HWLOC := $(filter-out 0,$(HWLOC))

BUILD_PACKAGES := $(if $(USES_HWLOC),libhwloc-dev) pkg-config
TEST_PACKAGES := libgtest-dev

# Cargo and apt each take a lock of their own.
.NOTPARALLEL:
.PHONY: all libkeel header abi-baseline test check lint format clean help

all: libkeel ## Build the libraries

libkeel:
	@$(NEED) $(BUILD_PACKAGES)
	$(CARGO) build $(RELEASE) $(if $(USES_HWLOC),,--no-default-features)
	ln -sf libkeel.so $(OUT)/libkeel.so.0

header: ## Regenerate include/keel.h
	@generated=$$($(CARGO) check --message-format=json-render-diagnostics | \
	  sed -n 's/.*KEEL_BUILD_TARGET.*"out_dir":"\([^"]*\)".*/\1/p')/keel.h && \
	  { cmp -s "$$generated" include/keel.h || cp "$$generated" include/keel.h; }

abi-baseline: header ## Record additions to the ABI in its baseline
	KEEL_TEST_RECORD_ABI=1 $(CARGO) test --test abi the_abi_has_only_grown

test: all ## Run the Rust, C and C++ tests
	@$(NEED) $(TEST_PACKAGES)
	$(CARGO) test $(RELEASE)

check: lint all ## Lint, and run the tests that catch most mistakes
	@$(NEED) $(TEST_PACKAGES)
	KEEL_TEST_MODE=check $(CARGO) test $(RELEASE)

# benches/NAME.cc builds into $(OUT)/bench-NAME; a target may set BENCH_FLAGS for itself.
$(OUT)/bench-%: benches/%.cc $(wildcard benches/*.h include/*.h* include/keel/*) | libkeel
	$(CXX) -std=c++17 -O2 $(WARNINGS) -pthread -Iinclude $< -o $@ $(LINK_KEEL) $(BENCH_FLAGS)

C_SOURCES = $(filter-out include/keel.h,$(shell git ls-files -co --exclude-standard '*.c' '*.cc' '*.h' '*.hpp'))

lint: ## Check formatting and run clippy
	@$(NEED) $(BUILD_PACKAGES) clang-format
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets --features capi -- -D warnings
	$(CARGO) clippy --locked --no-default-features -- -D warnings
	@clang-format --dry-run -Werror $(C_SOURCES)

format: ## Format the Rust, C and C++ sources
	$(CARGO) fmt
	@clang-format -i $(C_SOURCES)

clean: ## Remove all that was built
	$(CARGO) clean

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 18

include $(sort $(wildcard mk/*.mk))
