#include "gemcore/classify/scaling.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "gemcore/stats/select.hpp"

namespace gemcore {
namespace {

constexpr float kLargestMean = 0.5f, kLeastSquare = 0.4f, kLargestSquare = 2;
constexpr double kTail = 0.05;            // of the values, beyond each outer quantile
constexpr double kSkewed = 2.5;           // one tail is this many times as long as the other
constexpr double kRoundingError = 1e-13;  // relative
constexpr double kPresence = 2;           // sets a rare value apart from an absent one

// A float's bits, read as an integer, are a piecewise linear base-2 logarithm.
float warp(double value) {
  const auto x = static_cast<float>(std::min(std::max(-1e30, value), 1e30));
  const auto bits = std::bit_cast<std::int32_t>(1 + std::abs(x)) - std::bit_cast<std::int32_t>(1.f);
  return std::copysign(static_cast<float>(bits) * 0x1p-23f, x);
}

struct Spread {
  double low, median, high;
};

// The outer quantiles; or the extremes, if nearly all values are equal.
Spread spread_of(std::vector<double>& values) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  const Spread extremes{*least, *least, *most};
  if (extremes.low == extremes.high) return extremes;
  const auto tail = static_cast<Index>(kTail * std::ssize(values));
  const auto middle = values.begin() + std::ssize(values) / 2;
  const auto low = values.begin() + tail, high = values.end() - 1 - tail;
  const double median = select_nth(values, middle - values.begin());
  select_nth({values.begin(), middle}, tail);
  select_nth({middle, values.end()}, high - middle);
  return *low < *high ? Spread{*low, median, *high} : Spread{extremes.low, median, extremes.high};
}

// Where the warp is centred, and how far from there it turns logarithmic.
std::pair<double, double> centre_and_knee(const Spread& spread) {
  const double below = spread.median - spread.low, above = spread.high - spread.median;
  const double shorter = std::min(below, above), longer = std::max(below, above);
  if (longer <= kSkewed * shorter) return {spread.median, below + above};
  // This knee makes the two tails equally long.
  const double knee = shorter * (shorter / (longer - shorter));
  return {below < above ? spread.low : spread.high,
          shorter > 0 ? std::max(knee, 1e-9 * longer) : longer / 16};
}

void fit_column(std::vector<double>& values, double present, MatrixRef table, Index column) {
  auto entry = table.col(column);
  const Spread spread = spread_of(values);
  const double size = std::abs(spread.median);
  if (spread.high - spread.low <= kRoundingError * size + 1e-290) {
    // A category's input has only ever one value: it gives 1, and its absence 0.
    if (entry[kGain] == 0 && size > 1e-290) entry << 0, 1 / spread.median, 1, 0, 0;
    return;
  }
  const auto [centre, knee] = centre_and_knee(spread);
  const double gain = 1 / knee;
  const float low = warp((spread.low - centre) * gain), high = warp((spread.high - centre) * gain);
  const float range = high - low;
  double sum = 0, squares = 0;
  for (const double value : values) {
    const double warped = std::clamp(warp((value - centre) * gain), low - range, high + range);
    sum += warped;
    squares += warped * warped;
  }
  const double mean = sum / std::ssize(values),
               variance = squares / std::ssize(values) - mean * mean;
  // The floor keeps a rare flag from being scaled up without limit.
  const double slope = 1 / std::sqrt(std::max<double>(variance, range * range / 16));
  entry << centre, gain, slope, kPresence * std::max(0.0, 1 - 2 * present) - slope * mean, 0;
}

float scaled_value(const double* table, Index width, Index column, double value) {
  const auto entry = [=](ScalingRow row) { return table[row * width + column]; };
  const double z = entry(kSlope) * warp((value - entry(kCentre)) * entry(kGain)) + entry(kOffset);
  const double fill = entry(kFill);
  return std::min(std::max(-kClip, static_cast<float>(std::isnan(value) ? fill : z)), kClip);
}

}  // namespace

[[gnu::flatten]] void scale_row(const double* table, Index width, const double* raw,
                                float* scaled) {
  *scaled++ = 1;
  for (Index j = 0; j < width; ++j) scaled[j] = scaled_value(table, width, j, raw[j]);
}

[[gnu::flatten]] void rescale(const double* table, Index width, std::span<const Index> columns,
                              Index rows, const double* raw, float* scaled) {
  // A column at a time vectorises, and a block of rows stays in the cache.
  constexpr Index kBlock = 32;
  for (Index first = 0; first < rows; first += kBlock) {
    const Index count = std::min(kBlock, rows - first);
    for (const Index j : columns) {
      double values[kBlock] = {};
      float found[kBlock];
      for (Index i = 0; i < count; ++i) values[i] = raw[(first + i) * width + j];
      for (Index i = 0; i < kBlock; ++i) found[i] = scaled_value(table, width, j, values[i]);
      for (Index i = 0; i < count; ++i) scaled[(first + i) * (width + 1) + j + 1] = found[i];
    }
  }
}

void fit_scaling(const MatrixView& rows, MatrixRef table) {
  std::vector<double> values;
  for (Index j = 0; j < rows.cols(); ++j) {
    values.clear();
    for (Index i = 0; i < rows.rows(); ++i) {
      if (!std::isnan(rows(i, j))) values.push_back(std::clamp(rows(i, j), -1e300, 1e300));
    }
    if (!values.empty()) fit_column(values, double(values.size()) / rows.rows(), table, j);
  }
}

Indices ill_scaled(const Eigen::Ref<const MatrixF>& inputs, std::span<const Index> slots) {
  const Index width = inputs.cols() - 1;
  VectorF sums = VectorF::Zero(width), squares = sums;
  for (const Index slot : slots) {
    sums += inputs.row(slot).tail(width);
    squares += inputs.row(slot).tail(width).cwiseAbs2();
  }
  Indices found(width);
  Index count = 0;
  for (Index j = 0; j < width; ++j) {
    const float mean = sums[j] / slots.size(), square = squares[j] / slots.size();
    if (std::abs(mean) > kLargestMean || square < kLeastSquare || square > kLargestSquare)
      found[count++] = j;
  }
  return found.head(count);
}

MatrixF class_sums(const RecentRows& memory, std::span<const Index> slots) {
  const Index width = memory.width;
  MatrixF sums = MatrixF::Zero(3 * memory.classes, width);
  for (const Index slot : slots) {
    const float* input = memory.input(slot) + 1;
    float* sum = sums.data() + 3 * memory.label(slot) * width;
#pragma omp simd
    for (Index j = 0; j < width; ++j) {
      sum[j] += input[j];
      sum[width + j] += std::abs(input[j]);
      sum[2 * width + j] += input[j] * input[j];
    }
  }
  return sums;
}

Index count_missing_values(std::span<const double> values) {
  Index missing = 0, infinite = 0;
  for (const double value : values) {
    missing += std::isnan(value);
    infinite += std::abs(value) > std::numeric_limits<double>::max();
  }
  return infinite > 0 ? -1 : missing;
}

double largest_magnitude(std::span<const double> values) {
  // The bits of sizes are in the order of the sizes, and a maximum of integers vectorises.
  std::int64_t largest = 0;
  for (const double value : values) {
    largest =
        std::max(largest, std::bit_cast<std::int64_t>(std::isnan(value) ? 0 : std::abs(value)));
  }
  return std::bit_cast<double>(largest);
}

Matrix trailing_deviations(const MatrixView& rows, const VectorView& rates, MatrixRef averages) {
  const Index width = rows.cols();
  Matrix deviations(rows.rows(), rates.size() * width);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index k = 0; k < rates.size(); ++k) {
      for (Index j = 0; j < width; ++j) {
        double& average = averages(k, j);
        const double deviation = deviations(i, k * width + j) = rows(i, j) - average;
        if (std::isnan(rows(i, j))) continue;
        average = std::isfinite(deviation) ? average + rates[k] * deviation : rows(i, j);
      }
    }
  }
  return deviations;
}

}  // namespace gemcore
