// Holds weight matrices in a backend's storage type, with one row per output.
#pragma once

#include "halfpint/buffer.h"

namespace halfpint {

using Ids = std::vector<int32_t>;

enum class Dtype { fp32, bf16, int8 };

// A backend is a dtype on a kernel. Without bf16 instructions, bf16 values are stored as floats.
struct Backend {
  Dtype dtype;
  Kernel kernel;

  Dtype storage() const { return dtype == Dtype::bf16 && !kernel.bf16 ? Dtype::fp32 : dtype; }
  size_t values_per_word() const {
    return dtype == Dtype::int8 ? 4 : storage() == Dtype::bf16 ? 2 : 1;
  }
  size_t padded(size_t inputs) const {
    return round_up(inputs, dtype == Dtype::int8 ? kInt8InputMultiple : values_per_word());
  }
  GemmFn* gemm() const {
    if (dtype == Dtype::int8) return kernel.int8.gemm;
    return storage() == Dtype::bf16 ? kernel.bf16 : kernel.fp32;
  }
};

// A view of the caller's (outputs, inputs) matrix. Exactly one of the two pointers is set.
struct MatrixView {
  const float* floats;
  const int8_t* integers;
  size_t outputs, inputs;
};

class Matrix {
 public:
  Matrix() = default;
  // `bias` may be null. The backend's storage type must represent the values exactly.
  Matrix(const MatrixView& view, const float* scales, const float* bias, const Backend&);

  size_t outputs() const { return scales_.size(); }
  size_t words() const { return words_; }
  const uint32_t* operator[](size_t output) const { return &values_[output * words_]; }
  float scale(size_t output) const { return scales_[output]; }
  float bias(size_t output) const { return bias_[output]; }

  // Writes one dequantized row to `row`. This is the embedding lookup.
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
