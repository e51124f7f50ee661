#include "gemm.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Int8 {
  using Accumulator = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return (Words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)input);
  }
};

}  // namespace

void gemm_int8_vnni(const GemmArgs& args) { gemm<Int8>(args); }

}  // namespace halfpint::avx512
