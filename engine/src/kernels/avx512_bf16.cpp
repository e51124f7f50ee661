#include "gemm.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Bf16 {
  using Accumulator = __m512;
  using Scalar = float;
  static constexpr size_t kTileRows = 8;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return _mm512_dpbf16_ps(sums, (__m512bh)weights, (__m512bh)input);
  }
};

}  // namespace

void gemm_bf16(const GemmArgs& args) { gemm<Bf16>(args); }

}  // namespace halfpint::avx512
