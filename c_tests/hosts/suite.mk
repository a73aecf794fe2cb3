# The rules of `make test-hosts`. Each NAME_test.cc here is a program that `make test-NAME` runs.

# Debian's oneDNN is built for OpenMP, and Debian 12's OpenBLAS has no threads callback.
CONDA_PACKAGES := 'onednn=3.13.*=threadpool*' 'openblas=0.3.*=pthreads*'

HOST_TESTS := $(patsubst c_tests/hosts/%_test.cc,test-%,$(wildcard c_tests/hosts/*_test.cc))

.PHONY: $(HOST_TESTS) test-too-old

test-hosts: $(HOST_TESTS) test-too-old

$(HOST_TESTS): test-%: $(OUT)/test-%
	OPENBLAS_NUM_THREADS=2 timeout --verbose 300 $< --gtest_brief=1

PREPROCESS_WITH_TOO_OLD = $(CXX) -std=c++17 -E -o /dev/null -DEIGEN_USE_THREADS -Ic_tests/hosts/too_old

# An adapter must stop the build with the version that it needs.
test-too-old:
	$(PREPROCESS_WITH_TOO_OLD) include/keel/eigen.hpp 2>&1 | grep -q 'error: .*needs Eigen 3.3 or later'
	$(PREPROCESS_WITH_TOO_OLD) include/keel/onednn.hpp 2>&1 | grep -q 'error: .*needs oneDNN 2.7.1 or later'

$(OUT)/test-%: c_tests/hosts/%_test.cc c_tests/hosts/scenarios.h $(wildcard include/*.h* include/keel/*) | libkeel
	@$(NEED) $(TEST_PACKAGES)
	$(CXX) -std=c++17 -O2 $(WARNINGS) -pthread -Iinclude -Ic_tests $< -o $@ $(LINK_KEEL) \
	  $(HOST_FLAGS) -lgtest_main -lgtest

$(OUT)/test-eigen: HOST_FLAGS = $(EIGEN_FLAGS)
$(OUT)/test-onednn: HOST_FLAGS = $(CONDA_FLAGS) -ldnnl
$(OUT)/test-openblas: HOST_FLAGS = $(CONDA_FLAGS) -lopenblas

$(OUT)/test-eigen: | eigen
$(OUT)/test-onednn $(OUT)/test-openblas: $(CONDA_DIR)/installed

$(CONDA_DIR)/installed: c_tests/hosts/suite.mk
	$(call conda_create,$(CONDA_DIR),$(CONDA_PACKAGES))
	touch $@
