// Recalls earlier concepts: when errors spike, frozen ensembles compete with the live one.
#pragma once

#include "gemcore/classify/ensemble.hpp"

namespace gemcore {

// Mixes the concepts that are awake into the live ensemble's probabilities for a segment's items.
void run_recall(const Recall& recall, const Segment& segment, double* probabilities);

}  // namespace gemcore
