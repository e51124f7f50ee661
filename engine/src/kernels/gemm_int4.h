// Implements the GEMM on packed 4-bit weights, for AVX2. It gives the 8-bit GEMM's sums.
//
// A nibble times a byte is so small that a whole group's products add up in 16 bits. So no input is
// an outlier, and the one widening multiplication per group also applies the group's multiplier.
#pragma once

#include "gemm.h"
#include "x86.h"

namespace halfpint {
namespace {

using Int4Words = Vector<int32_t, 32>;
constexpr size_t kInt4Lanes = sizeof(Int4Words) / kWordBytes;
constexpr size_t kGroupInputWords = kGroupInputs / kWordBytes;

inline __m256i broadcast_word(const char* address) {
  return _mm256_set1_epi32(load<int32_t>(address));
}

// Returns each byte's low nibble, or with a `shift` of 4 its high one.
inline __m256i nibbles(Int4Words weights, int shift) {
  return (__m256i)(weights >> shift & 0x0F0F0F0F);
}

struct Int4Tiles {
  static constexpr size_t kLanes = kInt4Lanes, kRows = 5;

  template <size_t kTileRows, size_t kVectors>
  [[gnu::noinline]] static void dense(const GemmArgs& args, size_t row, size_t output) {
    const Panels<Int4Words> weights(args, output);
    const size_t groups = args.words / kInt4GroupWords, stride = args.input_stride;
    const char* inputs = args.inputs + row * stride;
    const char* compensations = inputs + groups * kGroupInputs;

    Int4Words sums[kTileRows][kVectors] = {};
    for (size_t word = 0; word < args.words; word += kInt4GroupWords) {
      __m256i shorts[kTileRows][kVectors];
      UNROLLED for (size_t r = 0; r < kTileRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
          shorts[r][v] = broadcast_word(compensations + r * stride);
      compensations += kWordBytes;

#pragma GCC unroll 1
      for (size_t packed = word + 1; packed < word + kInt4GroupWords; ++packed)
        UNROLLED for (int shift = 0; shift <= 4; shift += 4, inputs += kWordBytes)
            UNROLLED for (size_t r = 0; r < kTileRows; ++r)
                UNROLLED for (size_t v = 0; v < kVectors; ++v) {
          const __m256i pairs = _mm256_maddubs_epi16(nibbles(weights(packed, v), shift),
                                                     broadcast_word(inputs + r * stride));
          shorts[r][v] = add_shorts_in_place(shorts[r][v], pairs);
        }

      UNROLLED for (size_t r = 0; r < kTileRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
          sums[r][v] += (Int4Words)_mm256_madd_epi16(shorts[r][v], (__m256i)weights(word, v));
    }
    UNROLLED for (size_t r = 0; r < kTileRows; ++r) store_results(sums[r], args, row + r, output);
  }

  template <size_t kVectors>
  [[gnu::noinline]] static void sparse(const GemmArgs& args, size_t row, size_t output) {
    const Panels<Int4Words> weights(args, output);
    const RowQuantParams& params = args.row_params[row];
    Int4Words sums[kVectors] = {};
    for (const SparseWord* entry = params.sparse_begin; entry != params.sparse_end; ++entry) {
      const size_t group = entry->word / kGroupInputWords * kInt4GroupWords;
      const size_t packed = group + 1 + entry->word % kGroupInputWords / 2;
      const int shift = entry->word % 2 * 4;
      const __m256i input = _mm256_set1_epi32(entry->inputs);
      const __m256i offset = _mm256_maddubs_epi16(_mm256_set1_epi8(kNibbleOffset), input);
      UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        const __m256i pairs = _mm256_maddubs_epi16(nibbles(weights(packed, v), shift), input);
        sums[v] += (Int4Words)_mm256_madd_epi16(_mm256_sub_epi16(pairs, offset),
                                                (__m256i)weights(group, v));
      }
    }
    store_results(sums, args, row, output);
  }
};

}  // namespace
}  // namespace halfpint
