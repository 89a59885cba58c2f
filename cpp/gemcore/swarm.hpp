// A block of live networks that vote on each row and then learn it.
#pragma once

#include "gemcore/mlp.hpp"
#include "gemcore/segment.hpp"

namespace gemcore {

// The copies of its weights that a block keeps, and the numbers that it keeps for each network.
enum Copy { kLive, kVelocity, kAveraged, kSnapshot, kCopies };
enum Trait { kRate, kMomentum, kLoss, kTraits };

struct Block {
  Architecture architecture;
  Lanes* copies;
  Lanes* traits;
  Index batch_size;  // new rows in a step
  Index replays;     // remembered rows added to a step
  Index horizon;     // rows over which the weights that predict are averaged; 0 for the live ones
  std::uint32_t key;
};

// Writes one opinion: the networks' vote.
void run_block(const Block& block, const Segment& segment, const Opinions& opinions);

}  // namespace gemcore
