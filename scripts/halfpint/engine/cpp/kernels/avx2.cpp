#include "rows.h"
#include "x86.h"

namespace halfpint::avx2 {
namespace {

using Words = Vector<int32_t, 32>;

struct Fp32 {
  using Sums = __m256;
  using Scalar = float;
  static constexpr size_t kTileRows = 6;
  static constexpr int kInputOffset = 0;
  static Sums add(Sums sums, Words weights, Words input) {
    return _mm256_fmadd_ps((__m256)weights, (__m256)input, sums);
  }
};

struct Int8 {
  using Sums = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 4;
  static constexpr int kInputOffset = 0;

  // maddubs wants one side unsigned, and saturates at 16 bits. With the weight's sign moved to the
  // input, a pair of products is at most 2 · 127², which fits: the sums are exact.
  static Sums add(Sums sums, Words weights, Words input) {
    const __m256i w = (__m256i)weights;
    const __m256i pairs =
        _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8((__m256i)input, w));
    return sums + (Words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
  }
};

}  // namespace

const RowOps kRowOps = kOwnRowOps;
void multiply_fp32(const Product& product) { multiply<Fp32>(product); }
void multiply_int8(const Product& product) { multiply<Int8>(product); }

}  // namespace halfpint::avx2
