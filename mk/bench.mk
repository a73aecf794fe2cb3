# The pool and its loops beside their peers. Run these on an otherwise idle machine.

PEER_DIR := $(TARGET_DIR)/peers
PEERS := $(patsubst %,$(PEER_DIR)/%.so,tvm gomp llvm-omp pthreadpool onetbb rayon forkunion)
BUILD_PEER = mkdir -p $(@D) && $(CXX) -std=c++17 -O2 $(WARNINGS) -fPIC -Iinclude $<

# Debian's releases of these are years behind. Remove the directory to fetch the newest again.
# With the other OpenMP mutex, libgomp.so.1 would be a link to LLVM's runtime.
NEWEST_PACKAGES := tbb-devel llvm-openmp libgomp '_openmp_mutex=*=*_gnu'
NEWEST_DIR := $(PEER_DIR)/conda
NEWEST := $(NEWEST_DIR)/installed
# A RUNPATH serves direct dependencies only, so Keel keeps the system's hwloc.
NEWEST_LIBS := -L$(NEWEST_DIR)/lib -Wl,--enable-new-dtags,-rpath,$(NEWEST_DIR)/lib
NEWEST_TBB := -isystem $(NEWEST_DIR)/include $(NEWEST_LIBS) -ltbb
PEER_VERSIONS = scripts/peer-versions $(NEWEST_DIR) $(VENV)

POOL_BENCHES := $(OUT)/bench-pool $(OUT)/bench-points

.PHONY: bench bench-scenarios bench-points bench-graphs bench-loops bench-model peer-packages

bench: bench-scenarios bench-points bench-graphs ## Compare Keel with other pools, in the three ways below

bench-scenarios: all $(OUT)/bench-pool $(PEERS) ## Compare the launch with seven pools in ten scenarios; takes BENCH_ARGS
	@$(PEER_VERSIONS) $(basename $(notdir $(PEERS)))
	$(OUT)/bench-pool $(BENCH_ARGS) $(OUT)/libkeel_tvm.so $(PEERS)

bench-points: all $(OUT)/bench-points $(PEERS) ## Compare it at random workloads; takes POINTS_ARGS
	@$(PEER_VERSIONS) $(basename $(notdir $(PEERS)))
	$(OUT)/bench-points $(POINTS_ARGS) $(OUT)/libkeel_tvm.so $(PEERS)

bench-graphs: $(OUT)/bench-graphs ## Compare task groups with oneTBB's on op graphs; takes GRAPHS_ARGS
	@$(PEER_VERSIONS) onetbb
	$(OUT)/bench-graphs $(GRAPHS_ARGS)

bench-loops: $(OUT)/bench-loops ## Compare the loops with OpenMP's and oneTBB's
	@$(PEER_VERSIONS) gomp onetbb
	$(OUT)/bench-loops

$(OUT)/bench-graphs: BENCH_FLAGS := $(NEWEST_TBB)
$(OUT)/bench-loops: BENCH_FLAGS := -fopenmp $(NEWEST_TBB)
# These load each library themselves, and must not have Keel in every child. A process has one
# C++ runtime, and oneTBB needs conda-forge's.
$(POOL_BENCHES): LINK_KEEL := -ldl $(NEWEST_LIBS)

$(POOL_BENCHES) $(OUT)/bench-graphs $(OUT)/bench-loops: $(NEWEST)
$(patsubst %,$(PEER_DIR)/%.so,gomp llvm-omp onetbb): $(NEWEST)

$(NEWEST):
	@command -v $(MICROMAMBA) >/dev/null || { echo "The benchmarks take oneTBB and the OpenMP runtimes" \
	  "from conda-forge with micromamba, which is not on PATH. Install it, or set MICROMAMBA." >&2; exit 1; }
	rm -rf $(@D)
	$(MICROMAMBA) create --quiet --yes --prefix $(@D) --override-channels -c conda-forge $(NEWEST_PACKAGES)
	touch $@

peer-packages:
	@$(NEED) libpthreadpool-dev

$(PEER_DIR)/gomp.so: benches/peers/openmp.cc
	$(BUILD_PEER) -shared -fopenmp -o $@ $(NEWEST_LIBS)

# LLVM's runtime also implements the calls that GCC emits.
$(PEER_DIR)/llvm-omp.so: benches/peers/openmp.cc
	$(BUILD_PEER) -c -fopenmp -o $@.o
	$(CXX) -shared $@.o -o $@ $(NEWEST_LIBS) -lomp

$(PEER_DIR)/pthreadpool.so: benches/peers/pthreadpool.cc | peer-packages
	$(BUILD_PEER) -shared -o $@ -lpthreadpool

$(PEER_DIR)/onetbb.so: benches/peers/onetbb.cc
	$(BUILD_PEER) -shared -o $@ $(NEWEST_TBB)

$(PEER_DIR)/tvm.so: benches/peers/tvm.cc | venv
	$(BUILD_PEER) -shared -o $@ -Wl,--no-as-needed \
	  $$(for library in $(abspath $(VENV))/lib/*/site-packages/tvm_ffi/lib/libtvm_ffi.so \
	      $(abspath $(VENV))/lib/*/site-packages/tvm/lib/libtvm_runtime.so; do \
	    echo $$library -Wl,-rpath,$$(dirname $$library); done)

$(PEER_DIR)/rayon.so $(PEER_DIR)/forkunion.so: $(PEER_DIR)/%.so: benches/peers/rust/src/lib.rs
	$(CARGO) build --release --manifest-path benches/peers/rust/Cargo.toml \
	  --target-dir $(PEER_DIR)/rust --features $*
	cp $(PEER_DIR)/rust/release/libpeer.so $@

MODEL_DIR := $(TARGET_DIR)/minilm
# Only compiling needs these, so they stay out of the venv.
MODEL_TOOLS := 'onnx>=1.24,<2' 'huggingface_hub>=2.8,<3'

bench-model: python-site $(MODEL_DIR)/sample.npz ## Time MiniLM on TVM's pool and on Keel; takes BENCH_ARGS
	PYTHONPATH=$(PYTHON_SITE) $(PYTHON_BIN)/python benches/minilm.py $(MODEL_DIR) $(BENCH_ARGS)

# The sample is written last, once the compiled model has passed its check.
$(MODEL_DIR)/sample.npz: benches/minilm_compile.py benches/tvm_schedule.py | venv
	rm -rf $@ $(MODEL_DIR)/tools
	$(PYTHON_BIN)/pip install --quiet --disable-pip-version-check --no-compile \
	  --target $(MODEL_DIR)/tools $(MODEL_TOOLS)
	PYTHONPATH=$(MODEL_DIR)/tools $(PYTHON_BIN)/python $< $(MODEL_DIR)
