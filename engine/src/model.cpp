#include "halfpint/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace halfpint {
namespace {

constexpr size_t kTabulatedPositions = 256;
constexpr size_t kMostInputs = 32768;  // An int32 holds the sum of this many products of bytes.

void add_position(size_t position, size_t width, float* row) {
  const size_t half = width / 2;
  for (size_t i = 0; i < half; ++i) {
    const double angle = double(position) * std::pow(10000.0, -double(i) / double(half - 1));
    row[i] += static_cast<float>(std::sin(angle));
    row[half + i] += static_cast<float>(std::cos(angle));
  }
}

struct Loader {
  const TensorSource& tensors;
  const Architecture& shape;
  const Arithmetic& arithmetic;

  Matrix matrix(const std::string& name, size_t outputs, size_t inputs, bool biased = true) const {
    return {tensors.matrix(name + ".weight", outputs, inputs),
            tensors.vector(name + ".scale", outputs),
            biased ? tensors.vector(name + ".bias", outputs) : nullptr, arithmetic};
  }

  Linear square(const std::string& name, bool biased = true) const {
    return Linear(matrix(name, shape.width, shape.width, biased));
  }

  Norm norm(const std::string& block) const {
    const float* gain = tensors.vector(block + ".norm.weight", shape.width);
    const float* bias = tensors.vector(block + ".norm.bias", shape.width);
    return {{gain, gain + shape.width}, {bias, bias + shape.width}};
  }

  Attention attention(const std::string& block) const {
    return {square(block + ".query"), square(block + ".key"), square(block + ".value"),
            square(block + ".output"), norm(block)};
  }

  std::variant<Ssru, Attention> history(const std::string& block) const {
    if (shape.ssru)
      return Ssru{square(block + ".candidate", false), square(block + ".gate"), norm(block)};
    return attention(block);
  }

  FeedForward feed_forward(const std::string& block) const {
    return {Linear(matrix(block + ".expand", shape.feed_forward, shape.width)),
            Linear(matrix(block + ".contract", shape.width, shape.feed_forward)), norm(block)};
  }
};

}  // namespace

Model::Model(const Architecture& architecture, const Arithmetic& chosen,
             const TensorSource& tensors, std::optional<Shortlist> lists)
    : shape(architecture), arithmetic(chosen), shortlist(std::move(lists)) {
  if (shape.vocab_size < 3 || shape.width < 4 || shape.width % 2 || !shape.heads ||
      shape.width % shape.heads || !shape.feed_forward ||
      std::max(shape.width, shape.feed_forward) > kMostInputs)
    throw std::invalid_argument("impossible architecture");

  const Loader load{tensors, shape, arithmetic};
  embedding = load.matrix("embedding", shape.vocab_size, shape.width);
  Ids pieces(shape.vocab_size);
  std::iota(pieces.begin(), pieces.end(), 0);
  vocabulary = {embedding, std::move(pieces)};
  if (shortlist) common = {embedding, shortlist->common()};

  for (size_t layer = 0; layer < shape.encoder_layers; ++layer) {
    const std::string prefix = "encoder." + std::to_string(layer);
    encoder.push_back(
        {load.attention(prefix + ".attention"), load.feed_forward(prefix + ".feed_forward")});
  }
  for (size_t layer = 0; layer < shape.decoder_layers; ++layer) {
    const std::string prefix = "decoder." + std::to_string(layer);
    decoder.push_back({load.history(prefix + ".history"), load.attention(prefix + ".context"),
                       load.feed_forward(prefix + ".feed_forward")});
  }

  positions_.resize_zeroed(kTabulatedPositions, shape.width);
  for (size_t position = 0; position < kTabulatedPositions; ++position)
    add_position(position, shape.width, positions_[position]);
}

void Model::embed(int32_t piece, size_t position, float* row) const {
  if (piece == kNoPiece)
    std::fill_n(row, shape.width, 0.0f);
  else
    embedding.copy_row(static_cast<size_t>(piece), row);
  const float factor = static_cast<float>(std::sqrt(double(shape.width)));
  for (size_t i = 0; i < shape.width; ++i) row[i] *= factor;

  if (position >= kTabulatedPositions) return add_position(position, shape.width, row);
  const float* sinusoids = positions_[position];
  for (size_t i = 0; i < shape.width; ++i) row[i] += sinusoids[i];
}

}  // namespace halfpint
