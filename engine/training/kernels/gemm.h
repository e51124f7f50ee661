// Implements the GEMM's cache blocking, and its innermost block for instruction sets with an FMA.
#pragma once

#include "pack.h"

namespace halfpint::training {
namespace {

// One block of kBlock by kBlock outputs. Each operand has two runs of `depth` tiles.
struct Block {
  const float *left, *right;
  size_t depth;
  size_t run_stride;  // In words, from an operand's first 16 items to the next 16.
  Addend addend;
  float* output;
  size_t output_stride;
};

// Computes kRows rows by two vectors of a block. `Dot::multiply_add` adds one word's product to
// each lane of its sums.
template <class Dot, size_t kRows>
[[gnu::noinline]] void multiply_rows(const Block& block, size_t row, size_t column) {
  const float* left = block.left + row / kTileSide * block.run_stride + row % kTileSide * kTileSide;
  const float* right = block.right + column / kTileSide * block.run_stride;
  const size_t next_vector = kLanes == kTileSide ? block.run_stride : kLanes;

  Floats sums[kRows][2] = {};
  for (size_t tile = 0; tile < block.depth; ++tile, left += kTileWords, right += kTileWords)
#pragma GCC unroll 4
    for (size_t word = 0; word < kTileSide; ++word) {
      const Floats first = load<Floats>(right + word * kTileSide);
      const Floats second = load<Floats>(right + word * kTileSide + next_vector);
      UNROLLED for (size_t r = 0; r < kRows; ++r) {
        const Floats input = (Floats)(Ints{} + load<int32_t>(left + r * kTileSide + word));
        sums[r][0] = Dot::multiply_add(sums[r][0], input, first);
        sums[r][1] = Dot::multiply_add(sums[r][1], input, second);
      }
    }

  const auto [addend, addend_stride] = block.addend;
  float* const output = block.output;
  const size_t output_stride = block.output_stride;
  UNROLLED for (size_t r = 0; r < kRows; ++r) UNROLLED for (size_t v = 0; v < 2; ++v) {
    const size_t at = column + v * kLanes;
    if (addend) sums[r][v] += load<Floats>(addend + (row + r) * addend_stride + at);
    store(sums[r][v], output + (row + r) * output_stride + at);
  }
}

struct Fma {
  static Floats multiply_add(Floats sums, Floats a, Floats b) { return sums + a * b; }
};

template <class Dot>
void multiply_block(const Block& block) {
  for (size_t column = 0; column < kBlock; column += 2 * kLanes)
    for (size_t row = 0; row < kBlock; row += kTileSide)
      if constexpr (kLanes == 16) {
        multiply_rows<Dot, 8>(block, row, column);
        multiply_rows<Dot, 8>(block, row + 8, column);
      } else {  // AVX2's 16 registers hold the sums of six rows.
        multiply_rows<Dot, 6>(block, row, column);
        multiply_rows<Dot, 5>(block, row + 6, column);
        multiply_rows<Dot, 5>(block, row + 11, column);
      }
}

// Computes a block that overhangs the output's edge, by way of a copy.
template <auto kMultiplyBlock>
void multiply_edge_block(Block block, size_t rows, size_t columns) {
  alignas(64) float padded[kBlock * kBlock];
  const View output{block.output, rows, columns, block.output_stride};
  if (block.addend.data) {
    pad_block(block.addend.data, block.addend.stride, rows, columns, padded);
    block.addend = {padded, kBlock};
  }
  block.output = padded, block.output_stride = kBlock;
  kMultiplyBlock(block);
  for (size_t row = 0; row < rows; ++row)
    for_each_vector(columns,
                    [&](auto at) { at.store(at.load(padded + row * kBlock), output[row]); });
}

// A slice of the right operand, of at most kSliceTiles, stays in the L2 cache while the left
// operand streams past it. A slice is at most kMaxDepth tiles deep.
template <auto kMultiplyBlock, size_t kMaxDepth, size_t kSliceTiles>
void gemm(Tiles left, Tiles right, Addend addend, View output) {
  const size_t run_stride = left.depth * kTileWords;
  const size_t passes = (left.depth + kMaxDepth - 1) / kMaxDepth;
  for (size_t pass = 0; pass < passes; ++pass) {
    const size_t first_tile = left.depth * pass / passes;
    const size_t depth = left.depth * (pass + 1) / passes - first_tile;
    const size_t slice_columns = kSliceTiles / (2 * depth) * kBlock;
    const auto tiles_at = [&](Tiles tiles, size_t item) {
      return tiles.words + item / kTileSide * run_stride + first_tile * kTileWords;
    };
    for (size_t slice = 0; slice < output.columns; slice += slice_columns) {
      const size_t slice_end = min(slice + slice_columns, output.columns);
      for (size_t row = 0; row < output.rows; row += kBlock)
        for (size_t column = slice; column < slice_end; column += kBlock) {
          const float* sums = addend.data ? addend.data + row * addend.stride + column : nullptr;
          const Block block{tiles_at(left, row), tiles_at(right, column), depth,
                            run_stride,          {sums, addend.stride},   output[row] + column,
                            output.stride};
          const size_t rows = min(kBlock, output.rows - row);
          const size_t columns = min(kBlock, output.columns - column);
          if (rows == kBlock && columns == kBlock)
            kMultiplyBlock(block);
          else
            multiply_edge_block<kMultiplyBlock>(block, rows, columns);
        }
    }
    addend = {output.data, output.stride};
  }
}

}  // namespace
}  // namespace halfpint::training
