# Nothing that is installed records its prefix, so an installed tree can be moved.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
DIST_NAME := keel-$(VERSION)-linux-$(shell uname -m)
DIST_DIR := $(TARGET_DIR)/dist

# Some shells pass PREFIX=~/x as it is typed.
INSTALL_ROOT = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
# Read from the library itself, which an earlier make may have built with another HWLOC.
STATIC_REQUIRES = $$(readelf -d $(OUT)/libkeel.so | grep -q libhwloc && echo -lhwloc)
# $(call install_template,NAME,DIRECTORY) installs packaging/NAME.in, filled in.
install_template = sed -e 's/@VERSION@/$(VERSION)/' -e 's/@SHARED@/libkeel.so.$(VERSION)/' \
  -e "s/@STATIC_REQUIRES@/$(STATIC_REQUIRES)/" \
  packaging/$(1).in | install -D -m 644 /dev/stdin "$(INSTALL_ROOT)/$(2)/$(1)"

.PHONY: install dist test-headers

# Under sudo there is usually no cargo, and what `make` built is installed as it is.
install: $(if $(shell command -v $(CARGO)),all) ## Install into DESTDIR/PREFIX (/usr/local)
	@test ! "$(INSTALL_ROOT)" -ef . || { echo "PREFIX is the source folder: choose another" >&2; exit 1; }
	@test -f $(OUT)/libkeel.so || { echo "Nothing is built and cargo is not on PATH: run make first" >&2; exit 1; }
	install -D -m 755 $(OUT)/libkeel.so "$(INSTALL_ROOT)/lib/libkeel.so.$(VERSION)"
	ln -sf libkeel.so.$(VERSION) "$(INSTALL_ROOT)/lib/libkeel.so.0"
	ln -sf libkeel.so.0 "$(INSTALL_ROOT)/lib/libkeel.so"
	install -m 755 -t "$(INSTALL_ROOT)/lib" $(OUT)/libkeel_tvm.so $(OUT)/libkeel_openmp.so
	install -m 644 -t "$(INSTALL_ROOT)/lib" $(OUT)/libkeel.a
	install -D -m 644 -t "$(INSTALL_ROOT)/include" $(wildcard include/*.h*)
	install -D -m 644 -t "$(INSTALL_ROOT)/include/keel" $(wildcard include/keel/*)
	install -D -m 644 -t "$(INSTALL_ROOT)/share/doc/keel" LICENSE
	install -D -m 644 -t "$(INSTALL_ROOT)/lib/cmake/keel" packaging/keel-targets.cmake
	@$(call install_template,keel-config.cmake,lib/cmake/keel)
	@$(call install_template,keel-config-version.cmake,lib/cmake/keel)
	@$(call install_template,keel.pc,lib/pkgconfig)

dist: ## Pack a relocatable tarball into target/dist
	rm -rf $(DIST_DIR)/$(DIST_NAME)
	$(MAKE) --no-print-directory install DESTDIR=$(DIST_DIR) PREFIX=/$(DIST_NAME)
	tar -C $(DIST_DIR) --owner=0 --group=0 --sort=name -czf $(DIST_DIR)/$(DIST_NAME).tar.gz $(DIST_NAME)
	rm -rf $(DIST_DIR)/$(DIST_NAME)

CHECK_HEADER := $(WARNINGS) -pedantic -fsyntax-only -Iinclude
CPP_HEADERS = keel.hpp $(shell sed -n 's/.*include "\(keel\/.*\)"/\1/p' include/keel.hpp)

test-headers: ## Compile each header by itself, strictly, with gcc and clang
	@$(NEED) g++ clang
	@set -e; for cc in gcc clang; do \
	  check() { echo "$$cc $$2 $$3"; echo "#include <$$3>" | $$cc $(CHECK_HEADER) -x $$1 -std=$$2 -; }; \
	  check c c99 keel.h; \
	  check c++ c++11 keel.h; \
	  for header in $(CPP_HEADERS); do check c++ c++17 $$header; done; \
	  check c++ c++20 keel.hpp; \
	done
