// The matrix product, for any instruction set. A kernel supplies a `Dot` type with:
//
//   Sums, Scalar   a vector with one running sum for each of several outputs, and a lane's type
//   add(sums, weights, input)   adds one word's products: `weights` has a word for each output,
//                               and `input` has the same word in every lane
//   kTileRows      how many rows of two vectors fit in the registers
//
// A lane sums its words in order, whatever the tile, so no row's result depends on its neighbours.
#pragma once

#include <type_traits>

#include "halfpint/kernel.h"
#include "vectors.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace halfpint {
namespace {

template <class Dot>
constexpr size_t kLanes = sizeof(typename Dot::Sums) / kWordBytes;

// Inlined, its pointers would compete for registers with those of the loops around it.
template <class Dot, size_t kRows, size_t kVectors, bool kSparse = false>
[[gnu::noinline]] void tile(const Product& p, size_t row, size_t output) {
  using Sums = typename Dot::Sums;
  using Totals = Vector<typename Dot::Scalar, sizeof(Sums)>;
  using Words = Vector<int32_t, sizeof(Sums)>;
  using Floats = Vector<float, sizeof(Sums)>;
  constexpr bool kIntegers = std::is_integral_v<typename Dot::Scalar>;
  constexpr size_t kWordStride = kPanelOutputs * kWordBytes;

  const RowFacts* facts = p.facts + row;
  const char* inputs = p.inputs + row * p.input_stride;
  const size_t in_panel = kVectors * kLanes<Dot> < kPanelOutputs ? output % kPanelOutputs : 0;
  const char* panel = p.weights + ((output - in_panel) * p.words + in_panel) * kWordBytes;
  const auto weights = [panel, words = p.words](size_t word, size_t v) {
    const size_t first = v * kLanes<Dot>;
    return load<Words>(panel + (first / kPanelOutputs * words + word) * kWordStride +
                       first % kPanelOutputs * kWordBytes);
  };

  Sums sums[kRows][kVectors];
  const auto add = [&](size_t r, size_t word, int32_t input) {
    UNROLLED for (size_t v = 0; v < kVectors; ++v) sums[r][v] =
        Dot::add(sums[r][v], weights(word, v), Words{} + input);
  };
  UNROLLED for (size_t r = 0; r < kRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
      sums[r][v] = (Sums)(Words{} + (kIntegers ? facts[r].start : 0));

#pragma GCC unroll 2
  for (size_t word = 0; word < (kSparse ? 0 : p.words); ++word)
    UNROLLED for (size_t r = 0; r < kRows; ++r)
        add(r, word, load<int32_t>(inputs + r * p.input_stride + word * kWordBytes));

  // Copies, which the compiler knows that no result overwrites.
  const float *scales = p.scales + output, *bias = p.bias + output;
  const Floats floor = Floats{} + p.floor;
  float* results = p.results + row * p.result_stride + output;
  const size_t result_stride = p.result_stride;
  UNROLLED for (size_t r = 0; r < kRows; ++r) {
    if constexpr (kIntegers || kSparse)
      for (const Spill* spill = facts[r].spills; spill != facts[r].spills_end; ++spill)
        add(r, spill->word, spill->inputs);
    const float scale = facts[r].scale;
    UNROLLED for (size_t v = 0; v < kVectors; ++v) {
      const size_t own = v * kLanes<Dot>;
      const Floats totals = __builtin_convertvector((Totals)sums[r][v], Floats);
      const Floats values =
          totals * (scale * load<Floats>(scales + own)) + load<Floats>(bias + own);
      store(values > floor ? values : floor, results + r * result_stride + own);
    }
  }
}

// Rows from `row` on, in tiles of kRows; what is left over goes to smaller tiles.
template <class Dot, size_t kRows>
void multiply_rows(const Product& p, size_t row) {
  // With few rows, a wider tile keeps enough independent sums in flight.
  constexpr size_t kVectors = kRows <= 2 ? 4 : 2;
  static_assert(kOutputMultiple % (kVectors * kLanes<Dot>) == 0);
  // A block of inputs stays in the cache while all the weights pass by.
  constexpr size_t kBlockRows = 8 * kRows;

  const size_t end = row + (p.rows - row) / kRows * kRows;
  for (size_t block = row; block < end; block += kBlockRows)
    for (size_t output = 0; output < p.outputs; output += kVectors * kLanes<Dot>)
      for (size_t r = block; r < end && r < block + kBlockRows; r += kRows)
        tile<Dot, kRows, kVectors>(p, r, output);
  if constexpr (kRows > 1) multiply_rows<Dot, kRows - 1>(p, end);
}

// Each row has its own words, so rows share no loads, and a tile is one row as wide as can be.
template <class Dot>
void multiply_sparse(const Product& p) {
  constexpr size_t kVectors = kLanes<Dot> < kPanelOutputs ? 8 : 4;
  for (size_t output = 0; output < p.outputs; output += kVectors * kLanes<Dot>)
    for (size_t row = 0; row < p.rows; ++row) tile<Dot, 1, kVectors, true>(p, row, output);
}

template <class Dot>
void multiply(const Product& product) {
  if (product.sparse) return multiply_sparse<Dot>(product);
  multiply_rows<Dot, Dot::kTileRows>(product, 0);
}

}  // namespace
}  // namespace halfpint
