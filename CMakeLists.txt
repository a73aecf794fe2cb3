# For FetchContent and add_subdirectory: builds Keel with make and cargo, and defines the same
# targets as find_package(keel). To install Keel, use `make install`.
cmake_minimum_required(VERSION 3.16...3.31)
project(keel LANGUAGES C)

option(KEEL_HWLOC "Read the machine's layout through libhwloc" ON)
set(KEEL_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds Keel")

find_program(KEEL_MAKE NAMES gmake make)
find_program(KEEL_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT KEEL_MAKE OR NOT KEEL_CARGO)
  message(FATAL_ERROR "Building Keel needs GNU make and Rust's cargo")
endif()

set(requires "")
if(KEEL_HWLOC)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(KEEL_LIBHWLOC QUIET hwloc>=2.5)
  endif()
  if(NOT KEEL_LIBHWLOC_FOUND)
    message(FATAL_ERROR "Keel needs pkg-config and hwloc 2.5 (Debian: pkg-config libhwloc-dev). "
      "Install them, or configure with -DKEEL_HWLOC=OFF")
  endif()
  set(requires ${KEEL_LIBHWLOC_LINK_LIBRARIES})
endif()

set(out "${KEEL_CARGO_TARGET_DIR}/release")
# cargo runs its own jobs, and a CMake build must not install system packages.
add_custom_target(keel_build
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS "CARGO_TARGET_DIR=${KEEL_CARGO_TARGET_DIR}"
    "${KEEL_MAKE}" --silent KEEL_SKIP_INSTALL=1 "HWLOC=$<BOOL:${KEEL_HWLOC}>"
    "CARGO=${KEEL_CARGO}" "CC=${CMAKE_C_COMPILER}"
  BYPRODUCTS "${out}/libkeel.so" "${out}/libkeel.a" "${out}/libkeel_tvm.so"
    "${out}/libkeel_openmp.so"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building Keel"
  USES_TERMINAL VERBATIM)

include(packaging/keel-targets.cmake)
_keel_add_targets("${out}/libkeel.so" "${PROJECT_SOURCE_DIR}/include")
_keel_add_static_target("${out}" "${PROJECT_SOURCE_DIR}/include" "${requires}")
foreach(target IN ITEMS keel::keel keel::static keel::tvm keel::openmp)
  add_dependencies(${target} keel_build)
endforeach()
