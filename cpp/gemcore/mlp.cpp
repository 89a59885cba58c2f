#include "gemcore/mlp.hpp"

#include <algorithm>

#include "gemcore/parallel.hpp"

namespace gemcore {
namespace {

constexpr float kLogitLimit = 1e4f;

// One layer's weights, and where its inputs and outputs lie. `Input` is float for the first layer,
// whose inputs all networks share.
template <class Input>
struct Layer {
  Index fan_in;  // with the bias
  Index units;
  const Input* inputs;
  Index input_stride;
};

template <class Input>
void forward(const Layer<Input>& layer, const Lanes* weights, Index rows, float leak,
             Lanes* outputs, Index stride) {
  lane_product(
      layer.units, rows, layer.fan_in,
      [=](Index unit, Index i) -> const Lanes& { return weights[unit * layer.fan_in + i]; },
      [=](Index i, Index row) -> const Input& {
        return layer.inputs[row * layer.input_stride + i];
      },
      [=](Index unit, Index row, const Lanes& sum) {
        outputs[row * stride + unit] = sum.max(leak * sum);
      });
}

// Passes the deltas of a layer's outputs back to its inputs, through their ReLU.
void backward(const Layer<Lanes>& layer, const Lanes* weights, Index rows, float leak, float gain,
              Lanes* input_deltas) {
  const Index stride = layer.input_stride;
  const Lanes* deltas = input_deltas + layer.fan_in + 1;
  lane_product(
      layer.fan_in - 1, rows, layer.units,
      [=](Index i, Index unit) -> const Lanes& { return weights[unit * layer.fan_in + i + 1]; },
      [=](Index unit, Index row) -> const Lanes& { return deltas[row * stride + unit]; },
      [=](Index i, Index row, const Lanes& sum) {
        // A step function from min and max, since Eigen 3.4 does not vectorise select().
        const Index at = row * stride + i + 1;
        input_deltas[at] = sum * (layer.inputs[at] * 1e30f).max(leak * gain).min(gain);
      });
}

// The deltas already hold the learning rate and the sign.
template <class Input>
void update(const Layer<Input>& layer, const Lanes* deltas, Index stride, Index rows,
            const Lanes momentum, Lanes* weights, Lanes* velocity) {
  lane_product(
      layer.units, layer.fan_in, rows,
      [=](Index unit, Index row) -> const Lanes& { return deltas[row * stride + unit]; },
      [=](Index row, Index i) -> const Input& {
        return layer.inputs[row * layer.input_stride + i];
      },
      [=](Index unit, Index i, const Lanes& descent) {
        const Index at = unit * layer.fan_in + i;
        const Lanes change = momentum * velocity[at] + descent;
        velocity[at] = change;
        weights[at] += change;
      });
}

[[gnu::flatten]] void softmax(Lanes* logits, Index classes) {
  Lanes top = Lanes::Constant(-kLogitLimit);
  for (Index c = 0; c < classes; ++c) {
    // Eigen's max and min return their first operand when the second is NaN.
    logits[c] = Lanes::Constant(-kLogitLimit).max(logits[c]).min(kLogitLimit);
    top = top.max(logits[c]);
  }
  Lanes total = Lanes::Zero();
  for (Index c = 0; c < classes; ++c) total += logits[c] = (logits[c] - top).max(-30.f).exp();
  const Lanes share = total.inverse();
  for (Index c = 0; c < classes; ++c) logits[c] *= share;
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
  buffer_.assign(2 * capacity * stride_, Lanes::Ones());
}

void Networks::predict(const Lanes* weights, const float* inputs, Index rows) {
  const auto sizes = architecture_.sizes;
  Lanes* outputs = buffer_.data() + 1;
  for (Index l = 0; l < architecture_.layers(); ++l) {
    const Index fan_in = sizes[l] + 1, units = sizes[l + 1];
    const float leak = l + 1 < architecture_.layers() ? architecture_.leak : 1;
    if (l == 0) {
      forward<float>({fan_in, units, inputs, fan_in}, weights, rows, leak, outputs, stride_);
    } else {
      const Lanes* below = outputs - 1 - fan_in;
      forward<Lanes>({fan_in, units, below, stride_}, weights, rows, leak, outputs, stride_);
    }
    weights += fan_in * units;
    outputs += units + 1;
  }
  for (Index row = 0; row < rows; ++row)
    softmax(&buffer_[(row + 1) * stride_ - classes_], classes_);
}

void Networks::train(const Descent& descent, const Examples& batch) {
  predict(descent.weights, batch.inputs, batch.count);
  Index unit = stride_ - classes_;  // the first output of the layer at hand
  for (Index row = 0; row < batch.count; ++row) {
    const Lanes rate = descent.rate * batch.weights[row];
    Lanes* delta = deltas() + row * stride_ + unit;
    for (Index c = 0; c < classes_; ++c) delta[c] = -rate * probabilities(row)[c];
    delta[batch.labels[row]] += rate;
  }
  const auto sizes = architecture_.sizes;
  Index offset = architecture_.weight_count();
  for (Index l = architecture_.layers() - 1; l > 0; --l) {
    const Index fan_in = sizes[l] + 1, below = unit - 1 - fan_in;
    const Layer<Lanes> layer{fan_in, sizes[l + 1], activations(0, below), stride_};
    offset -= fan_in * layer.units;
    backward(layer, descent.weights + offset, batch.count, architecture_.leak,
             l == 1 ? architecture_.input_gain : 1, deltas() + below);
    update(layer, deltas() + unit, stride_, batch.count, descent.momentum, descent.weights + offset,
           descent.velocity + offset);
    unit = below + 1;
  }
  update<float>({sizes[0] + 1, sizes[1], batch.inputs, sizes[0] + 1}, deltas() + unit, stride_,
                batch.count, descent.momentum, descent.weights, descent.velocity);
}

double step_seconds(const Architecture& architecture, Index rows) {
  return 1e-7 + 4e-10 * static_cast<double>(architecture.weight_count() * (rows + 1));
}

Vector trial_losses(const Architecture& architecture, const float* start, const Examples& window,
                    Index batch_size, const MatrixView& candidates, int threads) {
  const Index count = candidates.rows(), blocks = (count + kLanes - 1) / kLanes;
  const Index size = architecture.weight_count(), width = architecture.inputs() + 1;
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
      const Examples batch{window.inputs + row * width, window.labels + row, window.weights + row,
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
