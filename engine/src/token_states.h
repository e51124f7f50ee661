// Runs the Transformer's sublayers on a set of tokens. No token's result depends on which other
// tokens are in the set, so any way of batching them gives the same bits.
#pragma once

#include "halfpint/model.h"

namespace halfpint {

struct KeysAndValues {
  Activations keys, values;
};

// Holds pointers into `KeysAndValues`, one per token, so hypotheses share their prefixes' rows.
struct KVCache {
  std::vector<const float*> keys, values;

  void add(const KeysAndValues& from, size_t row) {
    keys.push_back(from.keys[row]);
    values.push_back(from.values[row]);
  }
  void add_all(const KeysAndValues& from) {
    for (size_t row = 0; row < from.keys.count(); ++row) add(from, row);
  }
  void clear() { keys.clear(), values.clear(); }
  KVView slice(size_t begin, size_t end) const {
    return {keys.data() + begin, values.data() + begin, end - begin};
  }
  KVView view() const { return slice(0, keys.size()); }
};

// Each sublayer replaces the states by its output.
class TokenStates {
 public:
  explicit TokenStates(const Model& model)
      : arch_(model.arch),
        ops_(*model.backend.kernel.row_ops),
        block_attention_(model.backend.kernel.block_attention),
        input_(model.backend) {}

  // Starts anew with `count` tokens. `embed(row, state)` fills each, which starts as zeros.
  template <class Embed>
  void assign(size_t count, Embed embed) {
    x_.resize_zeroed(count, arch_.width);
    for (size_t row = 0; row < count; ++row) embed(row, x_[row]);
    input_.assign(x_);
  }

  const float* operator[](size_t row) const { return x_[row]; }
  const QuantizedInput& quantized() const { return input_; }

  void project_kv(const Attention& sublayer, KeysAndValues& kv) const {
    sublayer.key.apply(input_, kv.keys);
    sublayer.value.apply(input_, kv.values);
  }

  template <class KVOfRow>
  void attend(const Attention& sublayer, KVOfRow kv_of_row) {
    sublayer.query.apply(input_, queries_);
    attended_.resize_zeroed(x_.count(), arch_.width);
    for (size_t first = 0, end = 0; first < x_.count(); first = end) {
      const KVView kv = kv_of_row(end++);
      const auto is_same = [&](KVView other) {
        return other.keys == kv.keys && other.length == kv.length;
      };
      while (end < x_.count() && is_same(kv_of_row(end))) ++end;
      attend_to(kv, first, end);
    }
    input_.assign(attended_);
    sublayer.output.apply(input_, sublayer_output_);
    add_and_norm(sublayer.norm);
  }

  // Appends the weights that a row's first head had in the last call of `attend`.
  void append_first_head_weights(size_t row, const KVView& kv, std::vector<float>& weights) {
    scores_.resize(1, 4 * kv.length);
    weights.resize(weights.size() + kv.length);
    ops_.first_head_weights(queries_[row], kv, arch_.width / arch_.heads, scores_[0],
                            &weights[weights.size() - kv.length]);
  }

  // Runs one SSRU step. `cell_of_row` returns the recurrent state to update.
  template <class CellOfRow>
  void recur(const Ssru& sublayer, CellOfRow cell_of_row) {
    sublayer.candidate.apply(input_, sublayer_output_);
    sublayer.gate.apply(input_, hidden_);
    for (size_t row = 0; row < x_.count(); ++row)
      ops_.ssru(sublayer_output_[row], hidden_[row], cell_of_row(row), arch_.width);
    add_and_norm(sublayer.norm);
  }

  void feed_forward(const FeedForward& sublayer) {
    if (arch_.swish) {
      sublayer.expand.apply(input_, hidden_);
      ops_.swish(hidden_[0], hidden_.count() * hidden_.stride());
    } else {
      sublayer.expand.apply(input_, hidden_, /*clamp_min=*/0);
    }
    input_.assign(hidden_);
    if (!arch_.swish) input_.sparsify();
    sublayer.contract.apply(input_, sublayer_output_);
    add_and_norm(sublayer.norm);
  }

 private:
  // Attends from rows that share their keys: in blocks, for as long as those are full enough.
  void attend_to(const KVView& kv, size_t row, size_t end) {
    const size_t head_width = arch_.width / arch_.heads;
    const auto [attend_block, max_queries] = block_attention_;
    while (attend_block && head_width % kBlockHeadWidth == 0 && 2 * (end - row) >= max_queries) {
      const size_t count = std::min(end - row, max_queries);
      scores_.resize(1, max_queries * (head_width + kv.length + 3));
      attend_block({queries_[row], attended_[row], count, queries_.stride(), kv, arch_.heads,
                    head_width, scores_[0]});
      row += count;
    }
    scores_.resize(1, 4 * kv.length);
    for (; row < end; ++row)
      ops_.attend(queries_[row], kv, arch_.heads, head_width, scores_[0], attended_[row]);
  }

  void add_and_norm(const Norm& norm) {
    ops_.add_and_norm(x_[0], sublayer_output_[0], norm.gain.data(), norm.bias.data(), arch_.width,
                      x_.count(), x_.stride());
    input_.assign(x_);
  }

  const Architecture& arch_;
  const RowOps& ops_;
  const BlockAttention block_attention_;
  Activations x_, sublayer_output_, hidden_, queries_, attended_, scores_;
  QuantizedInput input_;  // Between sublayers, it holds the quantized `x_`.
};

}  // namespace halfpint
