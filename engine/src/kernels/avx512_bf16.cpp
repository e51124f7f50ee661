#include "tiles.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Bf16 {
  using Sums = __m512;
  using Scalar = float;
  static constexpr size_t kTileRows = 8;
  static Sums add(Sums sums, Words weights, Words input) {
    return _mm512_dpbf16_ps(sums, (__m512bh)weights, (__m512bh)input);
  }
};

}  // namespace

void multiply_bf16(const Product& product) { multiply<Bf16>(product); }

}  // namespace halfpint::avx512
