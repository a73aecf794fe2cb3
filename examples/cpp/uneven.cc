// A model with one uneven op, which docs/slow.md diagnoses. usage: uneven static|dynamic
#include <chrono>
#include <cmath>
#include <iostream>
#include <keel.hpp>
#include <string>
#include <vector>

namespace {

constexpr int kTokens = 512, kWidth = 64, kLayers = 20;
using Matrix = std::vector<float>;

float dot(const float* a, const float* b) {
  float sum = 0;
  for (int i = 0; i < kWidth; ++i) sum += a[i] * b[i];
  return sum;
}

// Every row costs the same.
void project(const Matrix& x, const Matrix& weights, int64_t row, Matrix& y) {
  for (int i = 0; i < kWidth; ++i) {
    y[row * kWidth + i] = std::tanh(dot(&x[row * kWidth], &weights[i * kWidth]));
  }
}

// A token attends to those before it, so each row costs more than the last.
void attend(const Matrix& y, int64_t row, Matrix& x) {
  float total = 0, mix[kWidth] = {};
  for (int64_t other = 0; other <= row; ++other) {
    const float weight = std::exp(dot(&y[row * kWidth], &y[other * kWidth]) / 8);
    total += weight;
    for (int i = 0; i < kWidth; ++i) mix[i] += weight * y[other * kWidth + i];
  }
  for (int i = 0; i < kWidth; ++i) x[row * kWidth + i] += mix[i] / total;
}

Matrix wave(size_t rows) {
  Matrix matrix(rows * kWidth);
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = std::sin(0.37f * i) / 4;
  return matrix;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string choice = argc == 2 ? argv[1] : "";
  if (choice != "static" && choice != "dynamic") {
    std::cerr << "usage: uneven static|dynamic\n";
    return 2;
  }
  const auto schedule = choice == "static" ? keel::Schedule::kStatic : keel::Schedule::kDynamic;

  const Matrix weights = wave(kWidth);
  Matrix x = wave(kTokens), y = x;
  const auto project_row = [&](int64_t row) { project(x, weights, row, y); };
  const auto attend_row = [&](int64_t row) { attend(y, row, x); };
  const auto layer = [&] {
    keel::parallel_for(0, kTokens, project_row, keel::Options().label("project"));
    keel::parallel_for(0, kTokens, attend_row, keel::Options().label("attend").schedule(schedule));
  };
  layer();  // It starts the workers.

  const keel::Pool pool = keel::Pool::current();
  const keel::Counters before = pool.counters();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kLayers; ++i) layer();
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;

  std::cout << "threads: " << pool.num_threads() << ", elapsed ns: " << time.count()
            << ", last output: " << x.back() << "\n\n"
            << (pool.counters() - before).describe();
}
