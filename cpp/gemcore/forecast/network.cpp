#include "gemcore/forecast/network.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/runtime/random.hpp"

namespace gemcore {
namespace {

// The first layer has this many Lanes of units, and the second has one. Unit 0 of each is its bias.
constexpr Index kWide = 2, kUnits = kWide * kLanes, kOutputs = 2;
constexpr Index kOutputRow = kUnits, kInputRow = kUnits + kOutputs;
// After every few fresh rows it takes these steps, each on a batch that begins with those rows.
constexpr Index kFresh = 4, kSteps = 2, kBatch = 32;
constexpr float kRate = 0.01f, kDecay = 0.03f, kMomentumRate = 0.3f, kAverageRate = 0.05f;
// After so many rows with no alarm there is little left to learn, and one shorter step does as
// well.
constexpr double kSettledRows = 3000;
constexpr float kSettledRate = 0.007f;
constexpr float kReach = 5, kRobustReach = 0.25f;  // in standard deviations
constexpr double kScaleSpan = 4000;

Lanes* lanes(const Eigen::Map<MatrixF>& rows) {
  return reinterpret_cast<Lanes*>(const_cast<float*>(rows.data()));
}

template <Index Rows>
struct Activations {
  Lanes first[Rows * kWide], second[Rows];

  Activations(const Lanes* weights, const float* x, Index depth) {
    const Lanes bias = Lanes::LinSpaced(0, kLanes - 1).min(1.0f);  // 0 in the first lane, else 1
    lane_product(kWide, Rows, depth, Strided<const Lanes, true>{weights + kInputRow, kWide},
                 Strided<const float, true>{x, depth}, [&](Index m, Index b, const Lanes& sum) {
                   first[b * kWide + m] =
                       m ? Lanes(sum.max(0.0f)) : sum.max(0.0f) * bias + (1 - bias);
                 });
    lane_product(
        1, Rows, kUnits, Strided<const Lanes>{weights, 0},
        Strided<const float, true>{first[0].data(), kUnits},
        [&](Index, Index b, const Lanes& sum) { second[b] = sum.max(0.0f) * bias + (1 - bias); });
  }
};

// The gradient where a unit is active, and 0 elsewhere.
Lanes through(const Lanes& activation, const Lanes& gradient) {
  return gradient * (activation * 1e30f).min(1.0f);
}

float* workspace(Index size) {
  thread_local VectorF floats;
  if (floats.size() < size) floats.resize(size);
  return floats.data();
}

}  // namespace

Network::Network(Storage& storage, const std::string& name, Index inputs, Index capacity,
                 std::uint64_t seed)
    : inputs_(inputs),
      seed_(seed),
      totals_(storage.record<Totals>(name + ".totals")),
      rows_(storage.matrix(name + ".rows", capacity, 1 + kOutputs + inputs)),
      scales_(storage.matrix(name + ".scales", 3, kOutputs + inputs)),
      weights_(storage.matrix<float>(name + ".weights", kInputRow + kWide * (inputs + 1), kLanes)),
      averaged_(storage.matrix<float>(name + ".averaged", weights_.rows(), kLanes)),
      momentum_(storage.matrix<float>(name + ".momentum", weights_.rows(), kLanes)),
      squares_(storage.matrix<float>(name + ".squares", weights_.rows(), kLanes)) {}

void Network::standardise(const double* values, Index first, Index count, float* standard) const {
  const double *mean = scales_.data() + first, *gain = mean + 2 * scales_.cols();
#pragma omp simd
  for (Index j = 0; j < count; ++j) {
    const auto value = static_cast<float>((values[j] - mean[j]) * gain[j]);
    const float above = -kReach > value ? -kReach : value;
    standard[j] = kReach < above ? kReach : above;
  }
}

Network::Outputs Network::predict(const double* inputs) const {
  float* x = workspace(inputs_ + 1);
  x[0] = 1;
  standardise(inputs, kOutputs, inputs_, x + 1);
  const Activations<1> active(lanes(averaged_), x, inputs_ + 1);
  Outputs outputs;
  for (Index o = 0; o < kOutputs; ++o) {
    const float standard = (active.second[0] * lanes(averaged_)[kOutputRow + o]).sum();
    outputs[o] = scales_(0, o) + std::sqrt(scales_(1, o)) * standard;
  }
  return outputs;
}

void Network::learn(const double* inputs, const Outputs& targets, double weight, bool is_robust,
                    bool may_settle) {
  if (!totals_->rows) start();
  double* row = &rows_(slot_of(totals_->rows, rows_.rows()), 0);
  row[0] = weight;
  std::copy_n(inputs, inputs_, std::ranges::copy(targets, row + 1).out);
  const double rate = rate_of(++totals_->rows, kScaleSpan);
  ++totals_->usable;
  const Index count = scales_.cols();
  double *mean = scales_.data(), *variance = mean + count, *gain = variance + count;
#pragma omp simd
  for (Index j = 0; j < count; ++j) {
    const double away = row[j + 1] - mean[j];
    mean[j] += rate * away;
    variance[j] = (1 - rate) * (variance[j] + rate * away * away);
  }
  if (slot_of(totals_->rows, kFresh)) return;
#pragma omp simd
  for (Index j = 0; j < count; ++j) gain[j] = variance[j] > 1e-300 ? 1 / std::sqrt(variance[j]) : 0;
  if (may_settle && totals_->usable >= kSettledRows) return step(kSettledRate, is_robust);
  for (Index each = 0; each < kSteps; ++each) step(kRate, is_robust);
}

void Network::forget_beyond(double rows) { totals_->usable = std::min(totals_->usable, rows); }

void Network::start() {
  Random random(seed_);
  for (Index row = 0; row < weights_.rows(); ++row) {
    if (kOutputRow <= row && row < kInputRow) continue;
    const double spread = 1 / std::sqrt(row < kOutputRow ? kUnits : inputs_ + 1.0);
    for (float& weight : weights_.row(row)) weight = static_cast<float>(spread * random.normal());
  }
  averaged_ = weights_;
}

[[gnu::flatten]] void Network::step(float rate, bool is_robust) {
  const Index depth = inputs_ + 1;
  const double steps = ++totals_->steps, span = std::min<double>(totals_->usable, rows_.rows());
  Random random(seed_, slot_of(steps, Index{1} << 62));
  const double* chosen[kBatch];
  for (Index b = 0; b < kBatch; ++b) {
    const double draw = random.uniform();  // squared, so that recent rows come more often
    const double age = b < kFresh ? b : std::floor(span * draw * draw);
    chosen[b] = &rows_(slot_of(totals_->rows - 1 - age, rows_.rows()), 0);
  }
  float* x = workspace(kBatch * depth);
  for (Index b = 0; b < kBatch; ++b) {
    x[b * depth] = 1;
    standardise(chosen[b] + 1 + kOutputs, kOutputs, inputs_, x + b * depth + 1);
  }
  Lanes *weights = lanes(weights_), *averaged = lanes(averaged_), *momentum = lanes(momentum_),
        *squares = lanes(squares_);
  const Activations<kBatch> active(weights, x, depth);

  Lanes second[kBatch], first[kBatch * kWide], outputs[kOutputs] = {Lanes::Zero(), Lanes::Zero()};
  // The size of an error matters less than the outcome, and must not crowd it out of the units.
  const double reach[] = {is_robust ? kRobustReach : 4 * kReach, kReach},
               share[] = {1, is_robust ? 0.1 : 0.4};
  for (Index b = 0; b < kBatch; ++b) {
    Lanes gradient = Lanes::Zero();
    for (Index o = 0; o < kOutputs; ++o) {
      const double target = (chosen[b][1 + o] - scales_(0, o)) * scales_(2, o);
      const double miss = (active.second[b] * weights[kOutputRow + o]).sum() - target;
      const auto error =
          static_cast<float>(chosen[b][0] * share[o] * std::clamp(miss, -reach[o], reach[o]));
      outputs[o] += error * active.second[b];
      gradient += error * weights[kOutputRow + o];
    }
    second[b] = through(active.second[b], gradient);
    second[b][0] = 0;
  }
  Lanes transposed[kLanes * kWide];
  Eigen::Map<Eigen::Matrix<float, kUnits, kLanes>>(transposed[0].data()) =
      Eigen::Map<Eigen::Matrix<float, kLanes, kUnits>>(weights[0].data()).transpose();
  lane_product(kWide, kBatch, kLanes, Strided<const Lanes, true>{transposed, kWide},
               Strided<const float, true>{second[0].data(), kLanes},
               [&](Index m, Index b, const Lanes& sum) {
                 first[b * kWide + m] = through(active.first[b * kWide + m], sum);
               });

  const auto square_rate = static_cast<float>(rate_of(steps, 100));
  const float average_rate = std::max(kAverageRate, static_cast<float>(3 / (steps + 2)));
  const auto descend = [=](Index row, const Lanes& gradient) {
    momentum[row] += kMomentumRate * (gradient - momentum[row]);
    squares[row] += square_rate * (gradient.square() - squares[row]);
    weights[row] -=
        rate * (momentum[row] * (squares[row] + 1e-12f).rsqrt() + kDecay * weights[row]);
    averaged[row] += average_rate * (weights[row] - averaged[row]);
  };
  for (Index o = 0; o < kOutputs; ++o) descend(kOutputRow + o, outputs[o]);
  lane_product(1, kUnits, kBatch, Strided<const Lanes>{second, 0},
               Strided<const float>{active.first[0].data(), kUnits},
               [&](Index, Index unit, const Lanes& sum) { descend(unit, sum); });
  lane_product(kWide, depth, kBatch, Strided<const Lanes, true>{first, kWide},
               Strided<const float>{x, depth}, [&](Index m, Index j, const Lanes& sum) {
                 descend(kInputRow + j * kWide + m, sum);
               });
}

}  // namespace gemcore
