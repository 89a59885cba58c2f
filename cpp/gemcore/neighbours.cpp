#include "gemcore/neighbours.hpp"

#include <array>
#include <cstring>

namespace gemcore {
namespace {

using Keys = Eigen::Array<std::int32_t, kLanes, 1, Eigen::DontAlign>;
using Point = std::array<float, kMaxNeighbourFeatures>;

constexpr Index kRecentGroups = 8;
constexpr int kAgeBits = 8;
constexpr float kFar = 1e12f;
constexpr float kSmoothing = 0.03f;
constexpr Index kLatestRows = 16;
constexpr float kLatestRetention = 0.8f;

template <class To, class From>
To same_bits(const From& from) {
  To to;
  std::memcpy(to.data(), from.data(), sizeof to);
  return to;
}

Lanes* group_at(const Neighbours& neighbours, Index group) {
  return neighbours.points + (group & (kNeighbourGroups - 1)) * std::ssize(neighbours.features);
}

Point project(const Neighbours& neighbours, const float* input) {
  Point point;
  for (Index f = 0; f < std::ssize(neighbours.features); ++f) {
    point[f] = neighbours.stretch[f] * input[neighbours.features[f] + 1];
  }
  return point;
}

void insert(const Neighbours& neighbours, const Point& point, Index time) {
  Lanes* group = group_at(neighbours, time / kLanes);
  for (Index f = 0; f < std::ssize(neighbours.features); ++f) group[f][time % kLanes] = point[f];
}

// Finds the nearest row in each lane, which needs no sorting and no branch. A key is a squared
// distance whose lowest bits are replaced by the age of its group.
class Search {
 public:
  // Among the rows before time `known`.
  Search(const Neighbours& neighbours, const Point& point, Index known)
      : neighbours_(neighbours), point_(point), newest_((known - 1) / kLanes) {
    Lanes unknown;
    for (Index lane = 0; lane < kLanes; ++lane) {
      unknown[lane] = newest_ * kLanes + lane < known ? 0 : kFar;
    }
    scan<1>(0, unknown);
  }

  // Goes on to the groups younger than `age`.
  [[gnu::flatten]] void extend(Index age) {
    for_each_tile<kTileRows * 2>(scanned_, age, [&](auto count, Index start) {
      scan<decltype(count)::value>(start, Lanes::Zero());
    });
    scanned_ = std::max(scanned_, age);
  }

  // Each row's say falls with its distance, relative to the nearest's, to the `squarings`.
  [[gnu::flatten]] void vote(const Memory& memory, int squarings, float* opinion) const {
    const Lanes distances = same_bits<Lanes>(keys_) + 1e-6f;
    Lanes say = distances.minCoeff() / distances;
    for (int i = 0; i < squarings; ++i) say = say.square();
    std::fill_n(opinion, memory.classes, 0.f);
    float total = 1e-30f;
    for (Index lane = 0; lane < kLanes; ++lane) {
      const Index time = (newest_ - (keys_[lane] & ((1 << kAgeBits) - 1))) * kLanes + lane;
      const float weight = distances[lane] < kFar / 2 ? say[lane] * memory.weight(time) : 0;
      opinion[memory.label(time)] += weight;
      total += weight;
    }
    for (Index c = 0; c < memory.classes; ++c) opinion[c] = opinion[c] / total + kSmoothing;
  }

 private:
  template <int Count>
  void scan(Index age, const Lanes& handicap) {
    Lanes sums[Count];
    const Lanes* groups[Count];
    unrolled<Count>([&](int g) {
      sums[g] = handicap;
      groups[g] = group_at(neighbours_, newest_ - age - g);
    });
    for (Index f = 0; f < std::ssize(neighbours_.features); ++f) {
      unrolled<Count>([&](int g) { sums[g] += (groups[g][f] - point_[f]).square(); });
    }
    unrolled<Count>([&](int g) {
      const Keys bits = same_bits<Keys>(sums[g]);
      keys_ = keys_.min(bits.shiftRight<kAgeBits>().shiftLeft<kAgeBits>() + int(age + g));
    });
  }

  const Neighbours& neighbours_;
  const Point& point_;
  const Index newest_;
  Index scanned_ = 1;
  Keys keys_ = Keys::Constant(0x7f000000);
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
  std::vector<float> input(memory.scaling.width + 1);
  for (Index t = std::max<Index>(0, time - kNeighbourGroups * kLanes); t < time; ++t) {
    memory.scale(t, input.data());
    insert(neighbours, project(neighbours, input.data()), t);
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
    const Index oldest = std::max(segment.oldest / kLanes, time / kLanes - kNeighbourGroups + 1);
    const Index groups = (known - 1) / kLanes - oldest + 1;
    Search search(neighbours, point, known);
    search.extend(std::min(groups, kRecentGroups));
    search.vote(memory, 1, opinions.at(0, item));
    search.extend(groups);
    search.vote(memory, 0, opinions.at(1, item));
    search.vote(memory, 2, opinions.at(2, item));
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
