#include "gemcore/classify/mlp.hpp"

#include <algorithm>
#include <cmath>

#include "gemcore/runtime/parallel.hpp"

namespace gemcore {
namespace {

constexpr float kLogitLimit = 1e4f;

struct Shape {
  Index rows;
  Index fan_in;  // with the bias
  Index units;
};

// The first layer's inputs, which all networks share. They are read where they lie, since copying
// replayed rows together would leave the arithmetic waiting.
template <bool Transposed = false>
struct InputRows {
  const float* const* rows;

  const float& operator()(Index i, Index j) const { return Transposed ? rows[j][i] : rows[i][j]; }
  InputRows<!Transposed> transposed() const { return {rows}; }
};

template <class Inputs>
void forward(const Shape& shape, const Lanes* weights, Inputs inputs, float leak,
             Strided<Lanes> outputs) {
  lane_product(shape.units, shape.rows, shape.fan_in, Strided<const Lanes>{weights, shape.fan_in},
               inputs.transposed(), [=](Index unit, Index row, const Lanes& sum) {
                 outputs(row, unit) = sum.max(leak * sum);
               });
}

// Passes the deltas of a layer's outputs back to its inputs, through their ReLU.
void backward(const Shape& shape, const Lanes* weights, Strided<const Lanes> inputs,
              Strided<const Lanes> deltas, float leak, float gain, Strided<Lanes> input_deltas) {
  lane_product(shape.fan_in - 1, shape.rows, shape.units,
               Strided<const Lanes, true>{weights + 1, shape.fan_in}, deltas.transposed(),
               [=](Index i, Index row, const Lanes& sum) {
                 // A step function from min and max, since Eigen 3.4 does not vectorise select().
                 const Lanes slope = (inputs(row, i + 1) * 1e30f).max(leak * gain).min(gain);
                 input_deltas(row, i + 1) = sum * slope;
               });
}

// The deltas already hold the learning rate and the sign.
template <class Inputs>
[[gnu::flatten]] void update(const Shape shape, Inputs inputs, Strided<const Lanes> deltas,
                             const Descent& descent, Index offset) {
  const Strided<Lanes> weights{descent.weights + offset, shape.fan_in};
  if (!descent.velocity) {
    return lane_product(
        shape.units, shape.fan_in, shape.rows, deltas.transposed(), inputs,
        [=, retention = descent.retention](Index unit, Index i, const Lanes& downhill) {
          weights(unit, i) = retention * weights(unit, i) + downhill;
        });
  }
  const Strided<Lanes> velocity{descent.velocity + offset, shape.fan_in};
  const auto apply = [=, momentum = descent.momentum](Index unit, Index i, const Lanes& downhill) {
    const Lanes change = momentum * velocity(unit, i) + downhill;
    velocity(unit, i) = change;
    weights(unit, i) += change;
  };
  if (shape.rows > 1)
    return lane_product(shape.units, shape.fan_in, shape.rows, deltas.transposed(), inputs, apply);
  // One row has no sums to tile, and is quicker in the order of memory.
  const auto* row = &inputs(0, 0);
  for (Index unit = 0; unit < shape.units; ++unit) {
    const Lanes delta = deltas(0, unit);
    for (Index i = 0; i < shape.fan_in; ++i) apply(unit, i, delta * row[i]);
  }
}

[[gnu::flatten]] void softmax_by_lane(Lanes* logits, Index classes) {
  Lanes top = Lanes::Constant(-kLogitLimit);
  for (Index c = 0; c < classes; ++c) {
    // Eigen's max and min return their first operand when the second is NaN.
    logits[c] = Lanes::Constant(-kLogitLimit).max(logits[c]).min(kLogitLimit);
    top = top.max(logits[c]);
  }
  Lanes total = Lanes::Zero();
  for (Index c = 0; c < classes; ++c) total += logits[c] = exponential(logits[c] - top);
  const Lanes share = total.inverse();
  for (Index c = 0; c < classes; ++c) logits[c] *= share;
}

// One softmax of the lanes' sums. The rows are packed together, so that sixteen sums share an
// exponential. `packed` has room for whole Lanes.
[[gnu::flatten]] void joined_softmax(const Strided<Lanes> logits, Index rows, Index classes,
                                     float* packed) {
  const Lanes* next = logits.data;
  Index left = classes;
  sum_each(
      rows * classes,
      [&](Index) -> const Lanes& {
        if (left-- == 0) next += logits.stride - classes, left = classes - 1;
        return *next++;
      },
      [&](Index i, float sum) { packed[i] = std::min(std::max(-kLogitLimit, sum), kLogitLimit); });
  const auto by_row = [&](const auto& visit) {
    for (float* row = packed; row < packed + rows * classes; row += classes) {
      classes == 2 ? visit(Eigen::Array2f::Map(row)) : visit(Eigen::ArrayXf::Map(row, classes));
    }
  };
  by_row([](auto row) { row -= row.maxCoeff(); });
  for (Index i = 0; i < rows * classes; i += kLanes) {
    Lanes::Map(packed + i) = exponential(Lanes::Map(packed + i).min(0.f));
  }
  by_row([](auto row) { row *= 1 / sum_in_order(row.data(), row.size()); });
}

}  // namespace

Index Architecture::weight_count() const {
  Index count = 0;
  for (Index l = 0; l < layers(); ++l) count += (sizes[l] + 1) * sizes[l + 1];
  return count;
}

Networks::Networks(const Architecture& architecture, Index capacity)
    : architecture_(architecture), classes_(architecture.classes()) {
  for (const Index units : architecture.sizes.subspan(1)) stride_ += units + 1;
  // Sixteen joined biases would otherwise learn sixteen times too fast.
  buffer_.assign(2 * capacity * stride_, Lanes::Constant(architecture.joined ? 0.25f : 1));
  if (architecture.joined) joined_.assign(lanes_for(capacity * classes_), Lanes::Zero());
}

void Networks::predict(const Lanes* weights, const float* const* inputs, Index rows) {
  const auto sizes = architecture_.sizes;
  Lanes* outputs = buffer_.data() + 1;
  for (Index l = 0; l < architecture_.layers(); ++l) {
    const Shape shape{rows, sizes[l] + 1, sizes[l + 1]};
    const float leak = l + 1 < architecture_.layers() ? architecture_.leak : 1;
    if (l == 0) {
      forward(shape, weights, InputRows<>{inputs}, leak, {outputs, stride_});
    } else {
      forward(shape, weights, Strided<const Lanes>{outputs - 1 - shape.fan_in, stride_}, leak,
              {outputs, stride_});
    }
    weights += shape.fan_in * shape.units;
    outputs += shape.units + 1;
  }
  const Strided<Lanes> logits{&buffer_[stride_ - classes_], stride_};
  if (architecture_.joined) {
    joined_softmax(logits, rows, classes_, joined_.front().data());
  } else {
    for (Index row = 0; row < rows; ++row) softmax_by_lane(&logits(row, 0), classes_);
  }
}

void Networks::train(const Descent& descent, const Examples& batch) {
  predict(descent.weights, batch.inputs, batch.count);
  Lanes* deltas = &buffer_[buffer_.size() / 2];
  Index unit = stride_ - classes_;  // the first output of the layer at hand
  for (Index row = 0; row < batch.count; ++row) {
    const Lanes rate = descent.rate * batch.weights[row];
    Lanes* delta = deltas + row * stride_ + unit;
    const auto oppose = [&, count = classes_](const auto* predicted) {
      for (Index c = 0; c < count; ++c) delta[c] = -rate * predicted[c];
    };
    architecture_.joined ? oppose(joined_probabilities(row)) : oppose(probabilities(row));
    delta[batch.labels[row]] += rate;
  }
  const auto sizes = architecture_.sizes;
  Index offset = architecture_.weight_count();
  for (Index l = architecture_.layers() - 1; l > 0; --l) {
    const Shape shape{batch.count, sizes[l] + 1, sizes[l + 1]};
    const Index below = unit - 1 - shape.fan_in;
    const Strided<const Lanes> inputs{&buffer_[below], stride_}, errors{deltas + unit, stride_};
    offset -= shape.fan_in * shape.units;
    backward(shape, descent.weights + offset, inputs, errors, architecture_.leak,
             l == 1 ? architecture_.input_gain : 1, {deltas + below, stride_});
    update(shape, inputs, errors, descent, offset);
    unit = below + 1;
  }
  update({batch.count, sizes[0] + 1, sizes[1]}, InputRows<>{batch.inputs}, {deltas + unit, stride_},
         descent, 0);
}

Vector input_relevance(const Architecture& architecture, const Lanes* weights) {
  const Index inputs = architecture.inputs(), units = architecture.sizes[1];
  const Strided<const Lanes> first{weights, inputs + 1},
      second{weights + units * (inputs + 1), units + 1};
  LanesBuffer influence(units, Lanes::Zero());
  for (Index above = 0; above < architecture.sizes[2]; ++above) {
    for (Index unit = 0; unit < units; ++unit) influence[unit] += second(above, unit + 1).square();
  }
  Vector relevance(inputs);
  for (Index i = 0; i < inputs; ++i) {
    Lanes sum = Lanes::Zero();
    for (Index unit = 0; unit < units; ++unit) sum += first(unit, i + 1).square() * influence[unit];
    relevance[i] = std::isfinite(sum.sum()) ? sum.sum() : 0;
  }
  return relevance;
}

double step_seconds(const Architecture& architecture, Index rows) {
  return 1e-7 + 4e-10 * static_cast<double>(architecture.weight_count() * (rows + 1));
}

Vector trial_losses(const Architecture& architecture, const float* start, const Examples& window,
                    Index batch_size, const MatrixView& candidates, int threads) {
  const Index count = candidates.rows(), blocks = (count + kLanes - 1) / kLanes;
  const Index size = architecture.weight_count();
  const double seconds =
      step_seconds(architecture, batch_size) * blocks * window.count / batch_size;
  Vector losses(count);
  parallel_for(blocks, seconds, threads, [&](Index block) {
    const Index first = block * kLanes, used = std::min(kLanes, count - first);
    LanesBuffer state(2 * size, Lanes::Zero());
    for (Index i = 0; i < size; ++i) state[i].setConstant(start[i]);
    Descent descent{&state[0], &state[size], Lanes::Zero(), Lanes::Zero()};
    descent.rate.head(used) = candidates.col(0).segment(first, used).cast<float>() / batch_size;
    descent.momentum.head(used) = candidates.col(1).segment(first, used).cast<float>();
    Networks networks(architecture, batch_size);
    Lanes total = Lanes::Zero();
    for (Index row = 0; row < window.count; row += batch_size) {
      if (row % 64 < batch_size) check_interrupt();
      const Examples batch{window.inputs + row, window.labels + row, window.weights + row,
                           std::min(batch_size, window.count - row)};
      networks.train(descent, batch);
      for (Index r = 0; r < batch.count; ++r) {
        total += batch.weights[r] * surprise(networks.probabilities(r)[batch.labels[r]]);
      }
    }
    losses.segment(first, used) = total.head(used).cast<double>() / window.count;
  });
  return losses;
}

}  // namespace gemcore
