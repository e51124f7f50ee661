// The arithmetic that is built once for each instruction set, and picked at run time.
//
// Kernel sources are compiled with their instruction set's flags, so this header holds plain data
// only: the linker could give an inline function built there to a CPU that cannot run it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace halfpint {

// A word is four bytes: one float, two bf16 values or four 8-bit integers, from successive inputs.
// A packed matrix is a series of panels. Each holds word 0 of 16 outputs, then word 1, and so on.
constexpr size_t kWordBytes = 4;
constexpr size_t kPanelOutputs = 16;
constexpr size_t kOutputMultiple = 64;  // The widest tile. Outputs are padded to it with zeros.

// results[r][o] = (inputs[r] · weights[o]) × (input_scales[r] × weight_scales[o]) + bias[o]
struct Product {
  const char* inputs;
  size_t input_stride;  // In bytes.
  const float* input_scales;
  size_t rows;
  const char* weights;
  size_t words;
  size_t outputs;
  const float* weight_scales;
  const int32_t* weight_sums;  // Of each output's integers; 8-bit matrices only.
  const float* bias;
  float* results;
};

using Multiply = void (*)(const Product&);

// The keys and values that one query attends to: a row of each for every token.
struct Memory {
  const float* const* keys;
  const float* const* values;
  size_t length;
};

// Everything between the products, for one token. Every kernel gives the same bits.
// Rows are padded to a multiple of kOutputMultiple.
struct RowOps {
  float (*round_to_int8)(const float* x, size_t width, int8_t* integers);  // Returns the scale.
  void (*round_to_bf16)(const float* x, size_t width, float* rounded);
  void (*relu)(float* x, size_t width);
  void (*swish)(float* x, size_t width);
  void (*add_and_norm)(float* x, const float* change, const float* gain, const float* bias,
                       size_t width);
  // Advances `state`, and overwrites `candidate` with the block's output.
  void (*ssru)(float* candidate, const float* gate, float* state, size_t width);
  // `scores` is scratch space for `4 * memory.length` floats.
  void (*attend)(const float* query, const Memory& memory, size_t heads, size_t head_width,
                 float* scores, float* mixed);
  size_t (*argmax)(const float* x, size_t width);  // The lowest index among equals.
  float (*log_sum_exp)(const float* x, size_t width);
};

struct Kernel {
  const char* name;
  const RowOps* rows;
  Multiply fp32;
  Multiply int8;
  Multiply bf16;  // Null without bf16 instructions.
};

namespace portable {
extern const RowOps kRowOps;
void multiply_fp32(const Product&);
void multiply_int8(const Product&);
}  // namespace portable

namespace avx2 {
extern const RowOps kRowOps;
void multiply_fp32(const Product&);
void multiply_int8(const Product&);
}  // namespace avx2

namespace avx512 {
void multiply_fp32(const Product&);
void multiply_int8(const Product&);
void multiply_int8_vnni(const Product&);
void multiply_bf16(const Product&);
}  // namespace avx512

}  // namespace halfpint
