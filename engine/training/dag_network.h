// Runs a Directed Acyclic Transformer forwards and backwards on one micro-batch. It mirrors
// models/dag.py and training/dag_loss.py.
#pragma once

#include "lattice.h"
#include "network.h"

namespace halfpint::training {

// Predicts the transitions between a sentence's vertices, from their states and positions.
class Links {
 public:
  explicit Links(Workspace& workspace);

  void forward(View states, const Sentences& vertices);
  // Returns the probabilities of one sentence's links. They last until the next call.
  View transitions(Range vertices);
  // Takes the posteriors of the links that `transitions` returned last.
  void set_gradient(Range vertices, View posteriors, float scale);
  void backward(View gradient);  // Adds to `gradient`. A sentence that was not set has none.

 private:
  LinkArgs args_for(Range vertices);

  Workspace& workspace_;
  Linear query_, key_, gate_;
  LinearInput input_;
  Matrix queries_, keys_, gates_, transitions_, query_gradient_, key_gradient_, gate_gradient_;
  Buffer<float> gate_scratch_;
};

class DagNetwork : public Network {
 public:
  explicit DagNetwork(const Weights& weights) : Network(weights), links_(workspace_) {}

  // A target that is longer than its graph has no loss. `teacher` and `twin` must be null.
  double loss(const MicroBatch& batch, const LossSettings& settings, Network* teacher,
              Network* twin, float* const* gradients, bool accumulate) override;

 private:
  struct Pair {
    Range vertices;
    const uint32_t *pieces, *keys;  // The target's ids without EOS, and their dropout keys.
    size_t length;

    bool fits() const { return length + 2 <= vertices.count; }
  };

  void run_decoder(const MicroBatch& batch, View encoder_states, const Sentences& vertices);
  // Calls `use(pair)` for each pair. If it fits, `lattice_` is ready. Afterwards, the rows of
  // `softmax_of` are passed on as the logits' gradient, if there is to be one.
  template <class Use>
  void for_each_pair(const MicroBatch& batch, const Sentences& vertices, Use use);
  void prepare_lattice(const Pair& pair);
  void glance(const Pair& pair, float ratio, Sentences& vertices);
  void set_gradients(const Pair& pair, float scale);
  void backward(const MicroBatch& batch, const Sentences& vertices);

  // Returns a vertex's unnormalized probabilities, of which the largest is 1.
  float* softmax_of(size_t vertex) const { return window_[vertex % window_.rows]; }

  Links links_;
  Lattice lattice_;
  View window_;  // A ring of panels of logits, with room for the longest sentence's.
  Matrix window_memory_, link_posteriors_;
  std::vector<float> normalizers_;  // Of each vertex's softmax.
};

}  // namespace halfpint::training
