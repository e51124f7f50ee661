// Implements beam search. As in Marian, each finished hypothesis shrinks its beam by one.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "batch.h"

namespace halfpint {
namespace {

constexpr size_t kMaxBeamSize = 1024;

struct Prefix {
  Ids ids;
  float log_prob = 0;  // Summed over its tokens.
  size_t state = 0;
  Trace trace = {};
};

// A prefix extended by one token.
struct Extension {
  size_t parent;
  int32_t token;
  float log_prob;
};

// Holds the beam of one sentence, which uses `beam_size` decoder states.
class Beam {
 public:
  Beam(const OutputLayer& output, size_t slot, size_t beam_size, size_t max_length, bool traces)
      : output_(output),
        allowed_pieces_(output.allowed_pieces(slot)),
        slot_(slot),
        beam_size_(beam_size),
        max_length_(max_length),
        traces_(traces),
        prefixes_{{{}, 0, slot * beam_size}} {}

  bool has_ended() const { return prefixes_.empty(); }

  void append_active(ActiveList& active) const {
    for (const Prefix& prefix : prefixes_)
      active.push_back({slot_, prefix.state, prefix.ids.size(), prefix.ids.back()});
  }

  // Extends the prefixes by one token. Their logits start at `first_row`. Returns their end row.
  size_t advance(Batch& batch, Activations& logits, size_t first_row) {
    const size_t rows = prefixes_.size();
    std::vector<Prefix> survivors;
    for (const auto& [parent, token, log_prob] : best_extensions(logits, first_row)) {
      Ids ids = prefixes_[parent].ids;
      const size_t length = ids.size() + 1;
      if (token != kEos) ids.push_back(token);
      Trace trace = prefixes_[parent].trace;
      if (traces_ && token != kEos) {
        trace.log_probs.push_back(log_prob - prefixes_[parent].log_prob);
        batch.append_alignment(first_row + parent, trace.alignment);
      }
      if (token == kEos || length >= max_length_)
        finished.push_back({{std::move(ids), double(log_prob) / double(length)}, std::move(trace)});
      else
        survivors.push_back({std::move(ids), log_prob, prefixes_[parent].state, std::move(trace)});
    }
    prefixes_ = std::move(survivors);
    assign_states(batch);
    return first_row + rows;
  }

  std::vector<TracedHypothesis> finished;

 private:
  // Returns the top extensions over all prefixes, best first. The frontier holds each prefix's best
  // token, and the next best is looked up only once that one is selected.
  std::vector<Extension> best_extensions(Activations& logits, size_t first_row) const {
    std::vector<float> log_normalizers;
    const auto pop_best_extension = [&](size_t parent) -> Extension {
      const auto best = output_.best(slot_, logits[first_row + parent]);
      const float token_log_prob = std::exchange(best.logit, -INFINITY) - log_normalizers[parent];
      return {parent, best.token, prefixes_[parent].log_prob + token_log_prob};
    };

    std::vector<Extension> frontier, selected;
    for (size_t parent = 0; parent < prefixes_.size(); ++parent) {
      log_normalizers.push_back(output_.log_sum_exp(slot_, logits[first_row + parent]));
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

  // Gives each prefix a separate decoder state. A parent's first child keeps the parent's, and the
  // other children get copies of it in unused states.
  void assign_states(Batch& batch) {
    const size_t first = slot_ * beam_size_;
    std::vector<const Prefix*> owners(beam_size_);
    for (const Prefix& prefix : prefixes_)
      if (!owners[prefix.state - first]) owners[prefix.state - first] = &prefix;
    size_t free_state = 0;
    for (Prefix& prefix : prefixes_) {
      if (owners[prefix.state - first] == &prefix) continue;
      while (owners[free_state]) ++free_state;
      batch.copy_state(prefix.state, first + free_state);
      prefix.state = first + free_state++;
    }
  }

  const OutputLayer& output_;
  size_t allowed_pieces_, slot_, beam_size_, max_length_;
  bool traces_;
  std::vector<Prefix> prefixes_;
};

std::vector<std::vector<TracedHypothesis>> run_beam_search(const Ensemble& ensemble,
                                                           const std::vector<Ids>& sources,
                                                           const std::vector<size_t>& max_lengths,
                                                           size_t beam_size, bool traces,
                                                           const Poll& poll) {
  check_ids(*ensemble.models.front(), sources, max_lengths.size());
  if (!beam_size || beam_size > kMaxBeamSize)
    throw std::invalid_argument("the beam is empty, or too wide");
  Batch batch(ensemble, sources, beam_size, poll);
  std::vector<std::optional<Beam>> beams(batch.slots());
  std::vector<std::vector<TracedHypothesis>> n_best_lists(sources.size());

  for (ActiveList active, next; batch.refill(active); active.swap(next)) {
    Activations& logits = batch.next_logits(active);
    next.clear();
    for (size_t row = 0; row < active.size();) {
      const size_t slot = active[row].slot, sentence = batch.sentence_in(slot);
      std::optional<Beam>& beam = beams[slot];
      if (active[row].position == 0)
        beam.emplace(batch.output(), slot, beam_size, max_lengths[sentence], traces);
      row = beam->advance(batch, logits, row);
      beam->append_active(next);
      if (beam->has_ended()) n_best_lists[sentence] = std::move(beam->finished);
    }
  }
  return n_best_lists;
}

}  // namespace

std::vector<std::vector<Hypothesis>> beam_search(const Ensemble& ensemble,
                                                 const std::vector<Ids>& sources,
                                                 const std::vector<size_t>& max_lengths,
                                                 size_t beam_size, const Poll& poll) {
  std::vector<std::vector<Hypothesis>> n_best_lists;
  for (auto& n_best :
       run_beam_search(ensemble, sources, max_lengths, beam_size, /*traces=*/false, poll))
    n_best_lists.push_back(without_traces(std::move(n_best)));
  return n_best_lists;
}

std::vector<std::vector<TracedHypothesis>> traced_beam_search(
    const Ensemble& ensemble, const std::vector<Ids>& sources,
    const std::vector<size_t>& max_lengths, size_t beam_size, const Poll& poll) {
  return run_beam_search(ensemble, sources, max_lengths, beam_size, /*traces=*/true, poll);
}

}  // namespace halfpint
