// A block of live networks that vote on each row and then learn it.
#pragma once

#include "gemcore/mlp.hpp"
#include "gemcore/segment.hpp"

namespace gemcore {

// The copies of its weights that a block keeps, and the numbers that it keeps for each network.
enum Copy { kLive, kVelocity, kAveraged, kSnapshot, kCopies };
enum Trait { kRate, kMomentum, kLoss, kTraits };

struct Block {
  Lanes* copies;
  Lanes* traits;
  Index batch_size;  // new rows in a step
  Index replays;     // remembered rows added to a step
  std::uint32_t key;
};

// Whether predictions use weights averaged over time, which age better than the live ones.
inline bool serves_averages(Index period) { return period > 16; }

// Writes one opinion: the networks' vote.
void run_block(const Architecture& architecture, const Block& block, const Segment& segment,
               const Opinions& opinions);

}  // namespace gemcore
