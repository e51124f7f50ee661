#include "layers.h"

#include <cmath>
#include <stdexcept>

namespace halfpint::training {
namespace {

Linear projection(Workspace& workspace, const std::string& name, bool biased = true) {
  return {workspace, name, workspace.weights.arch.width, workspace.weights.arch.width, biased};
}

View resize_like(Matrix& matrix, View x) { return matrix.resize(x.rows, x.columns); }

}  // namespace

AddAndNorm::AddAndNorm(Workspace& workspace, const std::string& sublayer)
    : workspace_(workspace),
      gain_(workspace.weights.find(sublayer + ".norm.weight", 1, workspace.weights.arch.width)),
      bias_(workspace.weights.find(sublayer + ".norm.bias", 1, workspace.weights.arch.width)),
      site_(workspace.dropout_sites++) {}

void AddAndNorm::forward(View x, View branch, const Sentences& sentences) {
  args_ = {gain_.values.data, bias_.values.data, resize_like(normalized_, x),
           reserve(inverse_stddevs_, x.rows),
           Dropout{workspace_.dropout, sentences.dropout_keys.data(), site_}};
  workspace_.ops.add_and_norm(x, branch, args_);
}

View AddAndNorm::backward(View gradient) {
  const View branch_gradient = resize_like(workspace_.branch, gradient);
  workspace_.ops.add_and_norm_backward(gradient, branch_gradient, args_,
                                       workspace_.gradient_of(gain_),
                                       workspace_.gradient_of(bias_));
  return branch_gradient;
}

FeedForward::FeedForward(Workspace& workspace, const std::string& name)
    : workspace_(workspace),
      expand_(workspace, name + ".expand", workspace.weights.arch.feed_forward,
              workspace.weights.arch.width),
      contract_(workspace, name + ".contract", workspace.weights.arch.width,
                workspace.weights.arch.feed_forward),
      norm_(workspace, name),
      mask_stride_((workspace.weights.arch.feed_forward + 7) / 8) {}

// The hidden layer exists in fp32 only a panel at a time, and is activated and packed at once.
void FeedForward::forward(View x, const Sentences& sentences) {
  const Architecture& arch = workspace_.weights.arch;
  input_.assign(workspace_, x);
  hidden_.resize(workspace_, x.rows, arch.feed_forward);
  if (arch.swish)
    derivatives_.resize(x.rows, arch.feed_forward);
  else
    reserve(relu_mask_, x.rows * mask_stride_);
  for_each_range(x.rows, expand_.panel_rows(), [&](Range rows) {
    const View panel = workspace_.panel.resize(rows.count, arch.feed_forward);
    expand_.forward(input_, panel, rows.first);
    if (arch.swish)
      workspace_.ops.swish(panel, rows_of(derivatives_.view(), rows));
    else
      workspace_.ops.relu(panel, mask_of(rows.first));
    hidden_.set_rows(workspace_, rows.first, panel);
  });
  const View branch = resize_like(workspace_.branch, x);
  contract_.forward(hidden_, branch);
  norm_.forward(x, branch, sentences);
}

void FeedForward::backward(View gradient) {
  const Architecture& arch = workspace_.weights.arch;
  OutputGradient &branch = workspace_.output_gradient, &hidden = workspace_.hidden_gradient;
  contract_.assign_gradient(branch, norm_.backward(gradient));
  contract_.backward_weights(hidden_, branch);
  expand_.resize_gradient(hidden, gradient.rows);
  for_each_range(gradient.rows, expand_.panel_rows(), [&](Range rows) {
    const View panel = workspace_.panel.resize(rows.count, arch.feed_forward);
    contract_.backward_input(branch, panel, false, rows.first);
    if (arch.swish)
      workspace_.ops.swish_backward(panel, rows_of(derivatives_.view(), rows));
    else
      workspace_.ops.relu_backward(panel, mask_of(rows.first));
    expand_.set_gradient_rows(hidden, rows.first, panel);
  });
  expand_.backward_weights(input_, hidden);
  expand_.backward_input(hidden, gradient, true);
}

Attention::Attention(Workspace& workspace, const std::string& name, Mask mask)
    : workspace_(workspace),
      mask_(mask),
      query_(projection(workspace, name + ".query")),
      key_(projection(workspace, name + ".key")),
      value_(projection(workspace, name + ".value")),
      output_(projection(workspace, name + ".output")),
      norm_(workspace, name) {}

void Attention::forward(View x, const Sentences& sentences, Memory memory) {
  memory_ = &memory.states, query_sentences_ = &sentences, key_sentences_ = &memory.sentences;
  input_.assign(workspace_, x);
  query_.forward(input_, resize_like(queries_, x));
  key_.forward(memory.states, keys_.resize(memory.sentences.tokens(), x.columns));
  value_.forward(memory.states, values_.resize(memory.sentences.tokens(), x.columns));

  const View branch = resize_like(workspace_.branch, x);
  alignment_loss_ = 0;
  for (size_t i = 0; i < sentences.sentences.size(); ++i)
    alignment_loss_ += workspace_.ops.attend(args_for(i), rows_of(branch, sentences.sentences[i]));
  attended_.assign(workspace_, branch);
  output_.forward(attended_, branch);
  norm_.forward(x, branch, sentences);
}

void Attention::backward(View gradient, View memory_gradient) {
  const View branch = norm_.backward(gradient);
  output_.backward(attended_, branch, branch, false);

  const View queries = resize_like(workspace_.query_gradient, queries_.view());
  const View keys = resize_like(workspace_.key_gradient, keys_.view());
  const View values = resize_like(workspace_.value_gradient, values_.view());
  for (size_t i = 0; i < query_sentences_->sentences.size(); ++i) {
    const Range query_rows = query_sentences_->sentences[i],
                key_rows = key_sentences_->sentences[i];
    workspace_.ops.attend_backward(args_for(i), rows_of(branch, query_rows),
                                   rows_of(queries, query_rows), rows_of(keys, key_rows),
                                   rows_of(values, key_rows));
  }
  query_.backward(input_, queries, gradient, true);
  key_.backward(*memory_, keys, memory_gradient, true);
  value_.backward(*memory_, values, memory_gradient, true);
}

AttentionArgs Attention::args_for(size_t sentence) const {
  const Range queries = query_sentences_->sentences[sentence],
              keys = key_sentences_->sentences[sentence];
  AttentionArgs args =
      workspace_.attention(rows_of(queries_.view(), queries), rows_of(keys_.view(), keys),
                           rows_of(values_.view(), keys), mask_);
  if (guide_scale_)
    args.guide = {&query_sentences_->alignment_groups[queries.first],
                  &key_sentences_->alignment_groups[keys.first], guide_scale_};
  return args;
}

Ssru::Ssru(Workspace& workspace, const std::string& name)
    : workspace_(workspace),
      candidate_(projection(workspace, name + ".candidate", false)),
      gate_(projection(workspace, name + ".gate")),
      norm_(workspace, name) {}

void Ssru::forward(View x, const Sentences& sentences) {
  sentences_ = &sentences;
  const View gates = resize_like(gates_, x), candidates = resize_like(candidates_, x);
  const View states = resize_like(states_, x), branch = resize_like(workspace_.branch, x);
  input_.assign(workspace_, x);
  gate_.forward(input_, gates);
  candidate_.forward(input_, candidates);
  for (const Range rows : sentences.sentences)
    workspace_.ops.ssru(rows_of(gates, rows), rows_of(candidates, rows), rows_of(states, rows),
                        rows_of(branch, rows));
  norm_.forward(x, branch, sentences);
}

void Ssru::backward(View gradient) {
  const View branch = norm_.backward(gradient);
  for (const Range rows : sentences_->sentences)
    workspace_.ops.ssru_backward(rows_of(gates_.view(), rows), rows_of(candidates_.view(), rows),
                                 rows_of(states_.view(), rows), rows_of(branch, rows));
  gate_.backward(input_, gates_.view(), gradient, true);
  candidate_.backward(input_, candidates_.view(), gradient, true);
}

Embedding::Embedding(Workspace& workspace, bool shifted)
    : workspace_(workspace),
      table_(workspace.weights.find("embedding.weight", workspace.weights.arch.vocab_size,
                                    workspace.weights.arch.width)),
      shifted_(shifted),
      site_(workspace.dropout_sites++),
      scale_(std::sqrt(float(workspace.weights.arch.width))) {}

size_t Embedding::token_at(size_t row) const {
  if (!shifted_) return sentences_->ids[row];
  return sentences_->positions[row] ? sentences_->ids[row - 1] : kNoToken;
}

View Embedding::forward(const Sentences& sentences) {
  sentences_ = &sentences;
  const Weights& weights = workspace_.weights;
  const View x = output_.resize(sentences.tokens(), weights.arch.width);
  for (size_t row = 0; row < x.rows; ++row) {
    if (sentences.ids[row] >= weights.arch.vocab_size)
      throw std::invalid_argument("a token id is outside the vocabulary");
    if (sentences.positions[row] >= weights.encodings.rows)
      throw std::invalid_argument("a sentence is longer than the positional encodings");
    if (const size_t token = token_at(row); token == kNoToken)
      std::fill_n(x[row], x.columns, 0.0f);
    else
      std::copy_n(weights.effective_rows(table_, {token, 1}, workspace_.quantized).data, x.columns,
                  x[row]);
  }
  workspace_.ops.add_positions(x, scale_, weights.encodings, sentences.positions.data(), dropout());
  return x;
}

void Embedding::backward(View gradient) {
  workspace_.ops.add_positions_backward(gradient, scale_, dropout());
  float* const table_gradient = workspace_.gradient_of(table_);
  for (size_t row = 0; row < gradient.rows; ++row)
    if (const size_t token = token_at(row); token != kNoToken)
      workspace_.ops.scale_and_add(1, gradient[row], 1, table_gradient + token * gradient.columns,
                                   gradient.columns);
}

}  // namespace halfpint::training
