// Implements the GEMM for Arm CPUs with dot-product instructions: Apple's, and Graviton 2 or later.
#include <arm_neon.h>

#include "gemm.h"

namespace halfpint::neon {
namespace {

using Words = Vector<int32_t, 16>;

struct Fp32 {
  using Accumulator = float32x4_t;
  using Scalar = float;
  static constexpr size_t kTileRows = 8;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return vfmaq_f32(sums, (float32x4_t)weights, (float32x4_t)input);
  }
};

struct Int8 {
  using Accumulator = int32x4_t;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)input);
  }
};

}  // namespace

void gemm_fp32(const GemmArgs& args) { gemm<Fp32>(args); }
void gemm_int8(const GemmArgs& args) { gemm<Int8>(args); }

}  // namespace halfpint::neon
