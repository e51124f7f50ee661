#include "tiles.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Fp32 {
  using Sums = __m512;
  using Scalar = float;
  static constexpr size_t kTileRows = 8;
  static Sums add(Sums sums, Words weights, Words input) {
    return _mm512_fmadd_ps((__m512)weights, (__m512)input, sums);
  }
};

struct Int8 {
  using Sums = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;

  // As for AVX2, spills keep the pairs from saturating.
  static Sums add(Sums sums, Words weights, Words input) {
    const __m512i pairs = _mm512_maddubs_epi16((__m512i)weights, (__m512i)input);
    return add_in_place(sums, (Words)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
  }
};

}  // namespace

void multiply_fp32(const Product& product) { multiply<Fp32>(product); }
void multiply_int8(const Product& product) { multiply<Int8>(product); }

}  // namespace halfpint::avx512
