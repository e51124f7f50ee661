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

// Maps floats to integers of the same order, and back. Compilers vectorize an integer maximum.
inline int32_t ordered(int32_t bits) { return bits ^ ((bits >> 31) & 0x7FFFFFFF); }

inline float maximum(const float* x, size_t width) {
  int32_t highest = INT32_MIN;
  for (size_t i = 0; i < width; ++i) {
    const int32_t key = ordered(load<int32_t>(x + i));
    highest = key > highest ? key : highest;
  }
  highest = ordered(highest);
  return load<float>(&highest);
}

// e^x = 2^n · e^r, with r so small that eight terms of the series reach float precision.
inline float exponential(float x) {
  x = x < -87.0f ? -87.0f : x;
  x = x > 87.0f ? 87.0f : x;
  const float shifted = x * 1.44269504f + kRounder;
  const float n = shifted - kRounder;
  const float r =
      (x - n * 0.693359375f) + n * 2.12194440e-4f;  // ln 2, in an exact and a small part.
  float series = 1.0f / 5040;
  series = series * r + 1.0f / 720;
  series = series * r + 1.0f / 120;
  series = series * r + 1.0f / 24;
  series = series * r + 1.0f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.0f;
  series = series * r + 1.0f;
  const uint32_t power = (load<uint32_t>(&shifted) + 127) << 23;
  return series * load<float>(&power);
}

float round_to_int8(const float* __restrict x, size_t width, int8_t* __restrict integers) {
  int32_t magnitude = 0;
  for (size_t i = 0; i < width; ++i) {
    const int32_t bits = load<int32_t>(x + i) & 0x7FFFFFFF;
    magnitude = bits > magnitude ? bits : magnitude;
  }
  const float largest = magnitude ? load<float>(&magnitude) : 127.0f;
  for (size_t i = 0; i < width; ++i) {
    const float shifted = x[i] * 127.0f / largest + kRounder;
    integers[i] = static_cast<int8_t>(load<int32_t>(&shifted));
  }
  return largest / 127.0f;
}

void round_to_bf16(const float* __restrict x, size_t width, float* __restrict rounded) {
  for (size_t i = 0; i < width; ++i) {
    uint32_t bits = load<uint32_t>(x + i);
    bits = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000;
    rounded[i] = load<float>(&bits);
  }
}

void relu(float* x, size_t width) {
  for (size_t i = 0; i < width; ++i) x[i] = x[i] > 0 ? x[i] : 0;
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

void ssru(float* __restrict candidate, const float* gate, float* __restrict state, size_t width) {
  for (size_t i = 0; i < width; ++i) {
    const float keep = 1 / (1 + exponential(-gate[i]));
    state[i] = keep * state[i] + (1 - keep) * candidate[i];
    candidate[i] = state[i] > 0 ? state[i] : 0;
  }
}

inline void softmax(float* x, size_t width) {
  const float highest = maximum(x, width);
  for (size_t i = 0; i < width; ++i) x[i] = exponential(x[i] - highest);
  const float factor = 1 / sum(x, width);
  for (size_t i = 0; i < width; ++i) x[i] *= factor;
}

// A weighted sum of rows, over as many channels as `Channels` holds.
template <class Channels>
inline void mix(const float* weights, const Memory& memory, size_t channel, float* mixed) {
  Channels total = {};
  for (size_t t = 0; t < memory.length; ++t)
    total += weights[t] * load<Channels>(memory.values + t * memory.stride + channel);
  std::memcpy(mixed + channel, &total, sizeof total);
}

void attend(const float* query, const Memory& memory, size_t heads, size_t head_width,
            float* scores, float* mixed) {
  const float scale = 1 / sqrtf(static_cast<float>(head_width));
  for (size_t begin = 0; begin < heads * head_width; begin += head_width) {
    for (size_t t = 0; t < memory.length; ++t)
      scores[t] = dot(query + begin, memory.keys + t * memory.stride + begin, head_width) * scale;
    softmax(scores, memory.length);
    size_t channel = begin;
    for (; channel + kSumLanes <= begin + head_width; channel += kSumLanes)
      mix<Lanes>(scores, memory, channel, mixed);
    for (; channel < begin + head_width; ++channel) mix<float>(scores, memory, channel, mixed);
  }
}

size_t argmax(const float* x, size_t width) {
  const float highest = maximum(x, width);
  const int32_t count = static_cast<int32_t>(width);
  int32_t first = count - 1;  // Still a valid index if NaN matches nothing.
  for (int32_t i = 0; i < count; ++i) {
    const int32_t index = x[i] == highest ? i : count;
    first = index < first ? index : first;
  }
  return static_cast<size_t>(first);
}

float log_sum_exp(const float* x, size_t width) {
  constexpr size_t kChunk = 256;
  const float highest = maximum(x, width);
  float total = 0, terms[kChunk];
  for (size_t begin = 0; begin < width; begin += kChunk) {
    const size_t count = width - begin < kChunk ? width - begin : kChunk;
    for (size_t i = 0; i < count; ++i) terms[i] = exponential(x[begin + i] - highest);
    total += sum(terms, count);
  }
  return highest + logf(total);
}

constexpr RowOps kOwnRowOps = {round_to_int8, round_to_bf16, relu,   add_and_norm,
                               ssru,          attend,        argmax, log_sum_exp};

}  // namespace
}  // namespace halfpint
