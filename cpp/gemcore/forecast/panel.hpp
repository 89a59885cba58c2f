// A mean of several guesses that leans heavily on those that have lately been closest.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "gemcore/forecast/storage.hpp"

namespace gemcore {

// A linear model starts from this mean and not from zero. On its own it would be slow to see that
// a guess has become good, since its sums are ruled by the large errors from before.
template <std::size_t Size>
struct Panel {
  using Guesses = std::array<double, Size>;

  static constexpr double kLeastSpan = 10, kLongestSpan = 100;

  double rows;
  Guesses errors;

  // Leaves in `guesses` how far each is from the mean.
  double centre(Guesses& guesses) const {
    const double least = std::ranges::min(errors) + 1e-300, origin = guesses[0];
    double sum = 0, total = 0;
    for (std::size_t k = 0; k < Size; ++k) {
      double weight = least / (errors[k] + 1e-300);
      for (int squarings = 0; squarings < 3; ++squarings) weight *= weight;
      sum += weight * (guesses[k] -= origin);
      total += weight;
    }
    for (double& guess : guesses) guess -= sum / total;
    return origin + sum / total;
  }

  // With all as distances from the mean. Squared errors favour the mean outcome over the median.
  void judge(const Guesses& guesses, double outcome, double weight, bool is_robust) {
    ++rows;
    const double span = std::clamp(rows / 16, kLeastSpan, kLongestSpan);
    const double rate = std::min(weight * rate_of(rows, span), 1.0);
    for (std::size_t k = 0; k < Size; ++k) {
      const double error = std::abs(outcome - guesses[k]);
      errors[k] += rate * ((is_robust ? error : error * error) - errors[k]);
    }
  }
};

}  // namespace gemcore
