#include "halfpint/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace halfpint {
namespace {

constexpr size_t kPrecomputedPositions = 256;
constexpr size_t kMaxUpsample = 8;
constexpr size_t kMaxInputs = 32768;  // An int32 can hold a dot product of this many bytes.

void add_sinusoids(size_t position, const Architecture& arch, float* row) {
  const size_t half = arch.width / 2, divisor = arch.transformers_positions ? half : half - 1;
  for (size_t i = 0; i < half; ++i) {
    const double angle = double(position) * std::pow(10000.0, -double(i) / double(divisor));
    row[i] += static_cast<float>(std::sin(angle));
    row[half + i] += static_cast<float>(std::cos(angle));
  }
}

// Builds packed layers from the tensors with the given name prefix.
struct Loader {
  const Tensors& tensors;
  Scales scales;
  const Architecture& arch;
  const Backend& backend;
  bool all_have_small_pairs = true;

  Matrix matrix(const std::string& name, size_t outputs, size_t inputs, bool biased = true) {
    Weights weights = read_weights(tensors, name, outputs, inputs, backend.dtype, scales);
    all_have_small_pairs = all_have_small_pairs && has_small_pairs(weights);
    auto bias =
        biased ? read_floats(tensors, name + ".bias", {outputs}) : std::vector<float>(outputs);
    return {std::move(weights), std::move(bias), backend};
  }

  Linear projection(const std::string& name, bool biased = true) {
    return Linear(matrix(name, arch.width, arch.width, biased));
  }

  Norm norm(const std::string& sublayer) {
    return {read_floats(tensors, sublayer + ".norm.weight", {arch.width}),
            read_floats(tensors, sublayer + ".norm.bias", {arch.width})};
  }

  Attention attention(const std::string& sublayer) {
    return {projection(sublayer + ".query"), projection(sublayer + ".key"),
            projection(sublayer + ".value"), projection(sublayer + ".output"), norm(sublayer)};
  }

  std::variant<Ssru, Attention> history(const std::string& sublayer) {
    if (arch.ssru)
      return Ssru{projection(sublayer + ".candidate", false), projection(sublayer + ".gate"),
                  norm(sublayer)};
    return attention(sublayer);
  }

  FeedForward feed_forward(const std::string& sublayer) {
    return {Linear(matrix(sublayer + ".expand", arch.feed_forward, arch.width)),
            Linear(matrix(sublayer + ".contract", arch.width, arch.feed_forward)), norm(sublayer)};
  }
};

}  // namespace

Model::Model(const Architecture& arch, const Tensors& tensors, Scales scales,
             std::optional<Shortlist> lexical_shortlist, Dtype dtype, const Kernel& kernel)
    : arch(arch),
      backend(dtype, kernel, tensors.has<uint8_t>("embedding.multipliers")),
      shortlist(std::move(lexical_shortlist)) {
  if (arch.vocab_size < 3 || arch.width < 4 || arch.width % 2 || !arch.heads ||
      arch.width % arch.heads || !arch.feed_forward ||
      std::max(arch.width, arch.feed_forward) > kMaxInputs || arch.upsample > kMaxUpsample ||
      !arch.encoder_layers || !arch.decoder_layers || (arch.is_dag() && arch.ssru))
    throw std::invalid_argument("impossible architecture");

  Loader load{tensors, scales, arch, backend};
  embedding = load.matrix("embedding", arch.vocab_size, arch.width);
  if (arch.separate_source_embedding)
    source_embedding_ = load.matrix("source_embedding", arch.vocab_size, arch.width, false);
  start_.resize(arch.width);
  if (arch.learned_start) start_ = read_floats(tensors, "start", {arch.width});
  Ids pieces(arch.vocab_size);
  std::iota(pieces.begin(), pieces.end(), 0);
  vocabulary.assign(embedding, std::move(pieces));
  if (shortlist) common.assign(embedding, shortlist->common());

  for (size_t layer = 0; layer < arch.encoder_layers; ++layer) {
    const std::string prefix = "encoder." + std::to_string(layer);
    encoder.push_back(
        {load.attention(prefix + ".attention"), load.feed_forward(prefix + ".feed_forward")});
  }
  for (size_t layer = 0; layer < arch.decoder_layers; ++layer) {
    const std::string prefix = "decoder." + std::to_string(layer);
    decoder.push_back({load.history(prefix + ".history"), load.attention(prefix + ".context"),
                       load.feed_forward(prefix + ".feed_forward")});
  }
  if (arch.is_dag())
    links = {load.projection("links.query"), load.projection("links.key"),
             Linear(load.matrix("links.gate", arch.heads, arch.width))};
  if (load.all_have_small_pairs && kernel.int8.quantize_for_small_pairs)
    backend.quantize = kernel.int8.quantize_for_small_pairs;

  positions_.resize_zeroed(kPrecomputedPositions, arch.width);
  for (size_t position = 0; position < kPrecomputedPositions; ++position)
    add_sinusoids(position, arch, positions_[position]);
}

void Model::embed_source(int32_t token, size_t position, float* row) const {
  const Matrix& table = arch.separate_source_embedding ? source_embedding_ : embedding;
  table.copy_row(static_cast<size_t>(token), row);
  scale_and_add_position(position, row);
}

void Model::embed_target(int32_t token, size_t position, float* row) const {
  if (token == kNoToken)
    std::copy(start_.begin(), start_.end(), row);
  else
    embedding.copy_row(static_cast<size_t>(token), row);
  scale_and_add_position(position, row);
}

void Model::scale_and_add_position(size_t position, float* row) const {
  const float embedding_scale = static_cast<float>(std::sqrt(double(arch.width)));
  for (size_t i = 0; i < arch.width; ++i) row[i] *= embedding_scale;
  add_position(position, row);
}

void Model::add_position(size_t position, float* row) const {
  if (position >= kPrecomputedPositions) return add_sinusoids(position, arch, row);
  const float* sinusoids = positions_[position];
  for (size_t i = 0; i < arch.width; ++i) row[i] += sinusoids[i];
}

}  // namespace halfpint
