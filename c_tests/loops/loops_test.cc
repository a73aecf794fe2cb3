#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <limits>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "support/status.h"

namespace {

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

keel_parallel_options Options(keel_schedule schedule, int64_t grain = 0, int max_threads = 0) {
  return {sizeof(keel_parallel_options), nullptr, max_threads, schedule, grain, nullptr};
}

using RangeBody = std::function<int(int64_t begin, int64_t end, int slot)>;

keel_status For(keel_parallel_options options, int64_t begin, int64_t end, RangeBody body) {
  const auto call = [](int64_t from, int64_t to, int slot, void* data) {
    return (*static_cast<RangeBody*>(data))(from, to, slot);
  };
  return keel_parallel_for(&options, begin, end, call, &body);
}

using Corner = std::vector<int64_t>;
using TileBody = std::function<int(const int64_t* begin, const int64_t* end)>;

keel_status ForTiles(keel_parallel_options options, Corner extents, Corner tile, TileBody body) {
  const auto call = [](const int64_t* begin, const int64_t* end, int, void* data) {
    return (*static_cast<TileBody*>(data))(begin, end);
  };
  return keel_parallel_for_tiles(&options, extents.data(), tile.data(), tile.size(), call, &body);
}

struct Chunk {
  int64_t begin, end;
  int slot;
};

// The chunks of a loop in order, checked to cover the range exactly.
std::vector<Chunk> Chunks(keel_parallel_options options, int64_t begin, int64_t end) {
  std::mutex lock;
  std::vector<Chunk> chunks;
  EXPECT_OK(For(options, begin, end, [&](int64_t from, int64_t to, int slot) {
    const std::lock_guard<std::mutex> hold(lock);
    chunks.push_back({from, to, slot});
    return 0;
  }));
  std::sort(chunks.begin(), chunks.end(), [](Chunk a, Chunk b) { return a.begin < b.begin; });
  int64_t covered = begin;
  for (const Chunk& chunk : chunks) {
    EXPECT_EQ(chunk.begin, covered);
    EXPECT_LT(chunk.begin, chunk.end);
    covered = chunk.end;
  }
  EXPECT_EQ(covered, std::max(begin, end));
  return chunks;
}

int Unreached(int64_t, int64_t, int, void*) {
  ADD_FAILURE() << "the body ran";
  return 0;
}

int SumSeries(int64_t begin, int64_t end, int, void* value, void*) {
  for (int64_t i = begin; i < end; ++i) *static_cast<float*>(value) += 1.0f / (1 + i % 977);
  return 0;
}

int AddFloats(void* value, const void* next, void*) {
  *static_cast<float*>(value) += *static_cast<const float*>(next);
  return 0;
}

class Loops : public testing::TestWithParam<keel_schedule> {};
INSTANTIATE_TEST_SUITE_P(, Loops, testing::Values(KEEL_SCHEDULE_DYNAMIC, KEEL_SCHEDULE_STATIC));

TEST_P(Loops, ChunksCoverAnyRangeOnceAndKeepToTheGrain) {
  const std::pair<int64_t, int64_t> ranges[] = {{0, 0},       {5, -5},           {kMax, kMin},
                                                {0, 1},       {-3, 4},           {7, 100'003},
                                                {kMin, kMax}, {kMax - 99, kMax}, {kMin, kMin + 99}};
  for (const auto& [begin, end] : ranges) {
    for (const int64_t grain : {int64_t{1}, int64_t{7}, int64_t{4096}, kMax}) {
      for (const Chunk& chunk : Chunks(Options(GetParam(), grain), begin, end)) {
        EXPECT_EQ((static_cast<uint64_t>(chunk.begin) - begin) % grain, 0u);
      }
    }
  }
}

TEST_P(Loops, ConcurrentBodiesNeverShareASlot) {
  for (const int cap : {0, 2}) {
    const int threads = keel_parallel_num_threads();
    std::vector<std::atomic<int>> users(cap ? std::min(cap, threads) : threads);
    EXPECT_OK(For(Options(GetParam(), 0, cap), 0, 200, [&](int64_t, int64_t, int slot) {
      if (slot < 0 || slot >= static_cast<int>(users.size())) return keel_fail("slot out of range");
      if (users[slot]++ != 0) return keel_fail("slot shared");
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      return --users[slot];
    }));
  }
}

TEST_P(Loops, AFailingBodyStopsTheLoop) {
  keel_parallel_set_thread_limit(2, nullptr);
  // It would take centuries to finish.
  const auto fail_first = [](const int64_t* begin, const int64_t*) {
    return begin[0] == 0 ? keel_fail("tile 0") : 0;
  };
  EXPECT_FAILS(ForTiles(Options(GetParam()), {kMax}, {1}, fail_first), KEEL_ERROR_CALLBACK,
               "tile 0");
  keel_parallel_set_thread_limit(0, nullptr);
}

TEST_P(Loops, TilesCoverTheBoxOnce) {
  std::vector<std::atomic<int>> visits(5 * 7 * 9);
  std::atomic<int> tiles{0};
  EXPECT_OK(ForTiles(Options(GetParam()), {5, 7, 9}, {2, 0, 4}, [&](auto* begin, auto* end) {
    for (int64_t i = begin[0]; i < end[0]; ++i)
      for (int64_t j = begin[1]; j < end[1]; ++j)
        for (int64_t k = begin[2]; k < end[2]; ++k) ++visits.at((i * 7 + j) * 9 + k);
    ++tiles;
    return 0;
  }));
  EXPECT_EQ(tiles, 3 * 1 * 3);
  for (const auto& count : visits) EXPECT_EQ(count, 1);
}

TEST_P(Loops, AReductionIsBitIdenticalForEveryThreadCount) {
  // 316 is the whole part of the square root of the length.
  float expected = 0;
  for (int64_t begin = 0; begin < 100'000; begin += 316) {
    float part = 0;
    SumSeries(begin, std::min<int64_t>(begin + 316, 100'000), 0, &part, nullptr);
    expected += part;
  }
  for (const int threads : {0, 1, 2, 3, 7}) {
    const auto options = Options(GetParam(), 0, threads);
    float sum = 0;
    ASSERT_OK(keel_parallel_reduce(&options, 0, 100'000, SumSeries, AddFloats, nullptr, &sum, 4));
    EXPECT_EQ(sum, expected);
  }
}

TEST(StaticLoop, GivesEachSlotOneChunkInOrder) {
  for (const int length : {1, 3, 1000}) {
    const auto chunks = Chunks(Options(KEEL_SCHEDULE_STATIC), 0, length);
    const int slots = std::min(length, keel_parallel_num_threads());
    ASSERT_EQ(static_cast<int>(chunks.size()), slots);
    for (int slot = 0; slot < slots; ++slot) {
      EXPECT_EQ(chunks[slot].slot, slot);
      EXPECT_NEAR(chunks[slot].end - chunks[slot].begin, 1.0 * length / slots, 0.999);
    }
  }
}

TEST(DynamicLoop, OtherSlotsTakeOverFromASlowItem) {
  if (keel_parallel_num_threads() == 1) GTEST_SKIP() << "needs a second thread";
  std::atomic<int64_t> finished{0};
  EXPECT_OK(For(Options(KEEL_SCHEDULE_DYNAMIC, 0, 2), 0, 30, [&](int64_t begin, int64_t end, int) {
    while (begin == 0 && finished < 30 - end) std::this_thread::yield();
    finished += end - begin;
    return 0;
  }));
  EXPECT_EQ(finished, 30);
}

TEST(DynamicLoop, NoSlotStartsAChunkAfterItsOwnFailed) {
  std::atomic<int> chunks{0};
  const auto fail = [&](int64_t, int64_t, int) { return ++chunks, 42; };
  EXPECT_FAILS(For(Options(KEEL_SCHEDULE_DYNAMIC), 0, 1 << 20, fail), KEEL_ERROR_CALLBACK, "42");
  EXPECT_LE(chunks, keel_parallel_num_threads());
}

TEST(Tiles, EmptyAndHugeBoxesAreSafe) {
  const auto options = Options(KEEL_SCHEDULE_DYNAMIC, 0, 1);
  std::set<int64_t> ends;
  const auto note = [&](const int64_t*, const int64_t* end) { return ends.insert(end[0]), 0; };
  EXPECT_OK(ForTiles(options, {kMax, kMax, 0}, {1, 1, 1}, note));
  EXPECT_OK(ForTiles(options, {4, -1}, {1, 0}, note));
  EXPECT_TRUE(ends.empty());
  EXPECT_OK(ForTiles(options, {kMax}, {kMax - 1}, note));
  EXPECT_EQ(ends, (std::set<int64_t>{kMax - 1, kMax}));
}

TEST(Reduce, CombinesLargeValuesFromLeftToRight) {
  using Span = std::array<int64_t, 9>;
  const auto fold = [](int64_t begin, int64_t end, int, void* value, void*) {
    Span& span = *static_cast<Span*>(value);
    span[0] = begin, span[1] = end;
    return span[8] == 77 ? 0 : keel_fail("not the identity");
  };
  const auto join = [](void* value, const void* next, void*) {
    Span& left = *static_cast<Span*>(value);
    const Span& right = *static_cast<const Span*>(next);
    if (left[1] != right[0]) return keel_fail("out of order");
    left[1] = right[1];
    return 0;
  };
  Span span{};
  span[8] = 77;
  ASSERT_OK(keel_parallel_reduce(nullptr, kMin, kMax, fold, join, nullptr, &span, sizeof span));
  EXPECT_EQ(span[0], kMin);
  EXPECT_EQ(span[1], kMax);
}

TEST(Reduce, AnEmptyRangeOrAFailureLeavesTheValue) {
  float sum = 5;
  EXPECT_OK(keel_parallel_reduce(nullptr, 9, 3, SumSeries, AddFloats, nullptr, &sum, 4));
  const auto refuse = [](void*, const void*, void*) { return keel_fail("no sum"); };
  EXPECT_FAILS(keel_parallel_reduce(nullptr, 0, 99, SumSeries, refuse, nullptr, &sum, 4),
               KEEL_ERROR_CALLBACK, "no sum");
  EXPECT_EQ(sum, 5);
}

TEST(LoopInput, IsRefusedWithItsCause) {
  const auto run = [](keel_parallel_options options) {
    return keel_parallel_for(&options, 0, 9, Unreached, nullptr);
  };
  EXPECT_FAILS(run(Options(7)), KEEL_ERROR_ARGUMENT, "schedule 7");
  EXPECT_FAILS(run(Options(0, -2)), KEEL_ERROR_ARGUMENT, "grain is -2");
  EXPECT_FAILS(run(Options(0, 0, -3)), KEEL_ERROR_ARGUMENT, "max_threads is -3");
  EXPECT_FAILS(run({}), KEEL_ERROR_ARGUMENT, "size is 0");
  EXPECT_FAILS(keel_parallel_for(nullptr, 0, 9, nullptr, nullptr), KEEL_ERROR_ARGUMENT, "body");

  const auto tiles = [](Corner extents, Corner tile) {
    return ForTiles(Options(0), extents, tile, [](auto*, auto*) { return 1; });
  };
  EXPECT_FAILS(tiles({}, {}), KEEL_ERROR_ARGUMENT, "1 to 16");
  EXPECT_FAILS(tiles({}, {1}), KEEL_ERROR_ARGUMENT, "extents is NULL");
  EXPECT_FAILS(tiles(Corner(17, 1), Corner(17, 1)), KEEL_ERROR_LIMIT, "16");
  EXPECT_FAILS(tiles({4, 4}, {1, -1}), KEEL_ERROR_ARGUMENT, "tile[1] is -1");
  EXPECT_FAILS(tiles({kMax, 2}, {1, 1}), KEEL_ERROR_LIMIT, "tiles");

  float sum = 0;
  const auto reduce = [](keel_reduce_combiner combine, void* value, size_t size) {
    return keel_parallel_reduce(nullptr, 0, 9, SumSeries, combine, nullptr, value, size);
  };
  EXPECT_FAILS(reduce(nullptr, &sum, 4), KEEL_ERROR_ARGUMENT, "combine");
  EXPECT_FAILS(reduce(AddFloats, nullptr, 4), KEEL_ERROR_ARGUMENT, "value");
  EXPECT_FAILS(reduce(AddFloats, &sum, SIZE_MAX), KEEL_ERROR_LIMIT, "65536");
}

}  // namespace
