// Implements the int8 GEMM for WebAssembly's 128-bit SIMD, whose dot product takes 16-bit values.
#include <wasm_simd128.h>

#include "gemm.h"

namespace halfpint::wasm {
namespace {

using Words = Vector<int32_t, 16>;

struct Int8 {
  using Accumulator = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 3;

  static v128_t low_bytes(Words words) { return wasm_i16x8_shr(wasm_i16x8_shl(words, 8), 8); }
  static v128_t high_bytes(Words words) { return wasm_i16x8_shr(words, 8); }

  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return sums + wasm_i32x4_dot_i16x8(low_bytes(weights), low_bytes(input)) +
           wasm_i32x4_dot_i16x8(high_bytes(weights), high_bytes(input));
  }
};

}  // namespace

void gemm_int8(const GemmArgs& args) { gemm<Int8>(args); }

}  // namespace halfpint::wasm
