// Implements one sentence's multi-head attention and its gradient, in fp32.
//
// The weights are held as [key][query]. A softmax then runs down the lanes of whole vectors, with
// no horizontal sums and no padding mask. The lanes past the last query are never used.
#pragma once

#include "simd.h"

namespace halfpint::training {
namespace {

// The left factor of a small product, which may be transposed.
struct Strided {
  const float* data;
  size_t row_stride, depth_stride;
};

inline Strided as_is(View x) { return {x.data, x.stride, 1}; }
inline Strided transposed(View x) { return {x.data, 1, x.stride}; }

template <size_t kRows, size_t kVectors, bool kPartial>
void multiply_columns(Strided left, View right, float scale, View output, Columns<kPartial> at) {
  for (size_t first = 0; first < output.rows; first += kRows) {
    size_t rows[kRows];  // Spare rows repeat the last one.
    UNROLLED for (size_t r = 0; r < kRows; ++r) rows[r] = min(first + r, output.rows - 1);
    Floats sums[kRows][kVectors] = {};
    for (size_t k = 0; k < right.rows; ++k) {
      const float* factors = left.data + k * left.depth_stride;
      UNROLLED for (size_t r = 0; r < kRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
          sums[r][v] += factors[rows[r] * left.row_stride] * at.load(right[k] + v * kLanes);
    }
    UNROLLED for (size_t r = 0; r < kRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
        at.store(sums[r][v] * scale, output[rows[r]] + v * kLanes);
  }
}

// Computes output = scale × left · right. A sentence's matrices are too small to be worth packing.
inline void multiply(Strided left, View right, float scale, View output) {
  size_t i = 0;
  for (; i + 2 * kLanes <= output.columns; i += 2 * kLanes)
    multiply_columns<4, 2>(left, right, scale, output, Columns<false>{i, kLanes});
  for (; i + kLanes <= output.columns; i += kLanes)
    multiply_columns<8, 1>(left, right, scale, output, Columns<false>{i, kLanes});
  if (i < output.columns)
    multiply_columns<8, 1>(left, right, scale, output, Columns<true>{i, output.columns - i});
}

inline void transpose_into(View x, View output) {
  for (size_t row = 0; row < x.rows; row += kLanes)
    for_each_vector(x.columns, [&](auto at) {
      Floats vectors[kLanes];
      UNROLLED for (size_t v = 0; v < kLanes; ++v) vectors[v] =
          at.load(x[min(row + v, x.rows - 1)]);
      transpose(vectors);
      UNROLLED for (size_t v = 0; v < kLanes; ++v) store(vectors[v], output[at.first + v] + row);
    });
}

inline void softmax_down_columns(View scores, Mask mask) {
  for (size_t query = 0; query < scores.columns; query += kLanes) {
    Floats max_score = broadcast(-__builtin_inff()), total = {};
    for (size_t key = 0; key < scores.rows; ++key) {
      Floats score = load<Floats>(scores[key] + query);
      if (mask != Mask::none) {
        const int32_t diagonal = int32_t(key) - int32_t(query);
        const Ints is_masked = mask == Mask::later ? kLaneIndex < diagonal : kLaneIndex > diagonal;
        score = is_masked ? -__builtin_inff() : score;
        store(score, scores[key] + query);
      }
      max_score = max(score, max_score);
    }
    for (size_t key = 0; key < scores.rows; ++key) {
      const Floats weight = exponential(load<Floats>(scores[key] + query) - max_score);
      total += weight;
      store(weight, scores[key] + query);
    }
    const Floats inverse = 1 / total;
    for (size_t key = 0; key < scores.rows; ++key)
      store(load<Floats>(scores[key] + query) * inverse, scores[key] + query);
  }
}

// Turns the gradient of the softmax's output into that of its input.
inline void softmax_backward(View weights, View gradient) {
  for_each_vector(weights.columns, [&](auto at) {
    Floats mean = {};
    for (size_t key = 0; key < weights.rows; ++key)
      mean += at.load(weights[key]) * at.load(gradient[key]);
    for (size_t key = 0; key < weights.rows; ++key)
      at.store(at.load(weights[key]) * (at.load(gradient[key]) - mean), gradient[key]);
  });
}

// Slices one head out of a sentence's matrices, and computes its attention weights.
struct Head {
  Head(const AttentionArgs& args, size_t index)
      : width(args.queries.columns / args.heads),
        offset(index * width),
        scale(1 / __builtin_sqrtf(float(width))) {
    const size_t queries = (args.queries.rows + kLanes - 1) / kLanes * kLanes;
    weights = {args.scratch, args.keys.rows, queries, queries};
    weight_gradient = {weights[weights.rows], args.keys.rows, queries, queries};
    transposed_input = {weight_gradient[weights.rows], width, queries, queries};

    transpose_into(slice(args.queries), transposed_input);
    multiply(as_is(slice(args.keys)), transposed_input, scale, weights);
    softmax_down_columns(weights, args.mask);
  }

  View slice(View x) const { return {x.data + offset, x.rows, width, x.stride}; }

  size_t width, offset;
  float scale;
  View weights, weight_gradient, transposed_input;
};

constexpr float kAlignmentEpsilon = 1e-6f;

// Calls `visit(key, query, share)` for each link. The shares of one query's links sum to 1.
template <class Visit>
void for_each_link(const AttentionArgs& args, Visit visit) {
  const auto [query_groups, key_groups, scale] = args.guide;
  for (size_t query = 0; query_groups && query < args.queries.rows; ++query) {
    const uint32_t group = query_groups[query];
    size_t links = 0;
    for (size_t key = 0; group && key < args.keys.rows; ++key) links += key_groups[key] == group;
    for (size_t key = 0; links && key < args.keys.rows; ++key)
      if (key_groups[key] == group) visit(key, query, 1 / float(links));
  }
}

float attend(const AttentionArgs& args, View attended) {
  float loss = 0;
  for (size_t index = 0; index < args.heads; ++index) {
    const Head head(args, index);
    multiply(transposed(head.weights), head.slice(args.values), 1, head.slice(attended));
    if (index == 0)
      for_each_link(args, [&](size_t key, size_t query, float share) {
        loss -= share * __builtin_logf(head.weights[key][query] + kAlignmentEpsilon);
      });
  }
  return loss;
}

void attend_backward(const AttentionArgs& args, View gradient, View query_gradient,
                     View key_gradient, View value_gradient) {
  for (size_t index = 0; index < args.heads; ++index) {
    const Head head(args, index);
    multiply(as_is(head.weights), head.slice(gradient), 1, head.slice(value_gradient));
    transpose_into(head.slice(gradient), head.transposed_input);
    multiply(as_is(head.slice(args.values)), head.transposed_input, 1, head.weight_gradient);
    if (index == 0)
      for_each_link(args, [&](size_t key, size_t query, float share) {
        head.weight_gradient[key][query] -=
            args.guide.scale * share / (head.weights[key][query] + kAlignmentEpsilon);
      });
    softmax_backward(head.weights, head.weight_gradient);
    const View scores = head.weight_gradient;
    multiply(transposed(scores), head.slice(args.keys), head.scale, head.slice(query_gradient));
    multiply(as_is(scores), head.slice(args.queries), head.scale, head.slice(key_gradient));
  }
}

}  // namespace
}  // namespace halfpint::training
