#include "linear.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace halfpint {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "a bf16 is stored as a float's last two bytes");

size_t bytes_of(Dtype storage) {
  return storage == Dtype::fp32 ? 4 : storage == Dtype::bf16 ? 2 : 1;
}

void store(float value, Dtype storage, char* place) {
  switch (storage) {
    case Dtype::fp32: std::memcpy(place, &value, 4); break;
    case Dtype::bf16: std::memcpy(place, reinterpret_cast<const char*>(&value) + 2, 2); break;
    case Dtype::int8: *place = static_cast<char>(static_cast<int8_t>(value)); break;
  }
}

float fetch(Dtype storage, const char* place) {
  float value = 0;
  switch (storage) {
    case Dtype::fp32: std::memcpy(&value, place, 4); break;
    case Dtype::bf16: std::memcpy(reinterpret_cast<char*>(&value) + 2, place, 2); break;
    case Dtype::int8: value = static_cast<int8_t>(*place); break;
  }
  return value;
}

}  // namespace

void Operand::assign(const Rows& x) {
  const RowOps& ops = *arithmetic_.kernel.rows;
  const Dtype storage = arithmetic_.storage();
  const size_t count = x.count(), width = x.width();
  scales_.assign(count, 1.0f);

  const Rows* floats = &x;
  if (arithmetic_.dtype == Dtype::bf16) {
    rounded_.resize(count, width);
    for (size_t row = 0; row < count; ++row) ops.round_to_bf16(x[row], width, rounded_[row]);
    floats = &rounded_;
  }
  if (storage == Dtype::fp32) {
    values_ = reinterpret_cast<const char*>((*floats)[0]);
    stride_ = floats->stride() * sizeof(float);
    return;
  }

  const size_t used = width * bytes_of(storage);
  stride_ = round_up(used, kWordBytes);
  if (narrowed_.size() < count * stride_) narrowed_.resize(count * stride_);
  values_ = narrowed_.data();
  for (size_t row = 0; row < count; ++row) {
    char* place = narrowed_.data() + row * stride_;
    const float* values = (*floats)[row];
    if (storage == Dtype::int8)
      scales_[row] = ops.round_to_int8(values, width, reinterpret_cast<int8_t*>(place));
    else
      for (size_t i = 0; i < width; ++i) store(values[i], Dtype::bf16, place + 2 * i);
    std::fill(place + used, place + stride_, 0);
  }
}

Linear::Linear(Dtype storage, size_t outputs, size_t inputs)
    : storage_(storage),
      outputs_(outputs),
      inputs_(inputs),
      words_(round_up(inputs_ * bytes_of(storage), kWordBytes) / kWordBytes) {
  const size_t padded = round_up(outputs_, kOutputMultiple);
  packed_.resize(padded * words_ * kWordBytes);
  scales_.resize(padded);
  bias_.resize(padded);
  sums_.resize(padded);
}

Linear::Linear(const MatrixView& matrix, const float* scales, const float* bias, Dtype storage)
    : Linear(storage, matrix.outputs, matrix.inputs) {
  if (storage == Dtype::int8 && !matrix.integers)
    throw std::invalid_argument("int8 needs 8-bit matrices");
  std::copy_n(scales, outputs_, scales_.begin());
  if (bias) std::copy_n(bias, outputs_, bias_.begin());

  for (size_t output = 0, index = 0; output < outputs_; ++output)
    for (size_t input = 0; input < inputs_; ++input, ++index) {
      const float value = matrix.integers ? matrix.integers[index] : matrix.floats[index];
      store(value, storage, &packed_[offset(output, input)]);
      if (matrix.integers) sums_[output] += matrix.integers[index];
    }
}

void Linear::apply(const Operand& x, Rows& results) const {
  const Kernel& kernel = x.arithmetic_.kernel;
  const Multiply multiply = storage_ == Dtype::int8   ? kernel.int8
                            : storage_ == Dtype::bf16 ? kernel.bf16
                                                      : kernel.fp32;
  results.resize(x.scales_.size(), outputs_);
  multiply({x.values_, x.stride_, x.scales_.data(), results.count(), packed_.data(), words_,
            results.stride(), scales_.data(), sums_.data(), bias_.data(), results[0]});
}

void Linear::copy_row(size_t output, float* row) const {
  for (size_t input = 0; input < inputs_; ++input)
    row[input] = fetch(storage_, &packed_[offset(output, input)]) * scales_[output];
}

Linear Linear::select(const std::vector<int32_t>& outputs) const {
  constexpr size_t kWordStride = kPanelOutputs * kWordBytes;
  Linear part(storage_, outputs.size(), inputs_);
  for (size_t place = 0; place < outputs.size(); ++place) {
    const size_t output = static_cast<size_t>(outputs[place]);
    const char* from = &packed_[offset(output, 0)];
    char* to = &part.packed_[part.offset(place, 0)];
    for (size_t byte = 0, end = words_ * kWordStride; byte < end; byte += kWordStride)
      std::memcpy(to + byte, from + byte, kWordBytes);
    part.scales_[place] = scales_[output];
    part.bias_[place] = bias_[output];
    part.sums_[place] = sums_[output];
  }
  return part;
}

size_t Linear::offset(size_t output, size_t input) const {
  const size_t byte = input * bytes_of(storage_), panel = output / kPanelOutputs;
  const size_t word = (panel * words_ + byte / kWordBytes) * kPanelOutputs + output % kPanelOutputs;
  return word * kWordBytes + byte % kWordBytes;
}

}  // namespace halfpint
