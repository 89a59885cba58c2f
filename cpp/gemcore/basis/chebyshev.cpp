#include "gemcore/basis/chebyshev.hpp"

namespace gemcore {

std::vector<std::pair<Index, Index>> inputs_read(const Terms& terms, Index inputs) {
  std::vector<std::pair<Index, Index>> read(inputs, {0, -1});
  for (const Index place : terms.reshaped<Eigen::RowMajor>()) {
    const Index input = place / kDegrees;
    read[input] = {input, std::max(read[input].second, place % kDegrees)};
  }
  std::erase_if(read, [](const auto& input) { return input.second < 0; });
  return read;
}

[[gnu::flatten]] PerPoint Series::evaluate(const PointBlock& u) const {
  thread_local PointBlock workspaces[2];
  PointBlock &table = workspaces[0], &features = workspaces[1];
  table.resize(kBlockPoints, u.cols() * kDegrees);
  for (Index j = 0; j < u.cols(); ++j) {
    for_each_degree<PerPoint>(
        u.col(j), u.col(j).max(-1.0).min(1.0),
        [&](Index k, const PerPoint& value) { table.col(j * kDegrees + k) = value; });
  }
  features.resize(kBlockPoints, terms.rows());
  PerPoint sum = PerPoint::Zero(), variance = PerPoint::Zero();
  for (Index f = 0; f < terms.rows(); ++f) {
    features.col(f) = table.col(terms(f, 0)) * table.col(terms(f, 1));
    sum += coefficients[f] * features.col(f);
  }
  if (doubt.rows() == 0) return sum;
  sums_with_rows(features, doubt, kProduct,
                 [&](Index, const PerPoint& part) { variance += part.square(); });
  return sum + caution * variance.sqrt();
}

}  // namespace gemcore
