#include "gemcore/rbf/kmeans.hpp"

#include <algorithm>

#include "gemcore/stats/points.hpp"

namespace gemcore {
namespace {

Index draw_in_proportion(const Vector& weights, Random& random) {
  double remaining = random.uniform() * weights.sum();
  Index i = 0;
  while (i + 1 < weights.size() && (remaining -= weights[i]) >= 0) ++i;
  return i;
}

Matrix seed_centres(const MatrixView& points, Index count, const MatrixView& start,
                    Random& random) {
  Matrix centres(count, points.cols());
  Index known = std::min(count, start.rows());
  if (known > 0) {
    centres.topRows(known) = start.topRows(known);
  } else {
    centres.row(known++) = points.row(random.below(points.rows()));
  }
  if (known == count) return centres;
  Vector gaps = nearest_rows(points, centres.topRows(known)).squared_distance;
  for (; known < count; ++known) {
    centres.row(known) = points.row(draw_in_proportion(gaps, random));
    gaps = gaps.cwiseMin((points.rowwise() - centres.row(known)).rowwise().squaredNorm());
  }
  return centres;
}

}  // namespace

Matrix kmeans(const MatrixView& points, Index count, const MatrixView& start, int iterations,
              Random& random) {
  Matrix centres = seed_centres(points, count, start, random);
  for (int iteration = 0; iteration < iterations; ++iteration) {
    const Nearest nearest = nearest_rows(points, centres);
    Matrix sums = Matrix::Zero(count, points.cols());
    Vector members = Vector::Zero(count);
    for (Index i = 0; i < points.rows(); ++i) {
      sums.row(nearest.row[i]) += points.row(i);
      members[nearest.row[i]] += 1;
    }
    for (Index k = 0; k < count; ++k) {
      if (members[k] > 0) {
        centres.row(k) = sums.row(k) / members[k];
      } else {
        centres.row(k) = points.row(draw_in_proportion(nearest.squared_distance, random));
      }
    }
  }
  return centres;
}

}  // namespace gemcore
