// What each stage of the forecaster reads of a Forecast.
#pragma once

#include <cstddef>
#include <vector>

#include "gemcore/forecast/forecaster.hpp"

namespace gemcore {

// An input's terms are its value, its change since the last known outcome, and its distances from
// its averages. The linear models cost the square of their terms, so later inputs have fewer.
inline constexpr Index kDeepInputs = 40, kLinearInputs = 128, kDeep = 2 + std::size(Trend::kSpans);

constexpr Index terms_before(Index input) {
  return input + std::min(input, kLinearInputs) + (kDeep - 2) * std::min(input, kDeepInputs);
}

inline double* inputs_of(Forecast& row) { return reinterpret_cast<double*>(&row + 1); }
inline const double* inputs_of(const Forecast& row) {
  return reinterpret_cast<const double*>(&row + 1);
}

// Some leading numbers, then each input's value and perhaps its change. It lasts until the next.
inline const double* gathered(std::initializer_list<double> leading, const Forecast& row,
                              Index width, bool with_changes) {
  thread_local std::vector<double> terms;
  terms.resize(std::max(terms.size(), leading.size() + 2 * width + 1));
  double* next = std::ranges::copy(leading, terms.data()).out;
  for (Index j = 0; j < width; ++j) {
    const double* own = inputs_of(row) + terms_before(j);
    *next++ = own[0];
    if (with_changes && j < kLinearInputs) *next++ = own[1];
  }
  return terms.data();
}

inline const double* values_of(const Forecast& row, Index width) {
  return gathered({}, row, width, false);
}

constexpr Index steady_size(Index width) { return 3 + std::min(width, kLinearInputs); }
inline const double* steady_terms(const Forecast& row, Index width) {
  const auto& [level, process, network] = row.steady_guesses;
  return gathered({level, process, network}, row, width, false);
}

// They run on from the end of the Forecast into its inputs.
constexpr Index linear_size(Index width) {
  return (sizeof(Forecast) - offsetof(Forecast, linear_guesses)) / sizeof(double) +
         terms_before(std::min(width, kLinearInputs));
}
inline const double* linear_terms(const Forecast& row) {
  return reinterpret_cast<const double*>(&row) +
         offsetof(Forecast, linear_guesses) / sizeof(double);
}

constexpr Index corrector_size(Index width) { return 5 + width + std::min(width, kLinearInputs); }
inline const double* corrector_inputs(const Forecast& row, Index width) {
  const double disagreement = row.linear_guesses[2] - row.linear_guesses[1];
  return gathered(
      {row.last, row.linear, row.linear - row.last, row.steady - row.last, disagreement}, row,
      width, true);
}

}  // namespace gemcore
