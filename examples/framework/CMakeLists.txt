# Against an installed Keel:  cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
# Fetching it:                cmake -B build -DKEEL_GIT_URL=URL && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(framework LANGUAGES CXX)

if(KEEL_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(keel GIT_REPOSITORY "${KEEL_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(keel)
else()
  find_package(keel 0.1 REQUIRED)
endif()

add_executable(framework framework.cc)
target_compile_features(framework PRIVATE cxx_std_17)
target_link_libraries(framework PRIVATE keel::keel)
