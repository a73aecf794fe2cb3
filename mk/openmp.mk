all: $(OUT)/libkeel_openmp.so

# Every library that is loaded later keeps a pointer to its hook, so it is never unloaded.
$(OUT)/libkeel_openmp.so: src/hosts/openmp/keel_openmp.c include/keel.h | libkeel
	$(CC) -std=gnu11 -O2 $(WARNINGS) -fPIC -shared -Iinclude $< -o $@ $(LINK_KEEL) \
	  -Wl,-soname,libkeel_openmp.so,-z,nodelete,-z,defs

$(OUT)/bench-openmp_constructs: BENCH_FLAGS = -fopenmp

# PyTorch is too large for CI, so it has a venv of its own. One that is named here instead is used
# as it is, and must have OPENMP_PACKAGES.
OWN_OPENMP_VENV := $(TARGET_DIR)/openmp-venv
OPENMP_VENV ?= $(OWN_OPENMP_VENV)
OPENMP_PACKAGES := 'torch>=2.10' 'scikit-learn>=1.9' 'pytest>=9.2,<10' cffi threadpoolctl
OPENMP_NEEDS := python-site $(filter $(OWN_OPENMP_VENV)/installed,$(OPENMP_VENV)/installed)
OPENMP_PYTHON := PYTHONPATH=$(TARGET_DIR)/python $(OPENMP_VENV)/bin/python
OPENMP_PYTEST = -m pytest -q -o cache_dir=$(TARGET_DIR)/pytest $(PYTEST_ARGS)

.PHONY: test-openmp test-torch test-sklearn bench-openmp

test-openmp: python-site ## Test keel.install(), and run the real scikit-learn on Keel
	KEEL_TEST_OPENMP_LIBRARY=$(PYTHON_SITE)/keel/lib/libkeel_openmp.so PYTHONPATH=$(PYTHON_SITE) \
	  $(PYTHON_BIN)/python $(OPENMP_PYTEST) tests/openmp --ignore tests/openmp/test_torch.py

test-torch: $(OPENMP_NEEDS) ## Run the real PyTorch on Keel; takes OPENMP_VENV
	$(OPENMP_PYTHON) $(OPENMP_PYTEST) tests/openmp/test_torch.py

# The tests would pass on libgomp too, so the first command checks that they do not run there.
test-sklearn: $(OPENMP_NEEDS) ## Run scikit-learn's own tests on Keel; takes OPENMP_VENV
	$(OPENMP_PYTHON) $(OPENMP_PYTEST) tests/openmp/test_scikit_learn.py
	$(OPENMP_PYTHON) -m keel $(OPENMP_PYTEST) --pyargs sklearn.cluster.tests.test_k_means \
	  sklearn.ensemble._hist_gradient_boosting

bench-openmp: $(OUT)/bench-openmp_constructs $(OPENMP_NEEDS) ## Time OpenMP on libgomp and on Keel; takes OPENMP_VENV and BENCH_ARGS
	$<
	$(OPENMP_PYTHON) benches/openmp_programs.py $(BENCH_ARGS)

$(OWN_OPENMP_VENV)/installed: mk/openmp.mk
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(NEED) python3-venv
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check $(OPENMP_PACKAGES)
	touch $@
