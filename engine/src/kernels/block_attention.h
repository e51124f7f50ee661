// Implements attention for a block of queries that share their keys, as a sentence's tokens do.
//
// Each lane is a query, so there are no horizontal sums, and a key is read once for the block. The
// sums have the order of those in attention.h, so both give the same bits.
#pragma once

#include "vector_math.h"

namespace halfpint {
namespace {

template <class Floats>
class HeadBlock {
 public:
  static constexpr size_t kQueries = sizeof(Floats) / sizeof(float);

  HeadBlock(const QueryBlock& block, size_t head)
      : block_(block),
        offset_(head * block.head_width),
        transposed_(block.scratch),
        weights_(block.scratch + block.head_width * kQueries) {}

  void attend() const {
    for (size_t query = 0; query < kQueries; ++query)
      for (size_t channel = 0; channel < block_.head_width; ++channel)
        transposed_[channel * kQueries + query] = block_.queries[row(query) + channel];
    float factors[kQueries];
    store(exponentiate(score()), factors);
    for (size_t query = 0; query < block_.count; query += kTileQueries)
      for (size_t channel = 0; channel < block_.head_width; channel += 2 * kQueries)
        sum_values(query, channel, factors);
  }

 private:
  static constexpr size_t kTileKeys = 4, kTileQueries = kQueries / 2;
  struct Sums {
    Floats by_key[kTileKeys];

    [[gnu::always_inline]] Sums operator+(const Sums& other) const {
      Sums sums;
      UNROLLED for (size_t k = 0; k < kTileKeys; ++k) sums.by_key[k] = by_key[k] + other.by_key[k];
      return sums;
    }
  };

  // Returns where this head starts in a query's row. Spare lanes repeat the last query.
  size_t row(size_t query) const {
    return (query < block_.count ? query : block_.count - 1) * block_.stride + offset_;
  }

  // Returns the products of every kSumLanes-th channel, from `lane` on, summed.
  [[gnu::always_inline]] Sums lane_sums(const float* const (&keys)[kTileKeys], size_t lane) const {
    Sums sums;
    const auto product = [&](size_t k, size_t channel) {
      return load<Floats>(transposed_ + channel * kQueries) * keys[k][channel];
    };
    UNROLLED for (size_t k = 0; k < kTileKeys; ++k) sums.by_key[k] = product(k, lane);
    UNROLLED for (size_t i = kSumLanes; i < kBlockHeadWidth; i += kSumLanes)
        UNROLLED for (size_t k = 0; k < kTileKeys; ++k) sums.by_key[k] += product(k, lane + i);
    for (size_t i = kBlockHeadWidth; i < block_.head_width; i += kSumLanes)
      UNROLLED for (size_t k = 0; k < kTileKeys; ++k) sums.by_key[k] += product(k, lane + i);
    return sums;
  }

  // Writes the scores as [key][query], and returns each query's largest.
  Floats score() const {
    const KVView& kv = block_.kv;
    const float scale = 1 / sqrtf(static_cast<float>(block_.head_width));
    Floats maxima = Floats{} - INFINITY;
    for (size_t t = 0; t < kv.length; t += kTileKeys) {
      const float* keys[kTileKeys];
      for (size_t k = 0; k < kTileKeys; ++k)
        keys[k] = kv.keys[t + k < kv.length ? t + k : t] + offset_;
      const auto quarter = [&](size_t lane) __attribute__((always_inline)) {
        return lane_sums(keys, lane) + lane_sums(keys, lane + 4);
      };
      const Sums first_half = quarter(0) + quarter(1);
      const Sums sums = first_half + (quarter(2) + quarter(3));
      UNROLLED for (size_t k = 0; k < kTileKeys; ++k) {
        const Floats scores = sums.by_key[k] * scale;
        maxima = vmax(scores, maxima);
        store(scores, weights_ + (t + k) * kQueries);
      }
    }
    return maxima;
  }

  // Turns the scores into unnormalized weights, and returns the factors that normalize them.
  Floats exponentiate(Floats maxima) const {
    Floats total = {};
    for (size_t t = 0; t < block_.kv.length; ++t) {
      const Floats weights = exponential(load<Floats>(weights_ + t * kQueries) - maxima);
      store(weights, weights_ + t * kQueries);
      total += weights;
    }
    return 1 / total;
  }

  // Writes two vectors of channels for kTileQueries queries.
  void sum_values(size_t first_query, size_t channel, const float* factors) const {
    Floats totals[kTileQueries][2] = {};
    for (size_t t = 0; t < block_.kv.length; ++t) {
      const float *values = block_.kv.values[t] + offset_ + channel,
                  *weights = weights_ + t * kQueries + first_query;
      UNROLLED for (size_t q = 0; q < kTileQueries; ++q) UNROLLED for (size_t v = 0; v < 2; ++v)
          totals[q][v] += weights[q] * load<Floats>(values + v * kQueries);
    }
    UNROLLED for (size_t q = 0; q < kTileQueries; ++q) UNROLLED for (size_t v = 0; v < 2; ++v)
        store(totals[q][v] * factors[first_query + q],
              block_.attended + row(first_query + q) + channel + v * kQueries);
  }

  const QueryBlock block_;
  const size_t offset_;
  float *const transposed_, *const weights_;
};

template <class Floats>
void attend_in_block(const QueryBlock& block) {
  for (size_t head = 0; head < block.heads; ++head) HeadBlock<Floats>(block, head).attend();
}

}  // namespace
}  // namespace halfpint
