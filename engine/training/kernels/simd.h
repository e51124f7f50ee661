// Provides the widest float vector of the source's instruction set: AVX-512 or AVX2.
#pragma once

#include <immintrin.h>

#include "../../src/kernels/vectors.h"
#include "../kernel.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace halfpint::training {
namespace {  // Internal linkage gives each kernel a copy compiled for its instruction set.

#ifdef __AVX512F__
constexpr size_t kLanes = 16;
#else
constexpr size_t kLanes = 8;
#endif

using Floats = Vector<float, 4 * kLanes>;
using Ints = Vector<int32_t, 4 * kLanes>;
using Bits = Vector<uint32_t, 4 * kLanes>;

#ifdef __AVX512F__
constexpr Ints kLaneIndex = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

inline Floats load_first(const float* x, size_t count) {
  return _mm512_maskz_loadu_ps((1u << count) - 1, x);
}
inline void store_first(Floats values, float* x, size_t count) {
  _mm512_mask_storeu_ps(x, (1u << count) - 1, values);
}
inline Floats round_to_even(Floats x) { return _mm512_maskz_roundscale_ps(-1, x, 0); }
inline Floats square_root(Floats x) { return _mm512_maskz_sqrt_ps(-1, x); }
inline Floats times_power_of_2(Floats x, Floats n) { return _mm512_maskz_scalef_ps(-1, x, n); }
inline uint16_t positive_lanes(Floats x) { return _mm512_cmp_ps_mask(x, Floats{}, _CMP_GT_OQ); }
inline Floats keep_lanes(Floats x, uint16_t lanes) { return _mm512_maskz_mov_ps(lanes, x); }
inline Floats permute(Floats x, Ints index) {
  return _mm512_maskz_permutexvar_ps(-1, (__m512i)index, x);
}
// Interleaves the lower (0) or upper (1) halves of two vectors.
template <int kHalf>
inline Floats zip(Floats a, Floats b) {
  return _mm512_permutex2var_ps(a, (__m512i)(kLaneIndex / 2 + kLaneIndex % 2 * 16 + 8 * kHalf), b);
}
#else
constexpr Ints kLaneIndex = {0, 1, 2, 3, 4, 5, 6, 7};

inline Floats load_first(const float* x, size_t count) {
  return _mm256_maskload_ps(x, (__m256i)(kLaneIndex < int32_t(count)));
}
inline void store_first(Floats values, float* x, size_t count) {
  _mm256_maskstore_ps(x, (__m256i)(kLaneIndex < int32_t(count)), values);
}
inline Floats round_to_even(Floats x) { return _mm256_round_ps(x, 0); }
inline Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }
inline Floats times_power_of_2(Floats x, Floats n) {
  return x * (Floats)(((Bits)_mm256_cvtps_epi32(n) + 127) << 23);
}
inline uint16_t positive_lanes(Floats x) { return _mm256_movemask_ps((Floats)(x > 0)); }
inline Floats keep_lanes(Floats x, uint16_t lanes) {
  return ((Ints{} + 1) << kLaneIndex & lanes) != 0 ? x : 0;
}
inline Floats permute(Floats x, Ints index) { return _mm256_permutevar8x32_ps(x, (__m256i)index); }
template <int kHalf>
inline Floats zip(Floats a, Floats b) {
  return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b),
                                kHalf ? 0x31 : 0x20);
}
#endif

inline Floats broadcast(float value) { return value - Floats{}; }

// Both return `a` if it is NaN, so that a diverged training is noticed.
template <class T>
inline T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
inline T max(T a, T b) {
  return b > a ? b : a;
}

inline Floats magnitude(Floats x) { return (Floats)((Bits)x & 0x7FFFFFFF); }

inline float sum_of_lanes(Floats x) {
  UNROLLED for (int distance = kLanes / 2; distance; distance /= 2) x +=
      permute(x, kLaneIndex ^ distance);
  return x[0];
}

inline float max_of_lanes(Floats x) {
  UNROLLED for (int distance = kLanes / 2; distance; distance /= 2) x =
      max(x, permute(x, kLaneIndex ^ distance));
  return x[0];
}

// Returns e^x for x <= 0, as 2^n · 2^f. The polynomial is the inference engine's.
inline Floats exponential(Floats x) {
  const Floats power = max(x * 1.44269504f, broadcast(-120));
  const Floats n = round_to_even(power), f = power - n;
  const Floats high = 0.24022242f + f * (0.055507336f + f * (0.009671513f + f * 0.0013264727f));
  return times_power_of_2(1 + f * (0.693147f + f * high), n);
}

inline Floats sigmoid(Floats x) {
  const Floats exp_neg_abs = exponential(-magnitude(x));
  return (x > 0 ? broadcast(1) : exp_neg_abs) / (1 + exp_neg_abs);
}

[[gnu::always_inline]] inline void transpose(Floats (&rows)[kLanes]) {
  UNROLLED for (size_t round = 1; round < kLanes; round *= 2) {
    Floats zipped[kLanes];
    UNROLLED for (size_t i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = zip<0>(rows[i], rows[i + kLanes / 2]);
      zipped[2 * i + 1] = zip<1>(rows[i], rows[i + kLanes / 2]);
    }
    UNROLLED for (size_t i = 0; i < kLanes; ++i) rows[i] = zipped[i];
  }
}

// One vector's columns of a row. Only a row's last vector is partial: it loads zeros past the end.
template <bool kPartial>
struct Columns {
  size_t first, count;

  Floats load(const float* row) const {
    return kPartial ? load_first(row + first, count) : halfpint::load<Floats>(row + first);
  }
  void store(Floats values, float* row) const {
    kPartial ? store_first(values, row + first, count) : halfpint::store(values, row + first);
  }
  Floats fill_rest(Floats values, float rest) const {
    return kPartial ? (kLaneIndex < int32_t(count) ? values : rest) : values;
  }
};

// Calls `body` with the `Columns` of each vector in a row.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector(size_t width, Body body) {
  size_t first = 0;
  for (; first + kLanes <= width; first += kLanes) body(Columns<false>{first, kLanes});
  if (first < width) body(Columns<true>{first, width - first});
}

}  // namespace
}  // namespace halfpint::training
