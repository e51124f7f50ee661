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

// Combines a vector's lanes, halving their number each time.
template <class Combine>
inline int32_t reduce(Words w, Combine combine) {
  using Half = Vector<int32_t, 32>;
  using Quarter = Vector<int32_t, 16>;
  const Half h = combine(Half{w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]},
                         Half{w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15]});
  Quarter lanes = combine(Quarter{h[0], h[1], h[2], h[3]}, Quarter{h[4], h[5], h[6], h[7]});
  lanes = combine(lanes, Quarter{lanes[2], lanes[3], lanes[0], lanes[1]});
  return combine(lanes, Quarter{lanes[1], lanes[0], lanes[3], lanes[2]})[0];
}

}  // namespace

// This gives the same bytes as AVX2's. Division limits both, and is twice as wide here.
RowQuantParams quantize_row(const float* x, size_t width, int8_t* integers, SparseWord* outliers) {
  using Floats = Vector<float, 64>;
  constexpr size_t kLanes = 16;
  const auto larger = [](auto a, auto b) { return a > b ? a : b; };
  Words magnitudes = {}, totals = {};  // Magnitudes sort as their bits do.
  for (size_t i = 0; i < width; i += kLanes)
    magnitudes = larger(load<Words>(x + i) & 0x7FFFFFFF, magnitudes);
  const int32_t magnitude = reduce(magnitudes, larger);
  const float max_abs = magnitude ? load<float>(&magnitude) : 127.0f;

  for (size_t i = 0; i < width; i += kLanes) {
    const Floats biased = load<Floats>(x + i) * 127.0f / max_abs + kRoundingBias;
    const Words rounded = (Words)((Vector<uint32_t, 64>)biased << 24) >> 24;
    totals += rounded;
    store(_mm512_maskz_cvtsepi32_epi8(0xFFFF, (__m512i)rounded), integers + i);
  }
  const int32_t total = reduce(totals, [](auto a, auto b) { return a + b; });
  return {max_abs / 127.0f, -kUnsignedOffset * total, outliers, outliers};
}

void gemm_int8_vnni(const GemmArgs& args) { gemm<Int8>(args); }

}  // namespace halfpint::avx512
