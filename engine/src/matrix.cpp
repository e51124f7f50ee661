#include "halfpint/matrix.h"

#include <stdexcept>

#include "kernels/vectors.h"

namespace halfpint {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words must be little-endian");

template <class Use>
void Matrix::with_storage(Use use) const {
  if (storage_ == Dtype::int8)
    use([offset = offset_](auto weight) { return uint8_t(int(weight) + offset); },
        [offset = offset_](uint8_t stored) { return float(int8_t(stored - offset)); });
  else if (storage_ == Dtype::bf16)
    use([](float weight) { return uint16_t(load<uint32_t>(&weight) >> 16); },
        [](uint32_t stored) { return load<float>(&(stored <<= 16)); });
  else
    use([](float weight) { return weight; }, [](float stored) { return stored; });
}

Matrix::Matrix(const MatrixView& view, const float* scales, const float* bias,
               const Backend& backend)
    : storage_(backend.storage()),
      offset_(backend.kernel.int8.weight_offset),
      inputs_(view.inputs),
      words_(backend.padded(inputs_) / backend.values_per_word()),
      values_(view.outputs * words_),
      scales_(scales, scales + view.outputs),
      bias_(view.outputs) {
  if (storage_ == Dtype::int8 && !view.integers)
    throw std::invalid_argument("int8 needs 8-bit matrices");
  if (bias) bias_.assign(bias, bias + view.outputs);

  const size_t inputs = inputs_, padded = backend.padded(inputs);
  with_storage([&](auto encode, auto) {
    using Stored = decltype(encode(0));
    const auto fill = [&](const auto* weights) {
      for (size_t output = 0; output < view.outputs; ++output, weights += inputs) {
        char* row = reinterpret_cast<char*>(&values_[output * words_]);
        for (size_t i = 0; i < inputs; ++i) store(encode(weights[i]), row + i * sizeof(Stored));
        for (size_t i = inputs; i < padded; ++i) store(encode(0), row + i * sizeof(Stored));
      }
    };
    view.integers ? fill(view.integers) : fill(view.floats);
  });
}

void Matrix::copy_row(size_t output, float* __restrict row) const {
  const char* stored = reinterpret_cast<const char*>((*this)[output]);
  const float scale = scales_[output];
  with_storage([=, inputs = inputs_](auto encode, auto decode) {
    using Stored = decltype(encode(0));
    for (size_t i = 0; i < inputs; ++i)
      row[i] = decode(load<Stored>(stored + i * sizeof(Stored))) * scale;
  });
}

}  // namespace halfpint
