// Defines the interface of a training kernel: the GEMM, and the fused operations between GEMMs with
// their gradients. Each instruction set has one, which is picked at run time.
//
// Kernel sources are compiled with their instruction set's flags, so this header holds no function
// that the linker could share between them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace halfpint::training {

// A view of a row-major fp32 matrix. Activations have one row per token, and no padding tokens.
struct View {
  float* data = nullptr;
  size_t rows = 0, columns = 0, stride = 0;

  [[gnu::always_inline]] float* operator[](size_t row) const { return data + row * stride; }
};

// A GEMM's operands are packed into tiles of 16 by 16 words. A word is four bytes: one float, or
// two bf16 values that are neighbours along the axis that the GEMM sums over, its depth. A left
// operand's tile has a row of words for each of 16 items; a right operand's is the transpose of
// that. This is AMX's layout, and it suits FMA kernels too. The tiles of 16 items are contiguous.
constexpr size_t kTileSide = 16, kTileWords = kTileSide * kTileSide;
constexpr size_t kBlock = 32;  // Both axes of an operand are zero-padded to a multiple of this.

enum class Side { left, right };

struct Tiles {
  float* words = nullptr;
  size_t depth = 0;  // In tiles.
  Side side = Side::left;
};

// One pass over some rows of a matrix writes each of the outputs that is not null.
struct PackArgs {
  View source;
  size_t first_row;    // Where `source` starts in the whole matrix: a multiple of kBlock.
  Tiles over_columns;  // The operand of a GEMM that sums over the matrix's columns.
  Tiles over_rows;     // The operand of a GEMM that sums over its rows.
  float* column_sums;  // The rows are added to this, which gives a bias's gradient.
};

// What a GEMM adds its product to: nothing, a bias (whose stride is 0), or its own output.
struct Addend {
  const float* data = nullptr;
  size_t stride = 0;
};

// The part of its output that a GEMM computes. A triangle includes the diagonal's whole blocks.
enum class Part { whole, lower_triangle };

struct GemmOps {
  size_t values_per_word;
  void (*pack)(const PackArgs&);
  void (*gemm)(Tiles left, Tiles right, Addend addend, View output, Part);
};

// Dropout hashes a token's key, the layer's `site` and the column. So no mask is stored, and none
// depends on how an update is split among threads.
struct Dropout {
  float probability;
  const uint32_t* token_keys;
  uint32_t site;
};

struct NormArgs {
  const float *gain, *bias;
  View normalized;         // The forward pass saves these two for the backward pass.
  float* inverse_stddevs;  // One per row.
  Dropout dropout;
};

// Which keys a query may not attend to.
enum class Mask { none, later, earlier };

// The word alignment that guides the first head. A query links to the keys of its own group, and
// group 0 has no links.
struct AlignmentGuide {
  const uint32_t *query_groups = nullptr, *key_groups = nullptr;  // Null if nothing guides it.
  float scale = 0;                                                // Of the loss's gradient.
};

// One sentence's attention. The backward pass recomputes the weights, which grow with length².
struct AttentionArgs {
  View queries, keys, values;
  size_t heads;
  Mask mask;
  float* scratch;  // 2 × queries × (keys + head width) floats, each size rounded up to 16.
  AlignmentGuide guide = {};
};

// One sentence's links in a DAG. Query i is vertex i, and key k is vertex k + 1.
struct LinkArgs {
  AttentionArgs attention;  // It has no values.
  View gates;
  float* gate_scratch;  // heads × queries floats, each size rounded up to 16.
};

// One token's target distribution: the smoothed label, blended with a teacher's distribution.
struct Target {
  uint32_t label;
  float label_smoothing;
  float* teacher_logits;  // Null without a teacher. They are overwritten.
  float teacher_weight;
};

struct AdamWArgs {
  float *weights, *first_moment, *second_moment;
  const float* gradient;
  size_t size;
  float gradient_scale, decay_factor, beta1, beta2, step_size, second_correction, epsilon;
};

// A backward function takes the gradient of the forward function's output.
struct FusedOps {
  // x = dropout(x × scale + encodings[position]).
  void (*add_positions)(View x, float scale, View encodings, const uint32_t* positions, Dropout);
  void (*add_positions_backward)(View gradient, float scale, Dropout);

  // x = layer_norm(x + dropout(branch)). Backward, `gradient` becomes that of the old x.
  void (*add_and_norm)(View x, View branch, const NormArgs&);
  void (*add_and_norm_backward)(View gradient, View branch_gradient, const NormArgs&,
                                float* gain_gradient, float* bias_gradient);

  // Both activations work in place. `mask` needs an element for every 8 columns of each row.
  void (*relu)(View x, uint16_t* mask);
  void (*relu_backward)(View gradient, const uint16_t* mask);
  void (*swish)(View x, View derivatives);
  void (*swish_backward)(View gradient, View derivatives);

  float (*attend)(const AttentionArgs&, View attended);  // Returns the guided alignment loss.
  void (*attend_backward)(const AttentionArgs&, View gradient, View query_gradient,
                          View key_gradient, View value_gradient);

  // Computes the links' probabilities, as [key][query]. Backward, `posteriors` says how likely each
  // link is to lie on the target's path, and the loss is `scale` times the negative log-likelihood.
  void (*link)(const LinkArgs&, View transitions);
  void (*link_backward)(const LinkArgs&, View transitions, View posteriors, float scale,
                        View query_gradient, View key_gradient, View gate_gradient);

  // Scans one sentence. `gates` get their sigmoid. Backward, the inputs become their gradients.
  void (*ssru)(View gates, View candidates, View states, View output);
  void (*ssru_backward)(View gates, View candidates, View states, View gradient);

  // Replaces logits by their exponentials, of which the largest is 1, and returns one over the sum.
  float (*exponentiate)(float* logits, size_t size);
  // Returns one token's loss, and replaces its logits by their gradient times `scale`.
  float (*cross_entropy)(float* logits, size_t size, const Target&, float scale);
  // Returns KL(p‖q) + KL(q‖p) for the softmaxes of two rows of logits, and writes each row's
  // gradient times `scale`.
  float (*symmetric_kl)(const float* p_logits, const float* q_logits, size_t size, float scale,
                        float* p_gradient, float* q_gradient);

  // These quantize and dequantize: to int8 with a scale per row, or to multiples of `grid_steps`. A
  // `grid_steps` with no columns holds one step for the whole matrix.
  void (*fake_quantize_rows)(View x, View output);
  void (*fake_quantize_to_grid)(View x, View grid_steps, float max_level, View output);
  float (*per_tensor_step)(View weights);

  void (*adamw)(const AdamWArgs&);
  // y = a × x + b × y. If b is 0, y is not read.
  void (*scale_and_add)(float a, const float* x, float b, float* y, size_t size);
  float (*sum_of_squares)(const float* x, size_t size);
};

struct Kernel {
  const char* name;
  const GemmOps& gemm;
  const FusedOps& ops;
};

extern const GemmOps kAvx2Gemm, kAvx512Gemm, kAvx512Bf16Gemm, kAmxGemm;
extern const FusedOps kAvx2Ops, kAvx512Ops;

}  // namespace halfpint::training
