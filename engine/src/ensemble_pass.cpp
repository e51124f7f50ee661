#include "ensemble_pass.h"

#include <stdexcept>

namespace halfpint {

Ensemble::Ensemble(std::vector<const Model*> members) : models(std::move(members)) {
  if (models.empty()) throw std::invalid_argument("an ensemble needs a model");
  for (const Model* model : models)
    if (!model || model->arch.vocab_size != models.front()->arch.vocab_size)
      throw std::invalid_argument("an ensemble's models must share their vocabulary");
}

EnsemblePass::EnsemblePass(const Ensemble& ensemble, const std::vector<Ids>& sources, size_t slots,
                           const Poll& poll, bool use_shortlist) {
  for (const Model* model : ensemble.models) {
    if (model->arch.is_dag()) throw std::invalid_argument("a DAG has no autoregressive search");
    passes_.emplace_back(*model, sources, slots, poll,
                         use_shortlist && ensemble.models.size() == 1);
  }
}

Activations& EnsemblePass::step(const ActiveList& active) {
  Activations& mean = passes_.front().step(active);
  const size_t pieces = output().allowed_pieces(0);
  for (size_t member = 1; member < passes_.size(); ++member) {
    const Activations& logits = passes_[member].step(active);
    const float weight = 1.0f / float(member + 1);
    for (size_t row = 0; row < active.size(); ++row) {
      float* const mean_row = mean[row];
      const float* const logits_row = logits[row];
      for (size_t piece = 0; piece < pieces; ++piece)
        mean_row[piece] += weight * (logits_row[piece] - mean_row[piece]);
    }
  }
  return mean;
}

void EnsemblePass::copy_slot(size_t from, size_t to) {
  for (ForwardPass& pass : passes_) pass.copy_slot(from, to);
}

}  // namespace halfpint
