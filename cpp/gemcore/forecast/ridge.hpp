// A linear model that forgets old rows, and chooses each weight's penalty by its evidence.
#pragma once

#include "gemcore/forecast/storage.hpp"

namespace gemcore {

class Ridge {
 public:
  // A row's weight falls by a factor of e over `span` rows.
  Ridge(Storage& storage, const std::string& name, Index terms, double span);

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
  };
  struct Term {
    double mean, coefficient, penalty, reach;
  };

  void solve();

  double span_;
  Totals* totals_;
  std::span<Term> terms_;    // the target comes first
  Eigen::Map<Matrix> sums_;  // of products about the means, in the lower triangle
};

}  // namespace gemcore
