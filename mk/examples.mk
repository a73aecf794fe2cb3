.PHONY: demo test-install

demo: all ## Time a matrix product, serially and through Keel
	$(CC) -std=c99 -O2 $(WARNINGS) -Iinclude examples/c/matmul.c -o $(OUT)/demo $(LINK_KEEL)
	@$(OUT)/demo

test-install: dist wheel ## Build and run the examples outside the tree, by every way of installing
	@$(NEED) cmake git
	CARGO_TARGET_DIR=$(TARGET_DIR) $(PYTHON_BIN)/pytest -o cache_dir=$(TARGET_DIR)/pytest \
	  tests/install $(PYTEST_ARGS)
