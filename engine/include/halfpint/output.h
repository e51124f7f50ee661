// The output layer for one batch: the whole vocabulary, or each sentence's own part of it.
#pragma once

#include "halfpint/model.h"

namespace halfpint {

// A row of logits holds the pieces that all sentences share, then those of its sentence alone.
// So no sentence pays for, or depends on, what the others allow.
class OutputLayer {
 public:
  OutputLayer(const Model& model, bool use_shortlist, const std::vector<Ids>& sources);

  void apply(const Operand& x, const std::vector<size_t>& sentence_of_row, Rows& logits) const;

  // How many pieces a sentence may choose from.
  size_t choices(size_t sentence) const {
    return shared_.pieces.size() + own_[sentence].pieces.size();
  }
  float log_sum_exp(size_t sentence, const float* logits) const;

  struct Choice {
    int32_t piece;
    float& logit;
  };
  // The lowest piece among equals.
  Choice best(size_t sentence, float* logits) const;

 private:
  const RowOps& ops_;
  const Choices& shared_;
  std::vector<Choices> own_;
  size_t widest_ = 0;
};

}  // namespace halfpint
