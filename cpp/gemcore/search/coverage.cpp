#include "gemcore/search/coverage.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

constexpr Index kProbes = 128;

// Whether the others explain clearly more of one of these standardised columns than chance would.
bool any_tied(const Matrix& u, const std::vector<Index>& columns) {
  const auto count = static_cast<double>(u.rows()), width = static_cast<double>(u.cols());
  Matrix correlation = gram(u) / count;
  correlation.diagonal().setConstant(1 + kThinnestTie * kThinnestTie);
  if (!factorise(correlation)) return true;
  const Eigen::ArrayXd unexplained = inverse_diagonal(correlation).cwiseInverse();
  return (unexplained(columns) < 0.8 * (1 - (width + 5 * std::sqrt(2 * width)) / count)).any();
}

// Logged rows, with random settings in the place of theirs.
Matrix probes_among(const MatrixView& x, const ColumnSummary& columns,
                    const std::vector<Index>& settings, const Box& box, Random random) {
  Matrix probes(kProbes, x.cols());
  for (Index i = 0; i < kProbes; ++i) {
    auto probe = probes.row(i);
    probe = x.row(i % x.rows());
    for (const Index j : settings) {
      probe[j] = columns.low[j] + (columns.high[j] - columns.low[j]) * random.uniform();
    }
    for (const Index j : box.integers) probe[j] = std::round(probe[j]);
    for (const auto& choices : box.categories) probe(choices) = x(random.below(x.rows()), choices);
  }
  return probes;
}

}  // namespace

Vector spacing(const MatrixView& rows) {
  const Matrix some = rows(Eigen::seq(0, Eigen::last, 1 + rows.rows() / kProbes), Eigen::all);
  return nearest_distances(some, rows, true);
}

bool fills_its_box(const MatrixView& x, const std::vector<Index>& settings, const Box& box,
                   std::uint64_t seed) {
  const ColumnSummary columns(x);
  const Vector scale = inverse_spread(columns.spread, columns.mean);
  const auto standardised = [&](const MatrixView& rows) -> Matrix {
    return (rows.rowwise() - columns.mean.matrix().transpose()) * scale.asDiagonal();
  };
  const Matrix u = standardised(x);
  std::vector<Index> numeric = settings;
  for (const auto& choices : box.categories) {
    for (const Index j : choices) std::erase(numeric, j);
  }
  if (any_tied(u, numeric)) return false;
  // Without gaps, random settings are about as near to a row as the rows are to each other.
  const Matrix probes = standardised(probes_among(x, columns, settings, box, Random(~seed)));
  const Eigen::ArrayXd own = spacing(u);
  const double variance = (own - own.mean()).square().mean();
  const double chance = 3 * std::sqrt(2 * variance / static_cast<double>(own.size()));
  return nearest_distances(probes, u, false).mean() <= 1.1 * own.mean() + chance;
}

}  // namespace gemcore
