# Configure with -Dkeel_DIR="$(python -m keel --cmake-dir)".
cmake_minimum_required(VERSION 3.18)
project(squares LANGUAGES C)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(keel 0.1.1 REQUIRED)

Python_add_library(squares MODULE squares.c)
target_link_libraries(squares PRIVATE keel::keel)
