// A stretch of a labelled stream, as each member of the classifier's ensemble sees it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "gemcore/runtime/types.hpp"

namespace gemcore {

// The latest labelled rows. A row's `time` is the number of rows learned before it.
struct RecentRows {
  double* rows;
  float* inputs;  // the rows, scaled
  std::int32_t* labels;
  float* weights;
  bool* mistakes;         // whether the ensemble got the row wrong
  const double* scaling;  // the table of scale_row
  Index capacity;         // a power of two
  Index width;
  Index classes;

  Index slot(Index time) const { return time & (capacity - 1); }
  float* input(Index time) const { return inputs + slot(time) * (width + 1); }
  // Clamped, since checking a whole loaded memory on every call would be slow.
  std::int32_t label(Index time) const {
    return std::clamp<std::int32_t>(labels[slot(time)], 0, static_cast<std::int32_t>(classes - 1));
  }
  float weight(Index time) const { return weights[slot(time)]; }
};

// When labels come late, members must be judged on what they could have said without them.
struct Lateness {
  Index period;  // the networks are judged on a snapshot taken every so many rows
  Index origin;  // a time at which one was taken
  Index delay;   // how late every label is; 0 if they come in batches of `period`

  bool any() const { return period > 1; }
  Index snapshot_age(Index time) const { return (time - origin) % period; }
  // How many rows had been learned when the row at `time` was predicted.
  Index known(Index time) const {
    return std::max<Index>(0, time - (delay > 0 ? delay : snapshot_age(time)));
  }
};

// Rows as they came: at least the memory's inputs, and perhaps tokens.
struct RawRows {
  const double* data;
  Index cells;  // in each

  const double* operator[](Index row) const { return data + row * cells; }
};

// Rows to learn, which are already in the memory, and queries to answer in between.
struct Segment {
  const RecentRows& memory;
  Lateness lateness;
  Index first;                   // the time of the first row
  Index rows;                    // to learn
  Index oldest;                  // the time of the oldest row that still counts
  std::span<const Index> after;  // for each query, how many of the rows come before it; ascending
  const float* queries;          // scaled
  RawRows raw_rows, raw_queries;

  Index items() const { return rows + std::ssize(after); }
  const double* raw(Index item) const {
    return item < rows ? raw_rows[item] : raw_queries[item - rows];
  }
  Index cells(Index item) const { return (item < rows ? raw_rows : raw_queries).cells; }
  const float* input(Index item) const {
    return item < rows ? memory.input(first + item) : queries + (item - rows) * (memory.width + 1);
  }

  // Calls answer(item, time) for each query and learn(item, time) for each row, in stream order.
  template <class Answer, class Learn>
  void walk(const Answer& answer, const Learn& learn) const {
    Index query = 0;
    for (Index row = 0; row <= rows; ++row) {
      for (; query < std::ssize(after) && after[query] == row; ++query) {
        answer(rows + query, first + row);
      }
      if (row < rows) learn(row, first + row);
    }
  }
};

// Two classes need only the second's score.
inline Index outputs_for(Index classes) { return classes == 2 ? 1 : classes; }

// Whether another class got more than the label.
inline bool is_mistaken(const double* probabilities, Index classes, Index label) {
  Index likelier = 0;
  for (Index c = 0; c < classes; ++c) likelier += probabilities[c] > probabilities[label];
  return likelier > 0;
}

inline constexpr float kProbabilityFloor = 1e-4f;  // is added to every opinion

// Where a member writes its opinions: class probabilities, for each item of a segment.
struct Opinions {
  float* values;
  Index stride;  // from one opinion to the next
  Index classes;

  float* at(Index opinion, Index item) const { return values + opinion * stride + item * classes; }
  Opinions from(Index opinion) const { return {at(opinion, 0), stride, classes}; }
};

}  // namespace gemcore
