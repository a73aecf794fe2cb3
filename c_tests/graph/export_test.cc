// An export has the documented bytes, and is written whole or not at all.
#include <vector>

#include "keel/graph.hpp"
#include "support/status.h"

namespace {

// Nearly every number here is below 256.
#define NUMBER(n) n, 0, 0, 0
#define ENTRY 255, 255, 255, 255

TEST(Export, HasTheDocumentedBytes) {
  keel::GraphBuilder builder;
  const keel::Graph empty = builder.finish({});
  const auto x = builder.add_input("t");
  const keel_graph_effect write = {KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_OPERAND, 0};
  const keel::Graph graph =
      builder.finish(builder.add_node({"f", {x}, {"u"}, {{"a", "b"}}, {empty, empty}, {write}}));
  // clang-format off
  const std::vector<uint8_t> expected = {
      NUMBER(2),                                            // Graphs.
      NUMBER(0), NUMBER(0), NUMBER(0), NUMBER(0),           // The region, once.
      NUMBER(1), NUMBER(1), 't',                            // Inputs.
      NUMBER(1), NUMBER(1), 'f',                            // Labels, and the op.
      NUMBER(1), NUMBER(1), 'a', NUMBER(1), 'b',            // Attributes.
      NUMBER(1), NUMBER(1), 'u', NUMBER(1), NUMBER(2),      // Results, operands and regions.
      NUMBER(1), NUMBER(1), NUMBER(1), NUMBER(0),           // Effects.
      NUMBER(1), NUMBER(0),                                 // Nodes, and the label.
      NUMBER(2), ENTRY, NUMBER(0), ENTRY, NUMBER(0),        // Edges.
      NUMBER(2), NUMBER(0), NUMBER(0),                      // Regions.
      NUMBER(1), NUMBER(0), NUMBER(0),                      // Outputs.
  };
  // clang-format on
  const std::vector<uint8_t> untouched(expected.size(), 7);
  std::vector<uint8_t> bytes = untouched;
  size_t size = 0;
  EXPECT_OK(keel_graph_export(graph.get(), bytes.data(), bytes.size() - 1, &size));
  EXPECT_EQ(size, expected.size());
  EXPECT_EQ(bytes, untouched);
  EXPECT_OK(keel_graph_export(graph.get(), bytes.data(), bytes.size(), &size));
  EXPECT_EQ(bytes, expected);
}

}  // namespace
