#include "gemcore/kernel_model.hpp"

#include <algorithm>

#include "gemcore/cholesky.hpp"
#include "gemcore/parallel.hpp"
#include "gemcore/posterior.hpp"

namespace gemcore {
namespace {

constexpr Index kProbeRows = 128;
constexpr double kRippleEvidence = 5;  // in log-likelihood

KernelTuning first_tuning(const LoggedRows& rows) {
  Vector variances = Vector::Constant(kParts, 0.1);
  variances.segment(kLevelDrift, kSharedParts - kLevelDrift).setConstant(1e-3);
  const Index count = rows.x.cols() + 1;
  return {variances, Vector::Zero(count), Vector::Constant(count, 0.2), Warp::spanning(rows.y)};
}

// Ripples that are much shorter than the Gaussian's length pass for noise, and no gradient leads
// to them. So while there is much noise, try the guess that most of it is ripples.
KernelTuning with_ripples_found(const LoggedRows& rows, const InputScaling& scaling,
                                const KernelTuning& tuning) {
  const double noise = noise_variance(tuning.variances, tuning.warp, rows.expected).mean();
  const Index count = std::min(rows.y.size(), kProbeRows), common = rows.x.cols();
  if (noise < 0.05 || count < 3 * kLeastRowsToTune) return tuning;
  const auto misfit = [&](const KernelTuning& t) {
    return RowCovariance(rows, count, scaling, t, 1).misfit();
  };
  const auto rippled = [&](double length) {
    KernelTuning guess = tuning;
    guess.lengths[common] = length;
    guess.variances[kGaussian] = std::min(guess.variances[kGaussian], 0.5) + noise;
    guess.variances.tail(kParts - kNoise) /= 5;
    return guess;
  };
  const double coarse = misfit(rippled(-1)), fine = misfit(rippled(-1.8));
  const double to_beat = std::min(coarse, fine) + kRippleEvidence;
  // Ripples too short to link any two rows are noise by another name, so they must be beaten too.
  if (misfit(tuning) < to_beat || misfit(rippled(-8)) < to_beat) return tuning;
  return rippled(coarse < fine ? -1 : -1.8);
}

}  // namespace

KernelFit fit_kernel_model(const LoggedRows& rows, const std::optional<KernelTuning>& start,
                           int iterations, bool seek_ripples, int threads) {
  const InputScaling scaling = InputScaling::standardising(rows.x);
  const bool warm = start && start->lengths.size() == rows.x.cols() + 1;
  KernelTuning tuning = warm ? *start : first_tuning(rows);
  tuning.warp = tuning.warp.moved_to(rows.y);
  if (seek_ripples) tuning = with_ripples_found(rows, scaling, tuning);
  for (int iteration = 1; iteration < iterations; ++iteration) {
    tuning = Posterior(rows, scaling, tuning, threads).improved();
  }
  return Posterior(rows, scaling, tuning, threads).result();
}

Vector kernel_model_spread(const Surface& surface, const VectorView& variances,
                           const MatrixView& factor, const MatrixView& x, int threads) {
  const Index n = factor.rows();
  const Features logged(surface.centres * surface.metric.cwiseInverse().asDiagonal(),
                        surface.metric);
  Eigen::ArrayXd latent(x.rows());
  const double seconds = 1.5e-11 * static_cast<double>(n * (n + 10 * logged.dimension + 100));
  parallel_ranges(x.rows(), kBlockPoints, seconds, threads, [&](Index first, Index count) {
    const Features asked(surface.scaling.apply(x.middleRows(first, count)), surface.metric);
    const PointBlock block = asked.block(0);
    Parts parts;
    const auto covariance_with = [&](const Features& others, Index start) {
      landscape_parts(block, others, start, parts);
      return total_covariance<kLandscapeParts>(parts, variances);
    };
    PerPoint left = PerPoint::Zero();
    for (Index j = 0; j < count; j += kTilePoints) {
      left.segment<kTilePoints>(j) = covariance_with(asked, j).matrix().diagonal(-j);
    }
    PointBlock covariance(kBlockPoints, padded(n));
    for (Index j = 0; j < n; j += kTilePoints) {
      covariance.middleCols<kTilePoints>(j) = covariance_with(logged, j);
    }
    solve_lower(factor, covariance);
    for (Index j = 0; j < n; ++j) left -= covariance.col(j).square();
    latent.segment(first, count) = left.head(count);
  });
  const Eigen::ArrayXd noise =
      noise_variance(variances, surface.warp, surface.evaluate(x, threads));
  return (latent.max(0.0) + noise + variances[kWander] + missing_share(x, surface.scaling)).sqrt();
}

}  // namespace gemcore
