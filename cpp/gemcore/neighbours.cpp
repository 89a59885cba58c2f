#include "gemcore/neighbours.hpp"

#include <array>

namespace gemcore {
namespace {

using Point = std::array<std::int16_t, kMaxNeighbourFeatures>;

constexpr Index kGroups = kNeighbourRows / kLanes;
constexpr Index kRecentGroups = 8;
constexpr int kAgeBits = 8;
constexpr std::uint16_t kUnknown = 0xffff;  // as a distance
constexpr float kSmoothing = 0.05f;
constexpr Index kFewClasses = 6;
constexpr Index kLatestRows = 8;
constexpr float kLatestRetention = 0.8f;

Point project(const Neighbours& neighbours, const float* input) {
  Point point;
  for (Index f = 0; f < std::ssize(neighbours.features); ++f) {
    const float value = neighbours.stretch[f] * input[neighbours.features[f] + 1];
    point[f] = static_cast<std::int16_t>(std::min(std::max(-16e3f, value), 16e3f));
  }
  return point;
}

void insert(const Neighbours& neighbours, const Point& point, Index time) {
  const Index features = std::ssize(neighbours.features), row = time & (kNeighbourRows - 1);
  std::int16_t* tile = neighbours.points + row / kNeighbourTile * features * kNeighbourTile;
  for (Index f = 0; f < features; ++f) tile[f * kNeighbourTile + row % kNeighbourTile] = point[f];
}

// Manhattan distances from `point` to a tile's rows. The sums stay in registers.
void measure_tile(const std::int16_t* tile, Index features, const Point& point,
                  std::uint16_t* distances) {
  std::uint16_t sums[kNeighbourTile] = {};
  for (Index f = 0; f < features; ++f, tile += kNeighbourTile) {
    for (Index i = 0; i < kNeighbourTile; ++i) {
      const auto difference = static_cast<std::int16_t>(tile[i] - point[f]);
      sums[i] += static_cast<std::uint16_t>(difference < 0 ? -difference : difference);
    }
  }
  std::copy_n(sums, kNeighbourTile, distances);
}

// Adds up sixteen rows' shares by class.
[[gnu::flatten]] void tally(const Lanes& labels, const Lanes& shares, Index classes,
                            float* opinion) {
  if (classes <= kFewClasses) {
    // Scattered sums into so few places would wait for each other.
    for (Index c = 0; c < classes; ++c) {
      opinion[c] = kSmoothing + (shares * (1 - (labels - float(c)).abs()).max(0.f)).sum();
    }
  } else {
    std::fill_n(opinion, classes, kSmoothing);
    for (Index i = 0; i < kLanes; ++i) opinion[static_cast<Index>(labels[i])] += shares[i];
  }
}

// Rows lie in groups of sixteen by time. Taking the nearest row at each of the sixteen places gives
// near rows with no sorting and no branch.
class Search {
 public:
  // Among the rows before time `known`.
  Search(const Neighbours& neighbours, const Point& point, Index known)
      : newest_((known - 1) / kLanes) {
    const Index features = std::ssize(neighbours.features);
    for (Index row = 0; row < std::min(known, kNeighbourRows); row += kNeighbourTile) {
      measure_tile(neighbours.points + row * features, features, point, distances_ + row);
    }
    for (Index time = known; time % kLanes != 0; ++time)
      distances_[time & (kNeighbourRows - 1)] = kUnknown;
    keys_.fill(kUnknown << kAgeBits);
  }

  // Goes on to the newest `groups` groups.
  void extend(Index groups) {
    auto keys = keys_;
    for (auto age = static_cast<std::int32_t>(scanned_); age < groups; ++age) {
      const std::uint16_t* group = distances_ + ((newest_ - age) & (kGroups - 1)) * kLanes;
#pragma GCC unroll 1  // unrolled, it is not vectorised
      for (Index i = 0; i < kLanes; ++i) keys[i] = std::min(keys[i], group[i] << kAgeBits | age);
    }
    keys_ = keys;
    scanned_ = std::max(scanned_, groups);
  }

  // A row's say falls with the square of its distance in `broad`, and much faster in `sharp`.
  [[gnu::flatten]] void vote(const Memory& memory, float* broad, float* sharp) const {
    const auto mask = static_cast<std::int32_t>(memory.capacity - 1);
    const auto newest = static_cast<std::int32_t>(memory.slot(newest_ * kLanes));
    const auto last_class = static_cast<std::int32_t>(memory.classes - 1);
    Lanes distances, weights, labels;
#pragma GCC unroll 1
    for (int i = 0; i < kLanes; ++i) {
      const std::int32_t distance = keys_[i] >> kAgeBits, age = keys_[i] & ((1 << kAgeBits) - 1);
      const std::int32_t slot = (newest - age * int{kLanes} + i) & mask;
      distances[i] = static_cast<float>(distance + 1);
      weights[i] = memory.weights[slot] * (distance == kUnknown ? 0.f : 1.f);
      labels[i] = static_cast<float>(std::min(std::max(memory.labels[slot], 0), last_class));
    }
    const Lanes closeness = (distances.minCoeff() / distances).square();
    const auto share_out = [&](const Lanes& say, float* opinion) {
      tally(labels, say * (1 / (say.sum() + 1e-30f)), memory.classes, opinion);
    };
    share_out(weights * closeness, broad);
    if (sharp) share_out(weights * closeness.square().square(), sharp);
  }

 private:
  alignas(64) std::uint16_t distances_[kNeighbourRows];
  std::array<std::int32_t, kLanes>
      keys_;  // a distance, then its group's age, so ties go to the newer
  const Index newest_;
  Index scanned_ = 0;
};

// The last label, and the recent shares of the classes: labels often come in runs.
void vote_latest(const Memory& memory, Index known, float* last, float* recent) {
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

void index_neighbours(const Neighbours& neighbours, const Memory& memory, Index time) {
  for (Index t = std::max<Index>(0, time - kNeighbourRows); t < time; ++t) {
    insert(neighbours, project(neighbours, memory.input(t)), t);
  }
}

void run_neighbours(const Neighbours& neighbours, const Segment& segment,
                    const Opinions& opinions) {
  const Memory& memory = segment.memory;
  const auto opine = [&](Index item, const Point& point, Index time, Index known) {
    known = std::min(time, std::max<Index>(known, 1));
    if (known == 0) {
      for (Index k = 0; k < kNeighbourOpinions; ++k) {
        std::fill_n(opinions.at(k, item), memory.classes, 1.f);
      }
      return;
    }
    const Index oldest = std::max(segment.oldest / kLanes, time / kLanes - kGroups + 1);
    const Index groups = (known - 1) / kLanes - oldest + 1;
    Search search(neighbours, point, known);
    search.extend(std::min(groups, kRecentGroups));
    search.vote(memory, opinions.at(0, item), nullptr);
    search.extend(groups);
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
