# Coverage-guided fuzzing. Each corpus grows under target/fuzz; findings go to fuzz/artifacts.

FUZZ_SECONDS ?= 300
# These parts are safe Rust, and run faster without `address`.
FUZZ_SANITIZER ?= none
FUZZ_TARGETS := $(addprefix fuzz-,allocator device graph)
FUZZ_DIR := $(TARGET_DIR)/fuzz
# Past the limit on a name. Small graphs have the same structure as large ones, and run faster.
FUZZ_BYTES := 8192
fuzz-graph: FUZZ_BYTES := 512

.PHONY: fuzz $(FUZZ_TARGETS) lint-fuzz

fuzz: $(FUZZ_TARGETS) ## Fuzz the two parsers and the graph builder, for FUZZ_SECONDS each

# A sanitizer's flags are unstable; RUSTC_BOOTSTRAP lets the stable compiler take them.
$(FUZZ_TARGETS): fuzz-%: fuzz/Cargo.lock
	@$(CARGO) fuzz --version >/dev/null 2>&1 || $(CARGO) install --locked cargo-fuzz
	$(PYTHON) fuzz/seed.py $* $(FUZZ_DIR)/corpus/$*
	RUSTC_BOOTSTRAP=1 $(CARGO) fuzz run --sanitizer $(FUZZ_SANITIZER) --target-dir $(FUZZ_DIR) \
	  $* $(FUZZ_DIR)/corpus/$* -- \
	  -max_total_time=$(FUZZ_SECONDS) -max_len=$(FUZZ_BYTES) -timeout=30 -print_final_stats=1 \
	  $(addprefix -dict=,$(wildcard fuzz/$*.dict))

lint-fuzz: fuzz/Cargo.lock ## Check the fuzz targets' formatting and run clippy on them
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --target-dir $(TARGET_DIR) -- -D warnings

# The targets use the versions of the dependencies that the library does.
fuzz/Cargo.lock: Cargo.lock
	cp $< $@
