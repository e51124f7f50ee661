// Holds a model's weights, packed for one backend. They never change, so threads can share them.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "halfpint/linear.h"
#include "halfpint/shortlist.h"

namespace halfpint {

struct Architecture {
  size_t vocab_size, width, heads, feed_forward, encoder_layers, decoder_layers;
  bool ssru, swish;
  // See `formats/architecture.py`. Only imported models have these.
  bool transformers_positions = false, separate_source_embedding = false, learned_start = false;
  size_t upsample = 0;  // A DAG's inner vertices per source token. 0 in an autoregressive model.

  bool is_dag() const { return upsample > 0; }
  // Returns how many vertices a source's graph has: the inner ones, the start and the end.
  size_t vertices(size_t source_length) const { return upsample * source_length + 2; }
  // Returns the source token whose encoder state is added to a vertex's input.
  size_t source_of(size_t vertex, size_t source_length) const {
    return std::min((vertex ? vertex - 1 : 0) / upsample, source_length - 1);
  }
};

struct Norm {
  std::vector<float> gain, bias;
};

struct Attention {
  Linear query, key, value, output;
  Norm norm;
};

struct Ssru {
  Linear candidate, gate;
  Norm norm;
};

struct FeedForward {
  Linear expand, contract;
  Norm norm;
};

struct EncoderLayer {
  Attention attention;
  FeedForward feed_forward;
};

struct DecoderLayer {
  std::variant<Ssru, Attention> history;  // Over the target so far: an SSRU or self-attention.
  Attention context;                      // Cross-attention over the source.
  FeedForward feed_forward;
};

// Predicts a DAG's transitions: a mixture of attention heads, each with a gate.
struct Links {
  Linear query, key, gate;
};

// A subset of the vocabulary, in ascending order, with its rows of the output layer.
struct VocabSubset {
  void assign(const Matrix& embedding, Ids piece_ids) {
    pieces = std::move(piece_ids);
    layer.assign(embedding, pieces);
  }

  Ids pieces;
  Linear layer;
};

class Model {
 public:
  // Throws `std::invalid_argument` unless the tensors fit the architecture. It copies them.
  Model(const Architecture& arch, const Tensors& tensors, Scales scales,
        std::optional<Shortlist> shortlist, Dtype dtype, const Kernel& kernel);

  // These write a token's scaled embedding plus its positional encoding to `row`. At the first
  // decoder step, `token` is kNoToken.
  void embed_source(int32_t token, size_t position, float* row) const;
  void embed_target(int32_t token, size_t position, float* row) const;
  static constexpr int32_t kNoToken = -1;
  void add_position(size_t position, float* row) const;

  Architecture arch;
  Backend backend;
  Matrix embedding;
  VocabSubset vocabulary, common;  // All pieces, and those that the shortlist always allows.
  std::vector<EncoderLayer> encoder;
  std::vector<DecoderLayer> decoder;
  Links links;  // Only a DAG has them.
  std::optional<Shortlist> shortlist;

 private:
  void scale_and_add_position(size_t position, float* row) const;

  Matrix source_embedding_;   // Empty if the source side uses `embedding` too.
  std::vector<float> start_;  // The embedding of kNoToken.
  Activations positions_;
};

}  // namespace halfpint
