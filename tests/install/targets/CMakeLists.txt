# The targets that examples/framework does not use.
cmake_minimum_required(VERSION 3.21)
project(targets LANGUAGES C)

find_package(keel ${WANTED_VERSION} REQUIRED)

add_executable(static "${EXAMPLES}/c/matmul.c")
target_link_libraries(static PRIVATE keel::static)

add_executable(tvm tvm.c)
target_link_libraries(tvm PRIVATE keel::tvm ${CMAKE_DL_LIBS})

find_package(OpenMP REQUIRED)
add_executable(openmp openmp.c)
target_link_libraries(openmp PRIVATE OpenMP::OpenMP_C keel::openmp)

install(IMPORTED_RUNTIME_ARTIFACTS keel::keel LIBRARY DESTINATION lib)
