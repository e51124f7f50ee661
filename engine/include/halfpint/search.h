// Declares the decoding loops. They validate their arguments, and keep no state between calls.
#pragma once

#include <functional>
#include <utility>

#include "halfpint/model.h"

namespace halfpint {

// The models that decode together, by the mean of their logits, and the most sentences that they
// decode at a time. The models must outlive it. Mostly there is just one.
struct Ensemble {
  Ensemble(std::vector<const Model*> members, size_t batch_size);

  std::vector<const Model*> models;
  size_t batch_size;
};

// A callback that runs after each layer. It may throw to cancel the search.
using Poll = std::function<void()>;

// The token ids without EOS, and the mean log-probability per token, EOS included.
using Hypothesis = std::pair<Ids, double>;

// What the model computed for each of a hypothesis's tokens, without EOS.
struct Trace {
  std::vector<float> log_probs;
  std::vector<float> alignment;  // A row per token, with a weight for each source token.
};
using TracedHypothesis = std::pair<Hypothesis, Trace>;

// Returns each sentence's greedy translation, of at most `max_lengths[sentence]` tokens. Unless
// `scores` is set, every score is NaN.
std::vector<Hypothesis> greedy(const Ensemble& ensemble, const std::vector<Ids>& sources,
                               const std::vector<size_t>& max_lengths, bool scores,
                               const Poll& poll);

// Returns at most `beam_size` hypotheses per sentence, in the order in which they finished.
std::vector<std::vector<Hypothesis>> beam_search(const Ensemble& ensemble,
                                                 const std::vector<Ids>& sources,
                                                 const std::vector<size_t>& max_lengths,
                                                 size_t beam_size, const Poll& poll);

// These two search as those above do, and keep each hypothesis's trace.
std::vector<TracedHypothesis> traced_greedy(const Ensemble& ensemble,
                                            const std::vector<Ids>& sources,
                                            const std::vector<size_t>& max_lengths, bool scores,
                                            const Poll& poll);
std::vector<std::vector<TracedHypothesis>> traced_beam_search(
    const Ensemble& ensemble, const std::vector<Ids>& sources,
    const std::vector<size_t>& max_lengths, size_t beam_size, const Poll& poll);

// Force-decodes the targets, and returns each token's log-probability, with no shortlist.
std::vector<std::vector<float>> log_probabilities(const Ensemble& ensemble,
                                                  const std::vector<Ids>& sources,
                                                  const std::vector<Ids>& targets,
                                                  const Poll& poll);

}  // namespace halfpint
