// Checks that end the program, from any thread.
#pragma once

#include <stdio.h>
#include <unistd.h>

#define CHECK(condition) CHECK_EQ(!!(condition), 1)

#define CHECK_EQ(actual, expected)                                                           \
  do {                                                                                       \
    const long long actual_ = (actual), expected_ = (expected);                              \
    if (actual_ != expected_) {                                                              \
      fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #actual, actual_, \
              expected_);                                                                    \
      fflush(stdout);                                                                        \
      _exit(1);                                                                              \
    }                                                                                        \
  } while (0)

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
