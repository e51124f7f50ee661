#include "linear.h"

namespace halfpint::training {

void LinearInput::assign(Workspace& workspace, View x) {
  resize(workspace, x.rows, x.columns);
  for_each_range(x.rows, kBlock,
                 [&](Range rows) { set_rows(workspace, rows.first, rows_of(x, rows)); });
}

void LinearInput::resize(Workspace& workspace, size_t tokens, size_t width) {
  over_inputs_.resize(workspace.gemm, Side::left, tokens, width);
  if (workspace.gradients) over_tokens_.resize(workspace.gemm, Side::right, width, tokens);
}

void LinearInput::set_rows(Workspace& workspace, size_t first_row, View x) {
  if (workspace.weights.quantization !=
      Quantization::none) {  // The gradient passes straight through.
    const View quantized = workspace.quantized.resize(x.rows, x.columns);
    workspace.ops.fake_quantize_rows(x, quantized);
    x = quantized;
  }
  const Tiles over_tokens = workspace.gradients ? over_tokens_.tiles() : Tiles{};
  workspace.gemm.pack({x, first_row, over_inputs_.tiles(), over_tokens, nullptr});
}

Linear::Linear(Workspace& workspace, const std::string& name, size_t outputs, size_t inputs,
               bool biased)
    : weight(workspace.weights.find(name + ".weight", outputs, inputs)),
      workspace_(workspace),
      bias_(biased ? &workspace.weights.find(name + ".bias", 1, outputs) : nullptr) {}

void Linear::forward(const LinearInput& input, View output, size_t first_row) const {
  const Addend bias{bias_ ? bias_->values.data : nullptr, 0};
  workspace_.gemm.gemm(input.over_inputs_.tiles(first_row), weight.forward.tiles(), bias, output,
                       Part::whole);
}

void Linear::backward(const LinearInput& input, View gradient, View input_gradient,
                      bool add) const {
  assign_gradient(workspace_.output_gradient, gradient);
  backward_weights(input, workspace_.output_gradient);
  backward_input(workspace_.output_gradient, input_gradient, add);
}

void Linear::assign_gradient(OutputGradient& packed, View gradient) const {
  resize_gradient(packed, gradient.rows);
  set_gradient_rows(packed, 0, gradient);
}

void Linear::resize_gradient(OutputGradient& packed, size_t tokens) const {
  packed.over_outputs.resize(workspace_.gemm, Side::left, tokens, weight.values.rows);
  packed.over_tokens.resize(workspace_.gemm, Side::left, weight.values.rows, tokens);
}

void Linear::set_gradient_rows(OutputGradient& packed, size_t first_row, View gradient) const {
  workspace_.gemm.pack({gradient, first_row, packed.over_outputs.tiles(),
                        packed.over_tokens.tiles(),
                        bias_ ? workspace_.gradient_of(*bias_) : nullptr});
}

void Linear::backward_weights(const LinearInput& input, const OutputGradient& gradient) const {
  View sums = weight.values;
  sums.data = workspace_.gradient_of(weight);
  const Addend earlier{workspace_.accumulate ? sums.data : nullptr, sums.stride};
  workspace_.gemm.gemm(gradient.over_tokens.tiles(), input.over_tokens_.tiles(), earlier, sums,
                       Part::whole);
}

void Linear::backward_input(const OutputGradient& gradient, View input_gradient, bool add,
                            size_t first_row) const {
  const Addend earlier{add ? input_gradient.data : nullptr, input_gradient.stride};
  workspace_.gemm.gemm(gradient.over_outputs.tiles(first_row), weight.backward.tiles(), earlier,
                       input_gradient, Part::whole);
}

size_t Linear::panel_rows() const {
  constexpr size_t kCachedWords = 1 << 18;
  return weight.size() / workspace_.gemm.values_per_word <= kCachedWords ? kBlock : 4 * kBlock;
}

}  // namespace halfpint::training
