// Sixteen multilayer perceptrons of one shape, one to a SIMD lane, that all read the same rows.
#pragma once

#include <span>

#include "gemcore/simd/softmax.hpp"

namespace gemcore {

// Weights are stored layer by layer and unit by unit, each unit's bias first. An input row
// likewise starts with a 1.
struct Architecture {
  std::span<const Index> sizes;  // inputs, hidden layers, classes
  float leak;                    // the slope of the ReLU below zero
  float input_gain;              // the first layer's learning rate, relative to the others'
  bool joined;  // the lanes' logits are added up, which makes one network 16 times as wide

  Index inputs() const { return sizes.front(); }
  Index classes() const { return sizes.back(); }
  Index layers() const { return std::ssize(sizes) - 1; }
  Index weight_count() const;
};

struct Examples {
  const float* const* inputs;  // each row's
  const std::int32_t* labels;
  const float* weights;
  Index count;
};

// What a step of gradient descent with momentum reads and changes.
struct Descent {
  Lanes* weights;
  Lanes* velocity;  // null for no momentum, and weight decay instead
  Lanes rate;
  Lanes momentum;
  float retention = 1;  // of each weight, under weight decay
};

// The workspace for batches of up to `capacity` rows.
class Networks {
 public:
  Networks(const Architecture& architecture, Index capacity);

  void predict(const Lanes* weights, const float* const* inputs, Index rows);

  // Predicts the batch, then takes one step down the weighted sum of its cross-entropies.
  void train(const Descent& descent, const Examples& batch);

  // Of a row of the last batch, by class. Networks that have overflowed give numbers too.
  const Lanes* probabilities(Index row) const { return &buffer_[(row + 1) * stride_ - classes_]; }
  // What joined lanes give in place of those.
  const float* joined_probabilities(Index row) const {
    return joined_.front().data() + row * classes_;
  }

 private:
  const Architecture& architecture_;
  Index classes_;
  Index stride_ = 0;
  // Activations, then deltas. A row holds each layer's outputs in turn, each led by a bias input.
  LanesBuffer buffer_;
  LanesBuffer joined_;  // floats: row, class
};

// Cross-entropy, capped so that one confident mistake cannot outweigh a window.
inline Lanes surprise(const Lanes& probability) { return -logarithm(probability + 1e-4f); }

// For each (learning rate, momentum) row of `candidates`, the mean test-then-train loss over
// `window` of a network that starts from the weights `start`.
Vector trial_losses(const Architecture& architecture, const float* start, const Examples& window,
                    Index batch_size, const MatrixView& candidates, int threads);

// How strongly the networks respond to each input; 0 where they have overflowed.
Vector input_relevance(const Architecture& architecture, const Lanes* weights);

// A rough time for one step on `rows` rows.
double step_seconds(const Architecture& architecture, Index rows);

}  // namespace gemcore
