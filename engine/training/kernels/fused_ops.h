// Implements fake quantization and the optimizers' arithmetic, and assembles `FusedOps`.
#pragma once

#include "attention.h"
#include "layer_ops.h"
#include "links.h"
#include "loss.h"

namespace halfpint::training {
namespace {

constexpr float kInt8Max = 127;
constexpr float kPairLimit = 129;  // As in formats/quantize.py.

inline float max_magnitude(const float* x, size_t size) {
  Floats maxima = {};
  for_each_vector(size, [&](auto at) { maxima = max(magnitude(at.load(x)), maxima); });
  return max_of_lanes(maxima);
}

void fake_quantize_rows(View x, View output) {
  for (size_t row = 0; row < x.rows; ++row) {
    const float max_abs = max(max_magnitude(x[row], x.columns), 1e-30f);
    const float inverse_step = kInt8Max / max_abs, step = max_abs / kInt8Max;
    for_each_vector(x.columns, [&](auto at) {
      at.store(round_to_even(at.load(x[row]) * inverse_step) * step, output[row]);
    });
  }
}

void fake_quantize_to_grid(View x, View grid_steps, float max_level, View output) {
  for (size_t row = 0; row < x.rows; ++row)
    for_each_vector(x.columns, [&](auto at) {
      const Floats step =
          grid_steps.columns ? at.load(grid_steps[row]) : broadcast(*grid_steps.data);
      const Floats level = round_to_even(at.load(x[row]) / step);
      at.store(min(max(level, broadcast(-max_level)), broadcast(max_level)) * step, output[row]);
    });
}

float per_tensor_step(View weights) {
  Floats singles = {}, pairs = {};
  for (size_t row = 0; row < weights.rows; ++row)
    for_each_vector(weights.columns, [&](auto at) {
      const Floats x = at.load(weights[row]);
      singles = max(magnitude(x), singles);
      pairs = max(magnitude(x + permute(x, kLaneIndex ^ 1)), pairs);
    });
  const float step = max(max_of_lanes(singles) / kInt8Max, max_of_lanes(pairs) / (kPairLimit - 1));
  return step == 0 ? 1 : step;
}

void adamw(const AdamWArgs& arguments) {
  const AdamWArgs args = arguments;
  for_each_vector(args.size, [&](auto at) {
    const Floats gradient = at.load(args.gradient) * args.gradient_scale;
    const Floats first = args.beta1 * at.load(args.first_moment) + (1 - args.beta1) * gradient;
    const Floats second =
        args.beta2 * at.load(args.second_moment) + (1 - args.beta2) * gradient * gradient;
    const Floats direction = first / (square_root(second) * args.second_correction + args.epsilon);
    at.store(first, args.first_moment);
    at.store(second, args.second_moment);
    at.store(at.load(args.weights) * args.decay_factor - args.step_size * direction, args.weights);
  });
}

void scale_and_add(float a, const float* x, float b, float* y, size_t size) {
  for_each_vector(size, [&](auto at) {
    at.store(b == 0 ? a * at.load(x) : a * at.load(x) + b * at.load(y), y);
  });
}

float sum_of_squares(const float* x, size_t size) {
  Floats squares = {};
  for_each_vector(size, [&](auto at) { squares += at.load(x) * at.load(x); });
  return sum_of_lanes(squares);
}

constexpr FusedOps kLocalOps = {add_positions,
                                add_positions_backward,
                                add_and_norm,
                                add_and_norm_backward,
                                relu,
                                relu_backward,
                                swish,
                                swish_backward,
                                attend,
                                attend_backward,
                                link,
                                link_backward,
                                ssru,
                                ssru_backward,
                                exponentiate_row,
                                cross_entropy,
                                symmetric_kl,
                                fake_quantize_rows,
                                fake_quantize_to_grid,
                                per_tensor_step,
                                adamw,
                                scale_and_add,
                                sum_of_squares};

}  // namespace
}  // namespace halfpint::training
