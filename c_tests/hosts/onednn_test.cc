#include "keel/onednn.hpp"

#include "scenarios.h"

Product::Matrix Multiply(Product& product) {
  using dnnl::memory;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  keel::OneDnnPool threads;
  dnnl::stream stream = threads.stream(engine);
  const memory::desc square({Product::kSize, Product::kSize}, memory::data_type::f32,
                            memory::format_tag::ab);
  Product::Matrix result(product.expected.size());
  dnnl::matmul(dnnl::matmul::primitive_desc(engine, square, square, square))
      .execute(stream, {{DNNL_ARG_SRC, memory(square, engine, product.left.data())},
                        {DNNL_ARG_WEIGHTS, memory(square, engine, product.right.data())},
                        {DNNL_ARG_DST, memory(square, engine, result.data())}});
  stream.wait();
  return result;
}
