# NumPy, SciPy and TVM at both ends of the range that docs/hosts.md gives. Each end has a group of
# dependencies in pyproject.toml and an environment of its own, and one wheel serves both.

VERSIONS_DIR := $(TARGET_DIR)/versions
PYTHON_oldest := 3.11
PYTHON_newest := 3.14
# `make test-tvm` has the oldest TVM.
TESTS_oldest := python/tests/test_numpy.py
# Groups and the executor rely on some of CPython's private names.
TESTS_newest := $(TESTS_oldest) tests/tvm \
  $(patsubst %,python/tests/test_%.py,group executor jobs_in_a_host)

.PHONY: test-versions test-oldest test-newest

test-versions: test-oldest test-newest ## Run the oldest and the newest supported hosts on Keel

test-oldest test-newest: test-%: $(VERSIONS_DIR)/%/installed python-site
	@$(<D)/bin/pip list --disable-pip-version-check | grep -Ei '^(apache-tvm|numpy|scipy) '
	TVM_NUM_THREADS=2 PYTHONPATH=benches:$(PYTHON_SITE) \
	  $(<D)/bin/pytest -q -o cache_dir=$(TARGET_DIR)/pytest $(TESTS_$*)

$(VERSIONS_DIR)/%/installed: mk/versions.mk pyproject.toml
	$(call conda_create,$(@D),python=$(PYTHON_$*) 'pip>=25.1')
	$(@D)/bin/pip install --quiet --disable-pip-version-check --root-user-action=ignore \
	  --no-compile --only-binary :all: --group $*
	touch $@
