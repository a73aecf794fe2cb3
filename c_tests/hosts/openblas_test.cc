#include <cblas.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "scenarios.h"

Product::Matrix Multiply(Product& product) {
  constexpr int n = Product::kSize;
  Product::Matrix result(product.expected.size());
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, product.left.data(), n,
              product.right.data(), n, 0, result.data(), n);
  return result;
}

// Above 10,000 elements, the dot products inside this routine's jobs ask for threads themselves.
TEST(OpenBlas, AJobCanCallBackIn) {
  constexpr size_t n = 10'100;
  // Packed by columns. Pages that stay zero are never really allocated.
  const std::unique_ptr<double[], decltype(&free)> lower(
      static_cast<double*>(calloc(n * (n + 1) / 2, sizeof(double))), free);
  std::fill_n(lower.get(), n, 2.0);
  std::vector<double> x(n, 1.0), expected(n, 0.0);
  expected[0] = 2.0 * n;
  cblas_dtpmv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, n, lower.get(), x.data(), 1);
  EXPECT_EQ(x, expected);
}

// Two jobs a call, whatever this machine has and whatever pool a test then chooses.
struct Installed : testing::Environment {
  void SetUp() override {
    ASSERT_EQ(keel_openblas_install(nullptr), KEEL_OK) << keel_last_error();
    openblas_set_num_threads(2);
  }
};

const auto* const installed = testing::AddGlobalTestEnvironment(new Installed);
