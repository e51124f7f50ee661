// A model's weights, ready for one arithmetic. Nothing changes them, so threads can share them.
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
};

// Named tensors. Both calls throw unless the tensor exists and has the given shape.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  virtual MatrixView matrix(const std::string& name, size_t outputs, size_t inputs) const = 0;
  virtual const float* vector(const std::string& name, size_t size) const = 0;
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
  std::variant<Ssru, Attention> history;
  Attention context;
  FeedForward feed_forward;
};

// Some pieces, in ascending order, and their part of the output layer.
struct Choices {
  Choices() = default;
  Choices(const Matrix& embedding, Ids chosen)
      : pieces(std::move(chosen)), layer(embedding, pieces) {}

  Ids pieces;
  Linear layer;
};

class Model {
 public:
  Model(const Architecture& shape, const Arithmetic& arithmetic, const TensorSource& tensors,
        std::optional<Shortlist> shortlist);

  // A token's input vector. Before the first target piece, `piece` is kNoPiece.
  void embed(int32_t piece, size_t position, float* row) const;
  static constexpr int32_t kNoPiece = -1;

  Architecture shape;
  Arithmetic arithmetic;
  Matrix embedding;
  Choices vocabulary, common;  // Every piece, and those that the shortlist always allows.
  std::vector<EncoderLayer> encoder;
  std::vector<DecoderLayer> decoder;
  std::optional<Shortlist> shortlist;

 private:
  Rows positions_;
};

}  // namespace halfpint
