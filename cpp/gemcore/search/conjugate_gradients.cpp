#include "gemcore/search/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr double kProbe = 1e-3;  // of an axis
constexpr Index kSteps = 32;

}  // namespace

Vector conjugate_gradients(const Goal& goal, const Box& box, const VectorView& start,
                           const MatrixView& axes, int iterations) {
  const Index count = axes.rows();
  Matrix point = start.transpose(), probes(2 * count, start.size()), line(kSteps, start.size());
  Scores scores;
  goal.score(PointBlocks(point), scores);
  Score score = scores[0];
  Vector gradient(count), last_gradient = Vector::Zero(count), direction = last_gradient;
  for (int iteration = 0; iteration < iterations && count > 0; ++iteration) {
    check_interrupt();
    probes << kProbe * axes, -kProbe * axes;
    goal.score(PointBlocks(box.clipped(probes.rowwise() + point.row(0))), scores);
    for (Index k = 0; k < count; ++k) {
      // An axis along which neither probe is better is at its optimum, or against a bound.
      const bool helps = std::min(scores[k], scores[count + k]) < score;
      gradient[k] = helps ? scores[k].value - scores[count + k].value : 0;
    }
    if (!(gradient.squaredNorm() > 0)) break;
    const double carried =
        iteration > 0 ? gradient.dot(gradient - last_gradient) / last_gradient.squaredNorm() : 0;
    direction = std::max(carried, 0.0) * direction - gradient;
    last_gradient = gradient;

    const Matrix heading = direction.normalized().transpose() * axes;
    for (Index s = 0; s < kSteps; ++s) line.row(s) = point + 4 * std::pow(0.75, s) * heading;
    line = box.clipped(std::move(line));
    goal.score(PointBlocks(line), scores);
    const Index best = scores.best();
    if (scores[best] < score) {
      score = scores[best];
      point = line.row(best);
    } else if (carried <= 0) {
      break;
    }
  }
  return point.transpose();
}

}  // namespace gemcore
