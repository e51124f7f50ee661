// Computes the logits of one batch, over the whole vocabulary or over each sentence's shortlist.
#pragma once

#include <functional>

#include "halfpint/model.h"

namespace halfpint {

// A row of logits holds the pieces that all sentences share, then the extra pieces of its sentence.
// So no sentence pays for, or depends on, the shortlists of the others.
class OutputLayer {
 public:
  OutputLayer(const Model& model, bool use_shortlist, size_t slots);

  // Gathers the extra pieces of the sentence that takes this slot of the batch.
  void assign(size_t slot, const Ids& source);

  void apply(const QuantizedInput& x, const std::vector<size_t>& slot_of_row,
             Activations& logits) const;
  // Finds each row's best token that may be emitted. It holds only one block of logits at a time,
  // so they never leave the CPU's cache.
  void find_best(const QuantizedInput& x, const std::vector<size_t>& slot_of_row,
                 const std::function<bool(size_t row)>& forbids_eos, Ids& tokens);

  // Returns how many pieces the sentence may choose from.
  size_t allowed_pieces(size_t slot) const {
    return shared_.pieces.size() + extra_[slot].pieces.size();
  }
  float log_sum_exp(size_t slot, const float* logits) const;

  struct Candidate {
    int32_t token;
    float& logit;
  };
  // Returns the piece with the highest logit. A tie goes to the lowest id.
  Candidate best(size_t slot, float* logits) const;

 private:
  const Model& model_;
  const RowOps& ops_;
  const bool uses_shortlist_;
  const VocabSubset& shared_;
  std::vector<VocabSubset> extra_;
  size_t max_extra_ = 0;

  Activations block_;
  std::vector<float> best_logits_;
};

}  // namespace halfpint
