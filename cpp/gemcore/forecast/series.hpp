// What is kept of one column's past: its usual size, and its latest values and averages.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "gemcore/forecast/storage.hpp"

namespace gemcore {

// Keeps a wild reading from the models.
struct Gauge {
  static constexpr double kSpan = 1000, kLeastRows = 8;
  static constexpr double kReach = 8;    // standard deviations
  static constexpr double kAbsurd = 10;  // reaches
  static constexpr double kLargest = 1e100;

  double rows, mean, variance;
  double last, step;  // the mean square of a change from one reading to the next
  double strain;      // readings in a row that were out of reach

  // NaN for one of the `codes` (sorted, of either sign) that is out of reach, and for any reading
  // that is absurdly far. Others are clipped. The reach grows for as long as they stay out there.
  double screened(double value, std::span<const double> codes) const {
    const double reach = kReach * std::sqrt(variance) * (strain ? std::pow(4, strain) : 1);
    const bool is_young = rows < kLeastRows;
    if (!is_young && std::abs(value - mean) <= reach) return value;
    if (is_code(value, codes)) return NAN;
    if (is_young || !reach) return value;
    return std::abs(value - mean) > kAbsurd * reach ? NAN
                                                    : std::clamp(value, mean - reach, mean + reach);
  }

  static bool is_code(double value, std::span<const double> codes) {
    return !(std::abs(value) <= kLargest) || std::ranges::binary_search(codes, std::abs(value));
  }

  // In place of `add`, for a reading that was screened out.
  void refuse(double raw, std::span<const double> codes) { strain += !is_code(raw, codes); }

  // For a missing reading: the last one of a slow column, and the mean of a fast one.
  double expected() const {
    return variance > 0 ? mean + std::max(1 - step / (2 * variance), 0.0) * (last - mean) : mean;
  }

  void add(double screened, double raw) {
    if (!rows) last = screened;
    const double rate = rate_of(++rows, kSpan), away = screened - mean, change = screened - last;
    strain = screened != raw ? strain + 1
                             : (strain && away * away > kReach * kReach * variance) * strain;
    mean += rate * away;
    variance = (1 - rate) * (variance + rate * away * away);
    step += rate * (change * change - step);
    last = screened;
  }
};

// Of an input.
struct Trend {
  static constexpr double kSpans[] = {1, 4, 16};

  double rows, averages[std::size(kSpans)];

  void add(double value) {
    ++rows;
    for (std::size_t k = 0; k < std::size(kSpans); ++k)
      averages[k] += rate_of(rows, kSpans[k]) * (value - averages[k]);
  }
};

// Of the outcome, or of a model's errors.
struct Trail {
  static constexpr double kSpans[] = {3, 10, 40, 300};
  static constexpr Index kTerms = 3 + std::size(kSpans);

  double rows, last, earlier[3], averages[std::size(kSpans)];

  double level() const { return averages[std::size(kSpans) - 1]; }

  // A value that is not the `newest` so far still tells of the level.
  void add(double value, bool is_newest) {
    if (!rows++) *this = steady_at(value);
    if (is_newest) {
      std::shift_right(std::begin(earlier), std::end(earlier), 1);
      earlier[0] = std::exchange(last, value);
    }
    for (std::size_t k = is_newest ? 0 : 2; k < std::size(kSpans); ++k)
      averages[k] += rate_of(rows, kSpans[k]) * (value - averages[k]);
  }

  static Trail steady_at(double v) { return {1, v, {v, v, v}, {v, v, v, v}}; }

  // How far the last value is from each of the others.
  double* write_terms(double* terms) const {
    for (const double value : earlier) *terms++ = last - value;
    for (const double value : averages) *terms++ = last - value;
    return terms;
  }
};

}  // namespace gemcore
