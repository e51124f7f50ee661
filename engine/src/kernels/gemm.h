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

// Loads the packed weights of the outputs from `output` on. A tile that spans several panels starts
// at a panel's first output.
template <class Words>
class Panels {
 public:
  Panels(const GemmArgs& args, size_t output) : words_(args.words) {
    const size_t in_panel = output % kPanelOutputs;
    first_ = args.weights + ((output - in_panel) * words_ + in_panel) * kWordBytes;
  }

  // Returns one word of each output in the tile's vector `v`.
  Words operator()(size_t word, size_t v) const {
    const size_t output = v * sizeof(Words) / kWordBytes;
    const size_t index = (output / kPanelOutputs * words_ + word) * kPanelOutputs;
    return load<Words>(first_ + (index + output % kPanelOutputs) * kWordBytes);
  }

 private:
  const char* first_;
  size_t words_;
};

// Scales one row's sums, adds the bias, and stores them from `output` on.
template <class Totals, size_t kVectors>
[[gnu::always_inline]] inline void store_results(const Totals (&sums)[kVectors],
                                                 const GemmArgs& args, size_t row, size_t output) {
  using Floats = Vector<float, sizeof(Totals)>;
  // These are local copies, so the compiler knows that storing a result cannot change them.
  const float *scales = args.scales + output, *bias = args.bias + output;
  const float scale = args.row_params[row].scale;
  const Floats clamp_min = broadcast<Floats>(args.clamp_min);
  float* results = args.results + row * args.result_stride + output;
  UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    const size_t column = v * sizeof(Totals) / kWordBytes;
    const Floats totals = __builtin_convertvector(sums[v], Floats);
    const Floats values =
        totals * (scale * load<Floats>(scales + column)) + load<Floats>(bias + column);
    store(values > clamp_min ? values : clamp_min, results + column);
  }
}

// Computes tiles with a kernel's `Dot`. A tile has some rows, by kVectors vectors of outputs, and
// starts at (`row`, `output`). If it were inlined, its pointers would compete for registers with
// those of the outer loops.
template <class Dot>
struct DotTiles {
  using Accumulator = typename Dot::Accumulator;
  using Totals = Vector<typename Dot::Scalar, sizeof(Accumulator)>;
  using Words = Vector<int32_t, sizeof(Accumulator)>;
  static constexpr size_t kLanes = sizeof(Accumulator) / kWordBytes, kRows = Dot::kTileRows;
  static constexpr bool kIntegers = std::is_integral_v<typename Dot::Scalar>;

  template <size_t kTileRows, size_t kVectors, bool kSparse = false>
  [[gnu::noinline]] static void dense(const GemmArgs& args, size_t row, size_t output) {
    const Panels<Words> weights(args, output);
    const RowQuantParams* params = args.row_params + row;
    const char* inputs = args.inputs + row * args.input_stride;

    Totals sums[kTileRows][kVectors];
    const auto accumulate = [&](size_t r, size_t word, int32_t input) {
      UNROLLED for (size_t v = 0; v < kVectors; ++v) sums[r][v] =
          (Totals)Dot::multiply_add((Accumulator)sums[r][v], weights(word, v), Words{} + input);
    };
    UNROLLED for (size_t r = 0; r < kTileRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v)
        sums[r][v] = (Totals)(Words{} + (kIntegers ? params[r].compensation : 0));

#pragma GCC unroll 2
    for (size_t word = 0; word < (kSparse ? 0 : args.words); ++word)
      UNROLLED for (size_t r = 0; r < kTileRows; ++r)
          accumulate(r, word, load<int32_t>(inputs + r * args.input_stride + word * kWordBytes));

    UNROLLED for (size_t r = 0; r < kTileRows; ++r) {
      if constexpr (kIntegers || kSparse)
        for (auto entry = params[r].sparse_begin; entry != params[r].sparse_end; ++entry)
          accumulate(r, entry->word, entry->inputs);
      store_results(sums[r], args, row + r, output);
    }
  }

  template <size_t kVectors>
  static void sparse(const GemmArgs& args, size_t row, size_t output) {
    dense<1, kVectors, true>(args, row, output);
  }
};

// The width of a tile that has a single row.
template <class Tiles>
constexpr size_t kRowVectors = Tiles::kLanes < kPanelOutputs ? 8 : 4;

// Multiplies the rows from `row` on in tiles of kRows, and the remainder in smaller tiles.
template <class Tiles, size_t kRows>
void gemm_dense(const GemmArgs& args, size_t row) {
  // With few rows, a wider tile keeps enough independent sums, and loads of weights, in flight.
  constexpr size_t kVectors = kRows == 1 ? kRowVectors<Tiles> : kRows == 2 ? 4 : 2;
  static_assert(kOutputMultiple % (kVectors * Tiles::kLanes) == 0);
  // A block of input rows stays in the cache while all the weights stream past it.
  constexpr size_t kBlockRows = 8 * kRows;

  const size_t end = row + (args.rows - row) / kRows * kRows;
  for (size_t block = row; block < end; block += kBlockRows)
    for (size_t output = 0; output < args.outputs; output += kVectors * Tiles::kLanes)
      for (size_t r = block; r < end && r < block + kBlockRows; r += kRows)
        Tiles::template dense<kRows, kVectors>(args, r, output);
  if constexpr (kRows > 1) gemm_dense<Tiles, kRows - 1>(args, end);
}

// Multiplies only the rows' sparse words. Those differ from row to row, so rows share no weight
// loads, and a tile is a single row that is as wide as possible.
template <class Tiles>
void gemm_sparse(const GemmArgs& args) {
  constexpr size_t kVectors = kRowVectors<Tiles>;
  for (size_t output = 0; output < args.outputs; output += kVectors * Tiles::kLanes)
    for (size_t row = 0; row < args.rows; ++row)
      Tiles::template sparse<kVectors>(args, row, output);
}

template <class Tiles>
void gemm_in_tiles(const GemmArgs& args) {
  if (args.sparse) return gemm_sparse<Tiles>(args);
  gemm_dense<Tiles, Tiles::kRows>(args, 0);
}

template <class Dot>
void gemm(const GemmArgs& args) {
  gemm_in_tiles<DotTiles<Dot>>(args);
}

}  // namespace
}  // namespace halfpint
