// Weights in the form that an arithmetic stores them in, one row for each output.
#pragma once

#include "halfpint/buffer.h"

namespace halfpint {

using Ids = std::vector<int32_t>;

enum class Dtype { fp32, bf16, int8 };

// A dtype on a kernel. Without bf16 instructions, values rounded to bf16 are stored as floats.
struct Arithmetic {
  Dtype dtype;
  Kernel kernel;

  Dtype storage() const { return dtype == Dtype::bf16 && !kernel.bf16 ? Dtype::fp32 : dtype; }
  size_t per_word() const { return dtype == Dtype::int8 ? 4 : storage() == Dtype::bf16 ? 2 : 1; }
  size_t padded(size_t inputs) const {
    return round_up(inputs, dtype == Dtype::int8 ? kInt8InputMultiple : per_word());
  }
  Multiply multiply() const {
    if (dtype == Dtype::int8) return kernel.int8.multiply;
    return storage() == Dtype::bf16 ? kernel.bf16 : kernel.fp32;
  }
};

// A matrix's values as the caller holds them: (outputs, inputs), and one of the two pointers.
struct MatrixView {
  const float* floats;
  const int8_t* integers;
  size_t outputs, inputs;
};

class Matrix {
 public:
  Matrix() = default;
  // `bias` may be null. The values must be exact in the arithmetic's storage.
  Matrix(const MatrixView& view, const float* scales, const float* bias, const Arithmetic&);

  size_t outputs() const { return scales_.size(); }
  size_t words() const { return words_; }
  const uint32_t* operator[](size_t output) const { return &values_[output * words_]; }
  float scale(size_t output) const { return scales_[output]; }
  float bias(size_t output) const { return bias_[output]; }

  // One output's weights, times its scale: the matrix as an embedding table.
  void copy_row(size_t output, float* row) const;

 private:
  // Calls `use(encode, decode)` with the conversions between a weight and its stored form.
  template <class Use>
  void with_storage(Use use) const;

  Dtype storage_ = Dtype::fp32;
  int offset_ = 0;
  size_t inputs_ = 0, words_ = 0;
  Buffer<uint32_t> values_;
  std::vector<float> scales_, bias_;
};

}  // namespace halfpint
