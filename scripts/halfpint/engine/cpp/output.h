// The output layer for one batch: the whole vocabulary, or each sentence's own part of it.
#pragma once

#include "model.h"

namespace halfpint {

class OutputLayer {
 public:
  // `shortlist` may be null.
  OutputLayer(const Model& model, const Shortlist* shortlist, const std::vector<Ids>& sources);

  // One product serves the batch. `narrow` then moves a sentence's logits to the front of its row,
  // so that no result depends on what the other sentences allow.
  void apply(const Operand& x, Rows& logits) const;
  void narrow(size_t sentence, float* logits) const;

  // How many logits a sentence has, and the piece that one stands for.
  size_t choices(size_t sentence) const {
    return pieces_.empty() ? model_.shape.vocab_size : pieces_[sentence].size();
  }
  int32_t piece(size_t sentence, size_t choice) const {
    return pieces_.empty() ? static_cast<int32_t>(choice) : pieces_[sentence][choice];
  }

 private:
  const Model& model_;
  std::vector<Ids> pieces_;  // Of each sentence. Empty without a shortlist.
  Ids column_of_piece_;
  Linear selected_;
};

}  // namespace halfpint
