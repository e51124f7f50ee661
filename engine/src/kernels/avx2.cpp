#include "rows.h"
#include "x86.h"

namespace halfpint::avx2 {
namespace {

using Words = Vector<int32_t, 32>;

struct Fp32 {
  using Sums = __m256;
  using Scalar = float;
  static constexpr size_t kTileRows = 6;
  static Sums add(Sums sums, Words weights, Words input) {
    return _mm256_fmadd_ps((__m256)weights, (__m256)input, sums);
  }
};

struct Int8 {
  using Sums = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 4;
  static Sums add(Sums sums, Words weights, Words input) {
    const __m256i pairs = _mm256_maddubs_epi16((__m256i)weights, (__m256i)input);
    return add_in_place(sums, (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
};

// maddubs adds two neighbouring products in 16 bits, and saturates. With weights up to 255, it is
// exact if the two inputs sum to at most 128 either way. About one pair in a hundred does not: its
// second input moves to a `Spill`, where it stands alone. So exact sums cost next to nothing.
constexpr int16_t kPairLimit = 32767 / 255;

// Takes the spills out of eight words, of which the first is number `word`.
inline __m256i take_spills(__m256i bytes, __m256i pairs, size_t word, Spill*& spills) {
  const __m256i excessive =
      _mm256_cmpgt_epi16(_mm256_abs_epi16(pairs), _mm256_set1_epi16(kPairLimit));
  const __m256i seconds = _mm256_slli_epi16(excessive, 8);
  const Words moved = (Words)_mm256_and_si256(bytes, seconds);
  for (auto left = unsigned(_mm256_movemask_ps((__m256)(moved != 0))); left; left &= left - 1) {
    const int lane = __builtin_ctz(left);
    *spills++ = {static_cast<uint32_t>(word + lane), moved[lane]};
  }
  return _mm256_andnot_si256(seconds, bytes);
}

template <bool kSpills>
RowFacts round_row(const float* x, size_t width, int8_t* integers, Spill* spills) {
  const float largest = int8_range(x, width);
  const auto round = [&](size_t i) {
    return _mm256_cvtps_epi32((__m256)(load<Lanes>(x + i) * 127.0f / largest));
  };
  Spill* spills_end = spills;
  Words totals = {};
  for (size_t i = 0; i < width; i += kInt8InputMultiple) {
    const __m256i mixed = _mm256_packs_epi16(_mm256_packs_epi32(round(i), round(i + 8)),
                                             _mm256_packs_epi32(round(i + 16), round(i + 24)));
    __m256i bytes = _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes);
    totals += (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(-kUnsignedOffset));
    if constexpr (kSpills) bytes = take_spills(bytes, pairs, i / kWordBytes, spills_end);
    store(bytes, integers + i);
  }
  int32_t start = 0;
  for (size_t lane = 0; lane < 8; ++lane) start += totals[lane];
  return {largest / 127.0f, start, spills, spills_end};
}

}  // namespace

RowFacts round_to_int8(const float* x, size_t width, int8_t* integers, Spill* spills) {
  return round_row<false>(x, width, integers, spills);
}

RowFacts round_to_int8_and_spill(const float* x, size_t width, int8_t* integers, Spill* spills) {
  return round_row<true>(x, width, integers, spills);
}

const RowOps kRowOps = kOwnRowOps;
void multiply_fp32(const Product& product) { multiply<Fp32>(product); }
void multiply_int8(const Product& product) { multiply<Int8>(product); }

}  // namespace halfpint::avx2
