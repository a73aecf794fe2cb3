// Builds dataflow graphs and compares them, whatever order their nodes were added in. It also has
// block specs, which say which block of an operand a kernel sees. keel.h has the details.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "core.hpp"

namespace keel {

// A finished graph, which never changes. Copies share it, and any number of threads may use it at
// once. Two graphs are equal if they are the same program, as keel_graph_equal describes.
class Graph {
 public:
  using Fingerprint = std::array<uint8_t, KEEL_GRAPH_FINGERPRINT_BYTES>;

  // Takes ownership of a graph that keel_graph_builder_finish gave.
  explicit Graph(keel_graph* owned) : handle_(owned, keel_graph_free) {}

  bool operator==(const Graph& other) const {
    return detail::output_of<bool>(keel_graph_equal, get(), other.get());
  }
  bool operator!=(const Graph& other) const { return !(*this == other); }

  // Returns a sentence that says where the graphs differ and how, or std::nullopt if they are
  // equal. The sentence calls this graph "a" and `other` "b".
  std::optional<std::string> explain(const Graph& other) const {
    char* text = detail::output_of<char*>(keel_graph_explain, get(), other.get());
    if (!text) return std::nullopt;
    return detail::take_text(text);
  }

  // Returns a hash that is the same for equal graphs, on every machine and in every release. It is
  // not a cryptographic hash.
  Fingerprint fingerprint() const {
    Fingerprint bytes;
    check(keel_graph_fingerprint(get(), bytes.data()));
    return bytes;
  }

  const keel_graph* get() const noexcept { return handle_.get(); }

 private:
  std::shared_ptr<keel_graph> handle_;
};

// Identifies an input, a constant, an outside ref or a node's result in the graph being built.
using GraphValue = keel_graph_value;

// Describes one operation; keel_graph_node says what each field means. You may leave out trailing
// fields, as in `{"mul", {x, y}, {"f32[]"}}`. Write an effect as
// `{KEEL_GRAPH_WRITE, KEEL_GRAPH_ON_OPERAND, 0}`.
struct GraphNode {
  std::string op;
  std::vector<GraphValue> operands{};
  std::vector<std::string> results{};
  std::vector<std::pair<std::string, std::string>> attributes{};
  std::vector<Graph> regions{};
  std::vector<keel_graph_effect> effects{};
};

// Collects the inputs and nodes of a graph, which you add in program order. Only one thread at a
// time may use a builder. A call that throws leaves the builder as it was.
class GraphBuilder {
 public:
  GraphBuilder() : handle_(detail::output_of<keel_graph_builder*>(keel_graph_builder_new)) {}

  // Adds the graph's next input. A type is any text, and is compared byte for byte.
  GraphValue add_input(std::string_view type) {
    return detail::output_of<GraphValue>(keel_graph_builder_add_input, get(),
                                         detail::c_text(type, "the type").c_str());
  }

  // Adds a constant and copies its bytes. Constants are equal if their types and bytes are.
  GraphValue add_constant(std::string_view type, const void* bytes, size_t size) {
    return detail::output_of<GraphValue>(keel_graph_builder_add_constant, get(),
                                         detail::c_text(type, "the type").c_str(), bytes, size);
  }

  // Adds a ref to an object that lives outside the graph. Equal ids mean the same object, so adding
  // an id again returns the same value, and throws an Error if the type differs.
  GraphValue add_extern(std::string_view type, std::string_view id) {
    return detail::output_of<GraphValue>(keel_graph_builder_add_extern, get(),
                                         detail::c_text(type, "the type").c_str(),
                                         detail::c_text(id, "the id").c_str());
  }

  // Adds a node, and returns one value for each of its results.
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

  // Returns the graph with these outputs, and leaves the builder empty and ready for another.
  Graph finish(const std::vector<GraphValue>& outputs) {
    return Graph(detail::output_of<keel_graph*>(keel_graph_builder_finish, get(), outputs.data(),
                                                outputs.size()));
  }

  keel_graph_builder* get() const noexcept { return handle_.get(); }

 private:
  // Returns text.c_str() without making a copy. Like detail::c_text, it throws if `text` has a NUL.
  static const char* whole(const std::string& text, const char* what) {
    if (text.find('\0') != text.npos) detail::c_text(text, what);
    return text.c_str();
  }

  detail::Handle<keel_graph_builder, keel_graph_builder_free> handle_;
};

// Says which block of an operand a kernel sees at each position of its grid. It holds a block shape
// and an index map, unless it is absent or is the marker for an operand that has no blocks. It
// never changes, and copies share it.
class BlockSpec {
 public:
  using Indices = std::vector<int64_t>;
  // Gets the grid position followed by the prefetch arguments, and returns the block's position,
  // with one index for each dimension of the shape. Several threads may call it at once.
  using IndexMap = std::function<Indices(const Indices&)>;

  // Makes an absent spec.
  BlockSpec() = default;

  // Makes a spec with this block shape. Without an index map, it gives the first block at every
  // grid position.
  explicit BlockSpec(const Indices& shape, IndexMap index_map = nullptr) {
    const auto callback = index_map ? &Map::call : nullptr;
    auto map = std::make_unique<Map>(Map{std::move(index_map), shape.size()});
    const auto* made = detail::output_of<const keel_block_spec*>(
        keel_block_spec_new, shape.data(), shape.size(), callback, map.get(), &Map::release);
    map.release();
    *this = adopt(made);
  }

  // Returns the marker, which says that an operand has no blocks.
  static BlockSpec marker() { return adopt(keel_block_spec_marker()); }

  bool is_marker() const noexcept { return get() == keel_block_spec_marker(); }
  bool is_absent() const noexcept { return !get(); }

  Indices shape() const {
    const int64_t* sizes = keel_block_spec_shape(get());
    return Indices(sizes, sizes + keel_block_spec_rank(get()));
  }

  // Returns the position of the block that the kernel sees at the position `grid`. If the index map
  // throws, this call rethrows that exception.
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

  // Returns a spec whose index map gets the grid position, then `extra`, then any arguments that
  // were already bound. The marker, an absent spec and a spec with no index map are returned
  // unchanged.
  BlockSpec with_prefetch(const Indices& extra) const {
    return adopt(detail::output_of<const keel_block_spec*>(keel_block_spec_with_prefetch, get(),
                                                           extra.data(), extra.size()));
  }

  const keel_block_spec* get() const noexcept { return handle_.get(); }

 private:
  struct Map {
    IndexMap function;
    size_t rank;
    // Carries the map's exception to the block_at() call that this thread is making. It is null if
    // the map was reached through the C API directly.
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

// Blanks out the operands that have no blocks. Wherever specs[i] is the marker, it makes that spec
// absent and sets values[i] to `Value()`, such as a null pointer or an empty optional. Every other
// position stays as it is, including those whose spec was already absent. Throws an Error if the
// vectors differ in length.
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
