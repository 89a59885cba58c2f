#include "gemcore/basis/filters.hpp"

#include <vector>

#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr Index kRowsPerTask = 256;

// An input that some feature reads.
struct Source {
  Index input, highest_degree;
  Index row;  // whose value is arriving
};

// Each feature's product of two columns of `table`, whose lanes become the rows of `features`.
[[gnu::flatten]] void write_products(const PointBlock& table, const Terms& terms,
                                     MatrixRef features) {
  constexpr int kLanes = kRegisterBytes / sizeof(double);
  using Lanes = Eigen::Array<double, kLanes, 1>;
  const Index count = terms.rows(), stride = features.outerStride(), *places = terms.data();
  for (Index top = 0; top < features.rows(); top += kLanes) {
    const double* lanes = table.data() + top;
    double* out = features.row(top).data();
    const auto product = [&](Index f) {
      return Lanes::Map(lanes + places[2 * f] * kBlockPoints) *
             Lanes::Map(lanes + places[2 * f + 1] * kBlockPoints);
    };
    const Index rows = std::min<Index>(kLanes, features.rows() - top);
    Index f = 0;
    for (; rows == kLanes && f + kLanes <= count; f += kLanes) {
      Eigen::Array<double, kLanes, kLanes> tile;
      unrolled<kLanes>([&](int k) { tile.col(k) = product(f + k); });
      tile.transposeInPlace();
      unrolled<kLanes>([&](int r) { Lanes::Map(out + r * stride + f) = tile.col(r); });
    }
    for (; f < count; ++f) {
      const Lanes values = product(f);
      for (Index r = 0; r < rows; ++r) out[r * stride + f] = values[r];
    }
  }
}

// The features of as many rows as `features` has, from `first` on, after dead time alone.
[[gnu::flatten]] void delayed_features(const MatrixView& u, const VectorView& time, Index first,
                                       const Terms& terms, const VectorView& dead_time,
                                       MatrixRef features) {
  std::vector<Source> sources;
  for (const auto& [j, highest] : inputs_read(terms, u.cols())) {
    const auto row =
        std::lower_bound(time.begin(), time.begin() + first, time[first] - (dead_time[j] + 0.5));
    sources.push_back({j, highest, row - time.begin()});
  }
  PointBlock table(kBlockPoints, u.cols() * kDegrees), values(kBlockPoints, u.cols());
  values.setZero();
  for (Index top = 0; top < features.rows(); top += kBlockPoints) {
    const Index count = std::min(kBlockPoints, features.rows() - top), start = first + top;
    for (Source& source : sources) {
      const double *column = u.data() + source.input, *times = time.data();
      const double delay = dead_time[source.input];
      double* own = values.col(source.input).data();
      Index from = source.row;
      for (Index row = start; row < start + count; ++row) {
        from = arriving_row(times, row, delay, from);
        *own++ = column[from * u.outerStride()];
      }
      source.row = from;
    }
    for (const Source& source : sources) {
      const PerPoint own = values.col(source.input);
      for_each_degree<PerPoint>(
          own, own.max(-1.0).min(1.0),
          [&](Index k, const PerPoint& value) { table.col(source.input * kDegrees + k) = value; },
          source.highest_degree);
    }
    write_products(table, terms, features.middleRows(top, count));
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
  const double seconds = 3e-10 * static_cast<double>(count + 4 * u.cols());
  parallel_ranges(rows, kRowsPerTask, seconds, threads, [&](Index start, Index length) {
    delayed_features(u, time, first + start, terms, dead_time, features.middleRows(start, length));
  });
  if (!(time_constant.array() > 0).any()) return features;
  Eigen::ArrayXd retention(count);
  double step = -1;
  for (Index row = first + (first == 0 || last.size() == 0); row < first + rows; ++row) {
    if (time[row] - time[row - 1] != step) {
      step = time[row] - time[row - 1];
      retention = lag_retention<Eigen::ArrayXd>(time_constant, step);
    }
    double* own = features.row(row - first).data();
    const double* before = row == first ? last.data() : features.row(row - first - 1).data();
#pragma omp simd
    for (Index f = 0; f < count; ++f) own[f] += retention.data()[f] * (before[f] - own[f]);
  }
  return features;
}

Vector trailing_means(const VectorView& values, double rate, double start) {
  Vector means(values.size() + 1);
  means[0] = start;
  for (Index i = 0; i < values.size(); ++i) means[i + 1] = means[i] + rate * (values[i] - means[i]);
  return means;
}

}  // namespace gemcore
