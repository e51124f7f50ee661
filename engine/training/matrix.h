// Provides the buffers of training: plain matrices, and matrices that are packed for the GEMM.
// They only ever grow, so an update in the steady state allocates nothing.
#pragma once

#include "halfpint/buffer.h"
#include "kernel.h"

namespace halfpint::training {

struct Range {
  size_t first, count;
};

inline View rows_of(View x, Range rows) { return {x[rows.first], rows.count, x.columns, x.stride}; }

// Calls `body` with successive ranges of at most `size`, which together cover `total`.
template <class Body>
void for_each_range(size_t total, size_t size, Body body) {
  for (size_t first = 0; first < total; first += size)
    body(Range{first, std::min(size, total - first)});
}

// Grows `buffer` with some room to spare, as each micro-batch has another size.
template <class T>
T* reserve(Buffer<T>& buffer, size_t size) {
  if (buffer.size() < size) {
    Buffer<T>().swap(buffer);
    buffer.resize(size + size / 8);
  }
  return buffer.data();
}

class Matrix {
 public:
  // Leaves the values undefined.
  View resize(size_t rows, size_t columns) {
    // Rows that are a multiple of 1 KB apart would compete for a few sets of the L1 cache.
    size_t stride = round_up(columns, kTileSide);
    if (stride % 256 == 0) stride += kTileSide;
    return view_ = {reserve(values_, rows * stride), rows, columns, stride};
  }
  View zeros(size_t rows, size_t columns) {
    resize(rows, columns);
    std::fill_n(view_.data, rows * view_.stride, 0.0f);
    return view_;
  }
  View view() const { return view_; }

 private:
  Buffer<float> values_;
  View view_;
};

// One operand of a GEMM. `GemmOps::pack` fills it.
class Operand {
 public:
  Tiles resize(const GemmOps& gemm, Side side, size_t items, size_t depth) {
    const size_t depth_tiles = round_up(depth, kBlock) / gemm.values_per_word / kTileSide;
    const size_t words = round_up(items, kBlock) / kTileSide * depth_tiles * kTileWords;
    return tiles_ = {reserve(words_, words), depth_tiles, side};
  }
  // Returns the operand from an item on, which must be a multiple of kBlock.
  Tiles tiles(size_t first_item = 0) const {
    return {tiles_.words + first_item / kTileSide * tiles_.depth * kTileWords, tiles_.depth,
            tiles_.side};
  }

 private:
  Buffer<float> words_;
  Tiles tiles_;
};

}  // namespace halfpint::training
