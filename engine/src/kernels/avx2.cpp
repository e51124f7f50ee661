#include "row_ops.h"
#include "x86.h"

namespace halfpint::avx2 {
namespace {

using Words = Vector<int32_t, 32>;

struct Fp32 {
  using Accumulator = __m256;
  using Scalar = float;
  static constexpr size_t kTileRows = 6;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return _mm256_fmadd_ps((__m256)weights, (__m256)input, sums);
  }
};

struct Int8 {
  using Accumulator = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 4;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    const __m256i pairs = _mm256_maddubs_epi16((__m256i)weights, (__m256i)input);
    return add_in_place(sums, (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
};

// maddubs adds two neighbouring products in 16 bits, and saturates. With weights up to 255, it is
// exact if the sum of the two inputs is within ±128. About one pair in a hundred is not: its second
// input becomes an outlier, and is multiplied alone. So exact sums cost next to nothing.
constexpr int16_t kPairLimit = 32767 / 255;

// Appends the outliers among eight words to the list, and returns the words with those bytes
// zeroed. `word` is the index of the first word in its row.
inline __m256i split_outliers(__m256i bytes, __m256i pairs, size_t word, SparseWord*& outliers) {
  const __m256i can_saturate =
      _mm256_cmpgt_epi16(_mm256_abs_epi16(pairs), _mm256_set1_epi16(kPairLimit));
  const __m256i second_bytes = _mm256_slli_epi16(can_saturate, 8);
  const Words words = (Words)_mm256_and_si256(bytes, second_bytes);
  for (auto mask = unsigned(_mm256_movemask_ps((__m256)(words != 0))); mask; mask &= mask - 1) {
    const int lane = __builtin_ctz(mask);
    *outliers++ = {static_cast<uint32_t>(word + lane), words[lane]};
  }
  return _mm256_andnot_si256(second_bytes, bytes);
}

template <bool kSplitOutliers>
RowQuantParams quantize(const float* x, size_t width, int8_t* integers, SparseWord* outliers) {
  const float max_abs = abs_max(x, width);
  const auto round = [&](size_t i) {
    return _mm256_cvtps_epi32((__m256)(load<Lanes>(x + i) * 127.0f / max_abs));
  };
  SparseWord* outliers_end = outliers;
  Words totals = {};
  for (size_t i = 0; i < width; i += kInt8InputMultiple) {
    const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(round(i), round(i + 8)),
                                              _mm256_packs_epi32(round(i + 16), round(i + 24)));
    __m256i bytes = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    totals += (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(-kUnsignedOffset));
    if constexpr (kSplitOutliers)
      bytes = split_outliers(bytes, pairs, i / kWordBytes, outliers_end);
    store(bytes, integers + i);
  }
  int32_t compensation = 0;
  for (size_t lane = 0; lane < 8; ++lane) compensation += totals[lane];
  return {max_abs / 127.0f, compensation, outliers, outliers_end};
}

}  // namespace

RowQuantParams quantize_row(const float* x, size_t width, int8_t* integers, SparseWord* outliers) {
  return quantize<false>(x, width, integers, outliers);
}

RowQuantParams quantize_row_split_outliers(const float* x, size_t width, int8_t* integers,
                                           SparseWord* outliers) {
  return quantize<true>(x, width, integers, outliers);
}

const RowOps kRowOps = kLocalRowOps;
void gemm_fp32(const GemmArgs& args) { gemm<Fp32>(args); }
void gemm_int8(const GemmArgs& args) { gemm<Int8>(args); }

}  // namespace halfpint::avx2
