#include "gemcore/islands.hpp"

#include <algorithm>

#include "gemcore/de.hpp"
#include "gemcore/parallel.hpp"

namespace gemcore {
namespace {

// With zeros up to a multiple of eight columns.
Matrix padded(const MatrixView& rows) {
  Matrix wide = Matrix::Zero(rows.rows(), (rows.cols() + 7) / 8 * 8);
  wide.leftCols(rows.cols()) = rows;
  return wide;
}

class Island {
 public:
  Island(const Goal& goal, const Box& box, const Matrix& population, Random random)
      : goal_(goal),
        box_(box),
        width_(population.cols()),
        lower_(padded(box.lower.transpose())),
        upper_(padded(box.upper.transpose())),
        points_(padded(box.clipped(population))),
        trials_(points_),
        random_(random) {
    box_.score(goal_, points_.leftCols(width_), scores_);
    best_ = std::min_element(scores_.begin(), scores_.end()) - scores_.begin();
  }

  auto best_point() const { return points_.row(best_).head(width_); }
  Score best_score() const { return scores_[best_]; }

  void evolve(const IslandOptions& options) {
    check_interrupt();
    const Index size = points_.rows();
    for (Index i = 0; i < size; ++i) {
      // Two others, distinct from each other and from i.
      const Index a = 1 + random_.below(size - 1);
      Index b = 1 + random_.below(size - 2);
      b += b >= a;
      const auto after = [&](Index gap) {
        return &points_(i + gap - (i + gap >= size ? size : 0), 0);
      };
      make_trial<double>({&points_(i, 0), &points_(best_, 0), after(a), after(b)}, options.scale,
                         options.crossover, lower_.data(), upper_.data(), static_cast<int>(width_),
                         random_, &trials_(i, 0), static_cast<int>(points_.cols() - width_));
    }
    box_.score(goal_, trials_.leftCols(width_), trial_scores_);
    for (Index i = 0; i < size; ++i) {
      if (!(scores_[i] < trial_scores_[i])) place(i, trials_.row(i), trial_scores_[i]);
    }
  }

  // Each migrant takes the place of the worst member, if it beats that one or, when `gated`, only
  // if it beats the best. Returns how many got in.
  Index receive(const Matrix& migrants, bool gated) {
    box_.score(goal_, migrants, trial_scores_);
    Index accepted = 0;
    for (Index m = 0; m < migrants.rows(); ++m) {
      const Index worst = std::max_element(scores_.begin(), scores_.end()) - scores_.begin();
      if (!(trial_scores_[m] < scores_[gated ? best_ : worst])) continue;
      place(worst, migrants.row(m), trial_scores_[m]);
      ++accepted;
    }
    return accepted;
  }

 private:
  template <class Point>
  void place(Index i, const Point& point, Score score) {
    points_.row(i).head(point.size()) = point;
    if (score < scores_[best_]) best_ = i;
    scores_[i] = score;
  }

  const Goal& goal_;
  const Box& box_;
  Index width_;
  Matrix lower_, upper_, points_, trials_;
  std::vector<Score> scores_, trial_scores_;
  Index best_;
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

}  // namespace

IslandResult search_islands(const std::vector<Goal>& goals, const std::vector<Matrix>& populations,
                            const Box& box, const IslandOptions& options, std::uint64_t seed,
                            int threads) {
  std::vector<Island> islands;
  double seconds = 0;
  for (Index k = 0; k < std::ssize(goals); ++k) {
    islands.emplace_back(goals[k], box, populations[k], Random(seed, k));
    seconds += static_cast<double>(populations[k].rows()) * goals[k].seconds_per_point();
    if (goals[k].constraints) threads = 1;
  }
  IslandResult result{Matrix(options.generations, box.lower.size()), {}};
  for (Index done = 0; done < options.generations;) {
    const Index count = std::min(options.migration_interval, options.generations - done);
    parallel_for(std::ssize(islands), seconds * static_cast<double>(count), threads, [&](Index k) {
      for (Index generation = done; generation < done + count; ++generation) {
        islands[k].evolve(options);
        if (k == 0) result.trace.row(generation) = islands[0].best_point();
      }
    });
    done += count;
    if (count == options.migration_interval) result.accepted += migrate(islands);
    result.trace.row(done - 1) = islands[0].best_point();
  }
  result.trace = box.snapped(std::move(result.trace));
  result.score = islands[0].best_score();
  return result;
}

}  // namespace gemcore
