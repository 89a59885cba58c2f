// The classifier's loop: every member gives its opinion of a row, then learns it.
#pragma once

#include "gemcore/neighbours.hpp"
#include "gemcore/pooling.hpp"
#include "gemcore/swarm.hpp"

namespace gemcore {

struct Committee {
  std::vector<Block> blocks;
  Memory memory;
  Neighbours neighbours;  // left out if it has no features
  Pool pool;
  Lateness lateness;
  Index oldest;  // the time of the oldest row that still counts
  int threads;
};

// Raw rows to learn, and raw queries to answer in between.
struct Lesson {
  const double* rows;
  const Index* labels;
  const double* weights;  // null if all are 1
  Index count;
  const double* queries;
  std::span<const Index> after;
};

// Writes class probabilities for the rows, then for the queries. With no rows, nothing changes.
void run_committee(const Committee& committee, const Lesson& lesson, Index time,
                   double* probabilities);

}  // namespace gemcore
