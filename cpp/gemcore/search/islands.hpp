// GeM-EA's island search (Algorithm 1).
#pragma once

#include <cstdint>
#include <vector>

#include "gemcore/search/goal.hpp"

namespace gemcore {

struct IslandOptions {
  Index generations, migration_interval;
  double scale, crossover;  // DE's F and Cr
};

struct IslandResult {
  Matrix trace;        // the meta island's best point after each generation, snapped
  Score score;         // of the last of them
  Index accepted = 0;  // how often an anchor island let the meta island's best in
};

// Island 0 is the meta island; the others are anchors. Each has a goal and a first population of
// at least four points, which is clipped to the box.
IslandResult search_islands(const std::vector<Goal>& goals, const std::vector<Matrix>& populations,
                            const Box& box, const IslandOptions& options, std::uint64_t seed,
                            int threads);

}  // namespace gemcore
