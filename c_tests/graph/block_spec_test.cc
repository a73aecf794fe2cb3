#include <algorithm>
#include <vector>

#include "support/status.h"

namespace {

using Indices = std::vector<int64_t>;
constexpr keel_status kArgument = KEEL_ERROR_ARGUMENT, kLimit = KEEL_ERROR_LIMIT;
constexpr int64_t kShape[] = {KEEL_BLOCK_SPEC_SQUEEZED, 128};

// Has a spec whose index map is (i, j, ..., s) -> (i + s, j), and fails for a negative i.
class BlockSpec : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(keel_block_spec_new(kShape, 2, Map, this, Release, &spec));
    ASSERT_OK(keel_block_spec_new(kShape, 2, nullptr, nullptr, nullptr, &unmapped));
  }

  void TearDown() override {
    keel_block_spec_free(unmapped);
    keel_block_spec_free(spec);
    EXPECT_EQ(releases, 1);
  }

  static int Map(const int64_t* arguments, size_t count, int64_t* block, void* data) {
    static_cast<BlockSpec*>(data)->seen.assign(arguments, arguments + count);
    block[0] = arguments[0] + arguments[count - 1];
    block[1] = arguments[1];
    return arguments[0] < 0 ? keel_fail("off the grid") : 0;
  }

  static void Release(void* data) { ++static_cast<BlockSpec*>(data)->releases; }

  static Indices At(const keel_block_spec* of, const Indices& grid) {
    Indices block(2, -7);
    EXPECT_OK(keel_block_spec_block_at(of, grid.data(), grid.size(), block.data(), block.size()));
    return block;
  }

  static const keel_block_spec* Bind(const keel_block_spec* to, const Indices& extra) {
    const keel_block_spec* bound = keel_block_spec_marker();
    EXPECT_OK(keel_block_spec_with_prefetch(to, extra.data(), extra.size(), &bound));
    return bound;
  }

  const keel_block_spec* const marker = keel_block_spec_marker();
  const keel_block_spec *spec = nullptr, *unmapped = nullptr;
  Indices seen;
  int releases = 0;
};

TEST_F(BlockSpec, KeepsItsShape) {
  ASSERT_EQ(keel_block_spec_rank(spec), 2u);
  EXPECT_TRUE(std::equal(kShape, kShape + 2, keel_block_spec_shape(spec)));
  for (const keel_block_spec* shapeless : {marker, static_cast<const keel_block_spec*>(nullptr)}) {
    EXPECT_EQ(keel_block_spec_rank(shapeless), 0u);
    EXPECT_EQ(keel_block_spec_shape(shapeless), nullptr);
  }
}

TEST_F(BlockSpec, PrefetchArgumentsFollowTheGridPositionLatestFirst) {
  const keel_block_spec* once = Bind(spec, {10});
  const keel_block_spec* twice = Bind(once, {20, 30});
  EXPECT_EQ(At(once, {2, 3}), (Indices{12, 3}));
  At(twice, {2, 3});
  EXPECT_EQ(seen, (Indices{2, 3, 20, 30, 10}));
  At(spec, {2, 3});
  EXPECT_EQ(seen, (Indices{2, 3}));
  keel_block_spec_free(once);
  keel_block_spec_free(twice);
}

TEST_F(BlockSpec, ABoundSpecKeepsTheMapsDataAlive) {
  const keel_block_spec* original = spec;
  spec = Bind(original, {10});
  keel_block_spec_free(original);
  EXPECT_EQ(releases, 0);
  EXPECT_EQ(At(spec, {2, 3}), (Indices{12, 3}));
}

TEST_F(BlockSpec, SpecsWithNoMapComeBackAsTheyAre) {
  for (const auto* same : {marker, unmapped, static_cast<const keel_block_spec*>(nullptr)}) {
    const keel_block_spec* bound = Bind(same, {10});
    EXPECT_EQ(bound, same);
    keel_block_spec_free(bound);
  }
  EXPECT_EQ(At(unmapped, {2, 3}), (Indices{0, 0}));
}

TEST_F(BlockSpec, FilteringEmptiesOnlyTheMarkersPositions) {
  int a, b, c;
  std::vector<void*> values = {&a, &b, &c};
  std::vector<const keel_block_spec*> specs = {spec, marker, nullptr};
  EXPECT_FAILS(keel_block_spec_filter(values.data(), 3, specs.data(), 2), kArgument,
               "3 values and 2 specs");
  EXPECT_EQ(values[1], &b);
  EXPECT_OK(keel_block_spec_filter(values.data(), 3, specs.data(), 3));
  EXPECT_EQ(values, (std::vector<void*>{&a, nullptr, &c}));
  EXPECT_EQ(specs, (std::vector<const keel_block_spec*>{spec, nullptr, nullptr}));
  EXPECT_OK(keel_block_spec_filter(nullptr, 0, nullptr, 0));
}

TEST_F(BlockSpec, AFailedMapLeavesTheBlockAlone) {
  const int64_t grid[] = {-1, 3};
  Indices block = {7, 7};
  EXPECT_FAILS(keel_block_spec_block_at(spec, grid, 2, block.data(), 2), KEEL_ERROR_CALLBACK,
               "for [-1, 3]: off the grid");
  EXPECT_EQ(block, (Indices{7, 7}));
}

TEST_F(BlockSpec, RefusesBadArguments) {
  const int64_t negative = -2;
  const keel_block_spec* made = nullptr;
  EXPECT_FAILS(keel_block_spec_new(&negative, 1, Map, this, Release, &made), kArgument, "is -2");
  EXPECT_FAILS(keel_block_spec_new(nullptr, 1, Map, this, Release, &made), kArgument,
               "shape is NULL");
  EXPECT_FAILS(keel_block_spec_new(kShape, 1025, Map, this, Release, &made), kLimit, "1024");
  EXPECT_FAILS(keel_block_spec_new(kShape, 2, Map, this, Release, nullptr), kArgument,
               "spec is NULL");

  int64_t block[2];
  EXPECT_FAILS(keel_block_spec_block_at(nullptr, kShape, 2, block, 2), kArgument, "spec is NULL");
  EXPECT_FAILS(keel_block_spec_block_at(marker, kShape, 2, block, 2), kArgument, "marker");
  EXPECT_FAILS(keel_block_spec_block_at(spec, nullptr, 2, block, 2), kArgument, "grid is NULL");
  EXPECT_FAILS(keel_block_spec_block_at(spec, kShape, 1025, block, 2), kLimit, "1024");
  EXPECT_FAILS(keel_block_spec_block_at(spec, kShape, 2, nullptr, 2), kArgument, "block is NULL");
  EXPECT_FAILS(keel_block_spec_block_at(spec, kShape, 2, block, 1), kArgument, "rank is 2");

  EXPECT_FAILS(keel_block_spec_with_prefetch(spec, nullptr, 1, &made), kArgument, "extra is NULL");
  EXPECT_FAILS(keel_block_spec_with_prefetch(spec, kShape, 1025, &made), kLimit, "1024");
  EXPECT_FAILS(keel_block_spec_with_prefetch(spec, kShape, 1, nullptr), kArgument, "bound is NULL");
  const keel_block_spec* full = Bind(spec, Indices(1024));
  EXPECT_FAILS(keel_block_spec_with_prefetch(full, kShape, 1, &made), kLimit, "1025 prefetch");
  keel_block_spec_free(full);

  void* value = nullptr;
  EXPECT_FAILS(keel_block_spec_filter(nullptr, 1, &made, 1), kArgument, "values is NULL");
  EXPECT_FAILS(keel_block_spec_filter(&value, 1, nullptr, 1), kArgument, "specs is NULL");
  EXPECT_FAILS(keel_block_spec_filter(&value, SIZE_MAX, &made, SIZE_MAX), kLimit, "1048576");
  EXPECT_EQ(made, nullptr);
  EXPECT_EQ(releases, 0);
}

}  // namespace
