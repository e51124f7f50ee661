// The weight products: matrices packed once for the kernel, and inputs rounded for the dtype.
#pragma once

#include <cmath>

#include "halfpint/matrix.h"

namespace halfpint {

// Rows rounded for a product. Several matrices can share them.
class Operand {
 public:
  explicit Operand(const Arithmetic& arithmetic) : arithmetic_(arithmetic) {}

  // In fp32 nothing is copied, so `x` must stay as it is until the last product.
  void assign(const Rows& x);
  // After a ReLU, most of a trained model's inputs are zero. Skipping those changes no sum.
  void skip_zeros();
  size_t count() const { return facts_.size(); }

 private:
  friend class Linear;

  template <class Value>
  Value* make_room(Buffer<Value>& values, size_t stride);

  const Arithmetic& arithmetic_;
  const void* values_ = nullptr;
  size_t stride_ = 0;  // In bytes.
  size_t words_ = 0;
  bool sparse_ = false;
  std::vector<RowFacts> facts_;
  Buffer<float> floats_;
  Buffer<uint16_t> halves_;
  Buffer<int8_t> integers_;
  Buffer<Spill> spills_, used_words_;
};

// Some of an operand's rows, and the place for their results.
struct Block {
  size_t first, count;
  float* results;
  size_t stride;
};

class Linear {
 public:
  Linear() = default;
  explicit Linear(const Matrix& matrix);
  // Some of an output layer's rows. Its padding gives minus infinity, which no search picks.
  Linear(const Matrix& matrix, const Ids& outputs);

  // No result is below `floor`, so 0 makes a ReLU.
  void apply(const Operand& x, Rows& results, float floor = -INFINITY) const;
  void apply(const Operand& x, const Block& block, float floor = -INFINITY) const;

  size_t padded_outputs() const { return scales_.size(); }

 private:
  template <class RowOf>
  void pack(const Matrix& matrix, RowOf row_of, float padding);

  size_t outputs_ = 0, words_ = 0;
  Buffer<uint32_t> packed_;
  Buffer<float> scales_, bias_;
};

}  // namespace halfpint
