#include "gemcore/basis/timing.hpp"

#include <map>
#include <numeric>

#include "gemcore/basis/filters.hpp"
#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

// Each candidate has a SIMD lane, so a few features fill the registers as well as many do.
constexpr Index kCandidates = kRegisterBytes / sizeof(double);
using PerCandidate = Eigen::Array<double, kCandidates, 1>;
using Columns = std::vector<PerCandidate>;

constexpr Index kPieceRows = 32;  // so that they stay in the nearest cache
constexpr int kTileHeight = 4, kTileWidth = kRegisterBytes == 64 ? 4 : 3;
constexpr double kTypicalZ = 5;  // an effect that is worth timing, in standard errors

// Sums of products of the features and, last, the outcome. Only the upper triangle counts.
struct Sums {
  Index size;
  Columns entries;

  PerCandidate* row(Index i) { return &entries[i * size]; }
};

struct Evidence {
  PerCandidate unexplained, shrinkage;
};

// By Gaussian elimination, under a prior by which each effect is about `z` standard errors.
[[gnu::flatten]] Evidence evidence_of(Sums sums, double z) {
  const Index size = sums.size, outcome = size - 1;
  Columns ridges(outcome);
  for (Index k = 0; k < outcome; ++k) ridges[k] = (sums.row(k)[k] + 1e-280) / (z * z);
  PerCandidate shrinkage = PerCandidate::Zero();
  for (Index k = 0; k < outcome; ++k) {
    const PerCandidate* lead = sums.row(k);
    const PerCandidate inverse = 1 / (lead[k].max(0.0) + ridges[k]);
    shrinkage -= (inverse * ridges[k]).log();
    for (Index i = k + 1; i < size; ++i) {
      const PerCandidate factor = lead[i] * inverse;
      PerCandidate* row = sums.row(i);
      for (Index j = i; j < size; ++j) row[j] -= factor * lead[j];
    }
  }
  return {sums.row(outcome)[outcome], shrinkage};
}

PerCandidate misfits_of(const Sums& sums, Index rows) {
  // Strong effects are not held back by the prior that prices the weak ones.
  const PerCandidate unexplained =
      evidence_of(sums, 1e3 * kTypicalZ).unexplained.max(1e-9 * sums.entries.back());
  const PerCandidate shrinkage = evidence_of(sums, kTypicalZ).shrinkage;
  return (static_cast<double>(rows) * (unexplained + 1e-300).log() + shrinkage) / 2;
}

// By dead time: for each row, the place in `u` of the row that then arrives.
using Arrivals = std::map<double, std::vector<Index>>;

Arrivals arrivals_of(const TimedRows& rows, const MatrixView& dead_times) {
  Arrivals arrivals;
  for (const double dead_time : dead_times.reshaped()) {
    std::vector<Index>& places = arrivals[dead_time];
    for (Index row = std::ssize(places), from = 0; row < rows.u.rows(); ++row) {
      from = arriving_row(rows.time.data(), row, dead_time, from);
      places.push_back(from * rows.u.outerStride());
    }
  }
  return arrivals;
}

// Some features as a group of candidates has them, a row at a time.
class Filters {
 public:
  // The last two have a row for each lane.
  Filters(const TimedRows& rows, const Arrivals& arrivals, const Terms& terms,
          const Matrix& dead_times, const Matrix& time_constants)
      : time_(rows.time.data()), last_row_(rows.u.rows() - 1), table_(rows.u.cols() * kDegrees) {
    for (const auto& [input, highest] : inputs_read(terms, rows.u.cols())) {
      Source source{rows.u.data() + input, &table_[input * kDegrees], highest, {}, true};
      for (Index lane = 0; lane < kCandidates; ++lane) {
        source.places[lane] = arrivals.at(dead_times(lane, input)).data();
        source.is_shared &= source.places[lane] == source.places[0];
      }
      sources_.emplace_back(source).fetch(0);
    }
    const PerCandidate zero = PerCandidate::Zero();
    for (Index f = 0; f < terms.rows(); ++f) {
      features_.push_back({&table_[terms(f, 0)], &table_[terms(f, 1)], time_constants.col(f), zero,
                           zero, zero, zero});
    }
  }

  // Takes the rows up to `last` through dead time and lag, and writes that one whitened.
  [[gnu::flatten]] void write(Index last, const Gain gain, PerCandidate* whitened) {
    for (; next_ < last; ++next_) {
      arrive(next_);
      for (Feature& feature : features_) feature.lag();
    }
    arrive(next_++);
    for (Feature& feature : features_) {
      *whitened++ = gain.scale * innovation(feature.lag(), gain.retention, gain.level,
                                            gain.lingering, feature.level, feature.lingering);
    }
  }

 private:
  struct Source {
    const double* column;
    PerCandidate* polynomials;
    Index highest_degree;
    const Index* places[kCandidates];
    bool is_shared;  // by all the lanes
    // A row ahead, since a vector cannot be read for a while once its lanes have been written.
    PerCandidate next = PerCandidate::Zero();

    void fetch(Index row) {
      if (is_shared) {
        next.setConstant(column[places[0][row]]);
      } else {
        unrolled<kCandidates>([&](int lane) { next[lane] = column[places[lane][row]]; });
      }
    }
  };
  struct Feature {
    const PerCandidate *first, *second;
    PerCandidate time_constant, retention, lagged, level, lingering;

    PerCandidate lag() {
      const PerCandidate now = *first * *second;
      return lagged = now + retention * (lagged - now);
    }
  };

  void arrive(Index row) {
    if (row > 0 && time_[row] - time_[row - 1] != step_) {
      step_ = time_[row] - time_[row - 1];
      for (Feature& feature : features_)
        feature.retention = lag_retention(feature.time_constant, step_);
    }
    for (Source& source : sources_) {
      const PerCandidate& u = source.next;
      for_each_degree<PerCandidate>(
          u, u.max(-1.0).min(1.0),
          [table = source.polynomials](Index k, const PerCandidate& value) { table[k] = value; },
          source.highest_degree);
      source.fetch(std::min(row + 1, last_row_));
    }
  }

  const double* time_;
  Index last_row_;
  Columns table_;
  std::vector<Source> sources_;
  std::vector<Feature> features_;
  Index next_ = 0;
  double step_ = -1;
};

// Adds the products of the first `own` features, which `piece` holds row by row, with themselves
// and with the `shared` columns.
[[gnu::flatten]] void add_products(const PerCandidate* piece, Index own, const MatrixView& shared,
                                   Sums& sums) {
  const double* others = shared.data();
  const Index stride = shared.outerStride();
  for_each_tile<kTileHeight>(0, own, [&](auto height, Index top) {
    const auto add = [&](Index start, Index end, const auto& column) {
      for_each_tile<kTileWidth>(start, end, [&](auto width, Index left) {
        sum_tile<PerCandidate, decltype(height)::value, decltype(width)::value>(
            shared.rows(),
            [&](int m, int n, Index k) { return piece[k * own + top + m] * column(k, left + n); },
            [corner = sums.row(top) + left, size = sums.size](
                int m, int n, const PerCandidate& sum) { corner[m * size + n] += sum; });
      });
    };
    add(top, own, [&](Index k, Index j) -> const PerCandidate& { return piece[k * own + j]; });
    add(own, sums.size, [&](Index k, Index j) { return others[k * stride + j - own]; });
  });
}

}  // namespace

Vector dynamics_misfits(const TimedRows& rows, const Terms& terms, const MatrixView& dead_times,
                        const MatrixView& time_constants, const Noise& noise, int threads) {
  const Index used = rows.used.size(), size = terms.rows() + 1;
  Doubt<double> doubt;
  std::vector<Gain> gains = kalman_gains(Vector(rows.time(rows.used)), noise, doubt, true);
  for (Index i = 0; i < used; ++i) gains[i].scale *= rows.scales[i];

  // Most features are the same under all the candidates, and are worked out once.
  const auto varies = [](const auto& column) { return (column.array() != column[0]).any(); };
  std::vector<Index> differing, same;
  for (Index f = 0; f < terms.rows(); ++f) {
    const bool differs = varies(time_constants.col(f)) ||
                         varies(dead_times.col(terms(f, 0) / kDegrees)) ||
                         varies(dead_times.col(terms(f, 1) / kDegrees));
    (differs ? differing : same).push_back(f);
  }
  Matrix all = lagged_features(rows.u, rows.time, 0, terms(same, Eigen::all), dead_times.row(0),
                               time_constants(0, same), Vector(), rows.outcome, 1);
  Matrix means = Matrix::Zero(2, all.cols());
  MatrixRef shared = all.topRows(used);
  for (Index i = 0; i < used; ++i) {
    if (rows.used[i] != i) shared.row(i) = all.row(rows.used[i]);
  }
  whiten(shared, gains, means);
  const Index own = std::ssize(differing);
  Sums common{size, Columns(size * size, PerCandidate::Zero())};
  const Matrix products = gram(shared);
  for (Index i = own; i < size; ++i) {
    for (Index j = i; j < size; ++j) common.row(i)[j] = products(i - own, j - own);
  }

  const Arrivals arrivals = arrivals_of(rows, dead_times);
  Vector misfits(dead_times.rows());
  const double seconds = 5e-10 * static_cast<double>(rows.u.rows() * own);
  parallel_ranges(misfits.size(), kCandidates, seconds, threads, [&](Index first, Index count) {
    std::vector<Index> lanes(kCandidates, first);
    std::iota(lanes.begin(), lanes.begin() + count, first);
    Filters filters(rows, arrivals, terms(differing, Eigen::all), dead_times(lanes, Eigen::all),
                    time_constants(lanes, differing));
    Sums sums = common;
    Columns piece(kPieceRows * own);
    for (Index top = 0; top < used && own > 0; top += kPieceRows) {
      const Index height = std::min(kPieceRows, used - top);
      for (Index i = 0; i < height; ++i)
        filters.write(rows.used[top + i], gains[top + i], &piece[i * own]);
      add_products(piece.data(), own, shared.middleRows(top, height), sums);
    }
    misfits.segment(first, count) = misfits_of(sums, used).head(count);
  });
  return misfits;
}

}  // namespace gemcore
