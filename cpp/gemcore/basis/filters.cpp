#include "gemcore/basis/filters.hpp"

#include <cmath>
#include <utility>
#include <vector>

#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {

namespace {

constexpr Index kRowsPerTask = 256;

// The features of as many rows as `features` has, from `first` on, after dead time alone.
void delayed_features(const MatrixView& u, const VectorView& time, Index first, const Terms& terms,
                      const VectorView& dead_time, MatrixRef features) {
  // Inputs lie in the SIMD lanes, so the table has a row for each degree.
  using Lanes = Eigen::Array<double, kRegisterBytes / sizeof(double), 1>;
  constexpr Index kLanes = Lanes::SizeAtCompileTime;
  const Index inputs = u.cols(), count = terms.rows();
  const Index stride = (inputs + kLanes - 1) / kLanes * kLanes;
  std::vector<int> places(2 * count);
  for (Index at = 0; at < 2 * count; ++at) {
    const Index place = terms(at % count, at / count);
    places[at] = static_cast<int>(place % kDegrees * stride + place / kDegrees);
  }
  // The row whose value of each late input is arriving. Within a gap it is the row after the gap.
  const auto arrives = [&](Index row, Index j) { return time[row] - dead_time[j] - 0.5; };
  std::vector<std::pair<Index, Index>> sources;
  for (Index j = 0; j < inputs; ++j) {
    if (dead_time[j] <= 0) continue;
    const auto source = std::lower_bound(time.begin(), time.begin() + first, arrives(first, j));
    sources.emplace_back(j, source - time.begin());
  }
  Vector values = Vector::Zero(stride), table(kDegrees * stride);
  for (Index row = first; row < first + features.rows(); ++row) {
    values.head(inputs) = u.row(row);
    for (auto& [j, source] : sources) {
      while (source < row && time[source] < arrives(row, j)) ++source;
      values[j] = u(source, j);
    }
    for (Index j = 0; j < stride; j += kLanes) {
      const Lanes value = Lanes::Map(&values[j]);
      for_each_degree<Lanes>(value, value.max(-1.0).min(1.0), [&](Index k, const Lanes& own) {
        Lanes::Map(&table[k * stride + j]) = own;
      });
    }
    double* own = features.row(row - first).data();
    for (Index f = 0; f < count; ++f) own[f] = table[places[f]] * table[places[count + f]];
  }
}

}  // namespace

Matrix lagged_features(const MatrixView& u, const VectorView& time, Index first, const Terms& terms,
                       const VectorView& dead_time, const VectorView& time_constant,
                       const VectorView& last, const VectorView& outcome, int threads) {
  const Index rows = u.rows() - first, count = terms.rows();
  Matrix features(rows, count + (outcome.size() > 0));
  if (outcome.size() > 0) features.col(count) = outcome.tail(rows);
  if (rows == 0 || count == 0) return features;
  const double seconds = 5e-10 * static_cast<double>(count + 2 * u.cols());
  parallel_ranges(rows, kRowsPerTask, seconds, threads, [&](Index start, Index length) {
    delayed_features(u, time, first + start, terms, dead_time, features.middleRows(start, length));
  });
  if (!(time_constant.array() > 0).any()) return features;
  Eigen::ArrayXd retention(count);
  double step = -1;
  for (Index row = first + (first == 0 || last.size() == 0); row < u.rows(); ++row) {
    if (time[row] - time[row - 1] != step) {
      step = time[row] - time[row - 1];
      retention =
          (time_constant.array() > 0).select((-step / time_constant.array().max(1e-9)).exp(), 0);
    }
    double* own = features.row(row - first).data();
    const double* before = row == first ? last.data() : features.row(row - first - 1).data();
#pragma omp simd
    for (Index f = 0; f < count; ++f) own[f] += retention.data()[f] * (before[f] - own[f]);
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

Matrix whitened_sums(const TimedRows& rows, const Terms& terms, const VectorView& dead_time,
                     const VectorView& time_constant, const Noise& noise) {
  const Index count = terms.rows();
  Matrix sums = Matrix::Zero(count + 1, count + 1);
  NoiseState state;
  Vector last, time(kRowsPerTask);
  // A piece at a time, which stays in the cache through all three passes.
  for (Index first = 0, done = 0; done < rows.used.size(); first += kRowsPerTask) {
    const Index end = std::min(first + kRowsPerTask, rows.u.rows());
    Matrix piece = lagged_features(rows.u.topRows(end), rows.time.head(end), first, terms,
                                   dead_time, time_constant, last, rows.outcome.head(end), 1);
    last = piece.bottomLeftCorner(1, count).transpose();
    Index kept = 0;
    for (; done + kept < rows.used.size() && rows.used[done + kept] < end; ++kept) {
      const Index row = rows.used[done + kept];
      if (row - first != kept) piece.row(kept) = piece.row(row - first);
      time[kept] = rows.time[row];
    }
    whiten(piece.topRows(kept), time.head(kept), noise, state);
    for (Index i = 0; i < kept; ++i) piece.row(i) *= rows.scales[done + i];
    if (kept > 0) sums += gram(piece.topRows(kept));
    done += kept;
  }
  return sums;
}

Vector trailing_means(const VectorView& values, double rate, double start) {
  Vector means(values.size() + 1);
  means[0] = start;
  for (Index i = 0; i < values.size(); ++i) means[i + 1] = means[i] + rate * (values[i] - means[i]);
  return means;
}

}  // namespace gemcore
