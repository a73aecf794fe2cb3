#include "keel/eigen.hpp"

#include "scenarios.h"

namespace {

Product::Matrix Contract(Product& product, const Eigen::ThreadPoolDevice& device) {
  const auto view = [](Product::Matrix& matrix) {
    using Tensor = Eigen::Tensor<float, 2, Eigen::RowMajor>;
    return Eigen::TensorMap<Tensor>(matrix.data(), Product::kSize, Product::kSize);
  };
  const Eigen::array<Eigen::IndexPair<int>, 1> inner = {Eigen::IndexPair<int>(1, 0)};
  Product::Matrix result(product.expected.size());
  view(result).device(device) = view(product.left).contract(view(product.right), inner);
  return result;
}

TEST_P(OnPoolOf, ADeviceFromOutsideWorksInsideTasks) {
  keel::EigenPool threads;
  const Eigen::ThreadPoolDevice device = threads.device();
  EXPECT_EQ(device.numThreads(), GetParam());
  keel::launch(0, [&](const keel::Task& task) {
    task.barrier();
    Product product(task.id());
    EXPECT_TRUE(Contract(product, device) == product.expected);
  });
}

TEST(EigenPool, ClosuresHaveDistinctThreadIdsEvenAfterThePoolsOwnerHasGone) {
  keel::EigenPool threads(keel::Pool(3));
  EXPECT_EQ(threads.NumThreads(), 3);
  EXPECT_EQ(threads.CurrentThreadId(), -1);
  std::atomic<int> ids{0};
  Eigen::Barrier done(3);
  for (int index = 0; index < 3; ++index) {
    threads.Schedule([&] {
      for (ids |= 1 << threads.CurrentThreadId(); ids != 0b111;) std::this_thread::yield();
      done.Notify();
    });
  }
  done.Wait();
}

}  // namespace

Product::Matrix Multiply(Product& product) { return Contract(product, keel::EigenPool().device()); }
