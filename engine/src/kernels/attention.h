// Implements attention for one query, and a DAG's links. It works on four heads at once.
#pragma once

#include "vector_math.h"

namespace halfpint {
namespace {

using Quad = Vector<float, 16>;  // One lane per head.
constexpr size_t kKeysPerVector = kNativeLanes / 4;

// Returns the horizontal sums of `lanes[key][head]`, in that order. Both versions add alike.
#ifdef __AVX__
inline FloatVec horizontal_sums(const Lanes (&lanes)[2][4]) {
  const auto halves = [&](size_t head) {
    const Lanes a = lanes[0][head], b = lanes[1][head];
    return Lanes{a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]} +
           Lanes{a[4], a[5], a[6], a[7], b[4], b[5], b[6], b[7]};
  };
  const auto pairs = [](Lanes a, Lanes b) {
    return Lanes{a[0], a[2], b[0], b[2], a[4], a[6], b[4], b[6]} +
           Lanes{a[1], a[3], b[1], b[3], a[5], a[7], b[5], b[7]};
  };
  return pairs(pairs(halves(0), halves(1)), pairs(halves(2), halves(3)));
}
#else
inline FloatVec horizontal_sums(const Lanes (&lanes)[1][4]) {
  const auto halves = [&](size_t head) {
    const Lanes a = lanes[0][head];
    return Quad{a[0], a[1], a[2], a[3]} + Quad{a[4], a[5], a[6], a[7]};
  };
  const auto pairs = [](Quad a, Quad b) {
    return Quad{a[0], a[2], b[0], b[2]} + Quad{a[1], a[3], b[1], b[3]};
  };
  return pairs(pairs(halves(0), halves(1)), pairs(halves(2), halves(3)));
}
#endif

// Returns the unscaled dot products of a query and some keys, for the four heads at `head_offsets`.
[[gnu::always_inline]] inline FloatVec head_scores(const float* query,
                                                   const float* const (&keys)[kKeysPerVector],
                                                   const size_t (&head_offsets)[4],
                                                   size_t head_width) {
  Lanes lanes[kKeysPerVector][4] = {};
  size_t i = 0;
  for (; i + kSumLanes <= head_width; i += kSumLanes)
    UNROLLED for (size_t head = 0; head < 4; ++head)
        UNROLLED for (size_t key = 0; key < kKeysPerVector; ++key) {
      const size_t channel = head_offsets[head] + i;
      const Lanes products = load<Lanes>(query + channel) * load<Lanes>(keys[key] + channel);
      lanes[key][head] = i ? lanes[key][head] + products : products;
    }
  if (i == head_width) return horizontal_sums(lanes);

  FloatVec remainder = {};
  for (; i < head_width; ++i)
    for (size_t lane = 0; lane < kNativeLanes; ++lane) {
      const size_t channel = head_offsets[lane % 4] + i;
      remainder[lane] += query[channel] * keys[lane / 4][channel];
    }
  return horizontal_sums(lanes) + remainder;
}

// Writes the unnormalized attention weights of `count` heads from `first` on to `scores`, as
// [key][head], and returns the factors that normalize them. Spare lanes repeat the first head.
[[gnu::always_inline]] inline Quad attention_weights(const float* query, const KVView& kv,
                                                     size_t first, size_t count, size_t head_width,
                                                     float* __restrict scores) {
  const float scale = 1 / sqrtf(static_cast<float>(head_width));
  size_t head_offsets[4];
  for (size_t head = 0; head < 4; ++head)
    head_offsets[head] = (first + (head < count ? head : 0)) * head_width;

  FloatVec maxima = FloatVec{} - INFINITY;
  for (size_t t = 0; t < kv.length; t += kKeysPerVector) {
    const float* keys[kKeysPerVector];
    for (size_t key = 0; key < kKeysPerVector; ++key)
      keys[key] = kv.keys[t + key < kv.length ? t + key : t];
    const FloatVec score = head_scores(query, keys, head_offsets, head_width) * scale;
    maxima = vmax(score, maxima);
    store(score, scores + 4 * t);
  }
  FloatVec swapped;
  UNROLLED for (size_t lane = 0; lane < kNativeLanes; ++lane) swapped[lane] =
      maxima[(lane + 4) % kNativeLanes];
  maxima = vmax(swapped, maxima);

  Quad total = {};
  for (size_t t = 0; t < kv.length; t += kKeysPerVector) {
    store(exponential(load<FloatVec>(scores + 4 * t) - maxima), scores + 4 * t);
    for (size_t key = t; key < t + kKeysPerVector && key < kv.length; ++key)
      total += load<Quad>(scores + 4 * key);
  }
  return 1 / total;
}

// Writes the weighted sums of values for kHeads successive heads, times their `factors`. Each has
// kVectors `Channels`, from `channel` on.
template <class Channels, size_t kHeads, size_t kVectors>
inline void weighted_sums(const float* weights, const float* factors, const KVView& kv,
                          size_t channel, float* attended) {
  constexpr size_t kChannels = sizeof(Channels) / sizeof(float);
  Channels totals[kHeads * kVectors] = {};
  for (size_t t = 0; t < kv.length; ++t)
    UNROLLED for (size_t v = 0; v < kHeads * kVectors; ++v) totals[v] +=
        weights[4 * t + v / kVectors] * load<Channels>(kv.values[t] + channel + v * kChannels);
  UNROLLED for (size_t v = 0; v < kHeads * kVectors; ++v)
      store(totals[v] * factors[v / kVectors], attended + channel + v * kChannels);
}

// kHeadWidth is 0, or else a head's width, and then the heads come in whole fours.
template <size_t kHeadWidth>
void attend_impl(const float* query, const KVView& kv, size_t heads, size_t runtime_head_width,
                 float* __restrict scores, float* __restrict attended) {
  constexpr size_t kVectors = 8,
                   kBlock = kVectors * kNativeLanes;  // Enough to hide an add's latency.
  const size_t head_width = kHeadWidth ? kHeadWidth : runtime_head_width;
  for (size_t first = 0; first < heads; first += 4) {
    const size_t count = kHeadWidth || heads - first >= 4 ? 4 : heads - first;
    float factors[4];
    store(attention_weights(query, kv, first, count, head_width, scores), factors);

    if constexpr (2 * kHeadWidth == kBlock) {
      for (size_t head = 0; head < 4; head += 2)
        weighted_sums<FloatVec, 2, kVectors / 2>(scores + head, factors + head, kv,
                                                 (first + head) * head_width, attended);
      continue;
    }
    for (size_t head = 0; head < count; ++head) {
      const float *weights = scores + head, *factor = factors + head;
      size_t channel = (first + head) * head_width;
      const size_t end = channel + head_width;
      for (; channel + kBlock <= end; channel += kBlock)
        weighted_sums<FloatVec, 1, kVectors>(weights, factor, kv, channel, attended);
      for (; channel + 2 * kNativeLanes <= end; channel += 2 * kNativeLanes)
        weighted_sums<FloatVec, 1, 2>(weights, factor, kv, channel, attended);
      for (; channel + 4 <= end; channel += 4)
        weighted_sums<Quad, 1, 1>(weights, factor, kv, channel, attended);
      for (; channel < end; ++channel)
        weighted_sums<float, 1, 1>(weights, factor, kv, channel, attended);
    }
  }
}

// Picks a version with compile-time loop bounds for the usual shapes.
void attend(const float* query, const KVView& kv, size_t heads, size_t head_width, float* scores,
            float* attended) {
  const auto implementation = heads % 4          ? attend_impl<0>
                              : head_width == 32 ? attend_impl<32>
                              : head_width == 64 ? attend_impl<64>
                                                 : attend_impl<0>;
  implementation(query, kv, heads, head_width, scores, attended);
}

void first_head_weights(const float* query, const KVView& kv, size_t head_width,
                        float* __restrict scores, float* __restrict weights) {
  const float factor = attention_weights(query, kv, 0, 1, head_width, scores)[0];
  for (size_t t = 0; t < kv.length; ++t) weights[t] = factor * scores[4 * t];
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

}  // namespace
}  // namespace halfpint
