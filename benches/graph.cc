// Builds two equal graphs through the C API and compares them. Each row has new processes, so that
// the kernel can give their peak memory. The first run in one also pays to have that memory mapped.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "keel/graph.hpp"
#include "timing.h"

namespace {

using keel::Graph;
using keel::GraphBuilder;
using keel::GraphValue;

GraphValue Add(GraphBuilder& builder, const char* op, std::initializer_list<GraphValue> operands,
               const keel_graph_attribute* attribute = nullptr,
               const keel_graph_effect* effect = nullptr) {
  static const char* const type = "f32[8,128]";
  keel_graph_node node{};
  node.size = sizeof node;
  node.op = op;
  node.operands = operands.begin();
  node.operand_count = operands.size();
  node.results = &type;
  node.result_count = 1;
  node.attributes = attribute;
  node.attribute_count = attribute != nullptr;
  node.effects = effect;
  node.effect_count = effect != nullptr;
  GraphValue result;
  keel::check(keel_graph_builder_add_node(builder.get(), &node, &result));
  return result;
}

// The tree of graph_jax.py. No two leaves are alike, and the second graph adds them in reverse.
GraphValue AddTree(GraphBuilder& builder, uint32_t nodes, bool second) {
  const uint32_t leaves = nodes / 2;
  GraphValue last = builder.add_input("f32[8,128]");
  for (uint32_t i = 0; i < leaves; ++i) {
    const uint32_t power = second ? leaves - 1 - i : i;
    const keel_graph_attribute y = {"y", &power, sizeof power};
    Add(builder, "integer_pow", {0}, &y);
  }
  const auto value = [&](uint32_t i) { return second && i < leaves ? leaves - i : i + 1; };
  for (uint32_t i = 0; i + 1 < leaves; ++i) {
    last = Add(builder, "add", {value(2 * i), value(2 * i + 1)});
  }
  return last;
}

Graph Tree(uint32_t nodes, bool second) {
  GraphBuilder builder;
  return builder.finish({AddTree(builder, nodes, second)});
}

// The second graph computes twice what the first shares.
Graph TreeWithRepeat(uint32_t nodes, bool second) {
  GraphBuilder builder;
  const GraphValue root = AddTree(builder, nodes, second);
  const GraphValue result = Add(builder, "tanh", {root});
  return builder.finish({result, second ? Add(builder, "tanh", {root}) : result});
}

Graph Chain(uint32_t nodes, bool) {
  GraphBuilder builder;
  GraphValue last = builder.add_input("f32[8,128]");
  for (uint32_t i = 0; i < nodes; ++i) last = Add(builder, "tanh", {last});
  return builder.finish({last});
}

// Every node writes one of two refs, and the graphs interleave them differently.
Graph Writes(uint32_t nodes, bool second) {
  GraphBuilder builder;
  const GraphValue refs[] = {builder.add_input("ref"), builder.add_input("ref")};
  const keel_graph_effect write = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_OPERAND, 0};
  for (uint32_t i = 0; i < nodes; ++i) {
    Add(builder, "increment", {refs[second ? i % 2 : i < nodes / 2]}, nullptr, &write);
  }
  return builder.finish({});
}

// Each level calls the one below twice.
Graph Nest(uint32_t levels, bool) {
  Graph graph = Chain(1, false);
  for (uint32_t level = 0; level < levels; ++level) {
    GraphBuilder builder;
    std::vector<GraphValue> last = {builder.add_input("f32[8,128]")};
    for (int use = 0; use < 2; ++use)
      last = builder.add_node({"call", last, {"f32[8,128]"}, {}, {graph}});
    graph = builder.finish(last);
  }
  return graph;
}

struct Run {
  double build_ms, compare_ms, peak_bytes, first_ms;
};
using Shape = Graph (*)(uint32_t size, bool second);

double PeakBytes() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024.0;
}

Run Measure(Shape shape, uint32_t size) {
  const double peak_before = PeakBytes(), start = NowNs();
  const Graph a = shape(size, false), b = shape(size, true);
  const double built = NowNs();
  if (a != b) throw std::logic_error("the graphs should be equal");
  const double end = NowNs();
  return {(built - start) / 1e6, (end - built) / 1e6, PeakBytes() - peak_before,
          (end - start) / 1e6};
}

// The third run's times, with the first's total and peak.
Run MeasureInNewProcess(Shape shape, uint32_t size) {
  static Run* const run = static_cast<Run*>(
      mmap(nullptr, sizeof(Run), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (fork() == 0) {
    Measure(shape, 4);  // Pages the code in.
    const Run first = Measure(shape, size);
    Measure(shape, size);
    const Run third = Measure(shape, size);
    *run = {third.build_ms, third.compare_ms, first.peak_bytes, first.first_ms};
    _exit(0);
  }
  int status;
  if (wait(&status) < 0 || status != 0) throw std::runtime_error("a run failed");
  return *run;
}

Run MedianRun(Shape shape, uint32_t size) {
  std::vector<Run> runs(size < 1000000 ? 9 : 3);
  for (Run& run : runs) run = MeasureInNewProcess(shape, size);
  Run median;
  for (const auto field : {&Run::build_ms, &Run::compare_ms, &Run::peak_bytes, &Run::first_ms}) {
    std::vector<double> values;
    for (const Run& run : runs) values.push_back(run.*field);
    median.*field = Median(values);
  }
  return median;
}

}  // namespace

int main() {
  std::printf("%-7s %10s %9s %11s %9s %7s %13s %16s\n", "shape", "nodes each", "build ms",
              "compare ms", "total ms", "growth", "first run ms", "peak bytes/node");
  const std::pair<const char*, Shape> shapes[] = {
      {"tree", Tree}, {"repeat", TreeWithRepeat}, {"chain", Chain}, {"writes", Writes}};
  for (const auto& [name, shape] : shapes) {
    double previous = 0;
    for (const uint32_t nodes : {10000, 100000, 1000000}) {
      const Run run = MedianRun(shape, nodes);
      const double total = run.build_ms + run.compare_ms;
      std::printf("%-7s %10u %9.2f %11.2f %9.2f ", name, nodes, run.build_ms, run.compare_ms,
                  total);
      previous ? std::printf("%6.1fx", total / previous) : std::printf("%7s", "");
      std::printf(" %13.2f %16.0f\n", run.first_ms, run.peak_bytes / (2.0 * nodes));
      previous = total;
    }
  }
  std::printf("a region used twice at each of 30 levels compares in %.3f ms\n",
              MedianRun(Nest, 30).compare_ms);
}
