# The Python package. Targets that use $(PYTHON_BIN) depend on `venv`.

PYTHON ?= python3
VENV ?= $(TARGET_DIR)/venv
PYTHON_BIN := $(abspath $(VENV))/bin
# The wheel is unpacked here and not into the venv, so that checkouts can share one venv.
PYTHON_SITE := $(TARGET_DIR)/python

PYTHON_SOURCES = $(shell git ls-files -co --exclude-standard '*.py' '*.pyi')
PYTHON_TESTS = $(shell git ls-files -co --exclude-standard 'tests/*.py' '*/tests/*.py')
DEV_REQUIREMENTS = $(PYTHON) -c \
  'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["dependency-groups"]["dev"], sep="\n")' \
  < pyproject.toml

.PHONY: venv python-site test-python lint-python format-python

venv: ## Install the Python tools and test dependencies into VENV
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(NEED) python3-venv
	@set -e; wanted=$$($(DEV_REQUIREMENTS)); \
	  if [ "$$wanted" != "$$(cat $(VENV)/installed.txt 2>/dev/null)" ]; then \
	    echo "Installing into $(VENV):" $$wanted; \
	    $(PYTHON) -m venv $(VENV); \
	    $(PYTHON_BIN)/pip install --quiet --disable-pip-version-check $$wanted; \
	    echo "$$wanted" > $(VENV)/installed.txt; \
	  fi

python-site: wheel
	rm -rf $(PYTHON_SITE)
	$(PYTHON_BIN)/python -m zipfile --extract $(DIST_DIR)/keel-*.whl $(PYTHON_SITE)

test-python: python-site ## Run the Python tests against the wheel
	PYTHONPATH=$(PYTHON_SITE) $(PYTHON_BIN)/pytest -o cache_dir=$(TARGET_DIR)/pytest $(PYTEST_ARGS)

lint-python: venv ## Run ruff and mypy
	$(PYTHON_BIN)/ruff check --no-cache $(PYTHON_SOURCES)
	$(PYTHON_BIN)/ruff format --no-cache --check $(PYTHON_SOURCES)
	$(PYTHON_BIN)/mypy --cache-dir $(TARGET_DIR)/mypy $(filter-out $(PYTHON_TESTS),$(PYTHON_SOURCES))

format-python: venv ## Format the Python sources
	$(PYTHON_BIN)/ruff check --no-cache --select I --fix $(PYTHON_SOURCES)
	$(PYTHON_BIN)/ruff format --no-cache $(PYTHON_SOURCES)
