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
constexpr size_t kInt8InputMultiple = 32;

// x86 multiplies unsigned by signed bytes, so its kernels get every weight with this added.
constexpr int kUnsignedOffset = 128;

// A word of inputs that was taken out of its row, and is multiplied after it: one that could
// saturate (see avx2.cpp), or any that is not zero in a sparse row.
struct Spill {
  uint32_t word;
  int32_t inputs;
};

// What a product needs to know of an input row, beside its values.
struct RowFacts {
  float scale = 1;
  int32_t start = 0;  // Of each sum. It cancels the weights' offset.
  const Spill* spills = nullptr;
  const Spill* spills_end = nullptr;
};

// results[r][o] = max(floor, (inputs[r] · weights[o]) × (facts[r].scale × scales[o]) + bias[o])
struct Product {
  const char* inputs;
  size_t input_stride;  // In bytes.
  const RowFacts* facts;
  size_t rows;
  bool sparse;  // The rows are all in their spills.
  const char* weights;
  size_t words;
  size_t outputs;
  const float* scales;
  const float* bias;
  float floor;
  float* results;
  size_t result_stride;
};

// `width` is a multiple of kInt8InputMultiple, and `spills` has room for one a word.
using RoundToInt8 = RowFacts (*)(const float* x, size_t width, int8_t* integers, Spill* spills);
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
  void (*round_to_bf16)(const float* x, size_t width, float* rounded);
  void (*narrow_to_bf16)(const float* x, size_t width, uint16_t* rounded);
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

struct Int8Ops {
  int weight_offset;
  RoundToInt8 round;
  Multiply multiply;
  float sparse_below = 0.7f;  // The share of words in use under which skipping the others pays.
};

struct Kernel {
  const char* name;
  const RowOps* rows;
  Multiply fp32;
  Int8Ops int8;
  Multiply bf16;  // Null without bf16 instructions.
};

namespace portable {
extern const RowOps kRowOps;
RowFacts round_to_int8(const float*, size_t, int8_t*, Spill*);
void multiply_fp32(const Product&);
void multiply_int8(const Product&);
}  // namespace portable

namespace neon {
void multiply_fp32(const Product&);
void multiply_int8(const Product&);
}  // namespace neon

namespace avx2 {
extern const RowOps kRowOps;
RowFacts round_to_int8(const float*, size_t, int8_t*, Spill*);
RowFacts round_to_int8_and_spill(const float*, size_t, int8_t*, Spill*);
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
