// Holds weight matrices in a backend's storage type, with one row per output.
#pragma once

#include "halfpint/buffer.h"
#include "halfpint/weights.h"

namespace halfpint {

using Ids = std::vector<int32_t>;

enum class Storage { fp32, bf16, int8, int4 };

// A backend is a dtype on a kernel, and the type in which that kernel takes the weights.
struct Backend {
  // Without bf16 instructions, bf16 is stored as floats. Without a 4-bit GEMM, 4 bits become 8.
  Backend(Dtype dtype, const Kernel& kernel, bool has_4_bits);

  Dtype dtype;
  Kernel kernel;
  Storage storage;
  size_t inputs_per_word, input_multiple;
  GemmFn* gemm;
  QuantizeRowFn* quantize = nullptr;  // Only int8 has it.
  float sparse_threshold = 0.3f;      // See `IntegerOps`.

  size_t padded(size_t inputs) const { return round_up(inputs, input_multiple); }
};

class Matrix {
 public:
  Matrix() = default;
  // The backend's storage type must represent the weights exactly.
  Matrix(Weights weights, std::vector<float> bias, const Backend& backend);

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
  void store_int4(const Weights& weights);
  void copy_int4_row(size_t output, float* row) const;

  Storage storage_ = Storage::fp32;
  int offset_ = 0;
  size_t inputs_ = 0, words_ = 0;
  Buffer<uint32_t> values_;
  std::vector<float> scales_, bias_;
};

}  // namespace halfpint
