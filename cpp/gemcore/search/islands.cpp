#include "gemcore/search/islands.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "gemcore/runtime/parallel.hpp"
#include "gemcore/search/de.hpp"

namespace gemcore {
namespace {

constexpr Index kUniforms = 1024;

// Members lie side by side in the SIMD lanes. Each generation draws two distinct gaps, and a
// member's partners are those that many places after it, so whole vectors of partners are read at
// once.
class Island {
 public:
  Island(Goal goal, const Box& box, const Matrix& population, Random random)
      : goal_(std::move(goal)),
        box_(box),
        size_(population.rows()),
        trials_(box.clipped(population)),
        ring_(Matrix::Zero(population.cols(), 2 * padded(size_))),
        uniforms_(kUniforms + kBlockPoints),
        random_(random) {
    for (double& value : uniforms_) value = random_.uniform();
    for (MeanFunction& member : goal_.objective.members) member.allow_rounding();
    box_.score(goal_, trials_, scores_);
    trial_scores_ = scores_;
    select();
  }

  auto best_point() const { return ring_.col(best_).transpose(); }
  Score best_score() const { return scores_[best_]; }
  double seconds_per_generation() const {
    const double breeding = 8e-10 * static_cast<double>(ring_.rows());
    return static_cast<double>(size_) * (breeding + goal_.objective.seconds_per_point());
  }

  void evolve(const IslandOptions& options) {
    check_interrupt();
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
    for (auto row : ring_.rowwise()) std::copy_n(row.data(), size_, row.data() + size_);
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

// Lines 17 to 22 of Algorithm 1.
Index migrate(std::vector<Island>& islands) {
  const Matrix leader = islands[0].best_point();
  Matrix elites(std::ssize(islands) - 1, leader.cols());
  Index accepted = 0;
  for (Index k = 1; k < std::ssize(islands); ++k) {
    elites.row(k - 1) = islands[k].best_point();
    accepted += islands[k].receive(leader, true);
  }
  if (elites.rows() > 0) islands[0].receive(elites, false);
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

IslandResult search_islands(const std::vector<Goal>& goals, const std::vector<Matrix>& populations,
                            const Box& box, const IslandOptions& options, std::uint64_t seed,
                            int threads) {
  std::vector<Island> islands;
  double seconds = 0;
  for (Index k = 0; k < std::ssize(goals); ++k) {
    islands.emplace_back(goals[k], box, populations[k], Random(seed, k));
    seconds += islands.back().seconds_per_generation();
    if (goals[k].constraints) threads = 1;
  }
  IslandResult result{Matrix(options.generations, box.lower.size()), {}};
  const auto advance = [&](Index k, Index first, Index last) {
    for (Index generation = first; generation < last; ++generation) {
      islands[k].evolve(options);
      if (k == 0) result.trace.row(generation) = islands[0].best_point();
    }
  };
  if (islands.size() == 1) threads = 1;
  for (Index done = 0; done < options.generations;) {
    const Index count = std::min(options.migration_interval, options.generations - done);
    share_out(std::ssize(islands), done, done + count, seconds * static_cast<double>(count),
              threads, advance);
    done += count;
    if (count == options.migration_interval) result.accepted += migrate(islands);
    result.trace.row(done - 1) = islands[0].best_point();
  }
  result.trace = box.snapped(PointBlocks(result.trace)).rows();
  result.score = islands[0].best_score();
  return result;
}

}  // namespace gemcore
