// Computes the logits of one batch, over the whole vocabulary or over each sentence's shortlist.
#pragma once

#include "halfpint/model.h"

namespace halfpint {

// A row of logits holds the pieces that all sentences share, then the extra pieces of its sentence.
// So no sentence pays for, or depends on, the shortlists of the others.
class OutputLayer {
 public:
  OutputLayer(const Model& model, bool use_shortlist, const std::vector<Ids>& sources);

  void apply(const QuantizedInput& x, const std::vector<size_t>& sentence_of_row,
             Activations& logits) const;

  // Returns how many pieces the sentence may choose from.
  size_t allowed_pieces(size_t sentence) const {
    return shared_.pieces.size() + extra_[sentence].pieces.size();
  }
  float log_sum_exp(size_t sentence, const float* logits) const;

  struct Candidate {
    int32_t token;
    float& logit;
  };
  // Returns the piece with the highest logit. A tie goes to the lowest id.
  Candidate best(size_t sentence, float* logits) const;

 private:
  const RowOps& ops_;
  const VocabSubset& shared_;
  std::vector<VocabSubset> extra_;
  size_t max_extra_ = 0;
};

}  // namespace halfpint
