// The weight products: matrices packed once for the kernel, and inputs rounded for the dtype.
#pragma once

#include "buffer.h"

namespace halfpint {

enum class Dtype { fp32, bf16, int8 };

// A dtype on a kernel. Without bf16 instructions, values rounded to bf16 are stored as floats.
struct Arithmetic {
  Dtype dtype;
  Kernel kernel;

  Dtype storage() const { return dtype == Dtype::bf16 && !kernel.bf16 ? Dtype::fp32 : dtype; }
};

// A matrix's values as the caller holds them: (outputs, inputs), and one of the two pointers.
struct MatrixView {
  const float* floats;
  const int8_t* integers;
  size_t outputs, inputs;
};

// Rows rounded for a product. Several matrices can share them.
class Operand {
 public:
  explicit Operand(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

  // In fp32 nothing is copied, so `x` must stay as it is until the last product.
  void assign(const Rows& x);

 private:
  friend class Linear;

  const Arithmetic& arithmetic_;
  const char* values_ = nullptr;
  size_t stride_ = 0;
  std::vector<float> scales_;
  Rows rounded_;
  Buffer<char> narrowed_;
};

class Linear {
 public:
  Linear() = default;
  // `bias` may be null. The values must be exact in `storage`.
  Linear(const MatrixView& matrix, const float* scales, const float* bias, Dtype storage);

  void apply(const Operand& x, Rows& results) const;
  // One output's weights, times its scale: the matrix as an embedding table.
  void copy_row(size_t output, float* row) const;
  // The matrix of these outputs alone.
  Linear select(const std::vector<int32_t>& outputs) const;

 private:
  Linear(Dtype storage, size_t outputs, size_t inputs);  // All zeros.
  size_t offset(size_t output, size_t input) const;

  Dtype storage_ = Dtype::fp32;
  size_t outputs_ = 0, inputs_ = 0, words_ = 0;
  Buffer<char> packed_;
  Buffer<float> scales_, bias_;
  Buffer<int32_t> sums_;
};

}  // namespace halfpint
