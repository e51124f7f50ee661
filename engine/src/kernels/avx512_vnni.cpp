#include "tiles.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Int8 {
  using Sums = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;
  static Sums add(Sums sums, Words weights, Words input) {
    return (Words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)input);
  }
};

}  // namespace

void multiply_int8_vnni(const Product& product) { multiply<Int8>(product); }

}  // namespace halfpint::avx512
