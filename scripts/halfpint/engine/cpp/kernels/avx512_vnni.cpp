#include "tiles.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Int8 {
  using Sums = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;
  static constexpr int kInputOffset = 128;

  // dpbusd sums in 32 bits, but wants the input unsigned. Flipping its top bit adds 128.
  static Sums add(Sums sums, Words weights, Words input) {
    const __m512i shifted = _mm512_xor_si512((__m512i)input, _mm512_set1_epi8(-128));
    return (Words)_mm512_dpbusd_epi32((__m512i)sums, shifted, (__m512i)weights);
  }
};

}  // namespace

void multiply_int8_vnni(const Product& product) { multiply<Int8>(product); }

}  // namespace halfpint::avx512
