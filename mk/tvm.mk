all: $(OUT)/libkeel_tvm.so

# TVM keeps pointers to its functions, so it is never unloaded.
$(OUT)/libkeel_tvm.so: src/hosts/tvm/keel_tvm.c include/keel.h | libkeel
	$(CC) -std=gnu11 -O2 $(WARNINGS) -fPIC -fno-plt -shared -Iinclude $< -o $@ $(LINK_KEEL) \
	  -Wl,-soname,libkeel_tvm.so,-z,nodelete,-z,defs
