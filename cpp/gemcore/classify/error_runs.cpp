#include "gemcore/classify/error_runs.hpp"

#include <cmath>

namespace gemcore {

WindowErrors compare_errors(const VectorView& errors, const ErrorBaseline& baseline) {
  const Index rows = errors.size();
  const auto edge = [=](Index part) { return part * rows / kWindowParts; };
  Eigen::Array<double, kWindowParts, 1> sums;
  for (Index part = 0; part < kWindowParts; ++part) {
    sums[part] = errors.segment(edge(part), edge(part + 1) - edge(part)).sum();
  }
  const ErrorRun whole{sums.sum() / rows, 0, 0};
  WindowErrors found{whole, whole, errors.squaredNorm() / rows,
                     (sums - sums.mean()).square().sum() / (rows * (1 - 1.0 / kWindowParts))};
  if (baseline.rows == 0 || found.square == 0) return found;

  // The scores come from the quasi-Poisson deviance, which suits rare errors. A clean baseline does
  // not mean never, so it gets one typical error.
  const double typical = found.square / whole.level;
  const double expected = baseline.level + typical / baseline.rows;
  const double dispersion = (baseline.variance + typical * typical / baseline.rows) / expected;
  for (Index start = 0; start < kWindowParts; ++start) {
    double sum = 0;
    for (Index stop = start + 1; stop <= kWindowParts; ++stop) {
      sum += sums[stop - 1];
      const double size = static_cast<double>(edge(stop) - edge(start)), level = sum / size;
      const double deviance = level * std::log(level / expected + 1e-300) - (level - expected);
      const double weight = 2 / dispersion / (1 / size + 1 / baseline.rows);
      const ErrorRun run{level, std::copysign(deviance, level - expected) * weight, edge(start)};
      if (stop == 1 || run.score > found.worst.score) found.worst = run;
      if (stop - start == kWindowParts) found.whole.score = run.score;
    }
  }
  return found;
}

}  // namespace gemcore
