#include "gemcore/classify/neighbours.hpp"

#include <array>
#include <functional>
#include <limits>

#include "gemcore/simd/shorts.hpp"

namespace gemcore {
namespace {

// The features, then their sum. Sums may wrap round, since the distances made from them fit.
using Point = std::array<std::int16_t, kMaxNeighbourFeatures + 1>;

// Sixteen consecutive rows are a group. Taking the nearest row at each of a group's sixteen places
// gives near rows with no sorting and no branch. To that end a distance's lowest bits are replaced
// by the age of its group, which also gives ties to the newer row.
constexpr Index kTiles = kNeighbourRows / kNeighbourTile;
constexpr int kGroupBits = 3, kTileBits = 4;
constexpr int kAgeBits = kGroupBits + kTileBits;
constexpr std::int16_t kGroupMask = (1 << kGroupBits) - 1;
static_assert(kNeighbourTile == kLanes << kGroupBits && kTiles == 1 << kTileBits);

constexpr std::int16_t kUnknown = 0x7fff;  // as a distance
constexpr Index kRecentRows = 64;          // at least; whole tiles are searched
constexpr float kSmoothing = 0.05f;
constexpr Index kFewClasses = 6;
constexpr Index kLatestRows = 8;
constexpr float kLatestRetention = 0.8f;

std::int16_t coordinate(float value) {
  return static_cast<std::int16_t>(std::min(std::max(-16e3f, value), 16e3f));
}

// Of a row's first feature.
std::int16_t* place_of(const Neighbours& neighbours, Index time) {
  const Index row = time & (kNeighbourRows - 1), within = row % kNeighbourTile;
  return neighbours.points + (row - within) * (std::ssize(neighbours.features) + 1) + within;
}

Point project(const Neighbours& neighbours, const float* input) {
  Point point;
  std::int16_t sum = 0;
  for (Index f = 0; f < std::ssize(neighbours.features); ++f) {
    sum += point[f] = coordinate(neighbours.stretch[f] * input[neighbours.features[f] + 1]);
  }
  point[neighbours.features.size()] = sum;
  return point;
}

void insert(const Neighbours& neighbours, const Point& point, Index time) {
  std::int16_t* place = place_of(neighbours, time);
  for (Index f = 0; f <= std::ssize(neighbours.features); ++f) place[f * kNeighbourTile] = point[f];
}

constexpr int kTileRegisters = kNeighbourTile / kShorts;

// Each row's place in its tile, and its group's number.
constexpr auto kTileTables = [] {
  std::array<std::array<std::int16_t, kNeighbourTile>, 2> tables{};
  for (std::int16_t i = 0; i < kNeighbourTile; ++i) tables[0][i] = i, tables[1][i] = i / kLanes;
  return tables;
}();

// For each place, the least Manhattan distance from `point` to a tile's first `count` rows. A
// register may hold the sixteen places twice.
Shorts search_tile(const std::int16_t* tile, Index features, const Shorts* point,
                   std::int16_t count) {
  // |a - b| = a + b - 2 min(a, b), which leaves two operations for each feature instead of three.
  Shorts sums[kTileRegisters];
  unrolled<kTileRegisters>(
      [&](int r) { sums[r] = lesser(point[0], load_shorts(tile + r * kShorts)); });
  for (Index f = 1; f < features; ++f) {
    const Shorts own = point[f];
    const std::int16_t* others = tile + f * kNeighbourTile;
    unrolled<kTileRegisters>([&](int r) {
      sums[r] = each_short(std::plus(), sums[r], lesser(own, load_shorts(others + r * kShorts)));
    });
  }
  unrolled<kTileRegisters>([&](int r) {
    sums[r] = each_short(
        [](auto own, auto other, auto least, auto group) {
          return ((own - least + (other - least)) | kGroupMask) ^ group;
        },
        point[features], load_shorts(tile + features * kNeighbourTile + r * kShorts), sums[r],
        load_shorts(&kTileTables[1][r * kShorts]));
  });
  if (count < kNeighbourTile) {
    unrolled<kTileRegisters>([&](int r) {
      sums[r] = each_short(
          [](auto place, auto end, auto found) { return place < end ? found : kUnknown; },
          load_shorts(&kTileTables[0][r * kShorts]), all_shorts(count), sums[r]);
    });
  }
  Shorts least = sums[0];
  unrolled<kTileRegisters - 1>([&](int r) { least = lesser(least, sums[r + 1]); });
  return least;
}

// Shares out sixteen rows' say by class.
[[gnu::flatten]] void tally(const Lanes& labels, const Lanes& say, Index classes, float* opinion) {
  const float share = 1 / (say.sum() + 1e-30f);
  if (classes == 2) {
    const float second = (say * labels).sum();
    opinion[0] = kSmoothing + share * (say.sum() - second);
    opinion[1] = kSmoothing + share * second;
  } else if (classes <= kFewClasses) {
    // Scattered sums into so few places would wait for each other.
    for (Index c = 0; c < classes; ++c) {
      opinion[c] = kSmoothing + share * (say * (1 - (labels - float(c)).abs()).max(0.f)).sum();
    }
  } else {
    std::fill_n(opinion, classes, kSmoothing);
    for (Index i = 0; i < kLanes; ++i) opinion[static_cast<Index>(labels[i])] += share * say[i];
  }
}

class Search {
 public:
  // Among the rows before time `known`.
  Search(const Neighbours& neighbours, const Point& point, Index known)
      : neighbours_(neighbours), known_(known), newest_((known - 1) / kNeighbourTile) {
    for (Index f = 0; f <= std::ssize(neighbours.features); ++f) point_[f] = all_shorts(point[f]);
  }

  // Goes on back to the tile that holds the row at `time`.
  [[gnu::flatten]] void extend(Index time) {
    const Index features = std::ssize(neighbours_.features);
    Shorts best = least_, ages = ages_;
    for (; age_ == 0 || newest_ - age_ >= time / kNeighbourTile; ++age_) {
      const Index start = (newest_ - age_) * kNeighbourTile;
      const Shorts least =
          search_tile(place_of(neighbours_, start), features, point_,
                      static_cast<std::int16_t>(std::min(known_ - start, kNeighbourTile)));
      const auto if_nearer = [&](const Shorts& then, const Shorts& otherwise) {
        return each_short(
            [](auto a, auto b, auto yes, auto no) { return (a | kGroupMask) < b ? yes : no; },
            least, best, then, otherwise);
      };
      ages = if_nearer(all_shorts(static_cast<std::int16_t>(age_)), ages);
      best = if_nearer(least, best);
    }
    least_ = best;
    ages_ = ages;
  }

  // A row's say falls with the square of its distance in `broad`, and much faster in `sharp`.
  [[gnu::flatten]] void vote(const RecentRows& memory, float* broad, float* sharp) const {
    const auto mask = static_cast<std::int32_t>(memory.capacity - 1);
    const auto newest =
        static_cast<std::int32_t>(memory.slot((newest_ + 1) * kNeighbourTile - kLanes));
    const auto last_class = static_cast<std::int32_t>(memory.classes - 1);
    std::int16_t least[kShorts], ages[kShorts];
    store_shorts(least_, least);
    store_shorts(ages_, ages);
    std::int32_t keys[kShorts], slots[kLanes], nearest = std::numeric_limits<std::int32_t>::max();
    for (int i = 0; i < kShorts; ++i) {
      keys[i] =
          (least[i] & ~kGroupMask) << kTileBits | ages[i] << kGroupBits | (least[i] & kGroupMask);
    }
    Lanes distances, weights, labels;
#pragma omp simd reduction(min : nearest)
    for (int i = 0; i < kLanes; ++i) {
      const std::int32_t key = std::min(keys[i], keys[i + kShorts - kLanes]);
      const std::int32_t distance = key >> kAgeBits, age = key & ((1 << kAgeBits) - 1);
      slots[i] = (newest - age * int{kLanes} + i) & mask;
      distances[i] = static_cast<float>(distance) + 0.5f;
      weights[i] = distance == kUnknown >> kGroupBits ? 0.f : 1.f;
      nearest = distance < nearest ? distance : nearest;
    }
#pragma omp simd
    for (int i = 0; i < kLanes; ++i) {
      weights[i] *= memory.weights[slots[i]];
      labels[i] = static_cast<float>(std::min(std::max(memory.labels[slots[i]], 0), last_class));
    }
    const Lanes closeness = ((static_cast<float>(nearest) + 0.5f) / distances).square();
    tally(labels, weights * closeness, memory.classes, broad);
    if (sharp) tally(labels, weights * closeness.square().square(), memory.classes, sharp);
  }

 private:
  const Neighbours& neighbours_;
  Shorts point_[kMaxNeighbourFeatures + 1];
  const Index known_;
  const Index newest_;                            // tile
  int age_ = 0;                                   // of the next tile to search
  Shorts least_ = all_shorts(kUnknown), ages_{};  // of the tile in which each was found
};

// The last label, and the recent shares of the classes: labels often come in runs.
void vote_latest(const RecentRows& memory, Index known, float* last, float* recent) {
  std::fill_n(last, memory.classes, kSmoothing);
  std::fill_n(recent, memory.classes, kSmoothing);
  last[memory.label(known - 1)] += 1;
  float say = 1 - kLatestRetention;
  for (Index time = known - 1; time >= std::max<Index>(0, known - kLatestRows); --time) {
    recent[memory.label(time)] += say;
    say *= kLatestRetention;
  }
}

}  // namespace

void index_neighbours(const Neighbours& neighbours, const RecentRows& memory, Index time) {
  // A tile at a time, in which the rows are consecutive in the memory too.
  for (Index start = std::max<Index>(0, time - kNeighbourRows); start < time;) {
    const Index count = std::min(time - start, kNeighbourTile - start % kNeighbourTile);
    std::int16_t* sums = place_of(neighbours, start) + neighbours.features.size() * kNeighbourTile;
    std::fill_n(sums, count, 0);
    for (Index f = 0; f < std::ssize(neighbours.features); ++f) {
      const float *input = memory.input(start) + neighbours.features[f] + 1,
                  stretch = neighbours.stretch[f];
      std::int16_t* point = place_of(neighbours, start) + f * kNeighbourTile;
      for (Index i = 0; i < count; ++i)
        point[i] = coordinate(stretch * input[i * (memory.width + 1)]);
      for (Index i = 0; i < count; ++i) sums[i] += point[i];
    }
    start += count;
  }
}

void run_neighbours(const Neighbours& neighbours, Index reach, const Segment& segment,
                    const Opinions& opinions) {
  const RecentRows& memory = segment.memory;
  const auto opine = [&](Index item, const Point& point, Index time, Index known) {
    known = std::min(time, std::max<Index>(known, 1));
    if (known == 0 || neighbours.features.empty()) {
      for (Index k = 0; k < kNeighbourOpinions; ++k) {
        std::fill_n(opinions.at(k, item), memory.classes, 1.f);
      }
      return;
    }
    // The tile being filled has begun to replace the oldest one.
    const Index oldest = std::max(segment.oldest, time - kNeighbourRows + kNeighbourTile);
    Search search(neighbours, point, known);
    search.extend(std::max(oldest, known - kRecentRows));
    search.vote(memory, opinions.at(0, item), nullptr);
    search.extend(std::max(oldest, known - reach));
    search.vote(memory, opinions.at(1, item), opinions.at(2, item));
    vote_latest(memory, known, opinions.at(3, item), opinions.at(4, item));
  };
  segment.walk(
      [&](Index item, Index time) {
        opine(item, project(neighbours, segment.input(item)), time, time);
      },
      [&](Index item, Index time) {
        const Point point = project(neighbours, segment.input(item));
        opine(item, point, time, segment.lateness.known(time));
        insert(neighbours, point, time);
      });
}

}  // namespace gemcore
