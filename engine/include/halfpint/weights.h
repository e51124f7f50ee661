// Reads a weight matrix of any kind of model, and quantizes it to the dtype that it will run in.
// `formats/quantize.py` and `formats/int4.py` are the reference implementations.
#pragma once

#include "halfpint/tensors.h"

namespace halfpint {

enum class Dtype { fp32, bf16, int8 };
Dtype parse_dtype(const std::string& name);

enum class Scales { per_row, per_tensor };  // How a float matrix is quantized to 8 bits.

// A matrix with one row per output. A weight is its value, times its group's multiplier if the
// matrix has 4 bits, times its row's scale. The values are either `floats` or `integers`.
struct Weights {
  size_t outputs, inputs;
  std::vector<float> floats;
  std::vector<int8_t> integers;
  std::vector<uint8_t> multipliers;
  std::vector<float> scales;
};

// Returns whether the matrix has 8 bits, and no adjacent weights add up to over kSmallPairSum.
bool has_small_pairs(const Weights& matrix);

// Both throw if a tensor is missing, has the wrong type or shape, or holds an impossible value.
Weights read_weights(const Tensors& tensors, const std::string& layer, size_t outputs,
                     size_t inputs, Dtype dtype, Scales scales);
std::vector<float> read_floats(const Tensors& tensors, const std::string& name, const Shape& shape);

}  // namespace halfpint
