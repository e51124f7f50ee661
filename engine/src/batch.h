// Keeps a batch full: as sentences finish, the next ones take their slots. An ensemble's models run
// side by side, and their logits are averaged.
#pragma once

#include <deque>

#include "forward_pass.h"

namespace halfpint {

class Batch {
 public:
  // Only a single model uses its shortlist.
  Batch(const Ensemble& ensemble, const std::vector<Ids>& sources, size_t beam_size,
        const Poll& poll, bool use_shortlist = true);

  // Frees the slots that have no hypothesis in `active`, and appends an empty hypothesis for each
  // sentence that it admits. Returns false once all sentences have finished.
  bool refill(ActiveList& active);
  size_t slots() const { return sentence_of_slot_.size(); }
  size_t sentence_in(size_t slot) const { return sentence_of_slot_[slot]; }

  // These are as in `ForwardPass`. `next_tokens` is for a single model.
  const OutputLayer& output() const { return passes_.front().output(); }
  Activations& next_logits(const ActiveList& active);
  const Ids& next_tokens(const ActiveList& active) { return passes_.front().next_tokens(active); }
  void append_alignment(size_t row, std::vector<float>& weights) {
    passes_.back().append_alignment(row, weights);
  }
  void copy_state(size_t from, size_t to);

 private:
  const std::vector<Ids>& sources_;
  const size_t beam_size_;
  size_t admitted_ = 0;
  std::vector<size_t> sentence_of_slot_;
  std::vector<bool> is_taken_;
  std::deque<ForwardPass> passes_;  // They point into themselves, so they must not move.
};

inline std::vector<Hypothesis> without_traces(std::vector<TracedHypothesis> traced) {
  std::vector<Hypothesis> hypotheses;
  for (TracedHypothesis& entry : traced) hypotheses.push_back(std::move(entry.first));
  return hypotheses;
}

}  // namespace halfpint
