#include "weights.h"

#include <stdexcept>

namespace halfpint::training {
namespace {

constexpr size_t kRowsPerTask = 8 * kBlock;
constexpr float kMaxInt8Level = 127, kMaxInt4Level = 7;

}  // namespace

Weights::Weights(const Kernel& kernel, const Architecture& arch, Quantization quantization,
                 std::map<std::string, Parameter> named_parameters, View encodings)
    : kernel(kernel),
      arch(arch),
      quantization(quantization),
      encodings(encodings),
      parameters(std::move(named_parameters)) {
  if (!arch.heads || arch.width % arch.heads || encodings.columns != arch.width)
    throw std::invalid_argument("impossible architecture");
  for (const auto& [name, parameter] : parameters) {
    const View values = parameter.values, grid_steps = parameter.grid_steps;
    const bool has_grid = grid_steps.rows == values.rows && grid_steps.columns == values.columns;
    if (quantization == Quantization::int4 && parameter.is_matrix && !has_grid)
      throw std::invalid_argument("tensor " + name + " lacks its 4-bit grid");
  }
}

void Weights::pack(ThreadPool& pool, bool for_backward) {
  std::vector<Parameter*> matrices;
  std::vector<std::pair<const Parameter*, Range>> tasks;
  for (auto& entry : parameters) {
    Parameter& matrix = entry.second;
    if (!matrix.is_matrix) continue;
    const size_t outputs = matrix.values.rows, inputs = matrix.values.columns;
    matrix.forward.resize(kernel.gemm, Side::right, outputs, inputs);
    if (for_backward) matrix.backward.resize(kernel.gemm, Side::right, inputs, outputs);
    matrices.push_back(&matrix);
    for_each_range(outputs, kRowsPerTask, [&](Range rows) { tasks.emplace_back(&matrix, rows); });
  }
  if (quantization == Quantization::int8_per_tensor)
    pool.run(matrices.size(), [&](size_t index, size_t) {
      matrices[index]->tensor_step = kernel.ops.per_tensor_step(matrices[index]->values);
    });

  scratch_.resize(pool.size());
  pool.run(tasks.size(), [&](size_t index, size_t thread) {
    const Parameter& matrix = *tasks[index].first;
    const Range task_rows = tasks[index].second;
    for_each_range(task_rows.count, kBlock, [&](Range rows) {
      rows.first += task_rows.first;
      kernel.gemm.pack({effective_rows(matrix, rows, scratch_[thread]), rows.first,
                        matrix.forward.tiles(), for_backward ? matrix.backward.tiles() : Tiles{},
                        nullptr});
    });
  });
}

View Weights::effective_rows(const Parameter& matrix, Range rows, Matrix& scratch) const {
  const View values = rows_of(matrix.values, rows);
  if (quantization == Quantization::none) return values;
  const View quantized = scratch.resize(values.rows, values.columns);
  if (quantization == Quantization::int8_per_row) {
    kernel.ops.fake_quantize_rows(values, quantized);
  } else if (quantization == Quantization::int8_per_tensor) {
    float step = matrix.tensor_step;
    kernel.ops.fake_quantize_to_grid(values, {&step}, kMaxInt8Level, quantized);
  } else {
    kernel.ops.fake_quantize_to_grid(values, rows_of(matrix.grid_steps, rows), kMaxInt4Level,
                                     quantized);
  }
  return quantized;
}

const Parameter& Weights::find(const std::string& name, size_t rows, size_t columns) const {
  const auto entry = parameters.find(name);
  if (entry == parameters.end() || entry->second.values.rows != rows ||
      entry->second.values.columns != columns)
    throw std::invalid_argument("tensor " + name + " is missing, or has the wrong shape");
  return entry->second;
}

}  // namespace halfpint::training
