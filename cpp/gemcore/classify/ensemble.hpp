// The classifier's loop: every member gives its opinion of a row, then learns it.
#pragma once

#include <functional>
#include <vector>

#include "gemcore/classify/pooling.hpp"

namespace gemcore {

struct Member {
  Index opinions;  // how many it writes
  double seconds_per_item;
  std::function<void(const Segment&, const Opinions&)> run;  // none, while it rests
};

struct Ensemble;

// An ensemble as it was at `time`. It has no more inputs or classes than the live one.
struct Concept {
  const Ensemble* ensemble;
  Index time;
};

// What recall keeps track of: the live ensemble's mean log loss, the CUSUM of its excess, and by
// how many the mistakes that were served are fewer than the live ensemble's.
enum Watch { kUsualLoss, kExcessLoss, kFatigue, kSavedMistakes, kWatched };

struct Recall {
  std::vector<Concept> concepts;
  std::span<double> odds;  // of each against the live ensemble; 0 while it sleeps
  double* use;             // of each: the rows for which it was the likelier
  double* watch;
};

struct Ensemble {
  std::vector<Member> members;
  RecentRows memory;
  Pool pool;
  Recall recall;
  Lateness lateness;
  Index oldest;  // the time of the oldest row that still counts
  int threads;
};

// Raw rows to learn, and raw queries to answer in between.
struct LabelledBatch {
  RawRows rows;
  const Index* labels;
  const double* weights;  // null if all are 1
  Index count;
  RawRows queries;
  std::span<const Index> after;
};

// Writes class probabilities for the rows, then for the queries. With no rows, nothing changes.
void run_ensemble(const Ensemble& ensemble, const LabelledBatch& batch, Index time,
                  double* probabilities);

}  // namespace gemcore
