# Defines keel::keel, keel::tvm and keel::openmp, for find_package and FetchContent alike.
# `shared` is the real file and not a link to it, so that a project can install it.
function(_keel_add_targets shared include_dir)
  get_filename_component(lib_dir "${shared}" DIRECTORY)

  add_library(keel::keel SHARED IMPORTED GLOBAL)
  set_target_properties(keel::keel PROPERTIES
    IMPORTED_LOCATION "${shared}"
    IMPORTED_SONAME libkeel.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")

  foreach(host IN ITEMS tvm openmp)
    add_library(keel::${host} SHARED IMPORTED GLOBAL)
    set_target_properties(keel::${host} PROPERTIES
      IMPORTED_LOCATION "${lib_dir}/libkeel_${host}.so"
      INTERFACE_LINK_LIBRARIES keel::keel
      # It must come before the host's runtime, and stay linked though the program never calls it.
      INTERFACE_LINK_OPTIONS
        "LINKER:--push-state,--no-as-needed,${lib_dir}/libkeel_${host}.so,--pop-state")
  endforeach()
endfunction()

# `requires` links what, beyond the C library, libkeel.a calls.
function(_keel_add_static_target lib_dir include_dir requires)
  add_library(keel::static STATIC IMPORTED GLOBAL)
  set_target_properties(keel::static PROPERTIES
    IMPORTED_LOCATION "${lib_dir}/libkeel.a"
    INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
    # Workers run Keel's code, so dlclose must leave a plugin that embeds it mapped.
    INTERFACE_LINK_OPTIONS "LINKER:-z,nodelete")
  target_link_libraries(keel::static INTERFACE ${requires} pthread dl rt m)
endfunction()
