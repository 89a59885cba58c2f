#include "gemcore/gp/gaussian_process.hpp"

#include <algorithm>

#include "gemcore/gp/posterior.hpp"
#include "gemcore/linalg/cholesky.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr Index kProbeRows = 128;
constexpr double kRippleEvidence = 5;  // in log-likelihood

Hyperparameters first_hyperparameters(const LoggedRows& rows) {
  Vector variances = Vector::Constant(kParts, 0.1);
  variances.segment(kLevelDrift, kSharedParts - kLevelDrift).setConstant(1e-3);
  const Index count = rows.x.cols() + 1;
  return {variances, Vector::Zero(count), Vector::Constant(count, 0.2), Warp::spanning(rows.y)};
}

// Ripples that are much shorter than the Gaussian's length pass for noise, and no gradient leads
// to them. So while there is much noise, try the guess that most of it is ripples.
Hyperparameters with_ripples_found(const LoggedRows& rows, const InputScaling& scaling,
                                   const Hyperparameters& hyperparameters) {
  const double noise =
      noise_variance(hyperparameters.variances, hyperparameters.warp, rows.expected).mean();
  const Index count = std::min(rows.y.size(), kProbeRows), common = rows.x.cols();
  if (noise < 0.05 || count < 3 * kLeastRowsToTune) return hyperparameters;
  const auto misfit = [&](const Hyperparameters& t) {
    return RowCovariance(rows, count, scaling, t, 1).misfit();
  };
  const auto rippled = [&](double length) {
    Hyperparameters guess = hyperparameters;
    guess.lengths[common] = length;
    guess.variances[kGaussian] = std::min(guess.variances[kGaussian], 0.5) + noise;
    guess.variances.tail(kParts - kNoise) /= 5;
    return guess;
  };
  const double coarse = misfit(rippled(-1)), fine = misfit(rippled(-1.8));
  const double to_beat = std::min(coarse, fine) + kRippleEvidence;
  // Ripples too short to link any two rows are noise by another name, so they must be beaten too.
  if (misfit(hyperparameters) < to_beat || misfit(rippled(-8)) < to_beat) return hyperparameters;
  return rippled(coarse < fine ? -1 : -1.8);
}

Features logged_features(const MeanFunction& function) {
  return {function.centres * function.metric.cwiseInverse().asDiagonal(), function.metric};
}

// Between a block of features and the first `count` of `others`.
PointBlock prior_covariance(const PointBlock& block, const Features& others, Index count,
                            const VectorView& variances) {
  PointBlock covariance(kBlockPoints, padded(count));
  Parts<double> parts;
  for (Index j = 0; j < count; j += kTilePoints) {
    landscape_parts(block, others.values, j, parts);
    covariance.middleCols<kTilePoints>(j) = total_covariance<kLandscapeParts>(parts, variances);
  }
  return covariance;
}

}  // namespace

GaussianProcessFit fit_gaussian_process(const LoggedRows& rows,
                                        const std::optional<Hyperparameters>& start, int iterations,
                                        bool seek_ripples, int threads) {
  const InputScaling scaling = InputScaling::standardising(rows.x);
  const bool warm = start && start->lengths.size() == rows.x.cols() + 1;
  Hyperparameters hyperparameters = warm ? *start : first_hyperparameters(rows);
  hyperparameters.warp = hyperparameters.warp.moved_to(rows.y);
  if (seek_ripples) hyperparameters = with_ripples_found(rows, scaling, hyperparameters);
  for (int iteration = 1; iteration < iterations; ++iteration) {
    hyperparameters = Posterior(rows, scaling, hyperparameters, threads).improved();
  }
  return Posterior(rows, scaling, hyperparameters, threads).result();
}

Vector gaussian_process_std(const MeanFunction& function, const VectorView& variances,
                            const MatrixView& factor, const MatrixView& x, int threads) {
  const Index n = factor.rows();
  const Features logged = logged_features(function);
  Eigen::ArrayXd latent(x.rows());
  const double seconds = 1.5e-11 * static_cast<double>(n * (n + 10 * logged.dimension + 100));
  parallel_ranges(x.rows(), kBlockPoints, seconds, threads, [&](Index first, Index count) {
    const Features asked(function.scaling.apply(x.middleRows(first, count)), function.metric);
    const PointBlock block = asked.block(0);
    PerPoint left = PerPoint::Zero();
    left.head(count) =
        prior_covariance(block, asked, count, variances).matrix().diagonal().head(count);
    PointBlock covariance = prior_covariance(block, logged, n, variances);
    solve_lower(factor, covariance, count);
    for (Index j = 0; j < n; ++j) left -= covariance.col(j).square();
    latent.segment(first, count) = left.head(count);
  });
  const Eigen::ArrayXd noise =
      noise_variance(variances, function.warp, function.evaluate(x, threads));
  return (latent.max(0.0) + noise + variances[kWander] + missing_share(x, function.scaling)).sqrt();
}

Matrix gaussian_process_covariance(const MeanFunction& function, const VectorView& variances,
                                   const MatrixView& factor, const MatrixView& x) {
  const Index n = factor.rows(), count = x.rows();
  const Features asked(function.scaling.apply(x), function.metric),
      logged = logged_features(function);
  Matrix prior(count, count), known(count, n);
  for (Index first = 0; first < count; first += kBlockPoints) {
    const PointBlock block = asked.block(first);
    store_block(prior_covariance(block, asked, count, variances), first, prior);
    store_block(prior_covariance(block, logged, n, variances), first, known);
  }
  solve_lower(factor, known);
  return prior - gram(Matrix(known.transpose()));
}

}  // namespace gemcore
