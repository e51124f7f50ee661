#include "gemm.h"

namespace halfpint::training {
namespace {

struct Bf16Dot {
  static Floats multiply_add(Floats sums, Floats a, Floats b) {
    return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
  }
};

}  // namespace

const GemmOps kAvx512Bf16Gemm = {2, pack<Bf16Format>,
                                 gemm<multiply_block<Bf16Dot>, 2 * kBlock, 16, 384>};

}  // namespace halfpint::training
