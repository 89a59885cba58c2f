// A bank of live networks that vote on each row and then learn it.
#pragma once

#include "gemcore/classify/mlp.hpp"
#include "gemcore/classify/segment.hpp"

namespace gemcore {

// The copies of its weights that a bank keeps, and the numbers that it keeps for each network.
enum Copy { kLive, kVelocity, kAveraged, kSnapshot, kCopies };
enum Trait { kRate, kMomentum, kLoss, kSnapshotLoss, kTraits };

// A network's loss is summed over about so many rows.
inline constexpr Index kLossHorizon = 500;

struct MlpBank {
  Architecture architecture;
  Lanes* copies;
  Lanes* traits;
  Index batch_size;  // new rows in a step
  Index replays;     // remembered rows added to a step
  Index horizon;     // rows over which the weights that predict are averaged; 0 for the live ones
  std::uint32_t key;
};

// Writes one opinion: the networks' vote.
void run_bank(const MlpBank& bank, const Segment& segment, const Opinions& opinions);

}  // namespace gemcore
