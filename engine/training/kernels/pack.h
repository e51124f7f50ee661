// Packs fp32 matrices into a GEMM's tiles. A `Format` type says how floats become words:
//
//   kValuesPerWord
//   along(x)            the words of successive values in one row
//   across(x, stride)   the words of successive columns, each from kValuesPerWord rows
#pragma once

#include "simd.h"

namespace halfpint::training {
namespace {

struct Fp32Format {
  static constexpr size_t kValuesPerWord = 1;
  static Floats along(const float* x) { return load<Floats>(x); }
  static Floats across(const float* x, size_t) { return load<Floats>(x); }
};

#ifdef __AVX512BF16__
struct Bf16Format {
  static constexpr size_t kValuesPerWord = 2;
  static Floats along(const float* x) { return narrow(x, x + kLanes); }
  static Floats across(const float* x, size_t stride) {
    const Ints interleave = kLaneIndex | (kLaneIndex + 16) << 16;
    return (Floats)_mm512_permutexvar_epi16((__m512i)interleave, (__m512i)narrow(x, x + stride));
  }
  static Floats narrow(const float* low, const float* high) {
    return (Floats)_mm512_cvtne2ps_pbh(load<Floats>(high), load<Floats>(low));
  }
};
#endif

// Packs the kBlock by kBlock floats at `block`, which are the operand's from `item` and `depth` on.
template <class Format, bool kOverRows, Side kSide>
void pack_block(const float* block, size_t stride, Tiles tiles, size_t item, size_t depth) {
  constexpr size_t kValues = Format::kValuesPerWord;
  constexpr bool kLeft = kSide == Side::left;
  float* corner =
      tiles.words + (item / kTileSide * tiles.depth + depth / kValues / kTileSide) * kTileWords;
  for (size_t i = 0; i < kBlock; i += kLanes)
    for (size_t word = 0; word < kBlock / kValues; word += kLanes) {
      Floats vectors[kLanes];
      UNROLLED for (size_t v = 0; v < kLanes; ++v) {
        vectors[v] = kOverRows ? Format::across(block + (word + v) * kValues * stride + i, stride)
                               : Format::along(block + (i + v) * stride + word * kValues);
      }
      if constexpr (kOverRows == kLeft) transpose(vectors);
      float* tile = corner + (i / kTileSide * tiles.depth + word / kTileSide) * kTileWords;
      tile += (kLeft ? i : word) % kTileSide * kTileSide + (kLeft ? word : i) % kTileSide;
      // The next block's tile is likely to be out of the cache.
      const size_t next = kOverRows ? 2 * tiles.depth : kBlock / kValues / kTileSide;
      UNROLLED for (size_t v = 0; v < kLanes; ++v) {
        __builtin_prefetch(tile + next * kTileWords + v * kTileSide, 1);
        store(vectors[v], tile + v * kTileSide);
      }
    }
}

template <class Format, bool kOverRows>
void pack_block(const float* block, size_t stride, Tiles tiles, size_t item, size_t depth) {
  if (!tiles.words) return;
  if (tiles.side == Side::left)
    pack_block<Format, kOverRows, Side::left>(block, stride, tiles, item, depth);
  else
    pack_block<Format, kOverRows, Side::right>(block, stride, tiles, item, depth);
}

// Copies the part of a block that lies inside its matrix, and fills the rest with zeros.
inline void pad_block(const float* x, size_t stride, size_t rows, size_t columns, float* padded) {
  for (size_t row = 0; row < kBlock; ++row)
    for (size_t i = 0; i < kBlock; i += kLanes) {
      const bool inside = row < rows && i < columns;
      store(inside ? load_first(x + row * stride + i, min(kLanes, columns - i)) : Floats{},
            padded + row * kBlock + i);
    }
}

inline void add_column_sums(const float* block, size_t stride, size_t columns, float* sums) {
  for_each_vector(columns, [&](auto at) {
    Floats partial_sums[4] = {at.load(sums)};
    UNROLLED for (size_t row = 0; row < kBlock; ++row) partial_sums[row % 4] +=
        at.load(block + row * stride);
    at.store((partial_sums[0] + partial_sums[1]) + (partial_sums[2] + partial_sums[3]), sums);
  });
}

template <class Format>
void pack(const PackArgs& args) {
  const View source = args.source;
  alignas(64) float padded[kBlock * kBlock];
  for (size_t row = 0; row < source.rows; row += kBlock)
    for (size_t column = 0; column < source.columns; column += kBlock) {
      const size_t rows = source.rows - row, columns = min(kBlock, source.columns - column);
      const float* block = source[row] + column;
      size_t stride = source.stride;
      if (rows < kBlock || columns < kBlock) {
        pad_block(block, stride, rows, columns, padded);
        block = padded, stride = kBlock;
      }
      pack_block<Format, false>(block, stride, args.over_columns, args.first_row + row, column);
      pack_block<Format, true>(block, stride, args.over_rows, column, args.first_row + row);
      if (args.column_sums) add_column_sums(block, stride, columns, args.column_sums + column);
    }
}

}  // namespace
}  // namespace halfpint::training
