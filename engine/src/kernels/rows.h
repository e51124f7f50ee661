// The `RowOps`, in plain loops that the compiler vectorizes. Float sums always use eight lanes,
// and nothing is fused or reordered, so every instruction set gives the same bits.
#pragma once

#include <cmath>

#include "tiles.h"

namespace halfpint {
namespace {

constexpr size_t kSumLanes = 8;
using Lanes = Vector<float, kSumLanes * sizeof(float)>;

// Adding this leaves the nearest integer, ties to even, in a float's lowest bits.
constexpr float kRounder = 1.5f * (1 << 23);

inline float across(const Lanes& v) {
  return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
}

inline float sum(const float* x, size_t width) {
  Lanes lanes = {};
  size_t i = 0;
  for (; i + kSumLanes <= width; i += kSumLanes) lanes += load<Lanes>(x + i);
  float total = across(lanes);
  for (; i < width; ++i) total += x[i];
  return total;
}

inline float dot(const float* a, const float* b, size_t width) {
  Lanes lanes = {};
  size_t i = 0;
  for (; i + kSumLanes <= width; i += kSumLanes) lanes += load<Lanes>(a + i) * load<Lanes>(b + i);
  float total = across(lanes);
  for (; i < width; ++i) total += a[i] * b[i];
  return total;
}

// The widest vector that this kernel compares in one instruction.
#ifdef __AVX__
using Native = Vector<float, 32>;
#else
using Native = Vector<float, 16>;
#endif
constexpr size_t kNativeLanes = sizeof(Native) / sizeof(float);

// Each instruction waits for the one before it, so loops work on several vectors side by side.
constexpr size_t kAbreast = 4, kStride = kAbreast * kNativeLanes;

template <class Floats>
inline Floats larger(Floats a, Floats b) {
  return a > b ? a : b;
}

inline float maximum(const float* x, size_t width) {
  float highest = -INFINITY;
  size_t i = 0;
  if (width >= kStride) {
    Native lanes[kAbreast];
    for (Native& own : lanes) own = Native{} - INFINITY;
    for (; i + kStride <= width; i += kStride)
      for (size_t v = 0; v < kAbreast; ++v)
        lanes[v] = larger(load<Native>(x + i + v * kNativeLanes), lanes[v]);
    const Native all = larger(larger(lanes[0], lanes[1]), larger(lanes[2], lanes[3]));
    for (size_t lane = 0; lane < kNativeLanes; ++lane) highest = larger(all[lane], highest);
  }
  for (; i < width; ++i) highest = larger(x[i], highest);
  return highest;
}

// e^x for x <= 0, as 2^n · 2^f. The polynomial is a minimax fit of 2^f on ±0.5, good to 1e-7.
template <class Floats>
inline Floats exponential(Floats x) {
  using Bits = Vector<uint32_t, sizeof(Floats)>;
  const Floats power = larger(x * 1.44269504f, Floats{} - 100);
  const Floats shifted = power + kRounder;
  const Floats f = power - (shifted - kRounder), square = f * f;
  const Floats high =
      (0.24022242f + 0.055507336f * f) + square * (0.009671513f + 0.0013264727f * f);
  return (Floats)((Bits)((1 + 0.693147f * f) + square * high) + ((Bits)shifted << 23));
}

inline Native sigmoid(Native x) {
  const Native small = exponential(-larger(x, -x));
  return (x > 0 ? Native{} + 1 : small) / (1 + small);
}

// The magnitude that rounds to 127. `width` is a multiple of kInt8InputMultiple.
inline float int8_range(const float* x, size_t width) {
  using Bits = Vector<int32_t, sizeof(Native)>;  // Magnitudes are ordered as their bits are.
  Bits lanes[kAbreast] = {};
  for (size_t i = 0; i < width; i += kStride)
    for (size_t v = 0; v < kAbreast; ++v)
      lanes[v] = larger(load<Bits>(x + i + v * kNativeLanes) & 0x7FFFFFFF, lanes[v]);
  const Bits all = larger(larger(lanes[0], lanes[1]), larger(lanes[2], lanes[3]));
  int32_t magnitude = 0;
  for (size_t lane = 0; lane < kNativeLanes; ++lane) magnitude = larger(all[lane], magnitude);
  return magnitude ? load<float>(&magnitude) : 127.0f;
}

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
    const Native values = load<Native>(x + i);
    store(values * sigmoid(values), x + i);
  }
}

void add_and_norm(float* __restrict x, const float* change, const float* gain, const float* bias,
                  size_t width) {
  const float count = static_cast<float>(width);
  for (size_t i = 0; i < width; ++i) x[i] += change[i];
  const float mean = sum(x, width) / count;
  for (size_t i = 0; i < width; ++i) x[i] -= mean;
  const float factor = 1 / sqrtf(dot(x, x, width) / count + 1e-6f);
  for (size_t i = 0; i < width; ++i) x[i] = x[i] * factor * gain[i] + bias[i];
}

void ssru(float* candidate, const float* gate, float* state, size_t width) {
  for (size_t i = 0; i < width; i += kNativeLanes) {
    const Native keep = sigmoid(load<Native>(gate + i));
    const Native next = keep * load<Native>(state + i) + (1 - keep) * load<Native>(candidate + i);
    store(next, state + i);
    store(larger(next, Native{}), candidate + i);
  }
}

// Attention works on four heads at once, one in each lane of a `Quad`.
using Quad = Vector<float, 16>;

inline Quad head_scores(const float* query, const float* key, const size_t (&begins)[4],
                        size_t head_width) {
  Quad halves[4], rest = {};
  for (size_t head = 0; head < 4; ++head) {
    const float *a = query + begins[head], *b = key + begins[head];
    Lanes lanes = {};
    size_t i = 0;
    for (; i + kSumLanes <= head_width; i += kSumLanes)
      lanes += load<Lanes>(a + i) * load<Lanes>(b + i);
    for (; i < head_width; ++i) rest[head] += a[i] * b[i];
    halves[head] =
        Quad{lanes[0], lanes[1], lanes[2], lanes[3]} + Quad{lanes[4], lanes[5], lanes[6], lanes[7]};
  }
  const auto pairs = [](Quad a, Quad b) {
    return Quad{a[0], a[2], b[0], b[2]} + Quad{a[1], a[3], b[1], b[3]};
  };
  return pairs(pairs(halves[0], halves[1]), pairs(halves[2], halves[3])) + rest;
}

// One head's weighted mean of values, for as long as kVectors of `Channels` fit before `end`.
template <class Channels, size_t kVectors>
inline size_t mix(const float* weights, float factor, const Memory& memory, size_t channel,
                  size_t end, float* mixed) {
  constexpr size_t kChannels = sizeof(Channels) / sizeof(float);
  for (; channel + kVectors * kChannels <= end; channel += kVectors * kChannels) {
    Channels totals[kVectors] = {};
    for (size_t t = 0; t < memory.length; ++t)
      for (size_t v = 0; v < kVectors; ++v)
        totals[v] += weights[4 * t] * load<Channels>(memory.values[t] + channel + v * kChannels);
    for (size_t v = 0; v < kVectors; ++v)
      store(totals[v] * factor, mixed + channel + v * kChannels);
  }
  return channel;
}

template <size_t kHeadWidth>
void attend_with(const float* query, const Memory& memory, size_t heads, size_t any_width,
                 float* __restrict scores, float* __restrict mixed) {
  const size_t head_width = kHeadWidth ? kHeadWidth : any_width;
  const float scale = 1 / sqrtf(static_cast<float>(head_width));
  for (size_t first = 0; first < heads; first += 4) {
    const size_t count = heads - first < 4 ? heads - first : 4;
    size_t begins[4];  // Spare lanes repeat the first head.
    for (size_t head = 0; head < 4; ++head)
      begins[head] = (first + (head < count ? head : 0)) * head_width;

    Quad highest = Quad{} - INFINITY, total = {};
    for (size_t t = 0; t < memory.length; ++t) {
      const Quad own = head_scores(query, memory.keys[t], begins, head_width) * scale;
      highest = larger(own, highest);
      store(own, scores + 4 * t);
    }
    for (size_t t = 0; t < memory.length; ++t) {
      const Quad weights = exponential(load<Quad>(scores + 4 * t) - highest);
      total += weights;
      store(weights, scores + 4 * t);
    }
    const Quad factors = 1 / total;
    for (size_t head = 0; head < count; ++head) {
      size_t channel = begins[head];
      const size_t end = channel + head_width;
      channel = mix<Native, kAbreast>(scores + head, factors[head], memory, channel, end, mixed);
      channel = mix<Native, 1>(scores + head, factors[head], memory, channel, end, mixed);
      mix<float, 1>(scores + head, factors[head], memory, channel, end, mixed);
    }
  }
}

// The usual widths of a head get loops of a known length.
void attend(const float* query, const Memory& memory, size_t heads, size_t head_width,
            float* scores, float* mixed) {
  const auto chosen = head_width == 32   ? attend_with<32>
                      : head_width == 64 ? attend_with<64>
                                         : attend_with<0>;
  chosen(query, memory, heads, head_width, scores, mixed);
}

size_t argmax(const float* x, size_t width) {
  constexpr size_t kChunk = 256;
  float highest = -INFINITY;
  size_t best = 0;
  for (size_t begin = 0; begin < width; begin += kChunk) {
    const float own = maximum(x + begin, width - begin < kChunk ? width - begin : kChunk);
    if (own > highest) highest = own, best = begin;
  }
  while (best + 1 < width && x[best] != highest) ++best;  // NaN matches nothing.
  return best;
}

float log_sum_exp(const float* x, size_t width) {
  const float highest = maximum(x, width);
  Native lanes[kSumLanes / kNativeLanes] = {};
  size_t i = 0;
  while (i + kSumLanes <= width)
    for (Native& own : lanes) {
      own += exponential(load<Native>(x + i) - highest);
      i += kNativeLanes;
    }
  float total = across(load<Lanes>(lanes));
  for (; i < width; ++i) total += exponential(Quad{x[i] - highest})[0];
  return highest + logf(total);
}

constexpr RowOps kOwnRowOps = {round_to_bf16, narrow_to_bf16, swish,  add_and_norm,
                               ssru,          attend,         argmax, log_sum_exp};

}  // namespace
}  // namespace halfpint
