#include <cblas.h>

#include "scenarios.h"

Product::Matrix Multiply(Product& product) {
  constexpr int n = Product::kSize;
  Product::Matrix result(product.expected.size());
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, product.left.data(), n,
              product.right.data(), n, 0, result.data(), n);
  return result;
}

// Two jobs a call, whatever this machine has and whatever pool a test then chooses.
struct Installed : testing::Environment {
  void SetUp() override {
    ASSERT_EQ(keel_openblas_install(nullptr), KEEL_OK) << keel_last_error();
    openblas_set_num_threads(2);
  }
};

const auto* const installed = testing::AddGlobalTestEnvironment(new Installed);
