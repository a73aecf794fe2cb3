// Malformed graphs and bad arguments are refused, and leave no trace in the builder.
#include "keel/graph.hpp"
#include "support/status.h"

namespace {

constexpr keel_status kArgument = KEEL_ERROR_ARGUMENT, kLimit = KEEL_ERROR_LIMIT;
constexpr keel_graph_value kUntouched = 77;
constexpr keel_graph_effect kWrite = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_OPERAND, 0};
constexpr size_t kTooManyItems = (1 << 20) + 1, kTooManyBytes = (1 << 30) + 1;

// Every test starts with one outside ref, as value 0. It must end with nothing more.
class Refusal : public testing::Test {
 protected:
  void SetUp() override { owner.add_extern("ref", "w"); }

  void TearDown() override {
    EXPECT_EQ(value, kUntouched);
    keel::GraphBuilder clean;
    clean.add_extern("ref", "w");
    const keel::GraphNode store = {"store", {0}, {"t"}, {}, {}, {kWrite}};
    EXPECT_EQ(owner.add_node(store), clean.add_node(store));
    EXPECT_EQ(owner.finish({1}).explain(clean.finish({1})), std::nullopt);
  }

  // Adds a valid node that has one of everything, after `spoil` has had its way with it.
  template <class Spoil>
  keel_status Add(Spoil spoil) {
    attributes = {{"a", "1", 1}, {"b", "2", 1}};
    operands = {0, 0};
    type = "t";
    region = empty.get();
    effects = {kWrite, {KEEL_GRAPH_READ, KEEL_GRAPH_ON_GLOBAL, 0}};
    node = {sizeof node, "f", attributes.data(), 2, operands.data(), 2,
            &type,       1,   &region,           1, effects.data(),  2};
    spoil();
    return keel_graph_builder_add_node(builder, &node, &value);
  }

  keel::GraphBuilder owner;
  keel_graph_builder* const builder = owner.get();
  const keel::Graph empty = keel::GraphBuilder().finish({});
  const std::string long_name = std::string(4097, 'x'), long_type = std::string(kTooManyItems, 'x');
  keel_graph_value value = kUntouched;
  keel_graph_node node;
  std::vector<keel_graph_attribute> attributes;
  std::vector<keel_graph_value> operands;
  const char* type;
  const keel_graph* region;
  std::vector<keel_graph_effect> effects;
};

#define EXPECT_REFUSED(spoil, status, fragment) EXPECT_FAILS(Add([&] { spoil; }), status, fragment)

TEST_F(Refusal, OfUseBeforeDefinition) {
  EXPECT_REFUSED(operands[1] = 1, kArgument,
                 "node 1 (f): operand 1 is value 1, which is not defined");
  EXPECT_REFUSED(operands[0] = UINT32_MAX, kArgument, "operand 0 is value 4294967295");
  const keel_graph_value outputs[] = {0, 1};
  keel_graph* graph = nullptr;
  EXPECT_FAILS(keel_graph_builder_finish(builder, outputs, 2, &graph), kArgument,
               "output 1 is value 1");
  EXPECT_EQ(graph, nullptr);
}

TEST_F(Refusal, OfBadEffects) {
  EXPECT_REFUSED(effects[0].index = 2, kArgument,
                 "effect 0 is on operand 2, which the node does not have");
  EXPECT_REFUSED((effects[1] = {KEEL_GRAPH_READ, KEEL_GRAPH_ON_RESULT, 1}), kArgument,
                 "effect 1 is on result 1");
  EXPECT_REFUSED((effects[1] = {KEEL_GRAPH_READ, KEEL_GRAPH_ON_RESULT, UINT32_MAX}), kArgument,
                 "result 4294967295");
  EXPECT_REFUSED((effects[1] = {KEEL_GRAPH_READ, KEEL_GRAPH_ON_OPERAND, 1}), kArgument,
                 "two effects are on value 0");
  EXPECT_REFUSED(effects[0] = effects[1], kArgument, "two effects are on the global resource");
  EXPECT_REFUSED(effects[1].index = 1, kArgument, "it must be 0");
  for (const int bad : {0, -1, 4}) {
    EXPECT_REFUSED(effects[0].access = bad, kArgument, "KEEL_GRAPH_READ");
    EXPECT_REFUSED(effects[0].on = bad, kArgument, "KEEL_GRAPH_ON_GLOBAL");
  }
}

TEST_F(Refusal, OfClashes) {
  EXPECT_REFUSED(attributes[1].name = "a", kArgument, "attribute \"a\" is given twice");
  EXPECT_FAILS(keel_graph_builder_add_extern(builder, "other", "w", &value), KEEL_ERROR_CONFLICT,
               "already has type \"ref\"");
}

TEST_F(Refusal, OfBadText) {
  for (const char* bad : {static_cast<const char*>(nullptr), "a\xff"}) {
    const std::string why = bad ? " is not UTF-8" : " is NULL";
    EXPECT_REFUSED(node.op = bad, kArgument, "node.op" + why);
    EXPECT_REFUSED(attributes[1].name = bad, kArgument, "name" + why);
    EXPECT_REFUSED(type = bad, kArgument, "type" + why);
    EXPECT_FAILS(keel_graph_builder_add_input(builder, bad, &value), kArgument, "type" + why);
    EXPECT_FAILS(keel_graph_builder_add_constant(builder, bad, "", 0, &value), kArgument, why);
    EXPECT_FAILS(keel_graph_builder_add_extern(builder, bad, "v", &value), kArgument, "type" + why);
    EXPECT_FAILS(keel_graph_builder_add_extern(builder, "t", bad, &value), kArgument, "id" + why);
  }
}

TEST_F(Refusal, OfSizesPastTheLimits) {
  const char *name = long_name.c_str(), *huge = long_type.c_str();
  EXPECT_REFUSED(node.op = name, kLimit, "4096");
  EXPECT_REFUSED(attributes[0].name = name, kLimit, "4096");
  EXPECT_REFUSED(type = huge, kLimit, "1048576");
  EXPECT_REFUSED(attributes[0].value_size = kTooManyBytes, kLimit, "1073741824");
  EXPECT_FAILS(keel_graph_builder_add_input(builder, huge, &value), kLimit, "1048576");
  EXPECT_FAILS(keel_graph_builder_add_constant(builder, huge, "", 0, &value), kLimit, "1048576");
  EXPECT_FAILS(keel_graph_builder_add_constant(builder, "t", "", kTooManyBytes, &value), kLimit,
               "1073741824");
  EXPECT_FAILS(keel_graph_builder_add_extern(builder, huge, "v", &value), kLimit, "1048576");
  EXPECT_FAILS(keel_graph_builder_add_extern(builder, "t", name, &value), kLimit, "4096");
  for (const size_t count : {kTooManyItems, SIZE_MAX}) {
    EXPECT_REFUSED(node.attribute_count = count, kLimit, "node.attributes");
    EXPECT_REFUSED(node.operand_count = count, kLimit, "node.operands");
    EXPECT_REFUSED(node.result_count = count, kLimit, "node.results");
    EXPECT_REFUSED(node.region_count = count, kLimit, "node.regions");
    EXPECT_REFUSED(node.effect_count = count, kLimit, "node.effects");
    keel_graph* graph;
    EXPECT_FAILS(keel_graph_builder_finish(builder, &value, count, &graph), kLimit, "outputs");
  }
  const std::vector<keel_graph_attribute> many(1025, {"a", huge, 1 << 20});
  EXPECT_REFUSED((node.attributes = many.data(), node.attribute_count = many.size()), kLimit,
                 "bytes of attribute values");
}

TEST_F(Refusal, OfNullInANode) {
  EXPECT_REFUSED(node.size = 0, kArgument, "node.size");
  EXPECT_REFUSED(node.attributes = nullptr, kArgument, "node.attributes is NULL");
  EXPECT_REFUSED(node.operands = nullptr, kArgument, "node.operands is NULL");
  EXPECT_REFUSED(node.results = nullptr, kArgument, "node.results is NULL");
  EXPECT_REFUSED(node.regions = nullptr, kArgument, "node.regions is NULL");
  EXPECT_REFUSED(node.effects = nullptr, kArgument, "node.effects is NULL");
  EXPECT_REFUSED(attributes[0].value = nullptr, kArgument, "value is NULL");
  EXPECT_REFUSED(region = nullptr, kArgument, "a region is NULL");
}

#define EXPECT_NULL_REFUSED(call, name) EXPECT_FAILS(call, kArgument, name " is NULL")

TEST_F(Refusal, OfNullArguments) {
  keel_graph* graph;
  EXPECT_NULL_REFUSED(keel_graph_builder_new(nullptr), "builder");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_input(nullptr, "t", &value), "builder");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_input(builder, "t", nullptr), "value");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_constant(nullptr, "t", "", 0, &value), "builder");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_constant(builder, "t", nullptr, 1, &value), "bytes");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_constant(builder, "t", "", 0, nullptr), "value");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_extern(nullptr, "t", "v", &value), "builder");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_extern(builder, "t", "v", nullptr), "value");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_node(nullptr, &node, &value), "builder");
  EXPECT_NULL_REFUSED(keel_graph_builder_add_node(builder, nullptr, &value), "node");
  EXPECT_NULL_REFUSED(keel_graph_builder_finish(nullptr, nullptr, 0, &graph), "builder");
  EXPECT_NULL_REFUSED(keel_graph_builder_finish(builder, nullptr, 1, &graph), "outputs");
  EXPECT_NULL_REFUSED(keel_graph_builder_finish(builder, nullptr, 0, nullptr), "graph");

  bool equal;
  char* text;
  uint8_t bytes[KEEL_GRAPH_FINGERPRINT_BYTES];
  EXPECT_NULL_REFUSED(keel_graph_equal(nullptr, empty.get(), &equal), "a");
  EXPECT_NULL_REFUSED(keel_graph_equal(empty.get(), nullptr, &equal), "b");
  EXPECT_NULL_REFUSED(keel_graph_equal(empty.get(), empty.get(), nullptr), "equal");
  EXPECT_NULL_REFUSED(keel_graph_explain(nullptr, empty.get(), &text), "a");
  EXPECT_NULL_REFUSED(keel_graph_explain(empty.get(), nullptr, &text), "b");
  EXPECT_NULL_REFUSED(keel_graph_explain(empty.get(), empty.get(), nullptr), "explanation");
  EXPECT_NULL_REFUSED(keel_graph_fingerprint(nullptr, bytes), "graph");
  EXPECT_NULL_REFUSED(keel_graph_fingerprint(empty.get(), nullptr), "fingerprint");
  size_t size;
  EXPECT_NULL_REFUSED(keel_graph_export(nullptr, nullptr, 0, &size), "graph");
  EXPECT_NULL_REFUSED(keel_graph_export(empty.get(), nullptr, 1, &size), "bytes");
  EXPECT_NULL_REFUSED(keel_graph_export(empty.get(), nullptr, 0, nullptr), "size");
  keel_graph_builder_free(nullptr);
  keel_graph_free(nullptr);
}

TEST(Builder, NeedsOnlyANodesOp) {
  keel::GraphBuilder builder;
  keel_graph_node node{};
  node.size = sizeof node;
  node.op = "nop";
  EXPECT_OK(keel_graph_builder_add_node(builder.get(), &node, nullptr));
  EXPECT_EQ(builder.add_constant("f32[0]", nullptr, 0), 0u);
}

}  // namespace
