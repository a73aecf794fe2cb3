.PHONY: test-docs

# The examples in docs/hosts.md need Eigen and oneDNN, and those in docs/install.md need CMake.
test-docs: all python-site eigen $(TARGET_DIR)/conda/installed ## Build and run every example in the README and the manual
	@$(NEED) cmake git
	CARGO_TARGET_DIR=$(TARGET_DIR) $(PYTHON_BIN)/pytest -q -o cache_dir=$(TARGET_DIR)/pytest \
	  tests/docs $(PYTEST_ARGS)
