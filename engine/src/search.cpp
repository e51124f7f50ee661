#include "halfpint/search.h"

#include <cmath>

#include "ensemble_pass.h"

namespace halfpint {
namespace {

// Runs decoder steps until every sentence has finished. `next_token(hyp, logits)` sets the
// hypothesis's last token, and returns whether its sentence continues.
template <class NextToken>
void decode(EnsemblePass& forward, size_t sentences, NextToken next_token) {
  ActiveList active;
  for (size_t sentence = 0; sentence < sentences; ++sentence)
    active.push_back({sentence, sentence});
  while (!active.empty()) {
    Activations& logits = forward.step(active);
    size_t kept = 0;
    for (size_t row = 0; row < active.size(); ++row)
      if (next_token(active[row], logits[row])) active[kept++] = active[row];
    active.resize(kept);
  }
}

}  // namespace

std::vector<Hypothesis> greedy(const Ensemble& ensemble, const std::vector<Ids>& sources,
                               const std::vector<size_t>& max_lengths, bool scores,
                               const Poll& poll) {
  check_ids(*ensemble.models.front(), sources, max_lengths.size());
  std::vector<Hypothesis> results(sources.size());

  EnsemblePass forward(ensemble, sources, sources.size(), poll);
  decode(forward, sources.size(), [&](ActiveHypothesis& hyp, float* logits) {
    auto& [ids, score] = results[hyp.sentence];
    const float log_normalizer = scores ? forward.output().log_sum_exp(hyp.sentence, logits) : NAN;
    mask_forbidden_tokens(logits, ids.empty());
    const auto best = forward.output().best(hyp.sentence, logits);
    hyp.last_token = best.token;
    ids.push_back(hyp.last_token);
    score += best.logit - log_normalizer;

    const bool ended = hyp.last_token == kEos;
    if (!ended && ids.size() < max_lengths[hyp.sentence]) return true;
    score /= double(ids.size());
    if (ended) ids.pop_back();
    return false;
  });
  return results;
}

std::vector<std::vector<float>> log_probabilities(const Ensemble& ensemble,
                                                  const std::vector<Ids>& sources,
                                                  const std::vector<Ids>& targets,
                                                  const Poll& poll) {
  check_ids(*ensemble.models.front(), sources, targets.size());
  check_ids(*ensemble.models.front(), targets, sources.size());
  std::vector<std::vector<float>> results(sources.size());

  EnsemblePass forward(ensemble, sources, sources.size(), poll, /*use_shortlist=*/false);
  decode(forward, sources.size(), [&](ActiveHypothesis& hyp, float* logits) {
    const Ids& target = targets[hyp.sentence];
    std::vector<float>& log_probs = results[hyp.sentence];
    hyp.last_token = target[log_probs.size()];
    log_probs.push_back(logits[hyp.last_token] -
                        forward.output().log_sum_exp(hyp.sentence, logits));
    return log_probs.size() < target.size();
  });
  return results;
}

}  // namespace halfpint
