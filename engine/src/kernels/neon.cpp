// For Arm CPUs with dot products: Apple's, and Graviton from its second generation.
#include <arm_neon.h>

#include "tiles.h"

namespace halfpint::neon {
namespace {

using Words = Vector<int32_t, 16>;

struct Fp32 {
  using Sums = float32x4_t;
  using Scalar = float;
  static constexpr size_t kTileRows = 8;
  static Sums add(Sums sums, Words weights, Words input) {
    return vfmaq_f32(sums, (float32x4_t)weights, (float32x4_t)input);
  }
};

struct Int8 {
  using Sums = int32x4_t;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 8;
  static Sums add(Sums sums, Words weights, Words input) {
    return vdotq_s32(sums, (int8x16_t)weights, (int8x16_t)input);
  }
};

}  // namespace

void multiply_fp32(const Product& product) { multiply<Fp32>(product); }
void multiply_int8(const Product& product) { multiply<Int8>(product); }

}  // namespace halfpint::neon
