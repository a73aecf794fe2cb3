all: $(OUT)/libkeel_tvm.so

# TVM keeps pointers to its functions, so it is never unloaded.
$(OUT)/libkeel_tvm.so: src/hosts/tvm/keel_tvm.c include/keel.h | libkeel
	$(CC) -std=gnu11 -O2 $(WARNINGS) -fPIC -fno-plt -shared -Iinclude $< -o $@ $(LINK_KEEL) \
	  -Wl,-soname,libkeel_tvm.so,-z,nodelete,-z,defs

.PHONY: test-tvm bench-tvm

TEST_TVM = PYTHONPATH=benches:$(PYTHON_SITE) $(PYTHON_BIN)/pytest -q -o cache_dir=$(TARGET_DIR)/pytest tests/tvm

test-tvm: all python-site ## Run the real TVM on Keel, preloaded and through keel.tvm
	TVM_NUM_THREADS=1 LD_PRELOAD=$(OUT)/libkeel_tvm.so $(TEST_TVM)
	TVM_NUM_THREADS=2 LD_PRELOAD=$(PYTHON_SITE)/keel/lib/libkeel_tvm.so $(TEST_TVM)
	TVM_NUM_THREADS=3 $(TEST_TVM)

bench-tvm: all venv ## Time TVM programs on TVM's pool and on Keel
	$(PYTHON_BIN)/python benches/tvm_models.py $(OUT)/libkeel_tvm.so $(BENCH_ARGS)
