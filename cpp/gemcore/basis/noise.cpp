#include "gemcore/basis/noise.hpp"

#include <algorithm>
#include <cmath>

namespace gemcore {
namespace {

// One noise, or one in each SIMD lane.
template <class Value>
struct Kalman {
  Kalman(const NoiseOf<Value>& own, double start)
      : noise(own),
        steady(noise.lingering / (1 - noise.retention * noise.retention)),
        doubt{start, noise.white + steady, -steady, steady} {}

  // Sets the gains for a reading at `time`.
  void advance(double time) {
    if (time - doubt.time != step) {
      using std::pow;
      retention = pow(noise.retention, step = time - doubt.time);
    }
    const Value a = doubt.level + noise.level * step, b = retention * doubt.covariance,
                c = steady + retention * retention * (doubt.lingering - steady);
    precision = 1 / (a + 2 * b + c + noise.white);
    level_gain = (a + b) * precision;
    lingering_gain = (b + c) * precision;
    doubt = {time, a - level_gain * (a + b), b - level_gain * (b + c),
             c - lingering_gain * (b + c)};
  }

  NoiseOf<Value> noise;
  Value steady;
  Doubt<Value> doubt;
  double step = -1;
  Value retention, precision, level_gain, lingering_gain;
};

using Lanes = Eigen::Array<double, 8, 1>;

[[gnu::flatten]] Lanes misfits_in_lanes(const VectorView& residuals, const VectorView& time,
                                        const VectorView& weights, const NoiseOf<Lanes>& noise) {
  Kalman<Lanes> filter(noise, time[0]);
  Lanes level = Lanes::Constant(residuals[0]), lingering = Lanes::Zero();
  Lanes squares = Lanes::Constant(1e-300), logs = Lanes::Zero(), product = Lanes::Ones();
  for (Index i = 1; i < time.size(); ++i) {
    filter.advance(time[i]);
    const Lanes news =
        innovation<Lanes>(Lanes::Constant(residuals[i]), filter.retention, filter.level_gain,
                          filter.lingering_gain, level, lingering);
    squares += weights[i] * filter.precision * news.square();
    // One logarithm serves many rows.
    product *= filter.precision;
    if (i % 16 == 0 || i + 1 == time.size()) {
      logs -= product.log();
      product.setOnes();
    }
  }
  return (logs + static_cast<double>(time.size() - 1) * squares.log()) / 2;
}

}  // namespace

std::vector<Gain> kalman_gains(const VectorView& time, const Noise& noise, Doubt<double>& doubt,
                               bool is_cold) {
  std::vector<Gain> gains(time.size());
  if (gains.empty()) return gains;
  Kalman<double> filter(noise, time[0]);
  if (!is_cold) filter.doubt = doubt;
  for (Index i = is_cold; i < time.size(); ++i) {
    filter.advance(time[i]);
    gains[i] = {filter.retention, filter.level_gain, filter.lingering_gain,
                std::sqrt(filter.precision)};
  }
  doubt = filter.doubt;
  return gains;
}

void whiten(MatrixRef rows, std::span<const Gain> gains, Matrix& means) {
  const Index columns = rows.cols();
  double *level = means.row(0).data(), *lingering = means.row(1).data();
  for (Index i = 0; i < rows.rows(); ++i) {
    const Gain gain = gains[i];
    double* row = rows.row(i).data();
#pragma omp simd
    for (Index j = 0; j < columns; ++j) {
      row[j] = gain.scale * innovation(row[j], gain.retention, gain.level, gain.lingering, level[j],
                                       lingering[j]);
    }
  }
}

Vector noise_misfits(const VectorView& residuals, const VectorView& time, const VectorView& weights,
                     std::span<const Noise> noises) {
  Vector misfits(noises.size());
  for (Index first = 0; first < misfits.size(); first += Lanes::SizeAtCompileTime) {
    NoiseOf<Lanes> lanes;
    const Index count = std::min(lanes.white.size(), misfits.size() - first);
    for (Index lane = 0; lane < lanes.white.size(); ++lane) {
      const Noise& own = noises[first + lane % count];
      lanes.white[lane] = own.white;
      lanes.lingering[lane] = own.lingering;
      lanes.retention[lane] = own.retention;
      lanes.level[lane] = own.level;
    }
    misfits.segment(first, count) = misfits_in_lanes(residuals, time, weights, lanes).head(count);
  }
  return misfits;
}

}  // namespace gemcore
