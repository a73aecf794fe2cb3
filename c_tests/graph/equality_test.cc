// What is equal, what the explanation says, stored fingerprints, and very large graphs.
#include <gtest/gtest.h>
#include <pthread.h>

#include <cmath>
#include <thread>

#include "keel/graph.hpp"

namespace {

using keel::Graph;
using keel::GraphBuilder;
using keel::GraphNode;
using keel::GraphValue;

constexpr keel_graph_effect kRead = {KEEL_GRAPH_READ, KEEL_GRAPH_ON_OPERAND, 0};
constexpr keel_graph_effect kWrite = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_OPERAND, 0};
constexpr keel_graph_effect kCreate = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_RESULT, 0};
constexpr keel_graph_effect kPrint = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_GLOBAL, 0};

// A graph whose values 0 and 1 are its inputs.
Graph Make(const std::vector<GraphNode>& nodes, const std::vector<GraphValue>& outputs) {
  GraphBuilder builder;
  builder.add_input("t");
  builder.add_input("t");
  for (const GraphNode& node : nodes) builder.add_node(node);
  return builder.finish(outputs);
}

GraphNode Pure(const char* op, std::vector<GraphValue> operands) { return {op, operands, {"t"}}; }
GraphNode Load(GraphValue ref) { return {"load", {ref}, {"t"}, {}, {}, {kRead}}; }
GraphNode Clear(GraphValue ref) { return {"clear", {ref}, {}, {}, {}, {kWrite}}; }

Graph Constant(float number) {
  GraphBuilder builder;
  return builder.finish({builder.add_constant("f32[]", &number, sizeof number)});
}

// The explanation, or "equal", having checked that equality and the fingerprints agree with it.
std::string Compare(const Graph& a, const Graph& b) {
  const auto explanation = a.explain(b);
  EXPECT_EQ(a == b, !explanation);
  EXPECT_EQ(b == a, !explanation);
  EXPECT_EQ(a.fingerprint() == b.fingerprint(), !explanation);
  return explanation.value_or("equal");
}

std::string Compare(const GraphNode& a, const GraphNode& b) {
  return Compare(Make({a}, {2}), Make({b}, {2}));
}

TEST(Equality, IgnoresOrderDeadNodesAndRepeats) {
  const Graph a = Make({Pure("sin", {0}), Pure("cos", {1}), Pure("fma", {2, 3, 2})}, {4});
  const Graph b = Make({Pure("cos", {1}), Pure("sin", {0}), Pure("sin", {0}),
                        Pure("fma", {3, 2, 4}), Pure("f", {5})},
                       {5});
  EXPECT_EQ(Compare(a, b), "equal");
  EXPECT_EQ(Compare({"f", {}, {"t"}, {{"x", "1"}, {"y", "2"}}},
                    {"f", {}, {"t"}, {{"y", "2"}, {"x", "1"}}}),
            "equal");
}

TEST(Equality, ConstantsCompareByBits) {
  EXPECT_EQ(Compare(Constant(NAN), Constant(NAN)), "equal");
  EXPECT_EQ(Compare(Constant(0.0f), Constant(-0.0f)),
            R"(node 0 (const): attribute "bytes" is [00 00 00 00] in a and [00 00 00 80] in b)");
}

TEST(Equality, OnlyWritesOrderEffects) {
  EXPECT_EQ(Compare(Make({Clear(0), Clear(1)}, {}), Make({Clear(1), Clear(0)}, {})), "equal");
  EXPECT_EQ(Compare(Make({Load(0), Clear(1)}, {2}), Make({Clear(1), Load(0)}, {2})), "equal");
  EXPECT_EQ(Compare(Make({Load(0), Clear(0)}, {2}), Make({Clear(0), Load(0)}, {2})),
            "node 0 (load) in a, node 1 (load) in b: it reads operand 0 before any write in a and "
            "after node 0 (clear) writes operand 0 in b");
}

TEST(Equality, EveryEffectCounts) {
  const Graph once = Make({Load(0)}, {}), twice = Make({Load(0), Load(0)}, {});
  EXPECT_EQ(Compare(twice, once), "node 1 (load) in a has an effect, and no counterpart in b");
  EXPECT_EQ(Compare(once, twice), "node 1 (load) in b has an effect, and no counterpart in a");
}

TEST(Equality, AnOutsideRefIsOneResourceHoweverOftenItIsAdded) {
  const auto make = [](const char* cleared, const char* loaded) {
    GraphBuilder builder;
    builder.add_node(Clear(builder.add_extern("ref", cleared)));
    return builder.finish(builder.add_node(Load(builder.add_extern("ref", loaded))));
  };
  const GraphNode outside = {"extern", {}, {"ref"}, {{"id", "w"}}};
  GraphBuilder shared;
  for (const GraphNode& node : {outside, Clear(0), Load(0)}) shared.add_node(node);
  EXPECT_EQ(Compare(make("w", "w"), shared.finish({1})), "equal");
  EXPECT_EQ(Compare(make("w", "w"), make("v", "v")),
            R"(node 0 (extern): attribute "id" is "w" in a and "v" in b)");
}

TEST(Equality, StringsDoNotRunTogether) {
  EXPECT_NE(Compare({"f", {}, {"t"}, {{"ab", "c"}}}, {"f", {}, {"t"}, {{"a", "bc"}}}), "equal");
  EXPECT_NE(Compare({"f", {}, {"ab", "c"}}, {"f", {}, {"a", "bc"}}), "equal");
}

TEST(Explanation, NamesWhatDiffersInTheSignature) {
  GraphBuilder builder;
  EXPECT_EQ(Compare(Make({}, {}), builder.finish({})), "the number of inputs is 2 in a and 0 in b");
  builder.add_input("t");
  builder.add_input("u");
  EXPECT_EQ(Compare(Make({}, {}), builder.finish({})),
            R"(the type of input 1 is "t" in a and "u" in b)");
  EXPECT_EQ(Compare(Make({}, {0}), Make({}, {})), "the number of outputs is 1 in a and 0 in b");
  const GraphNode split = {"split", {}, {"t", "t"}};
  EXPECT_EQ(Compare(Make({split}, {2}), Make({split}, {3})),
            "output 0 is result 0 of node 0 (split) in a and result 1 of node 0 (split) in b");
}

TEST(Explanation, NamesWhatDiffersInANode) {
  EXPECT_EQ(Compare(Pure("mul", {0, 1}), Pure("mul", {1, 0})),
            "node 0 (mul): operand 0 is input 0 in a and input 1 in b");
  EXPECT_EQ(Compare(Pure("f", {0, 1}), Pure("f", {0})),
            "node 0 (f): the number of operands is 2 in a and 1 in b");
  EXPECT_EQ(Compare(Pure("f", {}), {"f", {}, {"u"}}),
            R"(node 0 (f): the type of result 0 is "t" in a and "u" in b)");
  EXPECT_EQ(Compare(Pure("f", {}), {"f", {}, {"t"}, {{"y", "2"}}}),
            R"(node 0 (f): attribute "y" is absent in a and "2" in b)");
  EXPECT_EQ(Compare(Pure("load", {0}), Load(0)),
            "node 0 (load): it has no effect in a and reads operand 0 in b");
  EXPECT_EQ(Compare(Make({Clear(0)}, {}), Make({Load(0)}, {})),
            R"(node 0 (clear) in a, node 0 (load) in b: the op is "clear" in a and "load" in b)");
}

TEST(Explanation, FollowsRegionsAndShortensLongValues) {
  const auto make = [](char last) {
    const GraphNode inner = {"f", {}, {"t"}, {{"text", std::string(100000, '.') + last}}};
    const std::vector<Graph> branches = {Make({}, {0}), Make({inner, Pure("neg", {2})}, {3})};
    return Make({Pure("sin", {0}), {"cond", {2}, {"t"}, {}, branches}}, {3});
  };
  const std::string dots(32, '.');
  EXPECT_EQ(Compare(make('x'), make('y')),
            "region 1 of node 1 (cond): node 0 (f): attribute \"text\", from byte 99968, is \"" +
                dots + "x\" in a and \"" + dots + "y\" in b");
}

std::string Hex(const Graph& graph) {
  std::string digits;
  for (const uint8_t byte : graph.fingerprint()) {
    for (const int digit : {byte >> 4, byte & 15}) digits += "0123456789abcdef"[digit];
  }
  return digits;
}

// Users store fingerprints, so these must never change.
TEST(Fingerprint, IsPinned) {
  EXPECT_EQ(Hex(GraphBuilder().finish({})), "3edda07a67d60e942ac3016c7c1640a4");
  EXPECT_EQ(Hex(Constant(1.0f)), "9e0b4325d338e8c797d35a7affc70db8");
  const Graph product = Make({Pure("mul", {0, 1})}, {2});
  EXPECT_EQ(Hex(product), "516d709933784f163a7378cb6a30db86");
  const GraphNode create = {"new", {0}, {"ref"}, {}, {}, {kCreate}};
  const GraphNode loop = {"loop",    {2, 1, 2},       {"t", "u"}, {{"b", "1"}, {"a", ""}},
                          {product}, {kWrite, kPrint}};
  EXPECT_EQ(Hex(Make({create, loop, Load(2)}, {5, 4})), "75984d924d270a08103d444230341d19");
}

void OnSmallStack(void (*body)()) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  const auto start = [](void* run) -> void* {
    EXPECT_NO_THROW((*static_cast<void (**)()>(run))());
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

Graph Chain(int length, const char* first) {
  GraphBuilder builder;
  GraphValue last = builder.add_node({"start", {}, {"t"}, {{"at", first}}})[0];
  const char* type = "t";
  keel_graph_node node{};
  node.size = sizeof node;
  node.op = "tanh";
  node.operands = &last;
  node.results = &type;
  node.operand_count = node.result_count = 1;
  for (int i = 1; i < length; ++i) {
    keel::check(keel_graph_builder_add_node(builder.get(), &node, &last));
  }
  return builder.finish({last});
}

// Each level calls the one below `uses` times.
Graph Nest(int depth, int uses, const char* innermost) {
  Graph graph = Make({Pure(innermost, {0})}, {2});
  for (int level = 0; level < depth; ++level) {
    std::vector<GraphNode> calls;
    for (GraphValue last = 1; calls.size() < size_t(uses); ++last) {
      calls.push_back({"call", {last, 0}, {"t"}, {}, {graph}});
    }
    graph = Make(calls, {GraphValue(1 + uses)});
  }
  return graph;
}

TEST(Scale, AMillionNodeChainNeedsLittleStack) {
  OnSmallStack([] {
    const Graph chain = Chain(1000000, "0");
    EXPECT_TRUE(chain == Chain(1000000, "0"));
    EXPECT_EQ(chain.explain(Chain(1000000, "1")),
              R"(node 0 (start): attribute "at" is "0" in a and "1" in b)");
  });
}

TEST(Scale, Regions256DeepNeedLittleStack) {
  OnSmallStack([] {
    const Graph nest = Nest(256, 1, "sin");
    EXPECT_EQ(Compare(nest, Nest(256, 1, "sin")), "equal");
    std::string path;
    for (int level = 0; level < 256; ++level) path += "region 0 of node 0 (call): ";
    EXPECT_EQ(Compare(nest, Nest(256, 1, "cos")),
              path + "output 0 is result 0 of node 0 (sin) in a and result 0 of node 0 (cos) in b");
  });
}

TEST(Scale, RegionsPastTheLimitAreRefused) {
  GraphBuilder builder;
  try {
    builder.add_node({"call", {}, {"t"}, {}, {Nest(256, 1, "sin")}});
    ADD_FAILURE() << "257 levels were accepted";
  } catch (const keel::Error& error) {
    EXPECT_EQ(error.status(), KEEL_ERROR_LIMIT);
    EXPECT_STREQ(error.what(), "node 0 (call): 257 levels of regions; the limit is 256");
  }
  EXPECT_EQ(builder.add_node({"call", {}, {"t"}, {}, {Nest(255, 1, "sin")}})[0], 0u);
}

// A walk that visited a region at each use would not end.
TEST(Scale, ARegionUsedTwiceAtEachLevelIsVisitedOnce) {
  for (const int depth : {30, 256}) {
    EXPECT_EQ(Compare(Nest(depth, 2, "sin"), Nest(depth, 2, "sin")), "equal");
    EXPECT_NE(Compare(Nest(depth, 2, "sin"), Nest(depth, 2, "cos")), "equal");
  }
}

TEST(Scale, ANodeMayHaveVeryManyEffects) {
  const auto make = [](bool reversed) {
    GraphNode node = {"new", {}, std::vector<std::string>(100000, "ref")};
    for (uint32_t i = 0; i < node.results.size(); ++i) {
      node.effects.push_back({KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_RESULT, i});
    }
    if (reversed) std::reverse(node.effects.begin(), node.effects.end());
    return Make({node}, {});
  };
  EXPECT_TRUE(make(false) == make(true));
}

TEST(Threads, ShareAFinishedGraph) {
  const Graph shared = Nest(3, 2, "sin"), other = Nest(4, 1, "cos");
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int round = 0; round < 50; ++round) {
        EXPECT_EQ(Compare({"call", {}, {"t"}, {}, {shared}},
                          {"call", {}, {"t"}, {}, {Nest(3, 2, "sin")}}),
                  "equal");
        EXPECT_NE(Compare(shared, other), "equal");
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
