// Implements the GEMM's cache blocking, and its innermost block for instruction sets with an FMA.
#pragma once

#include "pack.h"

namespace halfpint::training {
namespace {

// One block of outputs, kBlock rows high. Each operand has a run of `depth` tiles per 16 items.
struct Block {
  const float *left, *right;
  size_t depth;
  size_t run_stride;  // In words, from an operand's first 16 items to the next 16.
  Addend addend;
  float* output;
  size_t output_stride;
  size_t columns;  // kBlock, or twice that for a kernel that asks for wide blocks.
};

// AVX-512's loop is long already: more would overflow the cache of decoded instructions.
constexpr int kUnrolledWords = kLanes == 16 ? 2 : 16;

// Computes kRows rows by kVectors vectors of a block. `Dot::multiply_add` adds one word's product
// to each lane of its sums.
template <class Dot, size_t kRows, size_t kVectors>
[[gnu::noinline]] void multiply_rows(const Block& block, size_t row, size_t column) {
  const float* left = block.left + row / kTileSide * block.run_stride + row % kTileSide * kTileSide;
  const float* right = block.right + column / kTileSide * block.run_stride;
  const size_t next_vector = kLanes == kTileSide ? block.run_stride : kLanes;
  float* const output = block.output + row * block.output_stride + column;
  const size_t output_stride = block.output_stride;
  UNROLLED for (size_t r = 0; r < kRows; ++r) {
    UNROLLED for (size_t at = 0; at < kVectors * kLanes; at += kTileSide)
        __builtin_prefetch(output + r * output_stride + at, 1);
  }

  Floats sums[kRows][kVectors] = {};
  for (size_t tile = 0; tile < block.depth; ++tile, left += kTileWords, right += kTileWords)
#pragma GCC unroll kUnrolledWords
    for (size_t word = 0; word < kTileSide; ++word) {
      Floats right_words[kVectors];
      UNROLLED for (size_t v = 0; v < kVectors; ++v) {
        right_words[v] = load<Floats>(right + word * kTileSide + v * next_vector);
      }
      UNROLLED for (size_t r = 0; r < kRows; ++r) {
        const Floats left_word = (Floats)(Ints{} + load<int32_t>(left + r * kTileSide + word));
        UNROLLED for (size_t v = 0; v < kVectors; ++v) {
          sums[r][v] = Dot::multiply_add(sums[r][v], left_word, right_words[v]);
        }
      }
    }

  const auto [addend, addend_stride] = block.addend;
  UNROLLED for (size_t r = 0; r < kRows; ++r) UNROLLED for (size_t v = 0; v < kVectors; ++v) {
    if (addend)
      sums[r][v] += load<Floats>(addend + (row + r) * addend_stride + column + v * kLanes);
    store(sums[r][v], output + r * output_stride + v * kLanes);
  }
}

struct Fma {
  static Floats multiply_add(Floats sums, Floats a, Floats b) { return sums + a * b; }
};

// Registers hold the sums of six rows: by two vectors with AVX2, and by four with AVX-512.
template <class Dot, size_t kVectors>
void multiply_strips(const Block& block) {
  for (size_t column = 0; column < block.columns; column += kVectors * kLanes)
    for (size_t row = 0; row < kBlock; row += kTileSide) {
      multiply_rows<Dot, 6, kVectors>(block, row, column);
      multiply_rows<Dot, 5, kVectors>(block, row + 6, column);
      multiply_rows<Dot, 5, kVectors>(block, row + 11, column);
    }
}

template <class Dot>
void multiply_block(const Block& block) {
  if constexpr (kLanes == 16)
    if (block.columns > kBlock) return multiply_strips<Dot, 4>(block);
  multiply_strips<Dot, 2>(block);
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
// operand streams past it. A slice is at most kMaxDepth tiles deep, and a block at most kMaxColumns
// wide.
template <auto kMultiplyBlock, size_t kMaxColumns, size_t kMaxDepth, size_t kSliceTiles>
void gemm(Tiles left, Tiles right, Addend addend, View output, Part part) {
  const size_t run_stride = left.depth * kTileWords;
  const size_t passes = (left.depth + kMaxDepth - 1) / kMaxDepth;
  for (size_t pass = 0; pass < passes; ++pass) {
    const size_t first_tile = left.depth * pass / passes;
    const size_t depth = left.depth * (pass + 1) / passes - first_tile;
    const size_t slice_columns = kSliceTiles * kTileSide / (depth * kMaxColumns) * kMaxColumns;
    const auto tiles_at = [&](Tiles tiles, size_t item) {
      return tiles.words + item / kTileSide * run_stride + first_tile * kTileWords;
    };
    for (size_t slice = 0; slice < output.columns; slice += slice_columns)
      for (size_t row = 0; row < output.rows; row += kBlock) {
        const size_t rows = min(kBlock, output.rows - row);
        size_t end = min(slice + slice_columns, output.columns);
        if (part == Part::lower_triangle) end = min(end, row + kBlock);
        for (size_t column = slice, width; column < end; column += width) {
          width = rows == kBlock && end - column >= kMaxColumns ? kMaxColumns : kBlock;
          const float* sums = addend.data ? addend.data + row * addend.stride + column : nullptr;
          const Block block{
              tiles_at(left, row),   tiles_at(right, column), depth,         run_stride,
              {sums, addend.stride}, output[row] + column,    output.stride, width};
          if (rows == kBlock && end - column >= kBlock)
            kMultiplyBlock(block);
          else
            multiply_edge_block<kMultiplyBlock>(block, rows, min(kBlock, end - column));
        }
      }
    addend = {output.data, output.stride};
  }
}

}  // namespace
}  // namespace halfpint::training
