// Defines the interface of a kernel: the arithmetic that is compiled once for each instruction set,
// and picked at run time.
//
// Kernel sources are compiled with their instruction set's flags, so this header holds plain data
// only. Otherwise the linker could pick a copy of an inline function that this CPU cannot run.
#pragma once

#include <cstddef>
#include <cstdint>

namespace halfpint {

// A word is four bytes: one float, two bf16 values or four int8 values, from successive inputs. A
// packed matrix is a series of panels. A panel holds word 0 of 16 outputs, then word 1, and so on.
constexpr size_t kWordBytes = 4;
constexpr size_t kPanelOutputs = 16;
constexpr size_t kOutputMultiple = 64;  // The widest GEMM tile. Outputs are zero-padded to it.
// Integer rows are padded to whole groups. At 4 bits, a group's weights share a multiplier.
constexpr size_t kGroupInputs = 32;

// A group of 4-bit weights takes five words. The first has the multiplier in both of its halves.
// Each other has eight levels, plus the offset: four in its bytes' low nibbles, then four in the
// high.
constexpr size_t kInt4GroupWords = 5;
constexpr int kNibbleOffset = 8;

constexpr int32_t kEos = 0, kUnknown = 1;

// x86 multiplies unsigned by signed bytes, so its kernels get this added to every int8 weight.
constexpr int kUnsignedOffset = 128;
// In a matrix with one scale, no two adjacent weights add up to more. Bergamot needs that.
constexpr int kSmallPairSum = 32767 / 254;

// This is added to the probability of every transition in a DAG, so that each path has some.
constexpr float kMinTransition = 1e-30f;

// One word of an input row, with its index. The GEMM adds these after the row's dense part. They
// are the outliers that could saturate (see avx2.cpp), or all the nonzero words of a sparse row.
struct SparseWord {
  uint32_t word;
  int32_t inputs;
};

// A list of them needs this much spare room, as it is written in whole vectors.
constexpr size_t kSparseSlack = 8;

// What the GEMM needs to know about a quantized input row, besides its values.
struct RowQuantParams {
  float scale = 1;
  int32_t compensation = 0;  // The accumulators' initial value, which cancels kUnsignedOffset.
  const SparseWord* sparse_begin = nullptr;
  const SparseWord* sparse_end = nullptr;
};

// The arguments of one GEMM, which computes for each row r and output o:
//   results[r][o] = max(clamp_min, (inputs[r] · weights[o]) × (row_params[r].scale × scales[o])
//                                  + bias[o])
struct GemmArgs {
  const char* inputs;
  size_t input_stride;  // In bytes.
  const RowQuantParams* row_params;
  size_t rows;
  bool sparse;  // If true, only each row's sparse words are multiplied.
  const char* weights;
  size_t words;
  size_t outputs;
  const float* scales;
  const float* bias;
  float clamp_min;
  float* results;
  size_t result_stride;
};

// Quantizes the row `x` into `q`. `width` is a multiple of kGroupInputs, and `outliers` has room
// for every word of the row. For 4-bit weights, the values are followed by one word per group: the
// initial value of its two 16-bit sums, which cancels kNibbleOffset.
using QuantizeRowFn = RowQuantParams(const float* x, size_t width, int8_t* q, SparseWord* outliers);
using GemmFn = void(const GemmArgs&);

// The keys and values that one query attends to: one row of each per token.
struct KVView {
  const float* const* keys;
  const float* const* values;
  size_t length;
};

// Some queries that attend to the same keys. A head's width is a multiple of kBlockHeadWidth.
constexpr size_t kBlockHeadWidth = 32;
struct QueryBlock {
  const float* queries;
  float* attended;
  size_t count, stride;  // Of the rows of both.
  KVView kv;
  size_t heads, head_width;
  float* scratch;  // `max_queries` × (`head_width` + `kv.length` + 3) floats.
};

// It gives the same bits as `RowOps::attend`, and is faster if the block is at least half full.
struct BlockAttention {
  void (*attend)(const QueryBlock&) = nullptr;  // Null where vectors are too narrow to gain.
  size_t max_queries = 0;
};

// The operations between the GEMMs, each on one token's row. Every kernel gives the same bits. Rows
// are padded to a multiple of kOutputMultiple.
struct RowOps {
  void (*round_to_bf16)(const float* x, size_t width, float* rounded);
  void (*narrow_to_bf16)(const float* x, size_t width, uint16_t* rounded);
  void (*swish)(float* x, size_t width);
  // This one takes `rows` rows that are `stride` apart, so that their sums overlap in time.
  void (*add_and_norm)(float* x, const float* sublayer_output, const float* gain, const float* bias,
                       size_t width, size_t rows, size_t stride);
  // Runs one SSRU step: updates `state`, and overwrites `candidate` with the sublayer's output.
  void (*ssru)(float* candidate, const float* gate, float* state, size_t width);
  // Computes multi-head attention for one query. `scores` is a row for `4 * kv.length` floats.
  void (*attend)(const float* query, const KVView& kv, size_t heads, size_t head_width,
                 float* scores, float* attended);
  // Computes the first head's attention weights, one per key. `scores` is as for `attend`.
  void (*first_head_weights)(const float* query, const KVView& kv, size_t head_width, float* scores,
                             float* weights);
  // Computes a DAG vertex's transition probabilities: its heads' attention weights over `kv.keys`,
  // mixed by the softmax of `gates`. `scores` is as for `attend`.
  void (*link)(const float* query, const float* gates, const KVView& kv, size_t heads,
               size_t head_width, float* scores, float* probabilities);
  float (*maximum)(const float* x, size_t width);
  size_t (*argmax)(const float* x, size_t width);  // A tie goes to the lowest index.
  float (*log_sum_exp)(const float* x, size_t width);
  // Appends a quantized row's nonzero words to a list, and returns the list's new end.
  SparseWord* (*list_nonzero_words)(const char* row, size_t words, SparseWord* list);
};

struct IntegerOps {
  int weight_offset = 0;
  QuantizeRowFn* quantize = nullptr;
  GemmFn* gemm = nullptr;
  float sparse_threshold = 0.7f;  // The sparse GEMM is faster below this share of nonzero words.
  QuantizeRowFn* quantize_for_small_pairs = nullptr;  // If it helps that kSmallPairSum holds.
};

struct Kernel {
  const char* name;
  const RowOps* row_ops;
  GemmFn* fp32;
  IntegerOps int8;
  GemmFn* bf16 = nullptr;  // Null without bf16 instructions.
  IntegerOps int4 = {};    // Empty unless packed weights are faster than their expansion to int8.
  BlockAttention block_attention = {};
};

}  // namespace halfpint
