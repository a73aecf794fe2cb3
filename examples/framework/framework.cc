// A very small ML framework, made of Keel's parts: settings, allocator settings, devices, parallel
// loops and graphs. Try PYTORCH_ALLOC_CONF=tiny_max_tensor_mb:1 or KEEL_NUM_THREADS=4.
#include <algorithm>
#include <iostream>
#include <keel.hpp>
#include <map>
#include <stdexcept>
#include <vector>

namespace tiny {

const keel::Config<float> relu_slope("relu_slope", 0);

// PyTorch's allocator settings, with one key of this back end's own.
keel::AllocatorSettings allocator = keel::AllocatorSettings::global();
const auto max_tensor_mb = allocator.add_key<uint64_t>("tiny_max_tensor_mb", 1024);

keel::DeviceCache devices;

struct Tensor {
  std::vector<float> data;
  keel::DeviceId device;
  keel::GraphValue value;
};

// Runs operations at once, and records them as a graph.
class Tracer {
 public:
  Tensor input(std::vector<float> data, const char* device) {
    const auto value = builder_.add_input(type_of(data.size()));
    return {std::move(data), devices.intern(device), value};
  }

  Tensor relu(const Tensor& x) {
    // Workers see the overrides of the thread that started the loop.
    return elementwise("relu", {&x}, [&](int64_t i) {
      return x.data[i] * (x.data[i] < 0 ? relu_slope.get() : 1);
    });
  }

  Tensor square(const Tensor& x) {
    return elementwise("square", {&x}, [&](int64_t i) { return x.data[i] * x.data[i]; });
  }

  Tensor add(const Tensor& x, const Tensor& y) {
    // If `y` is too short, at() throws on a worker and the caller gets the std::out_of_range.
    return elementwise("add", {&x, &y}, [&](int64_t i) { return x.data[i] + y.data.at(i); });
  }

  keel::Graph finish(const Tensor& output) { return builder_.finish({output.value}); }

 private:
  static std::string type_of(size_t size) { return "f32[" + std::to_string(size) + "]"; }

  static std::vector<float> allocate(size_t size) {
    const uint64_t bytes = allocator.round_size(size * sizeof(float));
    if (bytes / double{1 << 20} > max_tensor_mb.get()) {
      throw std::length_error("a tensor is larger than tiny_max_tensor_mb");
    }
    return std::vector<float>(size);
  }

  template <class Kernel>
  Tensor elementwise(const char* op, const std::vector<const Tensor*>& operands, Kernel kernel) {
    std::vector<float> data = allocate(operands[0]->data.size());
    keel::GraphNode node{op, {}, {type_of(data.size())}};
    keel::DeviceSet candidates(devices);
    for (const Tensor* operand : operands) {
      node.operands.push_back(operand->value);
      candidates.insert(operand->device);
    }
    const keel::DeviceId device = candidates.pick();
    keel::parallel_for(0, data.size(), [&](int64_t i) { data[i] = kernel(i); });
    return {std::move(data), device, builder_.add_node(node)[0]};
  }

  keel::GraphBuilder builder_;
};

}  // namespace tiny

namespace {

constexpr size_t kSize = 1 << 20;

std::vector<float> ramp() {
  std::vector<float> data(kSize);
  for (size_t i = 0; i < kSize; i++) data[i] = static_cast<float>(i % 201) - 100;
  return data;
}

// Traces relu(x) + y * y with its two branches in either order, and checks the result.
keel::Graph run_model(bool relu_first) {
  tiny::Tracer tracer;
  const auto x = tracer.input(ramp(), "/job:local/device:CPU:0");
  const auto y = tracer.input(ramp(), "/job:local/device:GPU:0");
  const auto first = relu_first ? tracer.relu(x) : tracer.square(y);
  const auto second = relu_first ? tracer.square(y) : tracer.relu(x);
  const auto sum = relu_first ? tracer.add(first, second) : tracer.add(second, first);

  const float slope = tiny::relu_slope.get();
  for (size_t i = 0; i < kSize; i++) {
    const float expected = std::max(x.data[i], slope * x.data[i]) + y.data[i] * y.data[i];
    if (sum.data[i] != expected) throw std::logic_error("the results differ");
  }
  std::cout << "slope " << slope << ", assigned to " << tiny::devices.text(sum.device) << '\n';
  return tracer.finish(sum);
}

}  // namespace

int main() try {
  std::cout << "threads: " << keel::num_threads() << '\n';
  const auto leaky = tiny::relu_slope.scope(0.5f);

  // A compiler's cache would be keyed like this: the order of tracing does not matter.
  std::map<keel::Graph::Fingerprint, int> uses;
  for (const bool relu_first : {true, false}) uses[run_model(relu_first).fingerprint()]++;
  if (uses.size() != 1) throw std::logic_error("the two traces differ");

  std::cout << "Both traces are the same graph.\nThe results agree.\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
