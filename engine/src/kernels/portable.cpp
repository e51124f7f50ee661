// Implements the kernel for any CPU, on generic 16-byte vectors, which compile to SSE2 or NEON.
#include "row_ops.h"

namespace halfpint::portable {
namespace {

using Floats = Vector<float, 16>;
using Words = Vector<int32_t, 16>;
using UnsignedWords = Vector<uint32_t, 16>;
using Shorts = Vector<int16_t, 16>;
using UnsignedShorts = Vector<uint16_t, 16>;

struct Fp32 {
  using Accumulator = Floats;
  using Scalar = float;
  static constexpr size_t kTileRows = 4;
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    return sums + (Floats)weights * (Floats)input;
  }
};

struct Int8 {
  using Accumulator = Words;
  using Scalar = int32_t;
  static constexpr size_t kTileRows = 3;

  static Shorts low_bytes(Words words) { return (Shorts)((UnsignedShorts)words << 8) >> 8; }
  static Shorts high_bytes(Words words) { return (Shorts)words >> 8; }

  // Two products of at most 127² fit in 16 bits.
  static Accumulator multiply_add(Accumulator sums, Words weights, Words input) {
    const Shorts pairs =
        low_bytes(weights) * low_bytes(input) + high_bytes(weights) * high_bytes(input);
    return sums + ((Words)((UnsignedWords)pairs << 16) >> 16) + ((Words)pairs >> 16);
  }
};

}  // namespace

RowQuantParams quantize_row(const float* __restrict x, size_t width, int8_t* __restrict integers,
                            SparseWord*) {
  const float max_abs = abs_max(x, width);
  for (size_t i = 0; i < width; ++i) {
    const float shifted = x[i] * 127.0f / max_abs + kRoundingBias;
    integers[i] = static_cast<int8_t>(load<int32_t>(&shifted));
  }
  return {max_abs / 127.0f};
}

const RowOps kRowOps = kLocalRowOps;
void gemm_fp32(const GemmArgs& args) { gemm<Fp32>(args); }
void gemm_int8(const GemmArgs& args) { gemm<Int8>(args); }

}  // namespace halfpint::portable
