#include "optimizer.h"

#include <cmath>

namespace halfpint::training {
namespace {

constexpr size_t kChunkValues = 1 << 16;
constexpr double kBeta1 = 0.9, kBeta2 = 0.98;
constexpr float kAdamEpsilon = 1e-8f;

constexpr float kMomentum = 0.95f;
constexpr size_t kNewtonSchulzSteps = 5;
// Each step maps a singular value s to a·s + b·s³ + c·s⁵.
constexpr float kA = 3.4445f, kB = -4.7750f, kC = 2.0315f;

void add_to_diagonal(View matrix, float value) {
  for (size_t i = 0; i < matrix.rows; ++i) matrix[i][i] += value;
}

// Returns how many of a row's columns `Part::lower_triangle` covers.
size_t triangle_columns(View matrix, size_t row) {
  return std::min(round_up(row + 1, kBlock), matrix.columns);
}

// Packs a symmetric matrix from its lower triangle: each block goes in as it is, and transposed.
void pack_symmetric(const GemmOps& gemm, View matrix, Tiles operand) {
  for_each_range(matrix.rows, kBlock, [&](Range rows) {
    View blocks = rows_of(matrix, rows);
    blocks.columns = triangle_columns(matrix, rows.first);
    gemm.pack({blocks, rows.first, operand, operand, nullptr});
  });
}

}  // namespace

void Optimizer::add_adamw(View weights, const float* gradient, float* first_moment,
                          float* second_moment, float weight_decay) {
  for_each_range(weights.rows * weights.columns, kChunkValues, [&](Range values) {
    const size_t at = values.first;
    adamw_.push_back({weights.data + at, first_moment + at, second_moment + at, gradient + at,
                      values.count, weight_decay});
  });
}

void Optimizer::add_muon(View weights, const float* gradient, float* momentum, float weight_decay) {
  const auto is_smaller = [&](const MuonMatrix& other) {
    return other.weights.rows * other.weights.columns < weights.rows * weights.columns;
  };
  muon_.insert(std::find_if(muon_.begin(), muon_.end(), is_smaller),
               {weights, gradient, momentum, weight_decay});
}

void Optimizer::step(const StepSettings& settings) {
  pool_.run(muon_.size() + adamw_.size(), [&](size_t index, size_t thread) {
    if (index < muon_.size())
      step_muon(muon_[index], settings, scratch_[thread]);
    else
      step_adamw(adamw_[index - muon_.size()], settings);
  });
}

void Optimizer::step_adamw(const AdamWChunk& chunk, const StepSettings& settings) const {
  const double step = double(settings.step);
  kernel_.ops.adamw({chunk.weights, chunk.first_moment, chunk.second_moment, chunk.gradient,
                     chunk.size, settings.gradient_scale,
                     1 - settings.learning_rate * chunk.weight_decay, float(kBeta1), float(kBeta2),
                     float(settings.learning_rate / (1 - std::pow(kBeta1, step))),
                     float(1 / std::sqrt(1 - std::pow(kBeta2, step))), kAdamEpsilon});
}

void Optimizer::step_muon(const MuonMatrix& matrix, const StepSettings& settings,
                          Scratch& scratch) const {
  const FusedOps& ops = kernel_.ops;
  const size_t rows = matrix.weights.rows, columns = matrix.weights.columns;
  const View direction = scratch.direction.resize(rows, columns);

  const float gradient_weight = (1 - kMomentum) * settings.gradient_scale;
  double squares = 0;
  for (size_t row = 0; row < rows; ++row) {
    const float* gradient = matrix.gradient + row * columns;
    float* momentum = matrix.momentum + row * columns;
    ops.scale_and_add(gradient_weight, gradient, kMomentum, momentum, columns);
    ops.scale_and_add(kMomentum, momentum, 0, direction[row], columns);  // Nesterov's look-ahead.
    ops.scale_and_add(gradient_weight, gradient, 1, direction[row], columns);
    squares += ops.sum_of_squares(direction[row], columns);
  }
  const float inverse_norm = float(1 / std::max(std::sqrt(squares), 1e-7));
  for (size_t row = 0; row < rows; ++row)
    ops.scale_and_add(inverse_norm, direction[row], 0, direction[row], columns);

  for (size_t step = 0; step < kNewtonSchulzSteps; ++step) newton_schulz_step(direction, scratch);

  const float step_size = settings.learning_rate * 0.2f * std::sqrt(float(std::max(rows, columns)));
  const float decay_factor = 1 - settings.learning_rate * matrix.weight_decay;
  for (size_t row = 0; row < rows; ++row)
    ops.scale_and_add(-step_size, direction[row], decay_factor, matrix.weights[row], columns);
}

// With G the Gram matrix of x's shorter side, this multiplies x by a·I + G·(b·I + c·G).
void Optimizer::newton_schulz_step(View x, Scratch& scratch) const {
  const GemmOps& gemm = kernel_.gemm;
  const bool wide = x.rows <= x.columns;
  const size_t side = std::min(x.rows, x.columns), length = std::max(x.rows, x.columns);
  const View gram = scratch.gram.resize(side, side), factor = scratch.factor.resize(side, side);

  Tiles left = scratch.left.resize(gemm, Side::left, side, length);
  Tiles right = scratch.right.resize(gemm, Side::right, side, length);
  const Tiles operand =
      scratch.direction_operand.resize(gemm, wide ? Side::right : Side::left, length, side);
  gemm.pack({x, 0, wide ? left : operand, wide ? operand : left, nullptr});
  gemm.pack({x, 0, wide ? right : Tiles{}, wide ? Tiles{} : right, nullptr});
  gemm.gemm(left, right, {}, gram, Part::lower_triangle);

  // G and its polynomials are symmetric, so only their lower triangles are computed.
  left = scratch.left.resize(gemm, Side::left, side, side);
  right = scratch.right.resize(gemm, Side::right, side, side);
  for (size_t row = 0; row < side; ++row)
    kernel_.ops.scale_and_add(kC, gram[row], 0, factor[row], triangle_columns(gram, row));
  add_to_diagonal(factor, kB);
  pack_symmetric(gemm, gram, left);
  pack_symmetric(gemm, factor, right);
  gemm.gemm(left, right, {}, factor, Part::lower_triangle);
  add_to_diagonal(factor, kA);

  pack_symmetric(gemm, factor, wide ? left : right);
  gemm.gemm(wide ? left : operand, wide ? operand : right, {}, x, Part::whole);
}

}  // namespace halfpint::training
