#include "output_layer.h"

#include "checks.h"

namespace halfpint {
namespace {

constexpr size_t kBlockLogits = 4096;  // Over all rows.

bool beats(float logit, int32_t token, float best_logit, int32_t best_token) {
  return logit == best_logit ? token < best_token : logit > best_logit;
}

}  // namespace

OutputLayer::OutputLayer(const Model& model, bool use_shortlist, size_t slots)
    : model_(model),
      ops_(*model.backend.kernel.row_ops),
      uses_shortlist_(use_shortlist && model.shortlist),
      shared_(uses_shortlist_ ? model.common : model.vocabulary),
      extra_(slots) {}

void OutputLayer::assign(size_t slot, const Ids& source) {
  if (!uses_shortlist_) return;
  extra_[slot].assign(model_.embedding, model_.shortlist->extra_pieces(source));
  max_extra_ = std::max(max_extra_, extra_[slot].layer.padded_outputs());
}

void OutputLayer::apply(const QuantizedInput& x, const std::vector<size_t>& slot_of_row,
                        Activations& logits) const {
  const size_t rows = x.count(), shared_outputs = shared_.layer.padded_outputs();
  logits.resize(rows, shared_outputs + max_extra_);
  shared_.layer.apply(x, {0, rows}, {0, shared_outputs}, logits[0], logits.stride());
  for (size_t first = 0, end = 0; max_extra_ && first < rows; first = end) {
    const size_t slot = slot_of_row[first];
    while (end < rows && slot_of_row[end] == slot) ++end;
    const Linear& layer = extra_[slot].layer;
    layer.apply(x, {first, end - first}, {0, layer.padded_outputs()},
                logits[first] + shared_outputs, logits.stride());
  }
}

void OutputLayer::find_best(const QuantizedInput& x, const std::vector<size_t>& slot_of_row,
                            const std::function<bool(size_t row)>& forbids_eos, Ids& tokens) {
  tokens.assign(x.count(), kEos);
  best_logits_.assign(x.count(), -INFINITY);
  const auto scan = [&](const VocabSubset& subset, Range rows) {
    const size_t outputs = subset.layer.padded_outputs();
    const size_t block_outputs = round_up(kBlockLogits / rows.count, 4 * kOutputMultiple);
    for (size_t first = 0; first < outputs; first += block_outputs) {
      const size_t count = std::min(block_outputs, outputs - first);
      block_.resize(rows.count, count);
      subset.layer.apply(x, rows, {first, count}, block_[0], block_.stride());
      for (size_t row = rows.first; row < rows.first + rows.count; ++row) {
        float* const logits = block_[row - rows.first];
        if (&subset == &shared_ && first == 0) mask_forbidden_tokens(logits, forbids_eos(row));
        if (ops_.maximum(logits, count) < best_logits_[row]) continue;
        const size_t index = ops_.argmax(logits, count);
        const int32_t token = subset.pieces[first + index];
        if (beats(logits[index], token, best_logits_[row], tokens[row]))
          best_logits_[row] = logits[index], tokens[row] = token;
      }
    }
  };
  scan(shared_, {0, x.count()});
  for (size_t row = 0; row < x.count(); ++row) scan(extra_[slot_of_row[row]], {row, 1});
}

float OutputLayer::log_sum_exp(size_t slot, const float* logits) const {
  return ops_.log_sum_exp(logits,
                          shared_.layer.padded_outputs() + extra_[slot].layer.padded_outputs());
}

OutputLayer::Candidate OutputLayer::best(size_t slot, float* logits) const {
  const auto best_of = [&](const VocabSubset& subset, float* subset_logits) -> Candidate {
    const size_t index = ops_.argmax(subset_logits, subset.layer.padded_outputs());
    return {subset.pieces[index], subset_logits[index]};
  };
  const Candidate shared = best_of(shared_, logits);
  if (extra_[slot].pieces.empty()) return shared;
  const Candidate extra = best_of(extra_[slot], logits + shared_.layer.padded_outputs());
  return beats(extra.logit, extra.token, shared.logit, shared.token) ? extra : shared;
}

}  // namespace halfpint
