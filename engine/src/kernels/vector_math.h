// Implements the reductions and the exponential that the row operations share.
#pragma once

#include <cmath>

#include "gemm.h"

namespace halfpint {
namespace {

constexpr size_t kSumLanes = 8;
using Lanes = Vector<float, kSumLanes * sizeof(float)>;

inline float horizontal_sum(const Lanes& v) {
  return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
}

// The widest vector that this kernel compares in one instruction.
#ifdef __AVX__
using FloatVec = Vector<float, 32>;
#else
using FloatVec = Vector<float, 16>;
#endif
constexpr size_t kNativeLanes = sizeof(FloatVec) / sizeof(float);

// Loops work on several independent vectors, to hide each instruction's latency.
constexpr size_t kUnroll = 4, kStride = kUnroll * kNativeLanes;

template <class Floats>
inline Floats vmax(Floats a, Floats b) {
  return a > b ? a : b;
}

inline float maximum(const float* x, size_t width) {
  float max_value = -INFINITY;
  size_t i = 0;
  if (width >= kStride) {
    FloatVec lanes[kUnroll];
    for (FloatVec& lane_max : lanes) lane_max = FloatVec{} - INFINITY;
    for (; i + kStride <= width; i += kStride)
      for (size_t v = 0; v < kUnroll; ++v)
        lanes[v] = vmax(load<FloatVec>(x + i + v * kNativeLanes), lanes[v]);
    const FloatVec merged = vmax(vmax(lanes[0], lanes[1]), vmax(lanes[2], lanes[3]));
    for (size_t lane = 0; lane < kNativeLanes; ++lane) max_value = vmax(merged[lane], max_value);
  }
  for (; i < width; ++i) max_value = vmax(x[i], max_value);
  return max_value;
}

// Returns e^x for x <= 0, as 2^n · 2^f. The polynomial is a minimax fit of 2^f on ±0.5, with an
// error of 1e-7.
template <class Floats>
inline Floats exponential(Floats x) {
  using Bits = Vector<uint32_t, sizeof(Floats)>;
  const Floats power = vmax(x * 1.44269504f, Floats{} - 100);
  const Floats shifted = power + kRoundingBias;
  const Floats f = power - (shifted - kRoundingBias), square = f * f;
  const Floats high =
      (0.24022242f + 0.055507336f * f) + square * (0.009671513f + 0.0013264727f * f);
  return (Floats)((Bits)((1 + 0.693147f * f) + square * high) + ((Bits)shifted << 23));
}

inline float log_sum_exp(const float* x, size_t width) {
  const float max_value = maximum(x, width);
  FloatVec lanes[kSumLanes / kNativeLanes] = {};
  size_t i = 0;
  while (i + kSumLanes <= width)
    for (FloatVec& partial_sum : lanes) {
      partial_sum += exponential(load<FloatVec>(x + i) - max_value);
      i += kNativeLanes;
    }
  float total = horizontal_sum(load<Lanes>(lanes));
  for (; i < width; ++i) total += exponential(FloatVec{x[i] - max_value})[0];
  return max_value + logf(total);
}

}  // namespace
}  // namespace halfpint
