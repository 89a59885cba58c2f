// The classifier's loop: every member gives its opinion of a row, then learns it.
#pragma once

#include <functional>
#include <vector>

#include "gemcore/classify/pooling.hpp"

namespace gemcore {

struct Member {
  Index opinions;  // how many it writes
  double seconds_per_item;
  std::function<void(const Segment&, const Opinions&)> run;
};

struct Ensemble {
  std::vector<Member> members;
  RecentRows memory;
  Pool pool;
  Lateness lateness;
  Index oldest;  // the time of the oldest row that still counts
  int threads;
};

// Raw rows to learn, and raw queries to answer in between.
struct LabelledBatch {
  const double* rows;
  const Index* labels;
  const double* weights;  // null if all are 1
  Index count;
  const double* queries;
  std::span<const Index> after;
};

// Writes class probabilities for the rows, then for the queries. With no rows, nothing changes.
void run_ensemble(const Ensemble& ensemble, const LabelledBatch& batch, Index time,
                  double* probabilities);

}  // namespace gemcore
