#include "batch.h"

#include <algorithm>
#include <stdexcept>

namespace halfpint {
namespace {

constexpr size_t kMaxHypotheses = 256;  // More are no faster, and would delay a poll.
constexpr size_t kRefillDivisor = 4;    // The encoder is slow on one short sentence at a time.

}  // namespace

Ensemble::Ensemble(std::vector<const Model*> members, size_t batch_size)
    : models(std::move(members)), batch_size(batch_size) {
  if (models.empty() || !batch_size)
    throw std::invalid_argument("an ensemble needs a model, and room for a sentence");
  for (const Model* model : models)
    if (!model || model->arch.vocab_size != models.front()->arch.vocab_size)
      throw std::invalid_argument("an ensemble's models must share their vocabulary");
}

Batch::Batch(const Ensemble& ensemble, const std::vector<Ids>& sources, size_t beam_size,
             const Poll& poll, bool use_shortlist)
    : sources_(sources),
      beam_size_(beam_size),
      sentence_of_slot_(std::min(
          {sources.size(), ensemble.batch_size, std::max<size_t>(kMaxHypotheses / beam_size, 1)})) {
  for (const Model* model : ensemble.models) {
    if (model->arch.is_dag()) throw std::invalid_argument("a DAG has no autoregressive search");
    passes_.emplace_back(*model, slots(), beam_size, poll,
                         use_shortlist && ensemble.models.size() == 1);
  }
}

bool Batch::refill(ActiveList& active) {
  if (admitted_ == sources_.size()) return !active.empty();
  is_taken_.assign(slots(), false);
  for (const ActiveHypothesis& hyp : active) is_taken_[hyp.slot] = true;
  const size_t free_slots = std::count(is_taken_.begin(), is_taken_.end(), false);
  if (free_slots * kRefillDivisor < slots()) return true;

  std::vector<Arrival> arrivals;
  for (size_t slot = 0; slot < slots() && admitted_ < sources_.size(); ++slot) {
    if (is_taken_[slot]) continue;
    sentence_of_slot_[slot] = admitted_;
    arrivals.push_back({slot, sources_[admitted_++]});
    active.push_back({slot, slot * beam_size_});
  }
  for (ForwardPass& pass : passes_) pass.admit(arrivals);
  return true;
}

Activations& Batch::next_logits(const ActiveList& active) {
  Activations& mean = passes_.front().next_logits(active);
  const size_t pieces = output().allowed_pieces(0);
  for (size_t member = 1; member < passes_.size(); ++member) {
    const Activations& logits = passes_[member].next_logits(active);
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

void Batch::copy_state(size_t from, size_t to) {
  for (ForwardPass& pass : passes_) pass.copy_state(from, to);
}

}  // namespace halfpint
