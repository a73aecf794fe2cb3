# The manylinux wheel. `pip install .` runs the same backend, with the system's compiler and no hwloc.

WHEEL_GLIBC := 2.28
WHEEL_ARCH := $(shell uname -m)
WHEEL_PLATFORM := manylinux_$(subst .,_,$(WHEEL_GLIBC))_$(WHEEL_ARCH)
WHEEL_DIR := $(TARGET_DIR)/manylinux
WHEEL_CC := $(CURDIR)/scripts/manylinux-cc
WITH_ZIG := ZIG_PYTHON=$(PYTHON_BIN)/python ZIG_TARGET=$(WHEEL_ARCH)-linux-gnu.$(WHEEL_GLIBC) \
  ZIG_GLOBAL_CACHE_DIR=$(WHEEL_DIR)/zig ZIG_LOCAL_CACHE_DIR=$(WHEEL_DIR)/zig

HWLOC_DEBIAN_VERSION := 2.9.0-1
FETCHED_HWLOC := $(WHEEL_DIR)/hwloc-$(HWLOC_DEBIAN_VERSION).tar
HWLOC_TARBALL ?= $(if $(shell command -v apt-get),$(FETCHED_HWLOC))
WHEEL_HWLOC := $(and $(USES_HWLOC),$(HWLOC_TARBALL),$(WHEEL_DIR)/static-$(notdir $(HWLOC_TARBALL)))
# Keel reads only CPUs and memory. Without these, hwloc needs no other library and opens no plugin.
HWLOC_WITHOUT := shared plugins io libxml2 libudev cairo readme

.PHONY: wheel sdist

wheel: venv $(addsuffix /libhwloc.a,$(WHEEL_HWLOC)) ## Build the manylinux wheel into target/dist
	@test -z "$(USES_HWLOC)" || test -n "$(WHEEL_HWLOC)" || echo "This wheel will have no hwloc," \
	  "since there is no apt to fetch its source. Set HWLOC_TARBALL to a release of hwloc 2." >&2
	rm -rf $(DIST_DIR)/keel-*.whl $(WHEEL_DIR)/unchecked
	$(WITH_ZIG) KEEL_WHEEL_CC=$(WHEEL_CC) KEEL_WHEEL_HWLOC=$(WHEEL_HWLOC) CARGO=$(CARGO) \
	  $(PYTHON_BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
	  --wheel-dir $(WHEEL_DIR)/unchecked .
	@# With no patcher, it fails where it would otherwise copy a library of this machine.
	$(PYTHON_BIN)/auditwheel repair --patcher none --only-plat --plat $(WHEEL_PLATFORM) \
	  --wheel-dir $(DIST_DIR) $(WHEEL_DIR)/unchecked/*.whl

sdist: venv ## Pack the Python package's source into target/dist
	$(PYTHON_BIN)/hatchling build --target sdist --directory $(DIST_DIR)

$(FETCHED_HWLOC):
	@$(NEED) libhwloc-dev
	scripts/hwloc-source $(HWLOC_DEBIAN_VERSION) $@

# Debian's libhwloc.a is not position-independent, and its libhwloc.so needs a newer glibc.
$(WHEEL_DIR)/static-%/libhwloc.a: $(HWLOC_TARBALL) mk/wheel.mk $(WHEEL_CC) | venv
	@$(NEED) bzip2 pkg-config
	rm -rf $(@D) && mkdir -p $(@D)/source
	tar -xf $< -C $(@D)/source --strip-components=1
	cd $(@D)/source && export $(WITH_ZIG) && { \
	  ./configure CC=$(WHEEL_CC) CFLAGS=-O2 --enable-static --with-pic --disable-dependency-tracking \
	    $(addprefix --disable-,$(HWLOC_WITHOUT)) && \
	  $(MAKE) -C hwloc; } >../log 2>&1 || { tail -n 40 $(@D)/log >&2; exit 1; }
	cp $(@D)/source/COPYING $(@D)/source/hwloc/.libs/libhwloc.a $(@D)
	rm -rf $(@D)/source
