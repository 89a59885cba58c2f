#include "gemcore/stats/outliers.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "gemcore/stats/points.hpp"
#include "gemcore/stats/select.hpp"

namespace gemcore {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Index kLeastReadings = 8, kLeastForGap = 20;
constexpr double kLargestMinority = 0.4;

std::vector<double> between(const VectorView& y, double low, double high) {
  std::vector<double> kept(y.size());
  Index count = 0;
  for (const double value : y) {
    kept[count] = value;
    count += (low <= value) & (value <= high);
  }
  kept.resize(count);
  return kept;
}

std::pair<double, double> outlier_limits(std::span<double> present) {
  const Index count = std::ssize(present), few = 1 + count / 50;
  if (count < kLeastReadings) return {-kInfinity, kInfinity};
  const double low = select_nth(present, few), high = select_nth(present, count - 1 - few);
  const double reach = high > low ? 3 * (high - low) : kInfinity;
  return {low - reach, high + reach};
}

std::optional<double> below_gap(std::span<double> values, double least) {
  const auto start = static_cast<Index>((1 - kLargestMinority) * values.size());
  double top = select_nth(values, start);
  // Each pass goes on to the highest value within reach, and no gap can lie before that.
  for (values = values.subspan(start + 1); !values.empty();) {
    const auto beyond =
        std::ranges::partition(values, [&](double value) { return value - top <= top - least; });
    if (beyond.size() == values.size()) return top;
    top = *std::max_element(values.begin(), beyond.begin());
    values = beyond;
  }
  return std::nullopt;
}

}  // namespace

Flags without_outliers(const VectorView& y) {
  std::vector<double> present = between(y, -kInfinity, kInfinity);
  const auto [low, high] = outlier_limits(present);
  return y.array() >= low && y.array() <= high;
}

OrdinaryRange ordinary_range(const VectorView& y) {
  OrdinaryRange range{-kInfinity, kInfinity, std::nullopt};
  std::vector<double> present = between(y, -kInfinity, kInfinity);
  if (std::ssize(present) < kLeastReadings) return range;
  const auto all = Eigen::ArrayXd::Map(present.data(), std::ssize(present));
  const double least = all.minCoeff(), most = all.maxCoeff();
  // As in a count, whose rare values make its mean.
  if ((all == least).count() > all.size() / 10 + 4) return range;
  const auto [low, high] = outlier_limits(present);
  if (least < low || most > high) {
    present = between(y, low, high);
    if (least < low) range.low = std::ranges::min(present);
    if (most > high) range.high = std::ranges::max(present);
  }
  if (std::ssize(present) >= kLeastForGap) {
    range.below_gap = below_gap(present, std::max(least, range.low));
  }
  return range;
}

Flags outside_ranges(const MatrixView& x, const MatrixView& known, double margin) {
  const ColumnSummary columns(known);
  const Eigen::ArrayXd room = margin * (columns.high - columns.low);
  const Eigen::ArrayXd low = columns.low - room, high = columns.high + room;
  Flags outside(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    const auto row = x.row(i).transpose().array();
    outside[i] = (row < low || row > high).any();
  }
  return outside;
}

}  // namespace gemcore
