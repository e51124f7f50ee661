// Implements beam search. As in Marian, each finished hypothesis shrinks its beam by one.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "ensemble_pass.h"

namespace halfpint {
namespace {

constexpr size_t kMaxBeamSize = 1024;

struct Prefix {
  Ids ids;
  float log_prob = 0;  // Summed over its tokens.
  size_t slot = 0;
};

// A prefix extended by one token.
struct Extension {
  size_t parent;
  int32_t token;
  float log_prob;
};

// Holds the beam of one sentence, which uses `beam_size` decoder slots.
class Beam {
 public:
  Beam(const OutputLayer& output, size_t sentence, size_t beam_size, size_t max_length)
      : output_(output),
        allowed_pieces_(output.allowed_pieces(sentence)),
        sentence_(sentence),
        beam_size_(beam_size),
        max_length_(max_length),
        prefixes_{{{}, 0, sentence * beam_size}} {}

  void append_active(ActiveList& active) const {
    for (const Prefix& prefix : prefixes_)
      active.push_back(
          {sentence_, prefix.slot, prefix.ids.empty() ? Model::kNoToken : prefix.ids.back()});
  }

  // Extends the prefixes by one token. Their logits start at `first_row`. Returns their end row.
  size_t advance(EnsemblePass& forward, Activations& logits, size_t first_row) {
    const size_t rows = prefixes_.size();
    if (!rows) return first_row;
    std::vector<Prefix> survivors;
    for (const auto& [parent, token, log_prob] : best_extensions(logits, first_row)) {
      Ids ids = prefixes_[parent].ids;
      const size_t length = ids.size() + 1;
      if (token != kEos) ids.push_back(token);
      if (token == kEos || length >= max_length_)
        finished.emplace_back(std::move(ids), double(log_prob) / double(length));
      else
        survivors.push_back({std::move(ids), log_prob, prefixes_[parent].slot});
    }
    prefixes_ = std::move(survivors);
    assign_slots(forward);
    return first_row + rows;
  }

  std::vector<Hypothesis> finished;

 private:
  // Returns the top extensions over all prefixes, best first. The frontier holds each prefix's best
  // token, and the next best is looked up only once that one is selected.
  std::vector<Extension> best_extensions(Activations& logits, size_t first_row) const {
    std::vector<float> log_normalizers;
    const auto pop_best_extension = [&](size_t parent) -> Extension {
      const auto best = output_.best(sentence_, logits[first_row + parent]);
      const float token_log_prob = std::exchange(best.logit, -INFINITY) - log_normalizers[parent];
      return {parent, best.token, prefixes_[parent].log_prob + token_log_prob};
    };

    std::vector<Extension> frontier, selected;
    for (size_t parent = 0; parent < prefixes_.size(); ++parent) {
      log_normalizers.push_back(output_.log_sum_exp(sentence_, logits[first_row + parent]));
      mask_forbidden_tokens(logits[first_row + parent], prefixes_[parent].ids.empty());
      frontier.push_back(pop_best_extension(parent));
    }
    const size_t available =
        prefixes_[0].ids.empty() ? allowed_pieces_ - 2 : frontier.size() * (allowed_pieces_ - 1);
    const size_t count = std::min(beam_size_ - finished.size(), available);
    while (true) {
      const auto best = std::max_element(frontier.begin(), frontier.end(),
                                         [](auto& a, auto& b) { return a.log_prob < b.log_prob; });
      selected.push_back(*best);
      if (selected.size() == count) return selected;
      *best = pop_best_extension(best->parent);
    }
  }

  // Gives each prefix a separate slot. A parent's first child keeps the parent's slot, and the
  // other children get copies of it in unused slots.
  void assign_slots(EnsemblePass& forward) {
    const size_t first = sentence_ * beam_size_;
    std::vector<const Prefix*> owners(beam_size_);
    for (const Prefix& prefix : prefixes_)
      if (!owners[prefix.slot - first]) owners[prefix.slot - first] = &prefix;
    size_t free_slot = 0;
    for (Prefix& prefix : prefixes_) {
      if (owners[prefix.slot - first] == &prefix) continue;
      while (owners[free_slot]) ++free_slot;
      forward.copy_slot(prefix.slot, first + free_slot);
      prefix.slot = first + free_slot++;
    }
  }

  const OutputLayer& output_;
  size_t allowed_pieces_, sentence_, beam_size_, max_length_;
  std::vector<Prefix> prefixes_;
};

}  // namespace

std::vector<std::vector<Hypothesis>> beam_search(const Ensemble& ensemble,
                                                 const std::vector<Ids>& sources,
                                                 const std::vector<size_t>& max_lengths,
                                                 size_t beam_size, const Poll& poll) {
  check_ids(*ensemble.models.front(), sources, max_lengths.size());
  if (!beam_size || beam_size > kMaxBeamSize)
    throw std::invalid_argument("the beam is empty, or too wide");
  EnsemblePass forward(ensemble, sources, sources.size() * beam_size, poll);
  std::vector<Beam> beams;
  for (size_t sentence = 0; sentence < sources.size(); ++sentence)
    beams.emplace_back(forward.output(), sentence, beam_size, max_lengths[sentence]);

  for (ActiveList active;; active.clear()) {
    for (const Beam& beam : beams) beam.append_active(active);
    if (active.empty()) break;
    Activations& logits = forward.step(active);
    size_t row = 0;
    for (Beam& beam : beams) row = beam.advance(forward, logits, row);
  }

  std::vector<std::vector<Hypothesis>> n_best_lists;
  for (Beam& beam : beams) n_best_lists.push_back(std::move(beam.finished));
  return n_best_lists;
}

}  // namespace halfpint
