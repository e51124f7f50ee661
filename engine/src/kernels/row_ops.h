// Implements `RowOps` in plain loops that the compiler vectorizes. Float sums always use eight
// lanes, and nothing is fused or reordered, so every instruction set gives the same bits.
#pragma once

#include "attention.h"

namespace halfpint {
namespace {

inline FloatVec sigmoid(FloatVec x) {
  const FloatVec exp_neg_abs = exponential(-vmax(x, -x));
  return (x > 0 ? FloatVec{} + 1 : exp_neg_abs) / (1 + exp_neg_abs);
}

// Returns the largest magnitude, which is quantized to 127. An all-zero row gives 127, so that its
// scale is 1. `width` is a multiple of kGroupInputs.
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

// Replaces each value of kRows rows by `update(row, index, value)`, and returns each row's sum of
// `term(value)`.
template <size_t kRows, class Update, class Term>
inline void update_and_sum(float* x, size_t width, size_t stride, Update update, Term term,
                           float (&sums)[kRows]) {
  Lanes lanes[kRows] = {};
  size_t i = 0;
  for (; i + kSumLanes <= width; i += kSumLanes) UNROLLED for (size_t r = 0; r < kRows; ++r) {
      const Lanes values = update(r, r * stride + i, load<Lanes>(x + r * stride + i));
      store(values, x + r * stride + i);
      lanes[r] += term(values);
    }
  UNROLLED for (size_t r = 0; r < kRows; ++r) sums[r] = horizontal_sum(lanes[r]);
  for (; i < width; ++i)
    for (size_t r = 0; r < kRows; ++r)
      sums[r] += term(x[r * stride + i] = update(r, r * stride + i, x[r * stride + i]));
}

template <size_t kRows>
inline void add_and_norm_rows(float* __restrict x, const float* sublayer_output, const float* gain,
                              const float* bias, size_t width, size_t stride) {
  const float count = static_cast<float>(width);
  float means[kRows], squares[kRows];
  const auto add = [=](size_t, size_t index, auto values) {
    return values + load<decltype(values)>(sublayer_output + index);
  };
  update_and_sum(x, width, stride, add, [](auto values) { return values; }, means);
  for (float& mean : means) mean /= count;
  const auto center = [&](size_t r, size_t, auto values) { return values - means[r]; };
  update_and_sum(x, width, stride, center, [](auto values) { return values * values; }, squares);
  for (size_t r = 0; r < kRows; ++r, x += stride) {
    const float factor = 1 / sqrtf(squares[r] / count + 1e-6f);
    for (size_t i = 0; i < width; ++i) x[i] = x[i] * factor * gain[i] + bias[i];
  }
}

void add_and_norm(float* x, const float* sublayer_output, const float* gain, const float* bias,
                  size_t width, size_t rows, size_t stride) {
  size_t first = 0;
  for (; first + kUnroll * stride <= rows * stride; first += kUnroll * stride)
    add_and_norm_rows<kUnroll>(x + first, sublayer_output + first, gain, bias, width, stride);
  for (; first < rows * stride; first += stride)
    add_and_norm_rows<1>(x + first, sublayer_output + first, gain, bias, width, stride);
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

SparseWord* list_nonzero_words(const char* row, size_t words, SparseWord* list) {
  for (uint32_t word = 0; word < words; ++word) {
    const int32_t inputs = load<int32_t>(row + word * kWordBytes);
    *list = {word, inputs};
    list += inputs != 0;  // A branch here could not be predicted.
  }
  return list;
}

constexpr RowOps kLocalRowOps = {round_to_bf16, narrow_to_bf16,     swish, add_and_norm, ssru,
                                 attend,        first_head_weights, link,  maximum,      argmax,
                                 log_sum_exp,   list_nonzero_words};

}  // namespace
}  // namespace halfpint
