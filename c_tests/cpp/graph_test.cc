// What the C++ layer adds. c_tests/graph has the behaviour of graphs themselves.
#include "keel/graph.hpp"

#include "throws.h"

namespace {

using keel::BlockSpec;
using Indices = BlockSpec::Indices;
using namespace std::string_literals;

keel::Graph Tagged(const std::string& tag) {
  keel::GraphBuilder builder;
  const auto x = builder.add_input("f32[]");
  return builder.finish(builder.add_node({"split", {x}, {"f32[]", "i32[]"}, {{"tag", tag}}}));
}

TEST(Graph, ComparesExplainsAndFingerprints) {
  const keel::Graph a = Tagged("a\0b"s), same = Tagged("a\0b"s), other = Tagged("a\0c"s);
  EXPECT_TRUE(a == same && a != other);
  EXPECT_EQ(a.fingerprint(), same.fingerprint());
  EXPECT_NE(a.fingerprint(), other.fingerprint());
  EXPECT_EQ(a.explain(same), std::nullopt);
  EXPECT_EQ(a.explain(other),
            R"(node 0 (split): attribute "tag" is [61 00 62] in a and [61 00 63] in b)");
}

TEST(Graph, RefusalsThrowAndLeaveTheBuilderUsable) {
  keel::GraphBuilder builder;
  EXPECT_ERROR(builder.add_node({"neg", {0}}), KEEL_ERROR_ARGUMENT, "not defined yet");
  EXPECT_ERROR(builder.add_node({"a\0b"s}), KEEL_ERROR_ARGUMENT, "the op has a NUL");
  EXPECT_ERROR(builder.add_node({"f", {}, {"a\0b"s}}), KEEL_ERROR_ARGUMENT, "type has a NUL");
  EXPECT_ERROR(builder.add_extern("ref", "a\0b"s), KEEL_ERROR_ARGUMENT, "the id has a NUL");
  EXPECT_EQ(builder.add_node({"f", {}, {"a", "b"}}), (std::vector<keel::GraphValue>{0, 1}));
}

TEST(BlockSpec, BindsPrefetchArguments) {
  const BlockSpec spec({8, 128}, [](const Indices& at) { return Indices{at[0] + at[2], at[1]}; });
  EXPECT_EQ(spec.with_prefetch({10}).block_at({2, 3}), (Indices{12, 3}));
  EXPECT_EQ(spec.with_prefetch({10}).shape(), (Indices{8, 128}));
  EXPECT_EQ(BlockSpec({8}).with_prefetch({10}).block_at({2}), Indices{0});
  EXPECT_TRUE(BlockSpec::marker().with_prefetch({10}).is_marker());
  EXPECT_TRUE(BlockSpec().with_prefetch({10}).is_absent());
}

TEST(BlockSpec, AnIndexMapsFailureReachesTheCaller) {
  const BlockSpec inner({8}, [](const Indices& at) { return Indices{at.at(5)}; });
  const BlockSpec outer({8}, [&](const Indices& at) { return inner.block_at(at); });
  EXPECT_THROW(outer.block_at({1}), std::out_of_range);
  int64_t block;
  EXPECT_EQ(keel_block_spec_block_at(inner.get(), nullptr, 0, &block, 1), KEEL_ERROR_CALLBACK);
  const BlockSpec echo({8}, [](const Indices& at) { return at; });
  EXPECT_ERROR(echo.block_at({1, 2}), KEEL_ERROR_ARGUMENT, "2 indices for a block of rank 1");
}

TEST(BlockSpec, TheIndexMapLivesAsLongAsAnySpecThatHasIt) {
  const auto token = std::make_shared<int>();
  const auto map = [token](const Indices& at) { return at; };
  const long unused = token.use_count();
  EXPECT_ERROR(BlockSpec({-2}, map), KEEL_ERROR_ARGUMENT, "dimension 0");
  BlockSpec bound = BlockSpec({8}, map).with_prefetch({4});
  EXPECT_EQ(token.use_count(), unused + 1);
  bound = BlockSpec();
  EXPECT_EQ(token.use_count(), unused);
}

TEST(BlockSpec, FiltersValuesOfAnyType) {
  std::vector<std::optional<int>> values = {1, 2, 3};
  std::vector<BlockSpec> specs = {BlockSpec({8}), BlockSpec::marker(), BlockSpec()};
  keel::filter_no_block_specs(values, specs);
  EXPECT_EQ(values, (std::vector<std::optional<int>>{1, std::nullopt, 3}));
  EXPECT_TRUE(!specs[0].is_absent() && specs[1].is_absent() && specs[2].is_absent());
  values.pop_back();
  EXPECT_ERROR(keel::filter_no_block_specs(values, specs), KEEL_ERROR_ARGUMENT, "2 values and 3");
}

}  // namespace
