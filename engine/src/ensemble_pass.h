// Runs an ensemble's models side by side, and averages their logits.
#pragma once

#include <deque>

#include "forward_pass.h"

namespace halfpint {

// The methods are those of `ForwardPass`. Only a single model uses its shortlist.
class EnsemblePass {
 public:
  EnsemblePass(const Ensemble& ensemble, const std::vector<Ids>& sources, size_t slots,
               const Poll& poll, bool use_shortlist = true);

  const OutputLayer& output() const { return passes_.front().output(); }
  Activations& step(const ActiveList& active);
  void copy_slot(size_t from, size_t to);

 private:
  std::deque<ForwardPass> passes_;  // They point into themselves, so they must not move.
};

}  // namespace halfpint
