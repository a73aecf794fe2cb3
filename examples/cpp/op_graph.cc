// An op-graph executor on a task group, running one gated feed-forward block. Independent ops
// overlap, and each op's loop takes the threads that are idle. Try KEEL_TRACE=trace.json.
#include <atomic>
#include <cmath>
#include <deque>
#include <functional>
#include <iostream>
#include <keel.hpp>
#include <stdexcept>
#include <vector>

namespace {

constexpr int kRows = 256, kWidth = 256;

struct Op;
using Inputs = std::vector<Op*>;
// Computes one row of an op's output.
using Kernel = std::function<void(const Inputs& inputs, int64_t row, float* out)>;

struct Op {
  const char* name;
  Inputs inputs;
  Kernel kernel;
  std::vector<Op*> successors;
  std::atomic<size_t> unfinished_inputs;
  std::vector<float> output = std::vector<float>(kRows * kWidth);

  float* row(int64_t index) { return &output[index * kWidth]; }
  void compute(int64_t index) { kernel(inputs, index, row(index)); }
};

class Graph {
 public:
  Op* add(const char* name, const Inputs& inputs, Kernel kernel) {
    Op& op = ops_.emplace_back();
    op.name = name;
    op.inputs = inputs;
    op.kernel = std::move(kernel);
    for (Op* input : inputs) input->successors.push_back(&op);
    return &op;
  }

  // If an op throws, the ops that have not started are dropped, and this throws too.
  void run() {
    for (Op& op : ops_) op.unfinished_inputs = op.inputs.size();
    keel::TaskGroup group;
    for (Op& op : ops_) {
      if (op.inputs.empty()) start(group, op);
    }
    group.wait();
  }

  // Every op was added after its inputs.
  void run_serially() {
    for (Op& op : ops_) {
      for (int64_t row = 0; row < kRows; ++row) op.compute(row);
    }
  }

 private:
  static void start(keel::TaskGroup& group, Op& op) {
    const auto job = [&group, &op] {
      keel::parallel_for(0, kRows, [&](int64_t row) { op.compute(row); });
      // The last input to finish starts an op, so no thread ever blocks on a dependency.
      for (Op* next : op.successors) {
        if (--next->unfinished_inputs == 0) start(group, *next);
      }
    };
    group.run(job, op.name);  // The loop inside takes this label too.
  }

  std::deque<Op> ops_;  // It keeps their addresses as it grows.
};

void embed(const Inputs&, int64_t row, float* out) {
  for (int i = 0; i < kWidth; ++i) out[i] = std::cos(0.01f * row * i);
}

Kernel matmul(float seed) {
  std::vector<float> weights(kWidth * kWidth);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(seed * i) / 16;
  return [weights](const Inputs& in, int64_t row, float* out) {
    const float* const x = in[0]->row(row);
    for (int i = 0; i < kWidth; ++i) {
      float sum = 0;
      for (int k = 0; k < kWidth; ++k) sum += x[k] * weights[i * kWidth + k];
      out[i] = sum;
    }
  };
}

template <class Function>
Kernel elementwise(Function function) {
  return [function](const Inputs& in, int64_t row, float* out) {
    const float *a = in[0]->row(row), *b = in[1]->row(row);
    for (int i = 0; i < kWidth; ++i) out[i] = function(a[i], b[i]);
  };
}

float swiglu(float gate, float up) { return gate / (1 + std::exp(-gate)) * up; }

// Returns the last op.
Op* build_block(Graph& graph) {
  Op* const x = graph.add("embed", {}, embed);
  Op* const gate = graph.add("gate", {x}, matmul(1));
  Op* const up = graph.add("up", {x}, matmul(2));
  Op* const skip = graph.add("skip", {x}, matmul(3));
  Op* const hidden = graph.add("swiglu", {gate, up}, elementwise(swiglu));
  Op* const down = graph.add("down", {hidden}, matmul(4));
  return graph.add("add", {down, skip}, elementwise(std::plus<float>()));
}

}  // namespace

int main() try {
  Graph graph, reference;
  const Op* const result = build_block(graph);
  const Op* const expected = build_block(reference);
  reference.run_serially();
  graph.run();
  if (result->output != expected->output) throw std::logic_error("the results differ");

  std::cout << "threads: " << keel::num_threads() << "\nThe results agree.\n\n"
            << keel::Pool::current().counters().describe();
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
