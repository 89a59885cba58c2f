// Opinions taken straight from remembered rows: the nearest ones, and the latest ones.
#pragma once

#include "gemcore/classify/segment.hpp"
#include "gemcore/simd/lanes.hpp"

namespace gemcore {

inline constexpr Index kNeighbourRows = 2048;
inline constexpr Index kNeighbourTile = 128;
inline constexpr Index kMaxNeighbourFeatures = 32;
inline constexpr Index kNeighbourOpinions = 5;

// The latest rows, reduced to the inputs that matter most and rounded to 16 bits.
struct Neighbours {
  std::int16_t* points;  // tile, feature or their sum, row within the tile
  std::span<const Index> features;
  const float* stretch;  // by feature; small enough that no distance overflows 16 bits
};

// Fills the points again from the rows before `time`, after the features or the scaling changed.
void index_neighbours(const Neighbours& neighbours, const RecentRows& memory, Index time);

// Searches no further back than about `reach` rows.
void run_neighbours(const Neighbours& neighbours, Index reach, const Segment& segment,
                    const Opinions& opinions);

}  // namespace gemcore
