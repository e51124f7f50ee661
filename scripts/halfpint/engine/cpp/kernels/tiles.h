// The matrix product, for any instruction set. A kernel supplies a `Dot` type with:
//
//   Sums, Scalar   a vector with one running sum for each of several outputs, and a lane's type
//   add(sums, weights, input)   adds one word's products: `weights` has a word for each output,
//                               and `input` has the same word in every lane
//   kTileRows      how many rows of two vectors fit in the registers
//   kInputOffset   what `add` adds to every 8-bit input
//
// A lane sums its words in order, whatever the tile, so no row's result depends on its neighbours.
#pragma once

#include <cstring>

#include "../kernel.h"

namespace halfpint {
namespace {  // Internal linkage: each kernel has its own copy, built for its own instructions.

template <class Scalar, size_t kBytes>
struct VectorOf {
  typedef Scalar Type __attribute__((vector_size(kBytes)));
};

template <class Scalar, size_t kBytes>
using Vector = typename VectorOf<Scalar, kBytes>::Type;

template <class To>
inline To load(const void* address) {
  To value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class From>
inline void store(From value, void* address) {
  std::memcpy(address, &value, sizeof value);
}

template <class Dot>
constexpr size_t kLanes = sizeof(typename Dot::Sums) / kWordBytes;

template <class Dot>
inline void finish(const Product& p, typename Dot::Sums sums, size_t row, size_t output) {
  using Totals = Vector<typename Dot::Scalar, sizeof(typename Dot::Sums)>;
  using Floats = Vector<float, sizeof(typename Dot::Sums)>;
  Totals totals = (Totals)sums;
  if constexpr (Dot::kInputOffset != 0)
    totals -= Dot::kInputOffset * load<Totals>(p.weight_sums + output);
  const Floats scales = p.input_scales[row] * load<Floats>(p.weight_scales + output);
  const Floats results =
      __builtin_convertvector(totals, Floats) * scales + load<Floats>(p.bias + output);
  store(results, p.results + row * p.outputs + output);
}

// Inlined, its pointers would compete for registers with those of the loops around it.
template <class Dot, size_t kRows, size_t kVectors>
[[gnu::noinline]] void tile(const Product& product, size_t row, size_t output) {
  const Product p = product;  // A copy, which the compiler knows that no result overwrites.
  using Words = Vector<int32_t, sizeof(typename Dot::Sums)>;
  const char* inputs = p.inputs + row * p.input_stride;
  const char* weights[kVectors];
  for (size_t v = 0; v < kVectors; ++v) {
    const size_t first = output + v * kLanes<Dot>, in_panel = first % kPanelOutputs;
    weights[v] = p.weights + ((first - in_panel) * p.words + in_panel) * kWordBytes;
  }

  typename Dot::Sums sums[kRows][kVectors] = {};
#pragma GCC unroll 2
  for (size_t word = 0; word < p.words; ++word) {
#pragma GCC unroll 16
    for (size_t r = 0; r < kRows; ++r) {
      const Words input = Words{} + load<int32_t>(inputs + r * p.input_stride + word * kWordBytes);
#pragma GCC unroll 16
      for (size_t v = 0; v < kVectors; ++v)
        sums[r][v] = Dot::add(sums[r][v],
                              load<Words>(weights[v] + word * kPanelOutputs * kWordBytes), input);
    }
  }

#pragma GCC unroll 16
  for (size_t r = 0; r < kRows; ++r)
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v)
      finish<Dot>(p, sums[r][v], row + r, output + v * kLanes<Dot>);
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

template <class Dot>
void multiply(const Product& product) {
  multiply_rows<Dot, Dot::kTileRows>(product, 0);
}

}  // namespace
}  // namespace halfpint
