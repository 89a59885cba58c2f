#include "gemcore/stats/repeats.hpp"

#include <bit>
#include <vector>

namespace gemcore {
namespace {

constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;

}  // namespace

Keys row_keys(const MatrixView& x) {
  Keys keys = Keys::Zero(x.rows());
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < x.cols(); ++j) {
      const auto bits = std::bit_cast<std::uint64_t>(x(i, j) + 0.0);  // which turns -0 into 0
      const std::uint64_t mixed = (bits ^ (bits >> 32)) * kOdd;
      keys[i] += (mixed ^ (mixed >> 29)) * (2 * j + 1);
    }
  }
  return keys;
}

MatrixOf<Index> find_repeats(const Eigen::Ref<const Keys>& keys) {
  const int bits = std::bit_width(static_cast<std::uint64_t>(keys.size())) + 2;
  std::vector<std::int32_t> latest(std::size_t{1} << bits, -1);  // by hash, with linear probing
  MatrixOf<Index> repeats(2, keys.size());
  for (std::int32_t i = 0; i < keys.size(); ++i) {
    std::size_t slot = keys[i] * kOdd >> (64 - bits);
    while (latest[slot] >= 0 && keys[latest[slot]] != keys[i]) {
      slot = (slot + 1) & (latest.size() - 1);
    }
    const Index before = latest[slot];
    repeats(0, i) = before < 0 ? i : repeats(0, before);
    repeats(1, i) = before < 0 ? 0 : repeats(1, before) + 1;
    latest[slot] = i;
  }
  return repeats;
}

}  // namespace gemcore
