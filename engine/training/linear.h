// Implements a linear layer's three GEMMs, and the workspace in which all layers compute.
#pragma once

#include "batch.h"
#include "weights.h"

namespace halfpint::training {

// The gradient of a linear layer's output, packed for the input's gradient and for the weights'.
struct OutputGradient {
  Operand over_outputs, over_tokens;
};

// What the layers of one `Network` share: the settings of the current pass, and scratch memory.
struct Workspace {
  Workspace(const Weights& weights, uint32_t first_dropout_site)
      : weights(weights),
        gemm(weights.kernel.gemm),
        ops(weights.kernel.ops),
        dropout_sites(first_dropout_site) {}

  float* gradient_of(const Parameter& parameter) const { return gradients[parameter.index]; }

  // Returns the arguments of one sentence's attention, with enough scratch memory.
  AttentionArgs attention(View queries, View keys, View values, Mask mask) {
    const size_t heads = weights.arch.heads, head_width = round_up(queries.columns / heads, 16);
    const size_t scratch_size = 2 * round_up(queries.rows, 16) * (keys.rows + head_width);
    return {queries, keys, values, heads, mask, reserve(attention_scratch, scratch_size)};
  }

  const Weights& weights;
  const GemmOps& gemm;
  const FusedOps& ops;

  float dropout = 0;
  float* const* gradients = nullptr;  // By parameter index. Null if no backward pass follows.
  bool accumulate = false;  // If false, the matrices' gradients are overwritten, not added to.

  uint32_t dropout_sites;  // Counts the layers with dropout, as they are built.
  Matrix branch, panel, quantized;
  Matrix query_gradient, key_gradient, value_gradient;
  Buffer<float> attention_scratch;
  OutputGradient output_gradient, hidden_gradient;
};

// A linear layer's input, packed for the forward GEMM, which sums over its inputs, and for the
// weights' gradient, which sums over its tokens. An operand is named after the axis that is summed.
class LinearInput {
 public:
  void assign(Workspace& workspace, View x);

  // Alternatively, the input is filled a few rows at a time, while those are in the cache.
  void resize(Workspace& workspace, size_t tokens, size_t width);
  void set_rows(Workspace& workspace, size_t first_row, View x);

 private:
  friend class Linear;
  Operand over_inputs_, over_tokens_;
};

class Linear {
 public:
  Linear(Workspace& workspace, const std::string& name, size_t outputs, size_t inputs,
         bool biased = true);

  // Computes as many rows as `output` has, from the input's `first_row` on.
  void forward(const LinearInput& input, View output, size_t first_row = 0) const;

  // Computes the gradients of the weights, of the bias and of the input. That of the input is added
  // to `input_gradient` if `add` is set.
  void backward(const LinearInput& input, View gradient, View input_gradient, bool add) const;

  // These are the steps of `backward`, for a gradient that is produced a few rows at a time.
  // Packing it also adds up the bias's gradient.
  void assign_gradient(OutputGradient& packed, View gradient) const;
  void resize_gradient(OutputGradient& packed, size_t tokens) const;
  void set_gradient_rows(OutputGradient& packed, size_t first_row, View gradient) const;
  void backward_weights(const LinearInput& input, const OutputGradient& gradient) const;
  void backward_input(const OutputGradient& gradient, View input_gradient, bool add,
                      size_t first_row = 0) const;

  // Returns how many rows to compute at a time, so that the outputs stay in the cache. Large
  // weights leave the cache anyway, and are then better read less often.
  size_t panel_rows() const;

  const Parameter& weight;

 private:
  Workspace& workspace_;
  const Parameter* bias_;
};

}  // namespace halfpint::training
