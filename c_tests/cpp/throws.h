#pragma once

#include <gtest/gtest.h>

#include "keel/core.hpp"

template <class Body>
testing::AssertionResult Throws(Body body, keel_status expected, const std::string& fragment) {
  try {
    body();
  } catch (const keel::Error& error) {
    if (error.status() == expected && std::string(error.what()).find(fragment) != fragment.npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "status " << error.status() << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// The statement throws a keel::Error with `status`, whose message contains `fragment`.
#define EXPECT_ERROR(statement, status, fragment) \
  EXPECT_TRUE(Throws([&] { statement; }, status, fragment))
