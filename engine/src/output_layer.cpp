#include "output_layer.h"

namespace halfpint {

OutputLayer::OutputLayer(const Model& model, bool use_shortlist, const std::vector<Ids>& sources)
    : ops_(*model.backend.kernel.row_ops),
      shared_(use_shortlist ? model.common : model.vocabulary),
      extra_(sources.size()) {
  if (!use_shortlist) return;
  for (size_t sentence = 0; sentence < sources.size(); ++sentence) {
    extra_[sentence] = {model.embedding, model.shortlist->extra_pieces(sources[sentence])};
    max_extra_ = std::max(max_extra_, extra_[sentence].layer.padded_outputs());
  }
}

void OutputLayer::apply(const QuantizedInput& x, const std::vector<size_t>& sentence_of_row,
                        Activations& logits) const {
  const size_t rows = x.count(), shared_outputs = shared_.layer.padded_outputs();
  logits.resize(rows, shared_outputs + max_extra_);
  shared_.layer.apply(x, {0, rows, logits[0], logits.stride()});
  for (size_t first = 0, end = 0; max_extra_ && first < rows; first = end) {
    const size_t sentence = sentence_of_row[first];
    while (end < rows && sentence_of_row[end] == sentence) ++end;
    extra_[sentence].layer.apply(
        x, {first, end - first, logits[first] + shared_outputs, logits.stride()});
  }
}

float OutputLayer::log_sum_exp(size_t sentence, const float* logits) const {
  return ops_.log_sum_exp(logits,
                          shared_.layer.padded_outputs() + extra_[sentence].layer.padded_outputs());
}

OutputLayer::Candidate OutputLayer::best(size_t sentence, float* logits) const {
  const auto best_of = [&](const VocabSubset& subset, float* subset_logits) -> Candidate {
    const size_t index = ops_.argmax(subset_logits, subset.layer.padded_outputs());
    return {subset.pieces[index], subset_logits[index]};
  };
  const Candidate shared = best_of(shared_, logits);
  if (extra_[sentence].pieces.empty()) return shared;
  const Candidate extra = best_of(extra_[sentence], logits + shared_.layer.padded_outputs());
  const bool extra_wins =
      extra.logit == shared.logit ? extra.token < shared.token : extra.logit > shared.logit;
  return extra_wins ? extra : shared;
}

}  // namespace halfpint
