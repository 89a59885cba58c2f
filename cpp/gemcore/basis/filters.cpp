#include "gemcore/basis/filters.hpp"

#include <cmath>
#include <utility>
#include <vector>

namespace gemcore {

Matrix lagged_features(const MatrixView& u, const VectorView& time, Index first, const Terms& terms,
                       const VectorView& dead_time, const VectorView& time_constant,
                       const VectorView& last) {
  const Index inputs = u.cols(), count = terms.rows();
  Matrix features(u.rows() - first, count);
  if (features.size() == 0) return features;
  // The row whose value of each input is arriving. Within a gap it is the row after the gap.
  const auto arrives = [&](Index row, Index j) { return time[row] - dead_time[j] - 0.5; };
  std::vector<Index> source(inputs);
  for (Index j = 0; j < inputs; ++j) {
    source[j] =
        dead_time[j] > 0
            ? std::lower_bound(time.begin(), time.begin() + first, arrives(first, j)) - time.begin()
            : 0;
  }
  const bool has_lag = (time_constant.array() > 0).any();
  Vector table(inputs * kDegrees);
  Eigen::Array<double, 1, Eigen::Dynamic> retention(count);
  double step = -1;
  for (Index row = first; row < u.rows(); ++row) {
    for (Index j = 0; j < inputs; ++j) {
      if (dead_time[j] <= 0) source[j] = row;
      while (source[j] < row && time[source[j]] < arrives(row, j)) ++source[j];
      const double value = u(source[j], j);
      for_each_degree(value, std::clamp(value, -1.0, 1.0),
                      [&](Index k, double t) { table[j * kDegrees + k] = t; });
    }
    auto own = features.row(row - first).array();
    for (Index f = 0; f < count; ++f) own[f] = table[terms(f, 0)] * table[terms(f, 1)];
    if (!has_lag || row == 0 || (row == first && last.size() == 0)) continue;
    if (time[row] - time[row - 1] != step) {
      step = time[row] - time[row - 1];
      retention = (time_constant.array() > 0)
                      .select((-step / time_constant.array().max(1e-9)).exp(), 0)
                      .transpose();
    }
    const double* before = row == first ? last.data() : features.row(row - first - 1).data();
    for (Index f = 0; f < count; ++f) own[f] += retention[f] * (before[f] - own[f]);
  }
  return features;
}

double whiten(MatrixRef rows, const VectorView& time, const Noise& noise, NoiseState& state) {
  const Index columns = rows.cols();
  const double steady = noise.lingering / (1 - noise.retention * noise.retention);
  double log_sum = 0, product = 1, step = -1, retention = 0;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (state.means.size() == 0) {
      state = {Matrix::Zero(2, columns), time[i], noise.white + steady, -steady, steady};
      state.means.row(0) = rows.row(i);
      rows.row(i).setZero();
      continue;
    }
    if (time[i] - state.time != step) {
      step = time[i] - state.time;
      retention = std::pow(noise.retention, step);
    }
    const double a = state.level_variance + noise.level * step, b = retention * state.covariance,
                 c = steady + retention * retention * (state.lingering_variance - steady);
    const double variance = a + 2 * b + c + noise.white, scale = 1 / std::sqrt(variance);
    const double level_gain = (a + b) / variance, lingering_gain = (b + c) / variance;
    double *row = rows.row(i).data(), *level = state.means.row(0).data(),
           *lingering = state.means.row(1).data();
#pragma omp simd
    for (Index j = 0; j < columns; ++j) {
      const double faded = retention * lingering[j], innovation = row[j] - level[j] - faded;
      level[j] += level_gain * innovation;
      lingering[j] = faded + lingering_gain * innovation;
      row[j] = scale * innovation;
    }
    state.time = time[i];
    state.level_variance = a - level_gain * (a + b);
    state.covariance = b - level_gain * (b + c);
    state.lingering_variance = c - lingering_gain * (b + c);
    // One logarithm serves many rows.
    product *= variance;
    if (product > 1e100 || product < 1e-100) log_sum += std::log(std::exchange(product, 1));
  }
  return (log_sum + std::log(product)) / 2;
}

Vector trailing_means(const VectorView& values, double rate, double start) {
  Vector means(values.size() + 1);
  means[0] = start;
  for (Index i = 0; i < values.size(); ++i) means[i + 1] = means[i] + rate * (values[i] - means[i]);
  return means;
}

}  // namespace gemcore
