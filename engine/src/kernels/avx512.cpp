#include "block_attention.h"
#include "gemm.h"
#include "x86.h"

namespace halfpint::avx512 {
namespace {

using Words = Vector<int32_t, 64>;

struct Fp32 {
  using Accumulator = __m512;
  using Scalar = float;
  static constexpr size_t kTileRows = 8;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return _mm512_fmadd_ps((__m512)weights, (__m512)input, sums);
  }
};

struct Int8 {
  using Accumulator = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;

  // As on AVX2, the quantizer splits off the outliers that would make a pair saturate.
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    const __m512i pairs = _mm512_maddubs_epi16((__m512i)weights, (__m512i)input);
    return add_in_place(sums, (Words)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
  }
};

}  // namespace

void gemm_fp32(const GemmArgs& args) { gemm<Fp32>(args); }
void gemm_int8(const GemmArgs& args) { gemm<Int8>(args); }
void attend_block(const QueryBlock& block) { attend_in_block<Vector<float, 64>>(block); }

}  // namespace halfpint::avx512
