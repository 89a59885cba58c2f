// The classifier's loop: every member gives its opinion of a row, then learns it.
#pragma once

#include "gemcore/neighbours.hpp"
#include "gemcore/pooling.hpp"
#include "gemcore/swarm.hpp"

namespace gemcore {

struct Committee {
  Architecture architecture;
  std::vector<Block> blocks;
  Neighbours neighbours;  // left out if it has no features
  Pool pool;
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
void run_committee(const Committee& committee, const Memory& memory, const Lesson& lesson,
                   Index time, Index oldest, const Lateness& lateness, int threads,
                   double* probabilities);

}  // namespace gemcore
