#include "gemcore/search/islands.hpp"

#include <algorithm>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>

#include "gemcore/linalg/least_squares.hpp"
#include "gemcore/runtime/parallel.hpp"
#include "gemcore/search/de.hpp"

namespace gemcore {
namespace {

constexpr Index kUniforms = 1024, kGenerationsPerCheck = 4;
constexpr double kRoundingTolerance = 1e-4;

// Box and Muller's method, in single precision so that it vectorises.
[[gnu::flatten]] Matrix standard_normals(Index rows, Index columns, Random& random) {
  const Index pairs = (rows * columns + 1) / 2;
  const auto key = static_cast<std::uint32_t>(random.bits());
  Eigen::ArrayXf values(2 * pairs);
  for (int i = 0; i < 2 * pairs; ++i) {
    values[i] = static_cast<float>(static_cast<int>(random_at(key, i) >> 8) + 1) * 0x1p-24f;
  }
  const Eigen::ArrayXf radius = (-2 * values.head(pairs).log()).max(0.0f).sqrt();
  const Eigen::ArrayXf angle = 2 * std::numbers::pi_v<float> * values.tail(pairs);
  values << radius * angle.cos(), radius * angle.sin();
  return MatrixF::Map(values.data(), rows, columns).cast<double>();
}

Matrix drawn(const FirstPopulation& population, const Box& box, Random& random) {
  Matrix points = Matrix::Zero(population.size, box.lower.size());
  points.topRows(population.given.rows()) = population.given;
  auto draws = points.bottomRows(points.rows() - population.given.rows());
  if (const Matrix& elite = population.elite; elite.rows() > 0) {
    const Eigen::RowVectorXd mean = elite.colwise().mean();
    const Matrix offsets = (elite.rowwise() - mean) / std::sqrt(2.0 * elite.rows());
    Matrix factor(elite.rows() + elite.cols(), elite.cols());
    factor << offsets, Matrix(offsets.colwise().norm().asDiagonal());
    const Matrix normals = standard_normals(factor.rows(), draws.rows(), random);
    draws.leftCols(elite.cols()) = cross_products(normals, factor).rowwise() + mean;
  } else {
    for (auto point : draws.rowwise()) {
      for (Index j = 0; j < point.size(); ++j) {
        point[j] = box.lower[j] + (box.upper[j] - box.lower[j]) * random.uniform();
      }
    }
  }
  return box.clipped(std::move(points));
}

// Members lie side by side in the SIMD lanes. Each generation draws two distinct gaps, and a
// member's partners are those that many places after it, so whole vectors of partners are read at
// once.
class Island {
 public:
  Island(Goal goal, const Box& box, const FirstPopulation& population, Random random)
      : goal_(std::move(goal)),
        box_(box),
        size_(population.size),
        trials_(drawn(population, box, random)),
        ring_(Matrix::Zero(box.lower.size(), 2 * padded(size_))),
        uniforms_(kUniforms + kBlockPoints),
        random_(random) {
    for (double& value : uniforms_) value = random_.uniform();
    for (MeanFunction& member : goal_.objective.members) member.allow_rounding(kRoundingTolerance);
    box_.score(goal_, trials_, scores_);
    trial_scores_ = scores_;
    select();
  }

  auto best_point() const { return ring_.col(best_).transpose(); }
  Score best_score() const { return scores_[best_]; }

  // Whether the last trials, as they were scored, lay within this share of the box of each other.
  bool has_converged(double tolerance) const {
    const ColumnSummary trials(box_.snapped(trials_).rows());
    return (trials.high - trials.low <= tolerance * (box_.upper - box_.lower).array()).all();
  }

  void evolve(const IslandOptions& options) {
    const Index a = 1 + random_.below(size_ - 1);
    Index b = 1 + random_.below(size_ - 2);
    b += b >= a;
    breed(a, b, options);
    box_.score(goal_, trials_, trial_scores_);
    select();
  }

  // Each migrant takes the place of the worst member, if it beats that one or, when `gated`, only
  // if it beats the best. Returns how many got in.
  Index receive(const Matrix& migrants, bool gated) {
    box_.score(goal_, PointBlocks(migrants), trial_scores_);
    Index accepted = 0;
    for (Index m = 0; m < migrants.rows(); ++m) {
      const Index worst = scores_.worst();
      if (!(trial_scores_[m] < scores_[gated ? best_ : worst])) continue;
      ring_.col(worst) = ring_.col(size_ + worst) = migrants.row(m);
      if (trial_scores_[m] < scores_[best_]) best_ = worst;
      scores_.set(worst, trial_scores_[m]);
      ++accepted;
    }
    return accepted;
  }

 private:
  // Binomial crossover. Each coordinate reads its draws from a random place in the table.
  void breed(Index a, Index b, const IslandOptions& options) {
    const Index width = ring_.rows();
    const auto draws = [&] { return &uniforms_[random_.below(kUniforms)]; };
    const double scale = options.scale, crossover = options.crossover;
    for (Index first = 0; first < size_; first += kBlockPoints) {
      const PerPoint forced = (PerPoint::Map(draws()) * static_cast<double>(width)).floor();
      for (Index j = 0; j < width; ++j) {
        const double *x = &ring_(j, first), *chance = draws(), best = ring_(j, best_);
        const double low = box_.lower[j], high = box_.upper[j], place = static_cast<double>(j);
        double* trial = trials_.blocks[first / kBlockPoints].col(j).data();
#pragma omp simd
        for (Index lane = 0; lane < kBlockPoints; ++lane) {
          const double own = x[lane],
                       moved = mutant(own, best, x[lane + a], x[lane + b], scale, low, high);
          const bool crossed = (chance[lane] < crossover) | (forced[lane] == place);
          trial[lane] = crossed ? moved : own;
        }
      }
    }
  }

  // Each trial takes its parent's place, unless it is worse.
  void select() {
    for (Index first = 0; first < size_; first += kBlockPoints) {
      std::int64_t kept[kBlockPoints];
#pragma omp simd
      for (Index lane = 0; lane < kBlockPoints; ++lane) {
        kept[lane] = -std::int64_t{scores_[first + lane] < trial_scores_[first + lane]};
      }
      const auto choose = [&](double* __restrict own, const double* __restrict trial) {
#pragma omp simd
        for (Index lane = 0; lane < kBlockPoints; ++lane) {
          // By masks, since masked stores are slow.
          own[lane] =
              std::bit_cast<double>((std::bit_cast<std::int64_t>(own[lane]) & kept[lane]) |
                                    (std::bit_cast<std::int64_t>(trial[lane]) & ~kept[lane]));
        }
      };
      choose(&scores_.violation[first], &trial_scores_.violation[first]);
      choose(&scores_.value[first], &trial_scores_.value[first]);
      for (Index j = 0; j < ring_.rows(); ++j) {
        choose(&ring_(j, first), trials_.blocks[first / kBlockPoints].col(j).data());
      }
    }
    ring_.middleCols(size_, size_) = ring_.leftCols(size_);
    best_ = scores_.best();
  }

  Goal goal_;
  const Box& box_;
  Index size_;
  PointBlocks trials_;
  Matrix ring_;  // a row for each coordinate: the members twice over, then room for spare lanes
  Scores scores_, trial_scores_;
  Index best_ = 0;
  Vector uniforms_;
  Random random_;
};

using Islands = std::vector<std::unique_ptr<Island>>;

// Lines 17 to 22 of Algorithm 1.
Index migrate(Islands& islands) {
  const Matrix leader = islands[0]->best_point();
  Matrix elites(std::ssize(islands) - 1, leader.cols());
  Index accepted = 0;
  for (Index k = 1; k < std::ssize(islands); ++k) {
    elites.row(k - 1) = islands[k]->best_point();
    accepted += islands[k]->receive(leader, true);
  }
  if (elites.rows() > 0) islands[0]->receive(elites, false);
  return accepted;
}

// Calls advance(k, first, last) so that each island goes through the generations from `start` to
// `stop`. Threads take turns at half of them at a time, which evens out an odd number of islands.
void share_out(Index islands, Index start, Index stop, double seconds, int threads,
               const std::function<void(Index, Index, Index)>& advance) {
  const Index bounds[] = {start, (start + stop) / 2, stop};
  std::vector<std::mutex> locks(islands);
  std::vector<int> halves_done(islands);
  parallel_for(2 * islands, seconds, threads, [&](Index task) {
    const Index k = task % islands;
    const std::lock_guard lock(locks[k]);
    const int half = halves_done[k]++;
    advance(k, bounds[half], bounds[half + 1]);
  });
}

}  // namespace

IslandResult search_islands(const std::vector<Goal>& goals,
                            const std::vector<FirstPopulation>& populations, const Box& box,
                            const IslandOptions& options, std::uint64_t seed, int threads) {
  Islands islands(goals.size());
  double seconds = 0;  // of a generation
  for (Index k = 0; k < std::ssize(goals); ++k) {
    const double breeding = 8e-10 * static_cast<double>(box.lower.size());
    seconds += static_cast<double>(populations[k].size) *
               (breeding + goals[k].objective.seconds_per_point() / 2);
    if (goals[k].constraints || goals.size() == 1) threads = 1;
  }
  parallel_for(std::ssize(goals), 8 * seconds, threads, [&](Index k) {
    islands[k] = std::make_unique<Island>(goals[k], box, populations[k], Random(seed, k));
  });
  IslandResult result{Matrix(options.generations, box.lower.size()), {}};
  const auto advance = [&](Index k, Index first, Index last) {
    for (Index generation = first; generation < last; ++generation) {
      if (generation % kGenerationsPerCheck == 0) check_interrupt();
      islands[k]->evolve(options);
      if (k == 0) result.trace.row(generation) = islands[0]->best_point();
    }
  };
  const bool may_stop = options.tolerance > 0 && islands.size() == 1;
  const Index interval = may_stop ? kGenerationsPerCheck : options.migration_interval;
  for (Index done = 0; done < options.generations;) {
    const Index count = std::min(interval, options.generations - done);
    share_out(std::ssize(islands), done, done + count, seconds * static_cast<double>(count),
              threads, advance);
    done += count;
    if (count == interval) result.accepted += migrate(islands);
    const bool stops = may_stop && islands[0]->has_converged(options.tolerance);
    const Index rows = 1 + (stops ? options.generations - done : 0);
    result.trace.middleRows(done - 1, rows).rowwise() = islands[0]->best_point();
    if (stops) break;
  }
  result.trace = box.snapped(PointBlocks(result.trace)).rows();
  result.score = islands[0]->best_score();
  return result;
}

}  // namespace gemcore
