#include "halfpint/matrix.h"

#include "kernels/vectors.h"

namespace halfpint {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words must be little-endian");

// Multiplies a 4-bit matrix's levels by their multipliers, which gives the same weights in 8 bits.
void expand_to_int8(Weights& matrix) {
  const uint8_t* multiplier = matrix.multipliers.data();
  for (size_t output = 0; output < matrix.outputs; ++output)
    for (size_t first = 0; first < matrix.inputs; first += kGroupInputs) {
      int8_t* const group = &matrix.integers[output * matrix.inputs + first];
      const size_t count = std::min(kGroupInputs, matrix.inputs - first);
      const int factor = *multiplier++;
      for (size_t i = 0; i < count; ++i) group[i] = int8_t(group[i] * factor);
    }
}

}  // namespace

Backend::Backend(Dtype dtype, const Kernel& kernel, bool has_4_bits)
    : dtype(dtype), kernel(kernel) {
  if (dtype == Dtype::int8) {
    storage = has_4_bits && kernel.int4.gemm ? Storage::int4 : Storage::int8;
    const IntegerOps& ops = storage == Storage::int4 ? kernel.int4 : kernel.int8;
    inputs_per_word = 4, input_multiple = kGroupInputs;
    gemm = ops.gemm, quantize = ops.quantize, sparse_threshold = ops.sparse_threshold;
  } else if (dtype == Dtype::bf16 && kernel.bf16) {
    storage = Storage::bf16, inputs_per_word = input_multiple = 2, gemm = kernel.bf16;
  } else {
    storage = Storage::fp32, inputs_per_word = input_multiple = 1, gemm = kernel.fp32;
  }
}

template <class Use>
void Matrix::with_storage(Use use) const {
  if (storage_ == Storage::int8)
    use([offset = offset_](auto weight) { return uint8_t(int(weight) + offset); },
        [offset = offset_](uint8_t stored) { return float(int8_t(stored - offset)); });
  else if (storage_ == Storage::bf16)
    use([](float weight) { return uint16_t(load<uint32_t>(&weight) >> 16); },
        [](uint32_t stored) { return load<float>(&(stored <<= 16)); });
  else
    use([](float weight) { return weight; }, [](float stored) { return stored; });
}

Matrix::Matrix(Weights weights, std::vector<float> bias, const Backend& backend)
    : storage_(backend.storage),
      offset_(backend.kernel.int8.weight_offset),
      inputs_(weights.inputs),
      scales_(std::move(weights.scales)),
      bias_(std::move(bias)) {
  const size_t inputs = inputs_, padded = backend.padded(inputs);
  const bool is_packed = storage_ == Storage::int4;
  words_ = is_packed ? padded / kGroupInputs * kInt4GroupWords : padded / backend.inputs_per_word;
  values_.resize(outputs() * words_);
  if (is_packed) {
    store_int4(weights);
    return;
  }

  if (!weights.multipliers.empty()) expand_to_int8(weights);
  with_storage([&](auto encode, auto) {
    using Stored = decltype(encode(0));
    const auto fill = [&](const auto* values) {
      for (size_t output = 0; output < outputs(); ++output, values += inputs) {
        char* row = reinterpret_cast<char*>(&values_[output * words_]);
        for (size_t i = 0; i < inputs; ++i) store(encode(values[i]), row + i * sizeof(Stored));
        for (size_t i = inputs; i < padded; ++i) store(encode(0), row + i * sizeof(Stored));
      }
    };
    weights.floats.empty() ? fill(weights.integers.data()) : fill(weights.floats.data());
  });
}

void Matrix::store_int4(const Weights& weights) {
  if (weights.multipliers.empty())
    throw std::invalid_argument("some matrices have 4 bits, and others do not");
  const uint8_t* multiplier = weights.multipliers.data();
  uint32_t* word = values_.data();
  for (size_t output = 0; output < outputs(); ++output)
    for (size_t first = 0; first < inputs_; first += kGroupInputs) {
      uint8_t nibbles[kGroupInputs] = {};
      std::copy_n(&weights.integers[output * inputs_ + first],
                  std::min(kGroupInputs, inputs_ - first), nibbles);
      for (uint8_t& nibble : nibbles) nibble += kNibbleOffset;
      *word++ = *multiplier++ * 0x10001u;
      for (size_t i = 0; i < kGroupInputs; i += 2 * kWordBytes)
        *word++ = load<uint32_t>(nibbles + i) | load<uint32_t>(nibbles + i + kWordBytes) << 4;
    }
}

void Matrix::copy_int4_row(size_t output, float* __restrict row) const {
  const uint32_t* word = (*this)[output];
  const float scale = scales_[output];
  for (size_t first = 0; first < inputs_; first += kGroupInputs) {
    const int multiplier = *word++ & 0xFFFF;
    uint8_t nibbles[kGroupInputs];
    for (size_t i = 0; i < kGroupInputs; i += 2 * kWordBytes, ++word) {
      store(*word & 0x0F0F0F0F, nibbles + i);
      store(*word >> 4 & 0x0F0F0F0F, nibbles + i + kWordBytes);
    }
    for (size_t i = 0, count = std::min(kGroupInputs, inputs_ - first); i < count; ++i)
      row[first + i] = float((nibbles[i] - kNibbleOffset) * multiplier) * scale;
  }
}

void Matrix::copy_row(size_t output, float* __restrict row) const {
  if (storage_ == Storage::int4) return copy_int4_row(output, row);
  const char* stored = reinterpret_cast<const char*>((*this)[output]);
  const float scale = scales_[output];
  with_storage([=, inputs = inputs_](auto encode, auto decode) {
    using Stored = decltype(encode(0));
    for (size_t i = 0; i < inputs; ++i)
      row[i] = decode(load<Stored>(stored + i * sizeof(Stored))) * scale;
  });
}

}  // namespace halfpint
