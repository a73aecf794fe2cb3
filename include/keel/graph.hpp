// Graphs that compare equal whatever order their nodes were added in, and block specs.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "core.hpp"

namespace keel {

// A finished, immutable graph. Copies share it, and any number of threads may use it.
class Graph {
 public:
  using Fingerprint = std::array<uint8_t, KEEL_GRAPH_FINGERPRINT_BYTES>;

  // Takes over what keel_graph_builder_finish gave.
  explicit Graph(keel_graph* owned) : handle_(owned, keel_graph_free) {}

  bool operator==(const Graph& other) const {
    return detail::output_of<bool>(keel_graph_equal, get(), other.get());
  }
  bool operator!=(const Graph& other) const { return !(*this == other); }

  // Where this graph, called a, and `other`, called b, part; nothing if they are equal.
  std::optional<std::string> explain(const Graph& other) const {
    char* text = detail::output_of<char*>(keel_graph_explain, get(), other.get());
    if (!text) return std::nullopt;
    return detail::take_text(text);
  }

  // A digest that equal graphs share, on every machine and in every release.
  Fingerprint fingerprint() const {
    Fingerprint bytes;
    check(keel_graph_fingerprint(get(), bytes.data()));
    return bytes;
  }

  const keel_graph* get() const noexcept { return handle_.get(); }

 private:
  std::shared_ptr<keel_graph> handle_;
};

// An input or a result.
using GraphValue = keel_graph_value;

// An operation; trailing fields may be left out: `{"mul", {x, y}, {"f32[]"}}`. An effect is written
// `{KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_OPERAND, 0}`. keel_graph_node describes each field.
struct GraphNode {
  std::string op;
  std::vector<GraphValue> operands{};
  std::vector<std::string> results{};
  std::vector<std::pair<std::string, std::string>> attributes{};
  std::vector<Graph> regions{};
  std::vector<keel_graph_effect> effects{};
};

// Builds a graph in program order, on one thread at a time. A call that throws changes nothing.
class GraphBuilder {
 public:
  GraphBuilder() : handle_(detail::output_of<keel_graph_builder*>(keel_graph_builder_new)) {}

  GraphValue add_input(std::string_view type) {
    return detail::output_of<GraphValue>(keel_graph_builder_add_input, get(),
                                         detail::c_text(type, "the type").c_str());
  }

  // A constant compares by its type and bits.
  GraphValue add_constant(std::string_view type, const void* bytes, size_t size) {
    return detail::output_of<GraphValue>(keel_graph_builder_add_constant, get(),
                                         detail::c_text(type, "the type").c_str(), bytes, size);
  }

  // A ref that lives outside the graph. Equal ids mean the same object.
  GraphValue add_extern(std::string_view type, std::string_view id) {
    return detail::output_of<GraphValue>(keel_graph_builder_add_extern, get(),
                                         detail::c_text(type, "the type").c_str(),
                                         detail::c_text(id, "the id").c_str());
  }

  // Returns the node's results.
  std::vector<GraphValue> add_node(const GraphNode& node) {
    std::vector<keel_graph_attribute> attributes;
    for (const auto& [name, value] : node.attributes) {
      attributes.push_back({whole(name, "an attribute's name"), value.data(), value.size()});
    }
    std::vector<const char*> types;
    for (const auto& type : node.results) types.push_back(whole(type, "a result's type"));
    std::vector<const keel_graph*> regions;
    for (const auto& region : node.regions) regions.push_back(region.get());

    keel_graph_node added{};
    added.size = sizeof added;
    added.op = whole(node.op, "the op");
    added.attributes = attributes.data();
    added.attribute_count = attributes.size();
    added.operands = node.operands.data();
    added.operand_count = node.operands.size();
    added.results = types.data();
    added.result_count = types.size();
    added.regions = regions.data();
    added.region_count = regions.size();
    added.effects = node.effects.data();
    added.effect_count = node.effects.size();
    std::vector<GraphValue> results(types.size());
    std::iota(results.begin(), results.end(),
              detail::output_of<GraphValue>(keel_graph_builder_add_node, get(), &added));
    return results;
  }

  // Gives the graph with these outputs, and leaves the builder empty.
  Graph finish(const std::vector<GraphValue>& outputs) {
    return Graph(detail::output_of<keel_graph*>(keel_graph_builder_finish, get(), outputs.data(),
                                                outputs.size()));
  }

  keel_graph_builder* get() const noexcept { return handle_.get(); }

 private:
  // The text itself and not a copy, refused like any other if it has a NUL.
  static const char* whole(const std::string& text, const char* what) {
    if (text.find('\0') != text.npos) detail::c_text(text, what);
    return text.c_str();
  }

  detail::Handle<keel_graph_builder, keel_graph_builder_free> handle_;
};

// A block shape and an index map, the "no block spec" marker, or an absent spec. Copies share it.
class BlockSpec {
 public:
  using Indices = std::vector<int64_t>;
  // From the grid position followed by the prefetch arguments to the block's position.
  using IndexMap = std::function<Indices(const Indices&)>;

  // An absent spec.
  BlockSpec() = default;

  // With no index map, it gives the first block at every grid position.
  explicit BlockSpec(const Indices& shape, IndexMap index_map = nullptr) {
    const auto callback = index_map ? &Map::call : nullptr;
    auto map = std::make_unique<Map>(Map{std::move(index_map), shape.size()});
    const auto* made = detail::output_of<const keel_block_spec*>(
        keel_block_spec_new, shape.data(), shape.size(), callback, map.get(), &Map::release);
    map.release();
    *this = adopt(made);
  }

  static BlockSpec marker() { return adopt(keel_block_spec_marker()); }

  bool is_marker() const noexcept { return get() == keel_block_spec_marker(); }
  bool is_absent() const noexcept { return !get(); }

  Indices shape() const {
    const int64_t* sizes = keel_block_spec_shape(get());
    return Indices(sizes, sizes + keel_block_spec_rank(get()));
  }

  // The position of the block that is seen at `grid`. The index map's exceptions come through.
  Indices block_at(const Indices& grid) const {
    Indices block(keel_block_spec_rank(get()));
    detail::Relay relay;
    Map::caller = &relay;
    const keel_status status =
        keel_block_spec_block_at(get(), grid.data(), grid.size(), block.data(), block.size());
    Map::caller = nullptr;
    relay.check(status);
    return block;
  }

  // A spec whose index map gets `extra` after the grid position, and before any arguments that were
  // bound earlier. The marker, an absent spec and one with no index map come back as they are.
  BlockSpec with_prefetch(const Indices& extra) const {
    return adopt(detail::output_of<const keel_block_spec*>(keel_block_spec_with_prefetch, get(),
                                                           extra.data(), extra.size()));
  }

  const keel_block_spec* get() const noexcept { return handle_.get(); }

 private:
  struct Map {
    IndexMap function;
    size_t rank;
    // The block_at call that is about to reach a map; null if the C API was called directly.
    static inline thread_local detail::Relay* caller = nullptr;

    static int call(const int64_t* arguments, size_t count, int64_t* block, void* data) noexcept {
      const Map& map = *static_cast<Map*>(data);
      detail::Relay unheard;
      detail::Relay* relay = std::exchange(caller, nullptr);
      return (relay ? *relay : unheard).run([&] {
        const Indices position = map.function(Indices(arguments, arguments + count));
        if (position.size() != map.rank) {
          throw Error(KEEL_ERROR_ARGUMENT, "the index map gave " + std::to_string(position.size()) +
                                               " indices for a block of rank " +
                                               std::to_string(map.rank));
        }
        std::copy(position.begin(), position.end(), block);
      });
    }

    static void release(void* data) noexcept { delete static_cast<Map*>(data); }
  };

  static BlockSpec adopt(const keel_block_spec* owned) {
    BlockSpec spec;
    spec.handle_.reset(owned, keel_block_spec_free);
    return spec;
  }

  std::shared_ptr<const keel_block_spec> handle_;
};

// Wherever the spec is the marker, makes it absent and resets the value to `Value()`: a null
// pointer or an empty optional. Positions are kept, and a spec that was already absent keeps its
// value.
template <class Value>
void filter_no_block_specs(std::vector<Value>& values, std::vector<BlockSpec>& specs) {
  std::vector<void*> kept;
  for (Value& value : values) kept.push_back(std::addressof(value));
  std::vector<const keel_block_spec*> handles;
  for (const BlockSpec& spec : specs) handles.push_back(spec.get());
  check(keel_block_spec_filter(kept.data(), kept.size(), handles.data(), handles.size()));
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i]) continue;
    values[i] = Value();
    specs[i] = BlockSpec();
  }
}

}  // namespace keel
