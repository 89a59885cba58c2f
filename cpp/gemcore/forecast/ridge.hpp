// A linear model that forgets old rows, and chooses each weight's penalty by its evidence.
#pragma once

#include "gemcore/forecast/storage.hpp"

namespace gemcore {

class Ridge {
 public:
  // A row's weight falls by a factor of e over `span` rows. It will have at most `room` rows.
  Ridge(Storage& storage, const std::string& name, Index terms, double span, Index room);

  double predict(const double* terms) const;

  // With `is_robust`, a large error counts as in Huber's loss; without, the mean is fitted.
  void learn(const double* terms, double target, double weight, bool is_robust);

  // Scales the weight of all rows so far.
  void forget(double kept);

  double rows() const { return totals_->rows; }

 private:
  struct Totals {
    double rows, weight, unsolved;
    double last_sign, agreement;       // of an error with the one before
    double typical_error, past_error;  // of late, and about as far back as the sums reach
    double held;                       // rows that are not yet in the sums
  };
  struct Term {
    double mean, coefficient, penalty, reach;
  };

  auto held_rows() { return rows_.topRows(slot_of(totals_->held, rows_.rows() + 1)); }
  void sum_held_rows();
  void solve(const MatrixView& sums);

  double span_;
  Totals* totals_;
  std::span<Term> terms_;  // the target comes first
  // Rows are about the means, and are summed many at a time, which is far quicker. There are no
  // sums until they are needed, so that many wide models with a few rows each take little memory.
  Eigen::Map<Matrix> rows_, sums_;
};

}  // namespace gemcore
