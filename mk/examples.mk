.PHONY: demo examples slow-picture test-install

demo: all ## Time a matrix product, serially and through Keel
	$(CC) -std=c99 -O2 $(WARNINGS) -Iinclude examples/c/matmul.c -o $(OUT)/demo $(LINK_KEEL)
	@$(OUT)/demo

examples: $(patsubst examples/cpp/%.cc,$(OUT)/example-%,$(wildcard examples/cpp/*.cc)) ## Build examples/cpp into target/release/example-NAME

$(OUT)/example-%: examples/cpp/%.cc $(wildcard include/*.h* include/keel/*) | libkeel
	$(CXX) -std=c++17 -O2 $(WARNINGS) -Iinclude $< -o $@ $(LINK_KEEL)

slow-picture: $(OUT)/example-uneven ## Draw docs/slow.svg again from new traces; needs two idle cores
	KEEL_NUM_THREADS=2 KEEL_TRACE=$(OUT)/static.json $< static
	KEEL_NUM_THREADS=2 KEEL_TRACE=$(OUT)/dynamic.json $< dynamic
	$(PYTHON) benches/timeline.py 'Before: attend has the static schedule' $(OUT)/static.json \
	  'After: attend has the dynamic schedule' $(OUT)/dynamic.json > $(OUT)/slow.svg
	mv $(OUT)/slow.svg docs/slow.svg

test-install: dist sdist wheel ## Build and run the examples outside the tree, by every way of installing
	@$(NEED) cmake git
	CARGO_TARGET_DIR=$(TARGET_DIR) $(PYTHON_BIN)/pytest -o cache_dir=$(TARGET_DIR)/pytest \
	  tests/install $(PYTEST_ARGS)
