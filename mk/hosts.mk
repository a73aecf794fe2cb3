# Eigen, oneDNN and OpenBLAS on Keel. NumPy's tests are among the Python ones.

CONDA_DIR := $(TARGET_DIR)/conda
CONDA_FLAGS := -isystem $(CONDA_DIR)/include -L$(CONDA_DIR)/lib -Wl,-rpath,$(CONDA_DIR)/lib
EIGEN_FLAGS = -DEIGEN_USE_THREADS $$(pkg-config --cflags eigen3 | sed 's/-I/-isystem /g')
MICROMAMBA ?= micromamba

# $(call conda_create,DIRECTORY,PACKAGES) makes DIRECTORY anew.
define conda_create
@command -v $(MICROMAMBA) >/dev/null || { echo "These tests take packages from conda-forge with" \
  "micromamba, which is not on PATH. Install it, or set MICROMAMBA." >&2; exit 1; }
rm -rf $(1)
$(MICROMAMBA) create --quiet --yes --prefix $(1) --override-channels -c conda-forge $(2)
endef

.PHONY: test-hosts bench-hosts eigen

test-hosts: c_tests/hosts/suite.mk ## Run the real Eigen, oneDNN and OpenBLAS on Keel

# The libraries can be built from a copy of the tree that has no tests.
-include c_tests/hosts/suite.mk

$(OUT)/bench-eigen: BENCH_FLAGS = $(EIGEN_FLAGS) -DNDEBUG
$(OUT)/bench-eigen: | eigen

eigen:
	@$(NEED) libeigen3-dev

bench-hosts: $(OUT)/bench-eigen python-site ## Time Eigen, NumPy and TVM on their own pools and on Keel
	$(OUT)/bench-eigen
	PYTHONPATH=$(PYTHON_SITE) $(PYTHON_BIN)/python benches/alternation.py $(BENCH_ARGS)
