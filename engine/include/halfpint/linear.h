// Defines the linear layer: its weights are packed once for the kernel, and its input is quantized
// to the dtype.
#pragma once

#include <cmath>

#include "halfpint/matrix.h"

namespace halfpint {

// Holds activations in the GEMM's input format. Several layers can share one quantization.
class QuantizedInput {
 public:
  explicit QuantizedInput(const Backend& backend) : backend_(backend) {}

  // Quantizes `x`. In fp32 nothing is copied, so `x` must not change until the last GEMM.
  void assign(const Activations& x);
  // Switches to the sparse GEMM if enough inputs are zero, as most are after the ReLU of a trained
  // model. Skipping zeros changes no sum.
  void sparsify();
  size_t count() const { return row_params_.size(); }

 private:
  friend class Linear;

  template <class Value>
  Value* reserve(Buffer<Value>& values, size_t stride);

  const Backend& backend_;
  const void* values_ = nullptr;
  size_t stride_ = 0;  // In bytes.
  size_t words_ = 0;
  bool sparse_ = false;
  std::vector<RowQuantParams> row_params_, sparse_params_;
  Buffer<float> bf16_as_floats_;
  Buffer<uint16_t> bf16_;
  Buffer<int8_t> int8_;
  Buffer<SparseWord> outliers_, nonzero_words_;
};

struct Range {
  size_t first, count;
};

class Linear {
 public:
  Linear() = default;
  explicit Linear(const Matrix& matrix);
  // Keeps only the given rows of an output layer. Padding yields -inf, which no search picks.
  void assign(const Matrix& matrix, const Ids& outputs);

  // Computes max(clamp_min, x · Wᵀ + bias), so a `clamp_min` of 0 fuses a ReLU.
  void apply(const QuantizedInput& x, Activations& results, float clamp_min = -INFINITY) const;
  // Computes only some rows and outputs. The range of outputs is aligned to kOutputMultiple.
  void apply(const QuantizedInput& x, Range rows, Range outputs, float* results, size_t stride,
             float clamp_min = -INFINITY) const;

  size_t padded_outputs() const { return scales_.size(); }

 private:
  template <class RowOf>
  void pack(const Matrix& matrix, RowOf row_of, float padding_bias);

  size_t outputs_ = 0, words_ = 0;
  Buffer<uint32_t> packed_;
  Buffer<float> scales_, bias_;
};

}  // namespace halfpint
