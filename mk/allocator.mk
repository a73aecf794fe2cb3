# Only libc10.so and its headers are used, but they come in a wheel of about 550 MB.
TORCH_VERSION := 2.16.0
TORCH_DIR ?= $(TARGET_DIR)/torch-$(TORCH_VERSION)/torch

.PHONY: bench-allocator bench-allocator-pytorch

bench-allocator: $(OUT)/bench-allocator ## Time reading and applying allocator settings
	$<

bench-allocator-pytorch: | libkeel $(TORCH_DIR)/lib/libc10.so ## The same beside PyTorch, which it downloads
	$(CXX) -std=c++20 -O2 $(WARNINGS) -pthread -DWITH_PYTORCH -Iinclude -isystem $(TORCH_DIR)/include \
	  benches/allocator.cc -o $(OUT)/$@ $(LINK_KEEL) -L$(TORCH_DIR)/lib -lc10 -Wl,-rpath,$(TORCH_DIR)/lib
	$(OUT)/$@

$(TORCH_DIR)/lib/libc10.so:
	$(MAKE) venv
	$(PYTHON_BIN)/pip install --quiet --no-deps --no-compile --target $(dir $(TORCH_DIR)) torch==$(TORCH_VERSION)
