// Holds a model's weights for training. The caller owns the fp32 values; this packs them.
#pragma once

#include <map>
#include <string>

#include "halfpint/model.h"
#include "matrix.h"
#include "thread_pool.h"

namespace halfpint::training {

// How a quantization-aware fine-tune fake-quantizes the weights. It always does inputs per row.
enum class Quantization { none, int8_per_row, int8_per_tensor, int4 };

struct Parameter {
  size_t index;  // Among the model's parameters.
  View values;   // A vector has one row.
  bool is_matrix;
  View grid_steps = {};  // For int4, the grid: each weight's quantization step.

  // `Weights::pack` derives these from the values.
  float tensor_step = 1;
  Operand forward = {}, backward = {};  // Summed over the layer's inputs, and over its outputs.

  size_t size() const { return values.rows * values.columns; }
};

class Weights {
 public:
  // `encodings` has a row for each position that a sentence may have.
  Weights(const Kernel& kernel, const Architecture& arch, Quantization quantization,
          std::map<std::string, Parameter> parameters, View encodings);

  // Fake-quantizes and packs every matrix. The backward pass needs a second layout.
  void pack(ThreadPool& pool, bool for_backward);

  // Returns rows of a matrix as the model computes with them. They may lie in `scratch`.
  View effective_rows(const Parameter& matrix, Range rows, Matrix& scratch) const;

  // Throws unless the parameter exists and has this shape.
  const Parameter& find(const std::string& name, size_t rows, size_t columns) const;

  const Kernel& kernel;
  const Architecture arch;
  const Quantization quantization;
  const View encodings;
  std::map<std::string, Parameter> parameters;

 private:
  std::vector<Matrix> scratch_;  // One for each thread.
};

}  // namespace halfpint::training
