#include "gemcore/stats/change.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gemcore/stats/points.hpp"
#include "gemcore/stats/residuals.hpp"

namespace gemcore {
namespace {

constexpr Index kLookBack = 50;
constexpr double kAlarm = 4.5;  // a z-score
// Each refit rescales the errors a little, which the test for a rise would take for evidence.
constexpr double kRefitAllowance = 1;
// Leaving one row out flatters a model, so such errors are enlarged while they stand in.
constexpr double kStandInMargin = 1.5;
// Errors this many times the usual upper decile are a change, however noise lingers or inputs move.
constexpr double kGlaring = 3;
// In standard deviations of the outcome: too small to count at all, and large enough to glare.
constexpr double kNegligible = 1e-3, kMaterial = 0.2;
constexpr double kLeastSeverity = 0.05;

// Whether the newest rows lie off to one side, where the model may simply be less good.
bool have_moved(const MatrixView& inputs, Index window) {
  const auto rows = inputs.topRows(std::min(window + kHistoryRows, inputs.rows()));
  const Matrix u = InputScaling::standardising(rows).apply(rows);
  const ColumnSummary now(u.topRows(window)), before(u.bottomRows(u.rows() - window));
  return ((now.mean - before.mean).abs() > before.spread + 1e-9).any();
}

}  // namespace

std::optional<std::pair<double, Index>> find_change(const ResidualHistory& history, Index since,
                                                    const VectorView& stand_in,
                                                    const MatrixView& inputs, Index clock) {
  std::vector<Index> familiar;
  for (Index i = 0; i < history.numbers.size(); ++i) {
    if (history.numbers[i] >= 0) familiar.push_back(i);
  }
  const Indices numbers = history.numbers(familiar);
  const Index count = numbers.size(), fresh = (numbers.array() >= since).count();
  if (fresh == 0) return std::nullopt;
  const Eigen::ArrayXd own = history.errors(familiar), spreads = history.spreads(familiar);
  const double spread = spreads.mean();
  const Index borrowed = count - fresh < kLeastReference ? stand_in.size() : 0;
  Vector errors(borrowed + count);
  errors.head(borrowed) = kStandInMargin * stand_in.head(borrowed) / spread;
  errors.tail(count) = ((own * spreads).abs() > kNegligible).select(own, 0);

  auto [rise, after] = error_rise(errors, std::min(fresh + kLookBack, count));
  if (after == 0) return std::nullopt;
  const Vector before = errors.head(errors.size() - after);
  const double now = size_quantile(errors.tail(after), 0.5);
  if (!(rise > kAlarm && now > kGlaring * size_quantile(before, 0.9) && now * spread > kMaterial)) {
    const Index window = std::min(std::max(fresh, kLookBack), count);
    const Indices ages = (clock - 1 - numbers.tail(window).array()).max(Index{0});
    // With the rows in between, which were not tested.
    const Index span = std::max(ages.maxCoeff() + 1, window);
    if (span >= inputs.rows()) return std::nullopt;
    const double lingering = persistence(winsorised(before));
    rise = rise / std::sqrt(lingering) - kRefitAllowance;
    const double tilt =
        error_tilt(errors.tail(window), inputs(ages, Eigen::all), inputs.rows() - span, lingering);
    if (std::max(rise, tilt) < kAlarm || have_moved(inputs, span)) return std::nullopt;
    if (!(rise > 2)) after = window;
  }
  const double severity = 1 - size_quantile(before, 0.5) / (now + 1e-300);
  return std::pair(std::max(severity, kLeastSeverity), numbers[count - after]);
}

}  // namespace gemcore
