// Implements the bf16 GEMM on Intel's AMX. Tile registers 0 to 3 hold a block's four quarters, 4
// and 5 the left operand, and 6 and 7 the right one.
#include "gemm.h"

namespace halfpint::training {
namespace {

constexpr size_t kRowBytes = 4 * kTileSide;

struct alignas(64) TileConfig {
  uint8_t palette = 1, reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileConfig kTileConfig;

void multiply_block_amx(const Block& block) {
  asm volatile("" ::: "memory");  // GCC's tile loads do not declare that they read memory.
  if (const auto [sums, stride] = block.addend; sums) {
    _tile_loadd(0, sums, 4 * stride);
    _tile_loadd(1, sums + kTileSide, 4 * stride);
    _tile_loadd(2, sums + kTileSide * stride, 4 * stride);
    _tile_loadd(3, sums + kTileSide * stride + kTileSide, 4 * stride);
  } else {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  }
  const float *left = block.left, *right = block.right;
  for (size_t tile = 0; tile < block.depth; ++tile, left += kTileWords, right += kTileWords) {
    _tile_loadd(4, left, kRowBytes);
    _tile_stream_loadd(6, right, kRowBytes);
    _tile_dpbf16ps(0, 4, 6);
    _tile_stream_loadd(7, right + block.run_stride, kRowBytes);
    _tile_dpbf16ps(1, 4, 7);
    _tile_loadd(5, left + block.run_stride, kRowBytes);
    _tile_dpbf16ps(2, 5, 6);
    _tile_dpbf16ps(3, 5, 7);
  }
  float* const output = block.output;
  const size_t stride = block.output_stride;
  _tile_stored(0, output, 4 * stride);
  _tile_stored(1, output + kTileSide, 4 * stride);
  _tile_stored(2, output + kTileSide * stride, 4 * stride);
  _tile_stored(3, output + kTileSide * stride + kTileSide, 4 * stride);
}

void gemm_amx(Tiles left, Tiles right, Addend addend, View output, Part part) {
  _tile_loadconfig(&kTileConfig);  // Each time, since PyTorch may have set another.
  gemm<multiply_block_amx, kBlock, 24, 768>(left, right, addend, output, part);
  _tile_release();
}

}  // namespace

const GemmOps kAmxGemm = {2, pack<Bf16Format>, gemm_amx};

}  // namespace halfpint::training
