#include "block_attention.h"
#include "gemm_int4.h"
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

// For each mask of eight lanes, this holds the lanes that are set, in the order that unpacking
// takes.
struct SetLanes {
  uint8_t by_mask[256][8] = {};
  uint8_t counts[256] = {};

  constexpr SetLanes() {
    constexpr size_t kPlaces[8] = {0, 1, 4, 5, 2, 3, 6, 7};
    for (size_t mask = 0; mask < 256; ++mask)
      for (uint8_t lane = 0; lane < 8; ++lane)
        if (mask >> lane & 1) by_mask[mask][kPlaces[counts[mask]++]] = lane;
  }
};
constexpr SetLanes kSetLanes;

// Appends those of eight words that are not zero, with no branch to mispredict. `first` is the
// index of the first word in its row.
inline SparseWord* append_nonzero(Words words, size_t first, SparseWord* list) {
  const unsigned mask = 0xFF ^ unsigned(_mm256_movemask_ps((__m256)(words == 0)));
  const __m256i lanes =
      _mm256_cvtepu8_epi32(_mm_set_epi64x(0, load<int64_t>(kSetLanes.by_mask[mask])));
  const __m256i indices = (__m256i)((Words)lanes + int32_t(first));
  const __m256i inputs = _mm256_permutevar8x32_epi32((__m256i)words, lanes);
  store(_mm256_unpacklo_epi32(indices, inputs), list);
  store(_mm256_unpackhi_epi32(indices, inputs), list + 4);
  return list + kSetLanes.counts[mask];
}

SparseWord* list_nonzero_vectors(const char* row, size_t words, SparseWord* list) {
  const Words lanes = {0, 1, 2, 3, 4, 5, 6, 7};
  for (size_t word = 0; word < words; word += 8) {
    const Words is_inside = lanes < int32_t(words - word);
    list = append_nonzero(load<Words>(row + word * kWordBytes) & is_inside, word, list);
  }
  return list;
}

// maddubs adds two neighbouring products in 16 bits, and saturates. With any weights, it is exact
// if the sum of the two inputs is within ±128. About one pair in twenty is not: its second input
// becomes an outlier, and is multiplied alone. So exact sums cost about a tenth.
inline __m256i can_saturate(__m256i pairs) {
  return _mm256_cmpgt_epi16(_mm256_abs_epi16(pairs), _mm256_set1_epi16(32767 / 255));
}

// With kSmallPairSum, far fewer can. The worst weights are the largest, and what it leaves of the
// sum.
inline __m256i can_saturate_small_pairs(__m256i bytes) {
  constexpr int kRest = 2 * kUnsignedOffset + kSmallPairSum - 255;
  const __m256i first = _mm256_maddubs_epi16(_mm256_set1_epi16(int16_t(kRest << 8 | 255)), bytes);
  const __m256i second = _mm256_maddubs_epi16(_mm256_set1_epi16(int16_t(255 << 8 | kRest)), bytes);
  const __m256i worst = _mm256_max_epu16(_mm256_abs_epi16(first), _mm256_abs_epi16(second));
  return _mm256_cmpeq_epi16(_mm256_max_epu16(worst, _mm256_set1_epi16(32767)), worst);
}

// Appends the outliers among eight words to the list, and returns the words with those bytes
// zeroed. `word` is the index of the first word in its row.
inline __m256i split_outliers(__m256i bytes, __m256i is_outlier, size_t word,
                              SparseWord*& outliers) {
  const __m256i second_bytes = _mm256_slli_epi16(is_outlier, 8);
  outliers = append_nonzero((Words)_mm256_and_si256(bytes, second_bytes), word, outliers);
  return _mm256_andnot_si256(second_bytes, bytes);
}

enum class Outliers { none, for_any_weights, for_small_pairs };

template <Outliers kOutliers>
RowQuantParams quantize(const float* x, size_t width, int8_t* integers, SparseWord* outliers) {
  const float max_abs = abs_max(x, width);
  const auto round = [&](size_t i) {
    return _mm256_cvtps_epi32((__m256)(load<Lanes>(x + i) * 127.0f / max_abs));
  };
  SparseWord* outliers_end = outliers;
  Words totals = {};
  for (size_t i = 0; i < width; i += kGroupInputs) {
    const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(round(i), round(i + 8)),
                                              _mm256_packs_epi32(round(i + 16), round(i + 24)));
    __m256i bytes = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    totals += (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(-kUnsignedOffset));
    if constexpr (kOutliers != Outliers::none) {
      const __m256i is_outlier = kOutliers == Outliers::for_any_weights
                                     ? can_saturate(pairs)
                                     : can_saturate_small_pairs(bytes);
      bytes = split_outliers(bytes, is_outlier, i / kWordBytes, outliers_end);
    }
    store(bytes, integers + i);
  }
  int32_t compensation = 0;
  for (size_t lane = 0; lane < 8; ++lane) compensation += totals[lane];
  return {max_abs / 127.0f, compensation, outliers, outliers_end};
}

}  // namespace

RowQuantParams quantize_row_split_outliers(const float* x, size_t width, int8_t* integers,
                                           SparseWord* outliers) {
  return quantize<Outliers::for_any_weights>(x, width, integers, outliers);
}

RowQuantParams quantize_row_for_small_pairs(const float* x, size_t width, int8_t* integers,
                                            SparseWord* outliers) {
  return quantize<Outliers::for_small_pairs>(x, width, integers, outliers);
}

RowQuantParams quantize_row_for_int4(const float* x, size_t width, int8_t* integers, SparseWord*) {
  const RowQuantParams params = quantize<Outliers::none>(x, width, integers, nullptr);
  for (size_t group = 0; group < width / kGroupInputs; ++group) {
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(kNibbleOffset),
                                               load<__m256i>(integers + group * kGroupInputs));
    __m128i sums = _mm_add_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
    sums = _mm_add_epi16(sums, _mm_srli_si128(sums, 8));
    sums = _mm_add_epi16(sums, _mm_srli_si128(sums, 4));
    store(_mm_cvtsi128_si32(_mm_sub_epi16(_mm_setzero_si128(), sums)),
          integers + width + group * kWordBytes);
  }
  return params;
}

const RowOps kRowOps = [] {
  RowOps ops = kLocalRowOps;
  ops.list_nonzero_words = list_nonzero_vectors;
  return ops;
}();
void gemm_fp32(const GemmArgs& args) { gemm<Fp32>(args); }
void gemm_int8(const GemmArgs& args) { gemm<Int8>(args); }
void gemm_int4(const GemmArgs& args) { gemm_in_tiles<Int4Tiles>(args); }
void attend_block(const QueryBlock& block) { attend_in_block<Vector<float, 32>>(block); }

}  // namespace halfpint::avx2
