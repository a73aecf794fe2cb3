# The pool and its loops beside their peers. Run these on an otherwise idle machine.

PEER_DIR := $(TARGET_DIR)/peers
PEERS := $(patsubst %,$(PEER_DIR)/%.so,tvm gomp llvm-omp pthreadpool onetbb rayon forkunion)
BUILD_PEER = mkdir -p $(@D) && $(CXX) -std=c++17 -O2 $(WARNINGS) -fPIC -Iinclude $<

.PHONY: bench bench-loops peer-packages

bench: all $(OUT)/bench-pool $(PEERS) ## Compare the launch with seven other pools; takes BENCH_ARGS
	$(OUT)/bench-pool $(BENCH_ARGS) $(OUT)/libkeel_tvm.so $(PEERS)

bench-loops: peer-packages $(OUT)/bench-loops ## Compare the loops with OpenMP's and oneTBB's
	$(OUT)/bench-loops

$(OUT)/bench-loops: BENCH_FLAGS := -fopenmp -ltbb
# It loads each library itself, and must not have Keel in every child.
$(OUT)/bench-pool: LINK_KEEL := -ldl

peer-packages:
	@$(NEED) libomp-dev libpthreadpool-dev libtbb-dev

$(PEERS): | peer-packages

$(PEER_DIR)/gomp.so: benches/peers/openmp.cc
	$(BUILD_PEER) -shared -fopenmp -o $@

# LLVM's runtime also implements the calls that GCC emits.
$(PEER_DIR)/llvm-omp.so: benches/peers/openmp.cc
	$(BUILD_PEER) -c -fopenmp -o $@.o
	$(CXX) -shared $@.o -o $@ -l:libomp.so.5

$(PEER_DIR)/pthreadpool.so: benches/peers/pthreadpool.cc
	$(BUILD_PEER) -shared -o $@ -lpthreadpool

$(PEER_DIR)/onetbb.so: benches/peers/onetbb.cc
	$(BUILD_PEER) -shared -o $@ -ltbb

$(PEER_DIR)/tvm.so: benches/peers/tvm.cc | venv
	$(BUILD_PEER) -shared -o $@ -Wl,--no-as-needed \
	  $$(for library in $(abspath $(VENV))/lib/*/site-packages/tvm_ffi/lib/libtvm_ffi.so \
	      $(abspath $(VENV))/lib/*/site-packages/tvm/lib/libtvm_runtime.so; do \
	    echo $$library -Wl,-rpath,$$(dirname $$library); done)

$(PEER_DIR)/rayon.so $(PEER_DIR)/forkunion.so: $(PEER_DIR)/%.so: benches/peers/rust/src/lib.rs
	$(CARGO) build --release --manifest-path benches/peers/rust/Cargo.toml \
	  --target-dir $(PEER_DIR)/rust --features $*
	cp $(PEER_DIR)/rust/release/libpeer.so $@
