// Implements the GEMM's loops for any instruction set. A kernel supplies a `Dot` type with:
//
//   Accumulator   a vector with one running sum per output
//   Scalar        the type of one lane of it
//   kTileRows     how many rows of two accumulators fit in the registers
//   multiply_add(sums, weights, input)   adds one word's dot product to each lane: `weights` has
//                 one word per output, and `input` has the same word in every lane
//
// A lane sums its words in order, whatever the tile, so no row's result depends on the other rows.
#pragma once

#include <type_traits>

#include "entry_points.h"
#include "vectors.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace halfpint {
namespace {

template <class Dot>
constexpr size_t kLanes = sizeof(typename Dot::Accumulator) / kWordBytes;

// Computes one tile of kRows rows by kVectors vectors of outputs, starting at (`row`, `output`). If
// it were inlined, its pointers would compete for registers with those of the outer loops.
template <class Dot, size_t kRows, size_t kVectors, bool kSparse = false>
[[gnu::noinline]] void gemm_tile(const GemmArgs& args, size_t row, size_t output) {
  using Accumulator = typename Dot::Accumulator;
  using Totals = Vector<typename Dot::Scalar, sizeof(Accumulator)>;
  using Words = Vector<int32_t, sizeof(Accumulator)>;
  using Floats = Vector<float, sizeof(Accumulator)>;
  constexpr bool kIntegers = std::is_integral_v<typename Dot::Scalar>;
  constexpr size_t kWordStride = kPanelOutputs * kWordBytes;

  const RowQuantParams* params = args.row_params + row;
  const char* inputs = args.inputs + row * args.input_stride;
  const size_t in_panel = kVectors * kLanes<Dot> < kPanelOutputs ? output % kPanelOutputs : 0;
  const char* panel = args.weights + ((output - in_panel) * args.words + in_panel) * kWordBytes;
  const auto weights = [panel, words = args.words](size_t word, size_t v) {
    const size_t first = v * kLanes<Dot>;
    return load<Words>(panel + (first / kPanelOutputs * words + word) * kWordStride +
                       first % kPanelOutputs * kWordBytes);
  };

  Accumulator sums[kRows][kVectors];
  const auto accumulate = [&](size_t r, size_t word, int32_t input) {
    UNROLLED for (size_t v = 0; v < kVectors; ++v) sums[r][v] =
        Dot::multiply_add(sums[r][v], weights(word, v), Words{} + input);
  };
  UNROLLED for (size_t r = 0; r < kRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
      sums[r][v] = (Accumulator)(Words{} + (kIntegers ? params[r].compensation : 0));

#pragma GCC unroll 2
  for (size_t word = 0; word < (kSparse ? 0 : args.words); ++word)
    UNROLLED for (size_t r = 0; r < kRows; ++r)
        accumulate(r, word, load<int32_t>(inputs + r * args.input_stride + word * kWordBytes));

  // These are local copies, so the compiler knows that storing a result cannot change them.
  const float *scales = args.scales + output, *bias = args.bias + output;
  const Floats clamp_min = Floats{} + args.clamp_min;
  float* results = args.results + row * args.result_stride + output;
  const size_t result_stride = args.result_stride;
  UNROLLED for (size_t r = 0; r < kRows; ++r) {
    if constexpr (kIntegers || kSparse)
      for (const SparseWord* entry = params[r].sparse_begin; entry != params[r].sparse_end; ++entry)
        accumulate(r, entry->word, entry->inputs);
    const float scale = params[r].scale;
    UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      const size_t column = v * kLanes<Dot>;
      const Floats totals = __builtin_convertvector((Totals)sums[r][v], Floats);
      const Floats values =
          totals * (scale * load<Floats>(scales + column)) + load<Floats>(bias + column);
      store(values > clamp_min ? values : clamp_min, results + r * result_stride + column);
    }
  }
}

// Multiplies the rows from `row` on in tiles of kRows, and the remainder in smaller tiles.
template <class Dot, size_t kRows>
void gemm_dense(const GemmArgs& args, size_t row) {
  // With few rows, a wider tile keeps enough independent sums in flight.
  constexpr size_t kVectors = kRows <= 2 ? 4 : 2;
  static_assert(kOutputMultiple % (kVectors * kLanes<Dot>) == 0);
  // A block of input rows stays in the cache while all the weights stream past it.
  constexpr size_t kBlockRows = 8 * kRows;

  const size_t end = row + (args.rows - row) / kRows * kRows;
  for (size_t block = row; block < end; block += kBlockRows)
    for (size_t output = 0; output < args.outputs; output += kVectors * kLanes<Dot>)
      for (size_t r = block; r < end && r < block + kBlockRows; r += kRows)
        gemm_tile<Dot, kRows, kVectors>(args, r, output);
  if constexpr (kRows > 1) gemm_dense<Dot, kRows - 1>(args, end);
}

// Multiplies only the rows' sparse words. Those differ from row to row, so rows share no weight
// loads, and a tile is a single row that is as wide as possible.
template <class Dot>
void gemm_sparse(const GemmArgs& args) {
  constexpr size_t kVectors = kLanes<Dot> < kPanelOutputs ? 8 : 4;
  for (size_t output = 0; output < args.outputs; output += kVectors * kLanes<Dot>)
    for (size_t row = 0; row < args.rows; ++row)
      gemm_tile<Dot, 1, kVectors, true>(args, row, output);
}

template <class Dot>
void gemm(const GemmArgs& args) {
  if (args.sparse) return gemm_sparse<Dot>(args);
  gemm_dense<Dot, Dot::kTileRows>(args, 0);
}

}  // namespace
}  // namespace halfpint
