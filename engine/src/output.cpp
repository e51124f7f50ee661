#include "halfpint/output.h"

namespace halfpint {

OutputLayer::OutputLayer(const Model& model, bool use_shortlist, const std::vector<Ids>& sources)
    : ops_(*model.arithmetic.kernel.rows),
      shared_(use_shortlist ? model.common : model.vocabulary),
      own_(sources.size()) {
  if (!use_shortlist) return;
  for (size_t sentence = 0; sentence < sources.size(); ++sentence) {
    own_[sentence] = {model.embedding, model.shortlist->own(sources[sentence])};
    widest_ = std::max(widest_, own_[sentence].layer.padded_outputs());
  }
}

void OutputLayer::apply(const Operand& x, const std::vector<size_t>& sentence_of_row,
                        Rows& logits) const {
  const size_t rows = x.count(), boundary = shared_.layer.padded_outputs();
  logits.resize(rows, boundary + widest_);
  shared_.layer.apply(x, {0, rows, logits[0], logits.stride()});
  for (size_t first = 0, end = 0; widest_ && first < rows; first = end) {
    const size_t sentence = sentence_of_row[first];
    while (end < rows && sentence_of_row[end] == sentence) ++end;
    own_[sentence].layer.apply(x, {first, end - first, logits[first] + boundary, logits.stride()});
  }
}

float OutputLayer::log_sum_exp(size_t sentence, const float* logits) const {
  return ops_.log_sum_exp(logits,
                          shared_.layer.padded_outputs() + own_[sentence].layer.padded_outputs());
}

OutputLayer::Choice OutputLayer::best(size_t sentence, float* logits) const {
  const auto best_of = [&](const Choices& choices, float* own) -> Choice {
    const size_t place = ops_.argmax(own, choices.layer.padded_outputs());
    return {choices.pieces[place], own[place]};
  };
  const Choice shared = best_of(shared_, logits);
  if (own_[sentence].pieces.empty()) return shared;
  const Choice own = best_of(own_[sentence], logits + shared_.layer.padded_outputs());
  const bool wins = own.logit == shared.logit ? own.piece < shared.piece : own.logit > shared.logit;
  return wins ? own : shared;
}

}  // namespace halfpint
