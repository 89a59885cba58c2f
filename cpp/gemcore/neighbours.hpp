// Opinions taken straight from remembered rows: the nearest ones, and the latest ones.
#pragma once

#include "gemcore/lanes.hpp"
#include "gemcore/segment.hpp"

namespace gemcore {

inline constexpr Index kNeighbourGroups = 128;
inline constexpr Index kMaxNeighbourFeatures = 64;
inline constexpr Index kNeighbourOpinions = 5;

// The latest rows in groups of one to a lane, reduced to the inputs that matter most.
struct Neighbours {
  Lanes* points;  // kNeighbourGroups × features
  std::span<const Index> features;
  const float* stretch;  // by feature
};

// Fills the points again from the rows before `time`, after the features or the scaling changed.
void index_neighbours(const Neighbours& neighbours, const Memory& memory, Index time);

void run_neighbours(const Neighbours& neighbours, const Segment& segment, const Opinions& opinions);

}  // namespace gemcore
