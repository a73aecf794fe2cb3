// What every library must do on Keel. A test program includes this once, and defines Multiply.
#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <atomic>
#include <thread>
#include <vector>

#include "keel/parallel.hpp"
#include "support/cpus.h"

// Square, row-major matrices of small integers, so that any order of summing gives the same floats.
struct Product {
  static constexpr int kSize = 256;

  explicit Product(int seed) {
    for (int index = 0; index < kSize * kSize; ++index) {
      left[index] = (index * 7 + seed) % 11 - 5;
      right[index] = (index * 5 + seed) % 13 - 6;
    }
    for (int row = 0; row < kSize; ++row) {
      for (int inner = 0; inner < kSize; ++inner) {
        for (int column = 0; column < kSize; ++column) {
          expected[row * kSize + column] +=
              left[row * kSize + inner] * right[inner * kSize + column];
        }
      }
    }
  }

  using Matrix = std::vector<float>;
  Matrix left = Matrix(kSize * kSize), right = left, expected = left;
};

// Multiplies with the library under test, on the calling thread's current pool.
Product::Matrix Multiply(Product& product);

inline void ExpectRightProducts(int seed, int count = 10) {
  Product product(seed);
  while (count--) ASSERT_TRUE(Multiply(product) == product.expected);
}

struct OnPoolOf : testing::TestWithParam<int> {
  keel::Pool pool{GetParam()};
  keel::PoolScope scope{pool};
};

INSTANTIATE_TEST_SUITE_P(Threads, OnPoolOf, testing::Values(1, 2, 3, 8));

TEST_P(OnPoolOf, OneCaller) { ExpectRightProducts(0); }

TEST_P(OnPoolOf, FourCallersAtOnce) {
  std::vector<std::thread> callers;
  for (int seed = 0; seed < 4; ++seed) {
    callers.emplace_back([this, seed] {
      const keel::PoolScope own(pool);
      ExpectRightProducts(seed);
    });
  }
  for (auto& caller : callers) caller.join();
}

TEST_P(OnPoolOf, TasksThatOccupyEveryThread) {
  keel::launch(0, [](const keel::Task& task) {
    task.barrier();
    ExpectRightProducts(task.id(), 3);
  });
}

TEST_P(OnPoolOf, JobsThatOccupyEveryThread) {
  std::atomic<int> started{0};
  std::vector<keel::Job> jobs;
  for (int seed = 0; seed < GetParam(); ++seed) {
    jobs.emplace_back([&, seed] {
      for (++started; started < GetParam();) std::this_thread::yield();
      ExpectRightProducts(seed, 3);
    });
  }
  while (started < GetParam()) std::this_thread::yield();
  for (auto& job : jobs) job.wait();
}

TEST_P(OnPoolOf, AForkedChild) {
  ExpectRightProducts(0, 1);
  InChild([] { ExpectRightProducts(1); });
}

// A passive worker uses CPU time only if it is given work.
TEST(Workers, DoPartOfTheWork) {
  static std::atomic<pthread_t> worker;
  keel::PoolOptions options;
  options.num_threads = 2;
  options.wait_policy = keel::WaitPolicy::kPassive;
  options.on_thread_start = [](int index) {
    if (index == 0) worker = pthread_self();
  };
  const keel::Pool pool(options);
  const keel::PoolScope scope(pool);
  while (!worker) std::this_thread::yield();
  clockid_t clock;
  ASSERT_EQ(pthread_getcpuclockid(worker, &clock), 0);

  Product product(0);
  for (int round = 0; round < 20000; ++round) {
    ASSERT_TRUE(Multiply(product) == product.expected);
    timespec used;
    clock_gettime(clock, &used);
    if (used.tv_sec > 0 || used.tv_nsec > 20'000'000) return;
  }
  FAIL() << "the worker was idle";
}
