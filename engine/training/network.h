// Runs the Transformer forwards and backwards on one micro-batch. It mirrors models/transformer.py.
#pragma once

#include <variant>

#include "layers.h"

namespace halfpint::training {

struct LossSettings {
  float dropout, label_smoothing;
  float r_drop;  // The weight of the divergence between two passes with different dropout.
  float guided_alignment;  // The weight of the last cross-attention's alignment loss.
  float scale;             // Of the gradient: one over the update's target tokens.
};

// A `Network` holds one thread's activations. Several can share their `Weights`.
class Network {
 public:
  // Networks whose `first_dropout_site`s are far apart drop different values.
  explicit Network(const Weights& weights, uint32_t first_dropout_site = 0);
  Network(const Network&) = delete;  // The layers refer to the workspace.
  virtual ~Network() = default;

  // Returns the summed loss. Unless `gradients` is null, it also computes them: a matrix's is
  // overwritten, or with `accumulate` added to, and a vector's is always added to. R-Drop's second
  // pass runs in `twin`, which has this network's weights. It and `teacher` may be null.
  virtual double loss(const MicroBatch& batch, const LossSettings& settings, Network* teacher,
                      Network* twin, float* const* gradients, bool accumulate);

 protected:
  View encode(const MicroBatch& batch);
  // Runs the decoder's layers in place, and gives the result to the output layer.
  void decode(View x, const Sentences& target, const Sentences& source);

  // These return the gradients of the decoder's states and of the encoder's. The second turns
  // `gradient` into that of the decoder's input.
  View backward_output_layer(size_t target_rows);
  View backward_decoder(View gradient, size_t source_rows);
  void backward_encoder(View gradient);

  Workspace workspace_;
  Embedding source_embedding_, target_embedding_;
  Linear output_layer_;
  LinearInput decoder_states_;

 private:
  struct EncoderLayer {
    Attention attention;
    FeedForward feed_forward;
  };
  struct DecoderLayer {
    std::variant<Ssru, Attention> history;
    Attention context;
    FeedForward feed_forward;
  };

  void forward(const MicroBatch& batch);
  View logits(Range rows);
  double divergence_from(Network& twin, float scale);
  double cross_entropy(const MicroBatch& batch, Range rows, float label_smoothing, float scale,
                       Network* teacher);
  void backward(const MicroBatch& batch);

  std::vector<EncoderLayer> encoder_;
  std::vector<DecoderLayer> decoder_;
  LinearInput encoder_states_;
  Matrix source_gradient_, target_gradient_, divergence_gradient_;
};

}  // namespace halfpint::training
