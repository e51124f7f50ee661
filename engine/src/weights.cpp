#include "halfpint/weights.h"

#include <algorithm>
#include <cmath>

#include "halfpint/buffer.h"
#include "kernels/vectors.h"

namespace halfpint {
namespace {

constexpr int kMaxInt8 = 127, kMaxLevel = 7, kMaxMultiplier = 18;

template <class Scalar, class IsValid>
void require_all(const std::vector<Scalar>& values, const std::string& name, IsValid is_valid) {
  unsigned all_valid = 1;  // With no early exit, the loop is vectorized.
  for (const Scalar value : values) all_valid &= unsigned(is_valid(value));
  if (!all_valid) throw std::invalid_argument("tensor " + name + " holds an impossible value");
}

// Rounds to the nearest integer from -`limit` to `limit`, ties to even.
int8_t nearest_integer(float value, float limit) {
  const float clipped = value < limit ? (value > -limit ? value : -limit) : limit;
  return static_cast<int8_t>(clipped + kRoundingBias - kRoundingBias);
}

float abs_max(const float* values, size_t count) {
  float largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::abs(values[i]));
  return largest;
}

void quantize_per_row(Weights& matrix) {
  for (size_t output = 0; output < matrix.outputs; ++output) {
    const size_t first = output * matrix.inputs, end = first + matrix.inputs;
    const float largest = abs_max(&matrix.floats[first], matrix.inputs);
    const float range = largest > 0 ? largest : kMaxInt8;
    for (size_t i = first; i < end; ++i)
      matrix.integers[i] = nearest_integer(matrix.floats[i] * kMaxInt8 / range, kMaxInt8);
    matrix.scales[output] = range / kMaxInt8;
  }
}

void quantize_per_tensor(Weights& matrix) {
  float largest_pair = 0;
  for (size_t output = 0; output < matrix.outputs; ++output)
    for (size_t i = 0; i + 1 < matrix.inputs; i += 2) {
      const float* pair = &matrix.floats[output * matrix.inputs + i];
      largest_pair = std::max(largest_pair, std::abs(pair[0] + pair[1]));
    }
  const double largest = abs_max(matrix.floats.data(), matrix.floats.size());
  const auto step = float(std::max(largest / kMaxInt8, double(largest_pair) / (kSmallPairSum - 1)));
  const float scale = step > 0 ? step : 1;
  for (size_t i = 0; i < matrix.floats.size(); ++i)
    matrix.integers[i] = nearest_integer(matrix.floats[i] / scale, kMaxInt8);
  std::fill(matrix.scales.begin(), matrix.scales.end(), scale);
}

// Sets a weight of an embedding table's <unk> row to 127 if no weight is, as binarizing does.
void reach_full_range(Weights& table) {
  const auto is_full = [](int8_t weight) { return std::abs(weight) == kMaxInt8; };
  if (std::any_of(table.integers.begin(), table.integers.end(), is_full)) return;
  int8_t* const row = &table.integers[kUnknown * table.inputs];
  const auto closeness = [](const int8_t* pair) { return pair[0] - std::max<int>(pair[1], 0); };
  int8_t* least_changed = row;
  for (int8_t* pair = row; pair < row + table.inputs; pair += 2)
    if (closeness(pair) > closeness(least_changed)) least_changed = pair;
  least_changed[0] = kMaxInt8;
  least_changed[1] = std::min<int8_t>(least_changed[1], 0);
}

void quantize_to_grid(Weights& matrix) {
  const size_t groups = matrix.multipliers.size() / matrix.outputs;
  for (size_t output = 0, index = 0; output < matrix.outputs; ++output)
    for (size_t i = 0; i < matrix.inputs; ++i, ++index) {
      const float multiplier = matrix.multipliers[output * groups + i / kGroupInputs];
      const float step = multiplier * matrix.scales[output];
      matrix.integers[index] = nearest_integer(matrix.floats[index] / step, kMaxLevel);
    }
}

void read_grid(const Tensors& tensors, const std::string& layer, Weights& matrix) {
  const size_t groups = round_up(matrix.inputs, kGroupInputs) / kGroupInputs;
  matrix.multipliers = tensors.read<uint8_t>(layer + ".multipliers", {matrix.outputs, groups});
  require_all(matrix.multipliers, layer + ".multipliers",
              [](uint8_t multiplier) { return multiplier >= 1 && multiplier <= kMaxMultiplier; });
  matrix.scales = read_floats(tensors, layer + ".scale", {matrix.outputs});
  require_all(matrix.scales, layer + ".scale", [](float scale) { return scale > 0; });
}

void read_levels(const Tensors& tensors, const std::string& name, Weights& matrix) {
  const size_t row_bytes = (matrix.inputs + 1) / 2;
  const auto packed = tensors.read<uint8_t>(name, {matrix.outputs, row_bytes});
  require_all(packed, name, [](uint8_t pair) { return (pair & 15) && pair >> 4; });
  matrix.integers.resize(matrix.outputs * matrix.inputs);
  for (size_t output = 0; output < matrix.outputs; ++output) {
    const uint8_t* const pairs = &packed[output * row_bytes];
    int8_t* const levels = &matrix.integers[output * matrix.inputs];
    for (size_t i = 0, inputs = matrix.inputs; i < inputs; ++i)
      levels[i] = int8_t((pairs[i / 2] >> i % 2 * 4 & 15) - kNibbleOffset);
  }
}

}  // namespace

bool has_small_pairs(const Weights& matrix) {
  if (matrix.integers.empty() || !matrix.multipliers.empty()) return false;
  int largest = 0;
  for (size_t output = 0; output < matrix.outputs && largest <= kSmallPairSum; ++output) {
    const int8_t* const row = &matrix.integers[output * matrix.inputs];
    for (size_t pair = 0; pair < matrix.inputs / 2; ++pair)
      largest = std::max(largest, row[2 * pair] + row[2 * pair + 1]);
  }
  return largest <= kSmallPairSum;
}

Dtype parse_dtype(const std::string& name) {
  if (name == "fp32") return Dtype::fp32;
  if (name == "bf16") return Dtype::bf16;
  if (name == "int8") return Dtype::int8;
  throw std::invalid_argument("unknown dtype " + name + ". Use int8, bf16 or fp32.");
}

std::vector<float> read_floats(const Tensors& tensors, const std::string& name,
                               const Shape& shape) {
  std::vector<float> values = tensors.read<float>(name, shape);
  require_all(values, name, [](float value) { return std::isfinite(value); });
  return values;
}

Weights read_weights(const Tensors& tensors, const std::string& layer, size_t outputs,
                     size_t inputs, Dtype dtype, Scales scales) {
  const std::string name = layer + ".weight";
  Weights matrix{outputs, inputs, {}, {}, {}, {}};
  if (tensors.has<int8_t>(name)) {
    matrix.integers = tensors.read<int8_t>(name, {outputs, inputs});
    require_all(matrix.integers, name, [](int8_t weight) { return weight >= -kMaxInt8; });
    matrix.scales = read_floats(tensors, layer + ".scale", {outputs});
    return matrix;
  }
  if (tensors.has<uint8_t>(name)) {
    read_levels(tensors, name, matrix);
    read_grid(tensors, layer, matrix);
    return matrix;
  }

  matrix.floats = read_floats(tensors, name, {outputs, inputs});
  matrix.scales.assign(outputs, 1);
  if (dtype == Dtype::bf16)
    for (float& weight : matrix.floats) store(nearest_bf16(&weight), &weight);
  if (dtype != Dtype::int8) return matrix;

  matrix.integers.resize(outputs * inputs);
  if (tensors.has<uint8_t>(layer + ".multipliers")) {
    read_grid(tensors, layer, matrix);
    quantize_to_grid(matrix);
  } else if (scales == Scales::per_row) {
    quantize_per_row(matrix);
  } else {
    quantize_per_tensor(matrix);
    if (layer == "embedding" || layer == "source_embedding") reach_full_range(matrix);
  }
  matrix.floats.clear();
  return matrix;
}

}  // namespace halfpint
