// Fitting a given number of bowls, robustly and together with the warp.
#pragma once

#include <limits>
#include <vector>

#include "gemcore/regress/mean_function.hpp"

namespace gemcore {

// The rows that one bowl needs.
inline Index rows_per_bowl(Index dimension) { return dimension + 6; }

struct Bowl {
  std::vector<Index> rows;
  Vector coefficients;  // of (1, |u|^2, u)
  double scale = 1;     // of its residuals
};

struct Envelope {
  Warp warp;
  std::vector<Bowl> bowls;
  Eigen::ArrayXd residual, weight;                        // by row
  double cost = std::numeric_limits<double>::infinity();  // minus the penalised log-likelihood
};

// Alternates between fitting each bowl to its rows and giving each row to its lowest bowl.
class EnvelopeFitter {
 public:
  EnvelopeFitter(const Matrix& u, const VectorView& y);

  // Places to start from.
  Envelope single(const Warp& warp) const;
  Envelope resumed(const MeanFunction& previous, const MatrixView& x) const;

  // Stops early once the cost has settled, or is falling too slowly to get under `rival`.
  void refine(Envelope& envelope, double rival) const;

  // The standard error of a bowl's value at `u`.
  double standard_error(const Envelope& envelope, const Bowl& bowl, const Vector& u) const;

 private:
  Matrix moments(const Envelope& envelope, const Bowl& bowl, const Matrix& targets) const;
  Eigen::ArrayXd refit(Envelope& envelope, bool move_warp) const;
  void assign(Envelope& envelope, const Matrix& features, const Eigen::ArrayXd& z) const;
  double weigh(Envelope& envelope, Bowl& bowl, double spread) const;

  Matrix features_;
  Vector y_;
  Index size_;  // coefficients per bowl
};

}  // namespace gemcore
