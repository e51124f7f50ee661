// Implements `RowOps` in plain loops that the compiler vectorizes. Float sums always use eight
// lanes, and nothing is fused or reordered, so every instruction set gives the same bits.
#pragma once

#include <cmath>

#include "gemm.h"

namespace halfpint {
namespace {

constexpr size_t kSumLanes = 8;
using Lanes = Vector<float, kSumLanes * sizeof(float)>;

// Adding this leaves the nearest integer, ties to even, in a float's lowest bits.
constexpr float kRoundingBias = 1.5f * (1 << 23);

inline float horizontal_sum(const Lanes& v) {
  return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
}

inline float sum(const float* x, size_t width) {
  Lanes lanes = {};
  size_t i = 0;
  for (; i + kSumLanes <= width; i += kSumLanes) lanes += load<Lanes>(x + i);
  float total = horizontal_sum(lanes);
  for (; i < width; ++i) total += x[i];
  return total;
}

inline float dot(const float* a, const float* b, size_t width) {
  Lanes lanes = {};
  size_t i = 0;
  for (; i + kSumLanes <= width; i += kSumLanes) lanes += load<Lanes>(a + i) * load<Lanes>(b + i);
  float total = horizontal_sum(lanes);
  for (; i < width; ++i) total += a[i] * b[i];
  return total;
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

inline FloatVec sigmoid(FloatVec x) {
  const FloatVec exp_neg_abs = exponential(-vmax(x, -x));
  return (x > 0 ? FloatVec{} + 1 : exp_neg_abs) / (1 + exp_neg_abs);
}

// Returns the largest magnitude, which is quantized to 127. An all-zero row gives 127, so that its
// scale is 1. `width` is a multiple of kInt8InputMultiple.
inline float abs_max(const float* x, size_t width) {
  using Bits = Vector<int32_t, sizeof(FloatVec)>;  // Magnitudes sort as their bits do.
  Bits lanes[kUnroll] = {};
  for (size_t i = 0; i < width; i += kStride)
    for (size_t v = 0; v < kUnroll; ++v)
      lanes[v] = vmax(load<Bits>(x + i + v * kNativeLanes) & 0x7FFFFFFF, lanes[v]);
  const Bits merged = vmax(vmax(lanes[0], lanes[1]), vmax(lanes[2], lanes[3]));
  int32_t magnitude = 0;
  for (size_t lane = 0; lane < kNativeLanes; ++lane) magnitude = vmax(merged[lane], magnitude);
  return magnitude ? load<float>(&magnitude) : 127.0f;
}

// Returns the bits of the nearest bf16 value, ties to even, in the upper half.
inline uint32_t nearest_bf16(const float* x) {
  const uint32_t bits = load<uint32_t>(x);
  return (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000;
}

void round_to_bf16(const float* __restrict x, size_t width, float* __restrict rounded) {
  for (size_t i = 0; i < width; ++i) store(nearest_bf16(x + i), rounded + i);
}

void narrow_to_bf16(const float* __restrict x, size_t width, uint16_t* __restrict rounded) {
  for (size_t i = 0; i < width; ++i) rounded[i] = static_cast<uint16_t>(nearest_bf16(x + i) >> 16);
}

void swish(float* x, size_t width) {
  for (size_t i = 0; i < width; i += kNativeLanes) {
    const FloatVec values = load<FloatVec>(x + i);
    store(values * sigmoid(values), x + i);
  }
}

void add_and_norm(float* __restrict x, const float* sublayer_output, const float* gain,
                  const float* bias, size_t width) {
  const float count = static_cast<float>(width);
  for (size_t i = 0; i < width; ++i) x[i] += sublayer_output[i];
  const float mean = sum(x, width) / count;
  for (size_t i = 0; i < width; ++i) x[i] -= mean;
  const float factor = 1 / sqrtf(dot(x, x, width) / count + 1e-6f);
  for (size_t i = 0; i < width; ++i) x[i] = x[i] * factor * gain[i] + bias[i];
}

void ssru(float* candidate, const float* gate, float* state, size_t width) {
  for (size_t i = 0; i < width; i += kNativeLanes) {
    const FloatVec forget = sigmoid(load<FloatVec>(gate + i));
    const FloatVec next =
        forget * load<FloatVec>(state + i) + (1 - forget) * load<FloatVec>(candidate + i);
    store(next, state + i);
    store(vmax(next, FloatVec{}), candidate + i);
  }
}

// Attention works on four heads at once, one in each lane of a `Quad`.
using Quad = Vector<float, 16>;

// Returns the unscaled dot products of a query and a key, for the four heads at `head_offsets`.
inline Quad head_scores(const float* query, const float* key, const size_t (&head_offsets)[4],
                        size_t head_width) {
  Quad halves[4], remainder = {};
  for (size_t head = 0; head < 4; ++head) {
    const float *a = query + head_offsets[head], *b = key + head_offsets[head];
    Lanes lanes = {};
    size_t i = 0;
    for (; i + kSumLanes <= head_width; i += kSumLanes)
      lanes += load<Lanes>(a + i) * load<Lanes>(b + i);
    for (; i < head_width; ++i) remainder[head] += a[i] * b[i];
    halves[head] =
        Quad{lanes[0], lanes[1], lanes[2], lanes[3]} + Quad{lanes[4], lanes[5], lanes[6], lanes[7]};
  }
  const auto pairs = [](Quad a, Quad b) {
    return Quad{a[0], a[2], b[0], b[2]} + Quad{a[1], a[3], b[1], b[3]};
  };
  return pairs(pairs(halves[0], halves[1]), pairs(halves[2], halves[3])) + remainder;
}

// Writes one head's weighted sum of values, times `factor`, in blocks of kVectors `Channels` for as
// long as a block fits before `end`. Returns the first channel that is left to do.
template <class Channels, size_t kVectors>
inline size_t weighted_sum(const float* weights, float factor, const KVView& kv, size_t channel,
                           size_t end, float* attended) {
  constexpr size_t kChannels = sizeof(Channels) / sizeof(float);
  for (; channel + kVectors * kChannels <= end; channel += kVectors * kChannels) {
    Channels totals[kVectors] = {};
    for (size_t t = 0; t < kv.length; ++t)
      for (size_t v = 0; v < kVectors; ++v)
        totals[v] += weights[4 * t] * load<Channels>(kv.values[t] + channel + v * kChannels);
    for (size_t v = 0; v < kVectors; ++v)
      store(totals[v] * factor, attended + channel + v * kChannels);
  }
  return channel;
}

// Writes the unnormalized attention weights of the four heads from `first` on to `scores`, and
// returns the factors that normalize them. Spare lanes repeat the first head.
[[gnu::always_inline]] inline Quad attention_weights(const float* query, const KVView& kv,
                                                     size_t first, size_t count, size_t head_width,
                                                     float* __restrict scores) {
  const float scale = 1 / sqrtf(static_cast<float>(head_width));
  size_t head_offsets[4];
  for (size_t head = 0; head < 4; ++head)
    head_offsets[head] = (first + (head < count ? head : 0)) * head_width;

  Quad max_value = Quad{} - INFINITY, total = {};
  for (size_t t = 0; t < kv.length; ++t) {
    const Quad score = head_scores(query, kv.keys[t], head_offsets, head_width) * scale;
    max_value = vmax(score, max_value);
    store(score, scores + 4 * t);
  }
  for (size_t t = 0; t < kv.length; ++t) {
    const Quad weights = exponential(load<Quad>(scores + 4 * t) - max_value);
    total += weights;
    store(weights, scores + 4 * t);
  }
  return 1 / total;
}

template <size_t kHeadWidth>
void attend_impl(const float* query, const KVView& kv, size_t heads, size_t runtime_head_width,
                 float* __restrict scores, float* __restrict attended) {
  const size_t head_width = kHeadWidth ? kHeadWidth : runtime_head_width;
  for (size_t first = 0; first < heads; first += 4) {
    const size_t count = heads - first < 4 ? heads - first : 4;
    const Quad factors = attention_weights(query, kv, first, count, head_width, scores);
    for (size_t head = 0; head < count; ++head) {
      size_t channel = (first + head) * head_width;
      const size_t end = channel + head_width;
      channel =
          weighted_sum<FloatVec, kUnroll>(scores + head, factors[head], kv, channel, end, attended);
      channel = weighted_sum<FloatVec, 1>(scores + head, factors[head], kv, channel, end, attended);
      weighted_sum<float, 1>(scores + head, factors[head], kv, channel, end, attended);
    }
  }
}

// Picks a version with compile-time loop bounds for the usual head widths.
void attend(const float* query, const KVView& kv, size_t heads, size_t head_width, float* scores,
            float* attended) {
  const auto implementation = head_width == 32   ? attend_impl<32>
                              : head_width == 64 ? attend_impl<64>
                                                 : attend_impl<0>;
  implementation(query, kv, heads, head_width, scores, attended);
}

size_t argmax(const float* x, size_t width) {
  constexpr size_t kChunk = 256;
  float max_value = -INFINITY;
  size_t best = 0;
  for (size_t begin = 0; begin < width; begin += kChunk) {
    const float chunk_max = maximum(x + begin, width - begin < kChunk ? width - begin : kChunk);
    if (chunk_max > max_value) max_value = chunk_max, best = begin;
  }
  while (best + 1 < width && x[best] != max_value) ++best;  // NaN matches nothing.
  return best;
}

float log_sum_exp(const float* x, size_t width) {
  const float max_value = maximum(x, width);
  FloatVec lanes[kSumLanes / kNativeLanes] = {};
  size_t i = 0;
  while (i + kSumLanes <= width)
    for (FloatVec& partial_sum : lanes) {
      partial_sum += exponential(load<FloatVec>(x + i) - max_value);
      i += kNativeLanes;
    }
  float total = horizontal_sum(load<Lanes>(lanes));
  for (; i < width; ++i) total += exponential(Quad{x[i] - max_value})[0];
  return max_value + logf(total);
}

void link(const float* query, const float* gates, const KVView& kv, size_t heads, size_t head_width,
          float* __restrict scores, float* __restrict probabilities) {
  const float gate_normalizer = log_sum_exp(gates, heads);
  for (size_t t = 0; t < kv.length; ++t) probabilities[t] = kMinTransition;
  for (size_t first = 0; first < heads; first += 4) {
    const size_t count = heads - first < 4 ? heads - first : 4;
    const Quad factors = attention_weights(query, kv, first, count, head_width, scores);
    for (size_t head = 0; head < count; ++head) {
      const float gate = exponential(Quad{gates[first + head] - gate_normalizer})[0];
      const float factor = gate * factors[head];
      for (size_t t = 0; t < kv.length; ++t) probabilities[t] += factor * scores[4 * t + head];
    }
  }
}

constexpr RowOps kLocalRowOps = {round_to_bf16, narrow_to_bf16, swish,  add_and_norm, ssru,
                                 attend,        link,           argmax, log_sum_exp};

}  // namespace
}  // namespace halfpint
