// GeM-EA's island search (Algorithm 1).
#pragma once

#include <cstdint>
#include <vector>

#include "gemcore/search/goal.hpp"

namespace gemcore {

struct IslandOptions {
  Index generations, migration_interval;
  double scale, crossover;  // DE's F and Cr
  // A lone island stops once it spans less than this share of each side of the box.
  double tolerance = 0;
};

struct IslandResult {
  Matrix trace;        // the meta island's best point after each generation, snapped
  Score score;         // of the last of them
  Index accepted = 0;  // how often an anchor island let the meta island's best in
};

// The `given` points, and draws to make up the `size`, which is at least four. All are clipped to
// the box. Draws are uniform or, if there is an `elite`, normal with the mean of its rows and with
// their covariance shrunk halfway to its diagonal. Columns that those rows lack are 0.
struct FirstPopulation {
  Index size;
  Matrix given, elite;
};

// Island 0 is the meta island; the others are anchors.
IslandResult search_islands(const std::vector<Goal>& goals,
                            const std::vector<FirstPopulation>& populations, const Box& box,
                            const IslandOptions& options, std::uint64_t seed, int threads);

}  // namespace gemcore
